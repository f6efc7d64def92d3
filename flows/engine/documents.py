"""The files that people have sent: their bytes, what they say, and when they go."""

import asyncio
import hashlib
import time
from collections import OrderedDict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import structlog

from flows import limits, values
from flows.actions import file_args
from flows.agent.base import Document
from flows.core.model.files import UNREAD, File
from flows.messages import reasons
from flows.policy.errors import FileChanged, LookUpFailed
from flows.policy.sources import Found
from flows.store.files import FileTimes
from flows.store.store import Store

if TYPE_CHECKING:  # A flow without `attachments` never imports these.
    from flows.files.answers import Drawing, Reading
    from flows.files.objects import Objects

log = structlog.get_logger()
_READINGS_KEPT_BYTES = 32 * 2**20


class Documents:
    def __init__(self, url: str = "", store: Store | None = None) -> None:
        self._url, self._times = url, store and FileTimes(store)
        self._readings: OrderedDict[str, Reading] = OrderedDict()

    @cached_property
    def _objects(self) -> "Objects":
        from flows.files.objects import Objects

        return Objects(self._url)

    async def keep(self, run_id: str, name: str, content: bytes) -> tuple[File, "Reading"]:
        """It goes again unless a run claims it. Raises Unreadable or ObjectStoreDown."""
        from flows.files import answers, reader

        if not 0 < len(content) <= limits.FILE_BYTES:
            raise answers.Unreadable("too_big" if content else "empty")
        reading, sha256 = await reader.read(name, content), await _sha256(content)
        key = f"{run_id}-{values.digest(name, sha256, length=12)}"  # A second try makes no second copy.
        if self._times:
            await self._times.expect(key, run_id, time.time())
        await self._objects.put(key, content)
        self._remember(key, reading)
        return File(
            name=name, type=reading.type, size=len(content), pages=reading.pages, sha256=sha256, key=key
        ), reading

    async def still_kept(self, files: Sequence[File]) -> list[File]:
        return [file for file in files if not self._times or await self._times.is_wanted(file.key, time.time())]

    async def content(self, file: File) -> bytes:
        """Exactly the bytes that were sent. Raises LookUpFailed."""
        from flows.files.objects import ObjectStoreDown

        try:
            content = await self._objects.get(file.key)
        except ObjectStoreDown as error:
            raise LookUpFailed(reasons.FILE_STORE_FAILED.format(cause=error)) from None
        if await _sha256(content) != file.sha256:
            raise FileChanged(reasons.FILE_CHANGED, reasons.SAID_FILE_CHANGED())
        return content

    async def contents(self, files: Sequence[File]) -> dict[str, bytes]:
        """By their digests. Raises LookUpFailed."""
        return {file.sha256: await self.content(file) for file in files}

    async def find(self, file: File, wanted: Sequence[object]) -> Found:
        """Raises LookUpFailed."""
        from flows.files import answers, reader

        try:
            finding = await reader.find(file.name, await self.content(file), wanted)
        except answers.Unreadable:
            return Found([None] * len(wanted), "partly")
        return Found(finding.pages, finding.unchecked)

    async def draw(self, file: File, page: int, marked: Sequence[object]) -> "Drawing":
        """Raises LookUpFailed or Unreadable."""
        from flows.files import reader

        return await reader.draw(file.name, await self.content(file), page, marked)

    async def for_the_model(self, files: Sequence[File]) -> dict[str, Document]:
        """By their keys. Those that come first get the room that there is."""
        found, chars, pictures = {}, limits.DOCUMENT_CHARS, limits.PICTURES
        for file in files:
            if file.type == UNREAD:
                found[file.key] = Document(note="You cannot read this kind of file. A tool can still take it.")
            elif not (reading := await self._reading(file) if chars else None):
                found[file.key] = Document(note="It cannot be read now." if chars else "There is no room to show it.")
            else:
                text, shown = reading.text[:chars], reading.pictures[:pictures]
                is_cut = reading.is_cut or (text, shown) != (reading.text, reading.pictures)
                found[file.key] = Document(text, shown, "Only its start is shown." * is_cut)
                chars, pictures = chars - len(text), pictures - len(shown)
        return found

    async def _reading(self, file: File) -> "Reading | None":
        from flows.files import answers, reader

        try:
            reading = self._readings.get(file.key) or await reader.read(file.name, await self.content(file))
        except (LookUpFailed, answers.Unreadable) as error:
            log.warning("file not read", cause=str(error))
            return None
        self._remember(file.key, reading)
        return reading

    def _remember(self, key: str, reading: "Reading") -> None:
        self._readings[key] = reading
        self._readings.move_to_end(key)
        sizes = [len(each.text) + sum(map(len, each.pictures)) + 100_000 for each in self._readings.values()]
        while sum(sizes) > _READINGS_KEPT_BYTES:
            self._readings.popitem(last=False)
            sizes.pop(0)

    async def sweep(self) -> None:
        """Deletes the files whose time is up."""
        while self._times and self._url and (due := await self._times.due(now := time.time())):
            from flows.files.objects import ObjectStoreDown

            for each in due:
                if not await self._times.is_wanted(key := each.partition(" ")[0], now):
                    try:
                        await self._objects.delete(key)
                    except ObjectStoreDown as error:
                        log.warning("file not deleted yet", cause=str(error))
                        return
                    self._readings.pop(key, None)
                await self._times.drop(each, now)
            await asyncio.to_thread(file_args.remove_leftovers)


async def _sha256(content: bytes) -> str:
    return (await asyncio.to_thread(hashlib.sha256, content)).hexdigest()
