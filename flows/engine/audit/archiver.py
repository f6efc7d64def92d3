"""Copies sealed entries to the archive, in order. Redis then drops all but a recent tail."""

import time
from typing import TYPE_CHECKING

from flows import values
from flows.audit.chain import Broken, Keys, Verifier, sealed
from flows.audit.entries import entry
from flows.audit.errors import ArchiveError
from flows.engine.audit.audit_log import AuditLog
from flows.store.audit import Audit
from flows.store.redis.commit import Commit

if TYPE_CHECKING:
    from flows.audit.archive import Archive, Head


class Archiver:
    """Any number can run at once, and any can be killed: the archive takes a batch only on the head that it follows."""

    def __init__(self, log: AuditLog, archive: "Archive", keys: Keys) -> None:
        self._log, self._archive, self._keys, self._audit = log, archive, keys, Audit(log.store)

    async def catch_up(self) -> None:
        """Raises ArchiveError."""
        while not await self.copy_some():
            pass

    async def copy_some(self) -> bool:
        """Whether the archive is up to date. Raises ArchiveError."""
        head = await self._log.archive_head()
        assert head
        _, _, sealed_to = await self._audit.head(self._keys)
        batch = await self._audit.sealed_after(head.cursor)
        lines = [line for _, lines in batch for line in lines]
        if not batch and sealed_to == head.hash:
            await self._audit.drop_archived(head.first, head.cursor)
            return True
        try:
            if not batch or values.loads(lines[0])["prev"] != head.hash:
                await self._go_on_after_a_restore(head)
                return False
            verifier = Verifier(self._keys, after=(head.seq, head.hash))
            for line in lines:
                verifier.add(line)
        except (Broken, ValueError, KeyError) as broken:
            raise ArchiveError(
                f"The chain in Redis does not verify, so it is not archived: {broken}. Check that every earlier audit"
                " key is in APPROVAL_BOT_AUDIT_OLD_KEYS."
            ) from None
        if after := await self._archive.append(head, lines, batch[-1][0]):
            await self._audit.drop_archived(after.first, after.cursor)
        return False

    async def _go_on_after_a_restore(self, head: "Head") -> None:
        """Redis has lost entries that the archive has. What it has sealed since is sealed again, to follow those."""
        await self._audit.seal(self._keys)  # A backup's inbox holds entries that are in the archive already.
        _, seq, digest = await self._audit.head(self._keys)
        batch, shared = await self._audit.sealed_after(head.cursor, 1), await self._audit.last_up_to(head.cursor)
        if batch:
            first = values.loads(batch[0][1][0])
            seq, digest = first["seq"] - 1, first["prev"]
        if digest == head.hash or await self._archive.head() != head:
            return  # Someone else has been quicker.
        known = await self._archive.lines(seq - 1, seq)
        if [values.loads(line)["hash"] for line in known] != [digest] or (shared and shared["hash"] != digest):
            raise ArchiveError(
                f"The archive ends at entry {head.seq}, and Redis goes on from an entry {seq} that the archive does not"
                " have. Restore the archive from a later backup."
            )
        old, new = Verifier(self._keys, after=(seq, digest)), Verifier(self._keys, after=(head.seq, head.hash))

        def sealed_again(line: str) -> str:
            old.add(line)
            bare = {name: value for name, value in values.loads(line).items() if name not in ("seq", "prev", "hash")}
            new.add(line := values.dumps(sealed(bare, new.seq + 1, new.head, self._keys)))
            return line

        def finish(commit: Commit) -> None:
            self._audit.set_head(commit, new.seq, new.head, self._keys)
            commit.record([entry("restored", time.time(), back_to=seq, archived_to=head.seq)])

        await self._audit.rewrite(head.cursor, sealed_again, finish)
