"""Which flow is in force, and which replicas are alive."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass

from flows.audit.entries import Entry
from flows.store.redis.commit import Commit
from flows.store.redis.connection import pairs
from flows.store.store import Store

IN_FORCE = "in force"  # The name of the guard.


@dataclass(frozen=True, order=True)
class Replica:
    started_at: float
    flow: str  # Its digest.
    name: str

    def __str__(self) -> str:
        return f"{self.started_at} {self.flow} {self.name}"


@dataclass(frozen=True)
class Deployed:
    """The store's view at one moment."""

    flow: str  # The one in force.
    revision: int
    chosen_at: int  # The last revision that did not come about by default, because other replicas fell silent.
    is_alive: bool  # A replica of that flow has been heard from within a lease.
    replicas: Mapping[Replica, float]  # Those that have not stopped cleanly, and until when each counts as alive.


def guard(commit: Commit, flow: str) -> Commit:
    return commit.guard(IN_FORCE, flow, "HGET", commit.store.key("meta"), "flow")


class Deploys:
    def __init__(self, store: Store) -> None:
        self._store, self._redis = store, store.redis
        self._meta, self._alive = store.key("meta"), store.key("deployed")
        self._seen, self._replicas = store.key("flows"), store.key("replicas")

    async def in_force(self) -> str:
        return str(await self._redis.call("HGET", self._meta, "flow") or "")

    async def has_seen(self, flow: str) -> bool:
        return bool(await self._redis.call("HEXISTS", self._seen, flow))

    async def read(self) -> Deployed:
        (flow, revision, chosen_at), is_alive, listed = await asyncio.gather(
            self._redis.call("HMGET", self._meta, "flow", "revision", "chosen_at"),
            self._redis.call("EXISTS", self._alive),
            self._redis.call("ZRANGE", self._replicas, 0, -1, "WITHSCORES"),
        )
        replicas = {}
        for text, until in pairs(listed).items():
            started_at, digest, name = text.split()
            replicas[Replica(float(started_at), digest, name)] = float(until)
        return Deployed(flow or "", int(revision or 0), int(chosen_at or 0), bool(is_alive), replicas)

    async def note_waiting(self, replica: Replica, until: float) -> None:
        await self._redis.call("ZADD", self._replicas, until, str(replica))

    async def keep_in_force(self, replica: Replica, now: float, lease: float) -> bool:
        """False if its flow is no longer in force."""
        return not await self._heartbeat(replica, replica.flow, now, lease).send()

    async def take_over(
        self, replica: Replica, was: Deployed, revision: int, by_default: bool, now: float, lease: float, policy: Entry
    ) -> bool:
        """Puts its flow in force, and makes every open run due for a recheck. False if another came first."""
        commit, due = self._heartbeat(replica, was.flow, now, lease), self._store.key("recheck")
        commit.guard("revision", was.revision or "", "HGET", self._meta, "revision")
        if by_default:
            commit.guard("silent", 0, "EXISTS", self._alive)
        commit.write("HSET", self._meta, "flow", replica.flow, "revision", revision, *self._store.marks)
        commit.write("HSET", self._meta, "chosen_at", was.chosen_at if by_default else revision)
        commit.write("HSETNX", self._seen, was.flow or replica.flow, 0)  # An earlier release had no revisions.
        commit.write("HSET", self._seen, replica.flow, revision).record([policy | {"flow": replica.flow}])
        return not await commit.write("ZUNIONSTORE", due, 2, due, self._store.key("open"), "WEIGHTS", 0, 0).send()

    def _heartbeat(self, replica: Replica, in_force: str, now: float, lease: float) -> Commit:
        commit = guard(Commit(self._store), in_force).write("SET", self._alive, replica.flow, "PX", round(lease * 1000))
        commit.write("ZADD", self._replicas, now + lease, replica)
        return commit.write("ZREMRANGEBYSCORE", self._replicas, 0, now)

    async def note_stopped(self, replica: Replica) -> None:
        await self._redis.call("ZREM", self._replicas, str(replica))

    async def describe(self, name: str, text: str) -> None:
        """What commands that have no flow need to know about the one in force."""
        await self._redis.call("HSET", self._meta, name, text)
