"""Jobs wait in lanes. A consumer group hands each lane to one worker at a time, which keeps their order."""

import asyncio
import time
from dataclasses import dataclass, field
from typing import Any, Literal

from redis.exceptions import ResponseError

from flows.core.signals.jobs import QUEUES, Queue
from flows.store.redis.commit import Commit, Envelope
from flows.store.redis.connection import Script, pairs
from flows.store.store import Store

_LANE = Script("lane.lua")
_GROUP = "workers"
_BLOCK_SECONDS = 5


@dataclass(frozen=True)
class Lease:
    queue: Queue
    lane: str
    entry: str
    consumer: str
    head: str = field(default="", compare=False)  # The job that woke the lane. It saves its first taker a look.

    def fence(self, commit: Commit) -> None:
        stream = commit.store.key("jobs", self.queue)
        commit.guard("lease", 1, "XPENDING", stream, _GROUP, self.entry, self.entry, 1, self.consumer)


class Lanes:
    def __init__(self, store: Store) -> None:
        self.store, self.redis = store, store.redis

    async def _in_group(self, queue: Queue, *command: str | int, blocks: float = 0) -> Any:
        while True:
            try:
                return await (self.redis.blocking(blocks, *command) if blocks else self.redis.call(*command))
            except ResponseError as error:
                if "NOGROUP" not in str(error) and "key" not in str(error):
                    raise
            try:
                await self.redis.call("XGROUP", "CREATE", self.store.key("jobs", queue), _GROUP, 0, "MKSTREAM")
            except ResponseError as error:
                if "BUSYGROUP" not in str(error):
                    raise

    async def take(self, queue: Queue, consumer: str, most: int, held: bool = False) -> list[Lease]:
        """Wait for lanes that have work. With `held`, list those that this consumer has already."""
        reading = ("COUNT", most, "BLOCK", _BLOCK_SECONDS * 1000, "STREAMS", self.store.key("jobs", queue))
        command = ("XREADGROUP", "GROUP", _GROUP, consumer, *reading, "0" if held else ">")
        streams = await self._in_group(queue, *command, blocks=_BLOCK_SECONDS)
        return _leases(queue, consumer, streams[0][1] if streams else [])

    async def reclaim(self, queue: Queue, consumer: str, most: int, silent_for: float) -> list[Lease]:
        leases: list[Lease] = []
        cursor = "0-0"
        while True:
            claiming = (_GROUP, consumer, round(silent_for * 1000), cursor, "COUNT", most - len(leases))
            cursor, entries, *_ = await self._in_group(queue, "XAUTOCLAIM", self.store.key("jobs", queue), *claiming)
            leases += _leases(queue, consumer, entries)
            if cursor == "0-0" or not entries or len(leases) >= most:
                return leases

    async def step(
        self,
        lease: Lease,
        action: Literal["look", "done", "rewrite", "defer", "aside"],
        job: Envelope | None = None,
        after: float = 0,
    ) -> Envelope | None:
        """Deal with the job at the head of a lane. Returns the next, unless the lane is empty or given up."""
        timer = f"lane {lease.queue} {lease.lane}"
        head = await self._script(lease, action, job.nonce if job else "", str(job or ""), time.time() + after, timer)
        return Envelope.read(head) if head else None

    async def keep(self, lease: Lease) -> bool:
        """False if it is lost."""
        return bool(await self._script(lease, "keep"))

    async def _script(self, lease: Lease, *args: str | float) -> Any:
        key = self.store.key
        keys = [key("jobs", lease.queue), key("lane", lease.queue, lease.lane), key("timers"), key("aside")]
        return await self.redis.script(_LANE, keys, [lease.consumer, lease.entry, *args])

    async def due(self, now: float, most: int = 200) -> list[str]:
        """Wake the deferred lanes whose time has come, and return the runs whose clocks are due."""
        timers = self.store.key("timers")
        found = pairs(await self.redis.call("ZRANGEBYSCORE", timers, 0, now, "WITHSCORES", "LIMIT", 0, most))
        wakes = []
        for timer, score in found.items():
            if timer.startswith("lane "):
                _, queue, lane = timer.split(" ", 2)
                commit = Commit(self.store).guard("due", score, "ZSCORE", timers, timer).write("ZREM", timers, timer)
                wakes.append(commit.write("XADD", self.store.key("jobs", queue), "*", "lane", lane).send())
        await asyncio.gather(*wakes)
        return [timer for timer in found if not timer.startswith("lane ")]

    async def dismiss(self, idle_for: float) -> None:
        """Drop the names of workers that are gone and hold nothing. One that is only idle just comes back."""
        for queue in QUEUES:
            stream = self.store.key("jobs", queue)
            for consumer in map(pairs, await self._in_group(queue, "XINFO", "CONSUMERS", stream, _GROUP)):
                if int(consumer["idle"]) >= idle_for * 1000:
                    commit = Commit(self.store).guard(
                        "holds", 0, "XPENDING", stream, _GROUP, "-", "+", 1, consumer["name"]
                    )
                    await commit.write("DISMISS", stream, consumer["name"]).send()

    async def oldest(self, queue: Queue) -> float | None:
        """Since when the longest-waiting lane has had work."""
        entries = await self.redis.call("XRANGE", self.store.key("jobs", queue), "-", "+", "COUNT", 1)
        return int(entries[0][0].partition("-")[0]) / 1000 if entries else None

    async def count_dead(self) -> int:
        return int(await self.redis.call("LLEN", self.store.key("aside")))

    async def dead(self) -> list[Envelope]:
        return [Envelope.read(text) for text in await self.redis.call("LRANGE", self.store.key("aside"), 0, -1)]

    async def take_back(self, job: Envelope, retry: bool) -> None:
        commit = Commit(self.store).write("LREM", self.store.key("aside"), 1, job)
        await commit.enqueue(*([job.job()] if retry else [])).send()


def _leases(queue: Queue, consumer: str, entries: list[Any]) -> list[Lease]:
    return [Lease(queue, entry[1][1], entry[0], consumer, *entry[1][3:]) for entry in entries if entry and entry[1]]
