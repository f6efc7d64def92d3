"""Which runs are due to be evaluated again."""

import asyncio
from dataclasses import dataclass

from flows.store import deploys
from flows.store.redis.commit import Commit
from flows.store.redis.connection import pairs
from flows.store.store import Store


@dataclass(frozen=True)
class Claim:
    run: str
    until: int


class DueRuns:
    def __init__(self, store: Store) -> None:
        self._store, self._redis, self._due = store, store.redis, store.key("recheck")

    async def claim(self, flow: str, now: float, seconds: float, most: int) -> list[Claim]:
        """Runs that are due, if this flow is in force. If they are not released in that time, they are due again."""
        due = pairs(await self._redis.call("ZRANGEBYSCORE", self._due, 0, now, "WITHSCORES", "LIMIT", 0, most))
        claims = [Claim(run, int(now + seconds) + 1) for run in due]
        commits = (
            deploys.guard(Commit(self._store), flow)
            .guard("first", due[claim.run], "ZSCORE", self._due, claim.run)
            .write("ZADD", self._due, claim.until, claim.run)
            for claim in claims
        )
        lost = await asyncio.gather(*(commit.send() for commit in commits))
        return [claim for claim, stopped in zip(claims, lost, strict=True) if not stopped]

    async def release(self, claim: Claim, version: str, next_due: float | None) -> None:
        """Unless the run has changed since `version`, or has been made due again."""
        commit = Commit(self._store).guard("claimed", claim.until, "ZSCORE", self._due, claim.run)
        commit.guard("version", version, "HGET", self._store.key("run", claim.run), "v")
        await (
            commit.write("ZADD", self._due, next_due, claim.run)
            if next_due
            else commit.write("ZREM", self._due, claim.run)
        ).send()
