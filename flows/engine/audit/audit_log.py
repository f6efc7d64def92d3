"""Reads the audit, wherever it is: the archive has its start, and Redis its end."""

import itertools
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from flows import values
from flows.audit.chain import Keys
from flows.audit.entries import Entry
from flows.audit.errors import ArchiveDown, ArchiveError, Gap
from flows.core.model.files import File
from flows.store.audit import BEGINNING, Audit, position
from flows.store.runs.runs import Runs
from flows.store.store import Store

if TYPE_CHECKING:
    from flows.audit.archive import Archive, Head

_PAGE = 2000


class AuditLog:
    def __init__(self, store: Store, archive: "Archive | None") -> None:
        self.store, self.archive, self._audit = store, archive, Audit(store)

    async def seal(self, keys: Keys) -> None:
        await self._audit.seal(keys)

    async def head(self, keys: Keys) -> tuple[int, str]:
        """Raises WrongStore if none of these keys is the chain's."""
        return (await self._audit.head(keys))[1:]

    async def archive_head(self) -> "Head | None":
        """Raises ArchiveError, unless this is the archive that has all that Redis has dropped."""
        oldest = await self._audit.oldest()  # First: whatever Redis has dropped by now, the archive must have.
        if (head := await self.head_of_its_own_archive()) and oldest > head.seq + 1:
            raise Gap(head.seq + 1, oldest - 1)
        return head

    async def head_of_its_own_archive(self) -> "Head | None":
        """Raises ArchiveError if the archive is another store's, or is missing."""
        head = await self.archive.head() if self.archive else None
        first, is_archived = await self._audit.first_hash()
        if head and head.seq and head.first != first:
            raise ArchiveError(
                "The archive at APPROVAL_BOT_ARCHIVE_URL belongs to another store. Give each store a database of its"
                " own, or check REDIS_URL and APPROVAL_BOT_NAMESPACE."
            )
        if is_archived and not (head and head.seq):
            state = "names an empty database" if head else "is not set"
            raise ArchiveError(
                f"This store's audit has moved to an archive, and APPROVAL_BOT_ARCHIVE_URL {state}. Set it to that."
            )
        return head

    async def oldest_unarchived(self) -> float | None:
        """When it was recorded. This needs only Redis."""
        batch = await self._audit.sealed_after(await self._audit.archived_to(), 1)
        return position(batch[0][0])[0] / 1000 if batch else None

    async def lines(self, skip: int = 0) -> AsyncIterator[str]:
        """The sealed chain but for its first `skip` entries, in constant memory.

        Raises ArchiveError. If that is a Gap, it has first given all that there is.
        """
        gaps: list[Gap] = []
        seq, cursor = 0, BEGINNING
        while True:
            # Redis first: whatever it has dropped by then, the archive has.
            batch, head = await self._audit.sealed_after(cursor), await self.head_of_its_own_archive()
            if self.archive and head and head.seq > seq:
                for after in range(max(seq, skip), head.seq, _PAGE):
                    page = await self.archive.lines(after, last := min(after + _PAGE, head.seq))
                    gaps += _gaps(page, after, last) if len(page) < last - after else []
                    for line in page:
                        yield line
                seq, cursor = head.seq, head.cursor
            elif batch:
                if (first := values.loads(batch[0][1][0])["seq"]) > seq + 1:
                    gaps.append(Gap(seq + 1, seq := first - 1))
                for line in (line for _, lines in batch for line in lines):
                    if (seq := seq + 1) > skip:
                        yield line
                cursor = batch[-1][0]
            elif gaps:
                raise gaps[0]
            else:
                return

    async def revisions(self, keys: Keys) -> list[Entry]:
        """Each time that a flow came into force, oldest first. Raises ArchiveError."""
        await self.seal(keys)
        head = await self.archive_head()
        found = await self.archive.entries_of("", head.seq) if self.archive and head else []
        async for line in self.lines(skip=head.seq if head else 0):
            found += [values.loads(line)] if '"policy_changed"' in line else []
        return [entry for entry in found if entry["event"] == "policy_changed"]

    async def files_of(self, request_id: str) -> list[File]:
        """Those that its card shows. They can be kept for longer than its run. Raises ArchiveError."""
        entries = await self.entries_of(request_id.partition("-")[0])
        proposed = [each for each in entries if (each["event"], each.get("request")) == ("proposed", request_id)]
        return [File(**file) for each in proposed[-1:] for file in each.get("files", ())]

    async def entries_of(self, run_id: str) -> list[Entry]:
        """Also those that are not sealed yet. Raises ArchiveError if some are out of reach."""
        stored = await Runs(self.store).load(run_id)
        recent = await self._audit.entries(stored.trail if stored else [])
        archived, cursor = [], BEGINNING
        try:
            head = await self.archive_head() if self.archive or not all(recent.values()) else None
            if self.archive and head:
                archived, cursor = await self.archive.entries_of(run_id, head.seq), head.cursor
        except (ArchiveDown, Gap):
            if not (recent and all(recent.values())):
                raise
        return archived + [
            entry for at, entries in recent.items() if position(at) > position(cursor) for entry in entries
        ]


def _gaps(lines: list[str], after: int, last: int) -> list[Gap]:
    numbers = [after, *(values.loads(line)["seq"] for line in lines), last + 1]
    return [Gap(one + 1, two - 1) for one, two in itertools.pairwise(numbers) if two > one + 1]
