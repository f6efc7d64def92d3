"""The audit in Redis. Commits add to an inbox, and one worker at a time seals that into the chain."""

import asyncio
import secrets
from collections.abc import Callable, Sequence

from flows import values
from flows.audit.chain import START, Keys, sealed
from flows.audit.entries import Entry
from flows.store.errors import WrongStore
from flows.store.redis.commit import Commit
from flows.store.store import Store

Batch = list[tuple[str, list[str]]]  # Each commit's ID in the stream, with its lines.
BEGINNING = "0-0"
_BATCH = 100
_TAIL = 1000  # Commits that stay in Redis. They make up for a SQL failover that loses its last writes.


def position(stream_id: str) -> tuple[int, ...]:
    return tuple(map(int, stream_id.split("-")))


class Audit:
    def __init__(self, store: Store) -> None:
        self.store, self.redis = store, store.redis
        self._inbox, self._chain, self._head = (store.key("audit", part) for part in ("inbox", "chain", "head"))

    async def head(self, keys: Keys) -> tuple[str, int, str]:
        """As stored, then its number and hash. Raises WrongStore if the chain is keyed by none of these."""
        stored = await self.redis.call("GET", self._head) or ""
        seq, digest, key_id = stored.split() if stored else (0, START, keys.ids[0])
        if key_id not in keys.ids:
            raise WrongStore(
                "APPROVAL_BOT_AUDIT_KEY is not the key of this store's audit chain. Set the right one,"
                " or keep the earlier key in APPROVAL_BOT_AUDIT_OLD_KEYS if you are rotating it."
                " A store that dev has used needs a new APPROVAL_BOT_NAMESPACE."
            )
        return stored, int(seq), digest

    async def take_turn(self, work: str, seconds: float) -> bool:
        """Sealing and archiving are safe from any number of workers. Taking turns only saves them the effort."""
        key = self.store.key("audit", work)
        commit = Commit(self.store).guard("taken", 0, "EXISTS", key).write("SET", key, 1, "PX", round(seconds * 1000))
        return not await commit.even_if_full().send()

    async def seal(self, keys: Keys) -> None:
        while True:
            stored, seq, digest = await self.head(keys)
            if not (batch := await self.redis.call("XRANGE", self._inbox, "-", "+", "COUNT", _BATCH)):
                return
            commit = Commit(self.store).guard("head", stored, "GET", self._head).even_if_full()
            for entry_id, (_, text) in batch:
                lines = []
                for line in text.split("\n"):
                    entry = sealed(values.loads(line), seq + 1, digest, keys)
                    seq, digest = entry["seq"], entry["hash"]
                    lines.append(values.dumps(entry))
                commit.write("XADD", self._chain, entry_id, "lines", "\n".join(lines))
            commit.write("XDEL", self._inbox, *(entry_id for entry_id, _ in batch))
            if not await self.set_head(commit, seq, digest, keys).send() and len(batch) < _BATCH:
                return

    def set_head(self, commit: Commit, seq: int, digest: str, keys: Keys) -> Commit:
        return commit.write("SET", self._head, f"{seq} {digest} {keys.ids[0]}")

    async def sealed_after(self, cursor: str, most: int = 500) -> Batch:
        batch = await self.redis.call("XRANGE", self._chain, f"({cursor}", "+", "COUNT", most)
        return [(entry_id, text.split("\n")) for entry_id, (_, text) in batch]

    async def last_up_to(self, cursor: str) -> Entry | None:
        batch = await self.redis.call("XREVRANGE", self._chain, cursor, "-", "COUNT", 1)
        return values.loads(batch[0][1][1].split("\n")[-1]) if batch else None

    async def first_hash(self) -> tuple[str, bool]:
        """That of entry 1, and whether it has moved to an archive."""
        batch = await self.sealed_after(BEGINNING, 1)
        if archived := await self.redis.call("HGET", self.store.key("meta"), "archive"):
            return archived, True
        return batch[0][1][0].rpartition('"hash":"')[2][:64] if batch else "", False

    async def oldest(self) -> int:
        """The number of the first entry that Redis has, or 0."""
        batch = await self.sealed_after(BEGINNING, 1)
        return int(values.loads(batch[0][1][0])["seq"]) if batch else 0

    async def archived_to(self) -> str:
        return str(await self.redis.call("HGET", self.store.key("meta"), "archived_to") or BEGINNING)

    async def drop_archived(self, first: str, cursor: str) -> None:
        if not first:
            return
        noted = Commit(self.store).write("HSET", self.store.key("meta"), "archive", first, "archived_to", cursor)
        await noted.even_if_full().send()
        # What has been sealed meanwhile must lie well within the tail.
        unarchived = ("XRANGE", self._chain, f"({cursor}", "+", "COUNT", _TAIL // 4 + 1)
        commit = Commit(self.store).guard_at_most("behind", _TAIL // 4, *unarchived)
        await commit.write("XTRIM", self._chain, "MAXLEN", "~", _TAIL).send()

    async def rewrite(self, after: str, change: Callable[[str], str], finish: Callable[[Commit], None]) -> bool:
        """Replaces the chain by a changed copy of what follows `after`. False if another rewrite came first."""
        meta, token, length = self.store.key("meta"), secrets.token_hex(6), 0
        copy, earlier = self.store.key("audit", "copy", token), await self.redis.call("HGET", meta, "rewritten") or ""
        while True:
            head = await self.redis.call("GET", self._head) or ""
            while batch := await self.sealed_after(after, _BATCH):
                commit = Commit(self.store).guard("once", length, "XLEN", copy)
                for after, lines in batch:
                    commit.write("XADD", copy, after, "lines", "\n".join(map(change, lines)))
                await commit.write("EXPIRE", copy, 60).send()  # A copy that a kill leaves behind goes by itself.
                length += len(batch)
            commit = Commit(self.store).guard("alone", earlier, "HGET", meta, "rewritten")
            commit.guard("whole", length, "XLEN", copy).guard("head", head, "GET", self._head)
            commit.write("UNLINK", self._chain).write("HSET", meta, "rewritten", token)
            if length:
                commit.write("PERSIST", copy).write("RENAME", copy, self._chain)
            finish(commit)
            if await commit.send() != "head":
                await self.redis.call("UNLINK", copy)
                return bool(await self.redis.call("HGET", meta, "rewritten") == token)

    async def latest(self, most: int) -> list[Entry]:
        batch = await self.redis.call("XREVRANGE", self._chain, "+", "-", "COUNT", most)
        return [values.loads(line) for _, (_, text) in reversed(batch) for line in text.split("\n")][-most:]

    async def entries(self, ids: Sequence[str]) -> dict[str, list[Entry]]:
        """By their commits' IDs. One that Redis has dropped has none."""

        async def one(entry_id: str) -> str:
            for stream in self._inbox, self._chain:  # In the order that an entry moves, so it cannot be missed.
                for _, (_, text) in await self.redis.call("XRANGE", stream, entry_id, entry_id):
                    return str(text)
            return ""

        texts = await asyncio.gather(*map(one, ids))
        return {at: [*map(values.loads, text.split("\n"))] if text else [] for at, text in zip(ids, texts, strict=True)}
