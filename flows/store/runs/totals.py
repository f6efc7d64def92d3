"""Running totals. Reading one costs the same however many calls it counts.

A total is a sum, with a sorted set of amounts that are to be taken off it: each ended call's when its window has
passed, and corrections at once, at the score 0. So a commit changes a total without reading it, and only a reader
does sums.
"""

import asyncio
import functools
import hmac
import secrets
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from decimal import Decimal

from flows import values
from flows.core.model.evaluation import TotalEntry
from flows.core.model.run import Run
from flows.core.transitions.contributions import Contribution
from flows.store.redis.commit import READ, Commit
from flows.store.redis.connection import pairs
from flows.store.store import Store
from flows.values import EXACT

_SWEPT_AT_ONCE = 200


def _keys(store: Store, key: str) -> tuple[str, str]:
    return store.key("total", key), store.key("total", key, "off")


@dataclass(frozen=True)
class Reading:
    key: str
    sum: Decimal
    version: str
    taken_off_until: float | None  # Set if the sum is newer than the stored one.

    def fence(self, commit: Commit) -> None:
        total, off = _keys(commit.store, self.key)
        commit.guard(READ, self.version, "HGET", total, "v")
        if self.taken_off_until is not None:
            commit.write_first("ZREMRANGEBYSCORE", off, 0, self.taken_off_until)
            commit.write_first("HSET", total, "sum", self.sum, "v", secrets.token_hex(6))


class Totals:
    def __init__(self, store: Store) -> None:
        self._store, self._redis = store, store.redis

    async def key(self, *parts: object) -> str:
        """Keyed, because a part may be a sensitive value that is short enough to guess.

        The salt is read each time: a Redis that has come back empty has a new one.
        """
        salt = await self._store.own_key("totals_key")
        return hmac.digest(salt.encode(), values.canonical(parts).encode(), "sha256").hex()[:24]

    async def read(self, entry: TotalEntry, now: float) -> Reading:
        (total, off), until = _keys(self._store, entry.key), max(now - entry.within, 0)
        # The version first: if anything is written between the two, the commit that depends on this reading fails.
        version, stored = await self._redis.call("HMGET", total, "v", "sum")
        due = await self._redis.call("ZRANGEBYSCORE", off, 0, until) if version else []
        left = functools.reduce(
            EXACT.subtract, (Decimal(each.rpartition(" ")[2]) for each in due), Decimal(stored or 0)
        )
        return Reading(entry.key, left, version or "", until if due else None)

    async def note_definitions(self, definitions: Mapping[str, str]) -> list[str]:
        """Takes each total's ID by its name. Returns the names that the flow before did not have, or had otherwise."""
        meta = self._store.key("meta")
        known = values.loads(await self._redis.call("HGET", meta, "totals") or "{}")
        if known != definitions:
            await self._redis.call("HSET", meta, "totals", values.dumps(definitions))
        return [name for name, total in definitions.items() if known and total not in known.values()]

    async def sweep(self, windows: Mapping[str, float], now: float) -> None:
        """Delete the totals that count nothing any more. `windows` has today's, which may be longer than before."""
        registry = self._store.key("totals")
        for total, within in pairs(await self._redis.call("HGETALL", registry)).items():
            index, until = self._store.key("totals", total), now - windows.get(total, float(within))
            while idle := await self._redis.call(
                "ZRANGEBYSCORE", index, 0, until, "WITHSCORES", "LIMIT", 0, _SWEPT_AT_ONCE
            ):
                await asyncio.gather(*(self._delete(index, key, score) for key, score in pairs(idle).items()))
            await Commit(self._store).guard("empty", 0, "EXISTS", index).write("HDEL", registry, total).send()

    async def _delete(self, index: str, key: str, score: str) -> None:
        """One that an open call still counts in only leaves the index, until that call ends."""
        total, off = _keys(self._store, key)
        version, open_calls = await self._redis.call("HMGET", total, "v", "open")
        commit = Commit(self._store).guard("idle", score, "ZSCORE", index, key).write("ZREM", index, key)
        commit.guard("same", version or "", "HGET", total, "v")
        await (commit if int(open_calls or 0) else commit.write("UNLINK", total, off)).send()


def write(
    commit: Commit, run: Run, before: Collection[Contribution], after: Collection[Contribution], now: float
) -> None:
    store = commit.store
    changes = [(each, -1) for each in before if each not in after] + [(each, 1) for each in after if each not in before]
    for key in {each.entry.key for each, _ in changes}:
        (total, off), token, added, opened = _keys(store, key), secrets.token_hex(6), Decimal(0), 0
        for each, sign in (change for change in changes if change[0].entry.key == key):
            entry = each.entry
            if each.ended_at is None:
                opened += sign
            else:  # Giving an ended call's amount back makes it due at once, unless it has been taken off already.
                member = f"{run.id}-{each.call} {each.ended_at} {entry.amount}"
                commit.write("ZADD", off, *((each.ended_at,) if sign > 0 else ("XX", 0)), member)
            if each.ended_at is None or sign > 0:
                added = EXACT.fma(Decimal(entry.amount), sign, added)
        if added:
            commit.write("ZADD", off, 0, f"{token} {EXACT.minus(added)}")
        commit.write("HSET", total, "v", token).write("HINCRBY", total, "open", opened)
        commit.write("ZADD", store.key("totals", entry.total), "GT", now, key)
        commit.write("HSET", store.key("totals"), entry.total, entry.within)
