"""Which flow is the newest, and which runs are due to be judged again."""

import asyncio
from dataclasses import dataclass

from flows.core.records import FORMAT
from flows.store.commit import Commit
from flows.store.connection import pairs
from flows.store.store import Store


@dataclass(frozen=True)
class Claim:
    run: str
    until: int


class Deploys:
    def __init__(self, store: Store) -> None:
        self._store, self._redis = store, store.redis
        self._meta, self._alive, self._due = store.key("meta"), store.key("deployed"), store.key("recheck")

    async def newest(self) -> str:
        return str(await self._redis.call("HGET", self._meta, "flow") or "")

    async def describe(self, name: str, text: str) -> None:
        """What commands that have no flow need to know about the newest."""
        await self._redis.call("HSET", self._meta, name, text)

    async def announce(self, flow: str, alive_for: float) -> None:
        """Make this flow the newest. If it or the format is new, every open run is due."""
        commit = Commit(self._store).write("SET", self._alive, flow, "PX", round(alive_for * 1000))
        if await self._redis.call("HMGET", self._meta, "flow", "rechecked") != [flow, str(FORMAT)]:
            commit.write("HSET", self._meta, "flow", flow, "rechecked", FORMAT)
            commit.write("ZUNIONSTORE", self._due, 2, self._due, self._store.key("open"), "WEIGHTS", 0, 0)
        await commit.send()

    async def keep_alive(self, flow: str, alive_for: float) -> bool:
        """Whether this flow is the newest. It becomes that again if the replicas of a newer one are all gone."""
        newest, alive = await asyncio.gather(self.newest(), self._redis.call("EXISTS", self._alive))
        if newest == flow:
            await self._redis.call("SET", self._alive, flow, "PX", round(alive_for * 1000))
        elif not alive:
            await self.announce(flow, alive_for)
        return newest == flow or not alive

    async def claim(self, flow: str, now: float, seconds: float, most: int) -> list[Claim]:
        """Runs that are due, if this flow is the newest. If they are not released in that time, they are due again."""
        due = pairs(await self._redis.call("ZRANGEBYSCORE", self._due, 0, now, "WITHSCORES", "LIMIT", 0, most))
        claims = [Claim(run, int(now + seconds) + 1) for run in due]
        commits = (
            Commit(self._store)
            .guard("newest", flow, "HGET", self._meta, "flow")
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
