"""The commands about files: take in those of a message, and let someone open one."""

import time
import unicodedata
from collections.abc import Awaitable, Callable, Collection, Sequence
from itertools import count

import structlog

from flows import limits
from flows.core.model import routing
from flows.core.model.display import Locale
from flows.core.model.files import Attachment, File
from flows.core.model.people import Chat, Person
from flows.core.model.run import Run
from flows.core.signals import events
from flows.core.signals.jobs import say
from flows.engine.engine import Engine
from flows.messages import files as said
from flows.messages.language import Sentence, speaking
from flows.policy.errors import DirectoryError
from flows.store.runs import history
from flows.text import one_line

log = structlog.get_logger()
Download = Callable[[Attachment], Awaitable[bytes]]  # Raises NotFetched.


class NotFetched(Exception):
    def __init__(self, why: Sentence) -> None:
        self.why = why


class Attachments:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def take_in(self, run_id: str, attachments: Sequence[Attachment], download: Download) -> None:
        engine = self._engine
        stored = await engine.queries.run(run_id)
        if not stored or stored.run.ended or stored.run.files or stored.run.unkept_files:
            return
        run, kept, unkept, told = stored.run, list[File](), list[str](), list[str]()
        assert run.chat
        if await self._is_from_an_outsider(run):
            return
        taken = {file.name.casefold() for file in await self._earlier_files(run)}
        for number, attachment in enumerate(attachments, start=1):
            name = _free_name(attachment.name, taken)
            try:
                if number > limits.FILES_IN_A_MESSAGE:
                    raise NotFetched(said.TOO_MANY)
                file, remark = await self._kept(run, name, await download(attachment))
            except NotFetched as error:
                told.append(said.refused(name, error.why))
                with speaking(Locale()):
                    unkept.append(said.refused(name, error.why))
            else:
                kept.append(file)
                taken.add(name.casefold())
                told += [remark(name=name, most=limits.PAGES_READ)] if remark else []
        await engine.commits.apply(stored, events.Attached(kept, unkept, say(run.chat, "\n".join(told), run.id)))

    async def _is_from_an_outsider(self, run: Run) -> bool:
        """The run tells them so. It also does if that cannot be looked up."""
        contact = await self._engine.contacts.get(run.tenant, run.requester.id)
        known = run.model_copy(update={"requester": contact.person}) if contact else run
        try:
            return not await self._engine.admits(self._engine.flow, known)
        except DirectoryError:
            return False

    async def _earlier_files(self, run: Run) -> list[File]:
        assert run.chat
        past = await history.recall(self._engine.store, run)
        others = await self._engine.queries.own_runs(run.chat, run.requester)  # Not each is in the history yet.
        return [*past.files, *(file for each in others if each.run.chat == run.chat for file in each.run.files)]

    async def _kept(self, run: Run, name: str, content: bytes) -> tuple[File, Sentence | None]:
        """With what its sender should know about it. Raises NotFetched."""
        from flows.files.answers import Unreadable
        from flows.files.objects import ObjectStoreDown

        try:
            file, reading = await self._engine.documents.keep(run.id, name, content)
        except Unreadable as error:
            raise NotFetched(said.PROBLEMS[error.problem]) from None
        except ObjectStoreDown as error:
            log.error("file not stored", cause=str(error))
            raise NotFetched(said.NOT_STORED) from None
        return file, said.NOT_UTF8 if reading.is_not_utf8 else said.READ_IN_PART if reading.is_cut else None

    async def open(self, chat: Chat, by: Person, run_id: str, number: int, index: int) -> File | None:
        """The file that a request's card shows in that place, from 1, if this person may see it. It goes on record."""
        engine = self._engine
        if not (stored := await engine.queries.answerable(chat, run_id, number)):
            return None
        run, call = stored.run, stored.run.call(number)
        files = run.files_shown(call.evaluation.action)
        may_see = by.same_as(run.requester) or routing.was_asked(run, call, by) or await self._audits(run.tenant, by)
        if not (may_see and 1 <= index <= len(files)):
            return None
        await engine.outbox.note_opened(run.request_id(call), call.name, by, files[index - 1], time.time())
        return files[index - 1]

    async def _audits(self, tenant: str, person: Person) -> bool:
        flow = self._engine.flow
        try:
            return await self._engine.is_among(flow, flow.spec.auditors or [], tenant, person)
        except DirectoryError:
            return False


def _free_name(given: str, taken: Collection[str]) -> str:
    """The second F-100.pdf of a conversation is F-100 (2).pdf."""
    whole = one_line(unicodedata.normalize("NFC", given), 10_000) or "file"
    stem, dot, suffix = whole.rpartition(".") if "." in whole[1:][-10:] else (whole, "", "")
    names = (f"{one_line(stem, 100)}{f' ({n})' if n > 1 else ''}{dot}{suffix}" for n in count(1))
    return next(name for name in names if name.casefold() not in taken)
