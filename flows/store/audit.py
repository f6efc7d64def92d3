"""The audit in Redis. Commits add to an inbox, and one worker at a time seals that into the chain."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from flows import values
from flows.audit.chain import START, Keys, sealed
from flows.audit.entries import Entry
from flows.store.commit import Commit
from flows.store.errors import WrongStore
from flows.store.store import Store

_BATCH = 100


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

    async def take_turn(self, seconds: float) -> bool:
        """Sealing is safe from any number of workers. Taking turns only saves them the effort."""
        return bool(await self.redis.call("SET", self.store.key("audit", "turn"), 1, "NX", "PX", round(seconds * 1000)))

    async def seal(self, keys: Keys) -> None:
        while True:
            stored, seq, digest = await self.head(keys)
            if not (batch := await self.redis.call("XRANGE", self._inbox, "-", "+", "COUNT", _BATCH)):
                return
            commit = Commit(self.store).guard("head", stored, "GET", self._head)
            for entry_id, (_, text) in batch:
                lines = []
                for line in text.split("\n"):
                    entry = sealed(values.loads(line), seq + 1, digest, keys)
                    seq, digest = entry["seq"], entry["hash"]
                    lines.append(values.dumps(entry))
                commit.write("XADD", self._chain, entry_id, "lines", "\n".join(lines))
            commit.write("XDEL", self._inbox, *(entry_id for entry_id, _ in batch))
            if (
                not await commit.write("SET", self._head, f"{seq} {digest} {keys.ids[0]}").send()
                and len(batch) < _BATCH
            ):
                return

    async def lines(self) -> AsyncIterator[str]:
        """The sealed chain from its start, in constant memory."""
        after = "-"
        while batch := await self.redis.call("XRANGE", self._chain, after, "+", "COUNT", 500):
            for _, (_, text) in batch:
                for line in text.split("\n"):
                    yield line
            after = f"({batch[-1][0]}"

    async def latest(self, most: int) -> list[Entry]:
        batch = await self.redis.call("XREVRANGE", self._chain, "+", "-", "COUNT", most)
        return [values.loads(line) for _, (_, text) in reversed(batch) for line in text.split("\n")][-most:]

    async def entries(self, ids: Sequence[str]) -> list[Entry]:
        async def one(entry_id: str) -> str:
            for stream in (
                self._inbox,
                self._chain,
            ):  # In the order that an entry moves, so it cannot be missed.
                for _, (_, text) in await self.redis.call("XRANGE", stream, entry_id, entry_id):
                    return str(text)
            return ""

        texts = await asyncio.gather(*map(one, ids))
        return [values.loads(line) for text in texts if text for line in text.split("\n")]
