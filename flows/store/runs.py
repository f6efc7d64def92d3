"""Runs, each under its run ID, with the indexes that find them and the cards that show them."""

import asyncio
import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import TypeVar

from flows.core import decisions, events
from flows.core.change import Change, Entry, destination
from flows.core.jobs import Job
from flows.core.records import FORMAT, Frozen
from flows.core.request import Request, asked
from flows.core.run import Call, Done, Outcome, Run, Wait, next_step
from flows.store import history
from flows.store.base import Commit, Store, check_format, read_record
from flows.store.lanes import Lease, LeaseLost
from flows.store.link import pairs

T = TypeVar("T")
Index = dict[tuple[str, str], float]  # (sorted set, member) -> score
_TOKEN_CHARS = 10
_TOKENS_KEPT = 8
IN_CHANNELS = "channels"  # Stands for an address in `asked`: the requests that have a card in any channel.


class Copy(Frozen):
    """A card that has been posted."""

    chat: str
    activity: str
    view: str  # A digest of what it shows.
    live: bool = True
    spare: bool = False  # It answers a `pending`.


class Delivery(Frozen):
    """What one destination has of one request."""

    copies: tuple[Copy, ...] = ()
    problem: str = ""


@dataclass
class Stored:
    run: Run
    version: str = ""
    text: str = ""
    others: dict[str, str] = field(default_factory=dict)

    @property
    def trail(self) -> list[str]:
        """The IDs of its entries in the audit stream."""
        return self.others.get("trail", "").split()

    def delivery(self, number: int, to: str) -> Delivery:
        return read_record(Delivery, self.others.get(f"{number} {to}", "{}"))


class Runs:
    def __init__(self, store: Store) -> None:
        self.store, self.link = store, store.link

    async def load(self, run_id: str) -> Stored | None:
        fields = pairs(await self.link.call("HGETALL", self.store.key("run", run_id)))
        if "run" not in fields:
            return None
        check_format(int(fields["format"]))
        text = fields.pop("run")
        run = read_record(Run, text)
        run.format = FORMAT  # Format 2 only adds fields to a run.
        return Stored(run, fields.pop("v"), text, fields)

    async def has_changed(self, stored: Stored) -> bool:
        return bool(await self.link.call("HGET", self.store.key("run", stored.run.id), "v") != stored.version)

    async def load_all(self, run_ids: Sequence[str]) -> list[Stored]:
        return [stored for stored in await asyncio.gather(*map(self.load, run_ids)) if stored]

    async def create(self, run: Run, event: events.Event[None], once: str = "") -> bool:
        """False if there is such a run already, or lately was one with the same `once`."""
        change, _ = events.apply(run, event, time.time())
        commit, _, _ = self._commit(Stored(run), {}, change)
        if once:
            commit.only_once(once, min(run.retain_for, 600))
        return not await commit.send(durable=True)

    async def update(
        self, stored: Stored, event: events.Event[T], lease: Lease | None = None, durable: bool = False
    ) -> T:
        """Apply an event and commit it. The loser of a race reloads into `stored`, and applies it again."""
        while True:
            before = self._index(stored.run)
            change, answer = events.apply(stored.run, event, time.time())
            commit, version, text = self._commit(stored, before, change)
            if lease:
                lease.fence(commit)
            if not (stopped := await commit.send(durable)):
                stored.version, stored.text = version, text
                return answer
            if stopped == "lease" or not (fresh := await self.load(stored.run.id)):
                raise LeaseLost if lease else LookupError(f"run {stored.run.id} is no longer stored")
            vars(stored).update(vars(fresh))

    def _commit(self, stored: Stored, before: Index, change: Change) -> tuple[Commit, str, str]:
        run, key = change.run, self.store.key("run", change.run.id)
        token = secrets.token_hex(_TOKEN_CHARS // 2)
        version = (token + stored.version)[: _TOKEN_CHARS * _TOKENS_KEPT]
        text = run.model_dump_json(exclude_defaults=True)
        commit = Commit(self.store, run.id, token).guard("version", stored.version, "HGET", key, "v")
        commit.write("HSET", key, "v", version, "format", run.format, "run", text)
        commit.record(change.entries).enqueue(*change.jobs)
        after = self._index(run)
        for call in change.changed_calls():
            before |= self._request_index(run, call, *change.before.get(call.number, (None, None)))
            after |= self._request_index(run, call, call.request, call.outcome)
        for name, member in before.keys() - after.keys():
            commit.write("ZREM", name, member)
        for (name, member), score in after.items() - before.items():
            commit.write("ZADD", name, score, member)
        if run.chat and text != stored.text and next_step(run) in (Wait(), Done()):
            history.remember(commit, run)
        if run.ended:
            commit.write("PEXPIREAT", key, round((run.ended_at + run.retain_for) * 1000))
        return commit, version, text

    def _index(self, run: Run) -> Index:
        key = self.store.key
        if run.ended:
            return {(key("ended"), run.id): run.ended_at + run.retain_for}
        index = {(key("open"), run.id): run.started_at}
        if (due := decisions.next_tick(run)) is not None:
            index[key("timers"), run.id] = due
        return index

    def _request_index(self, run: Run, call: Call, request: Request | None, outcome: Outcome | None) -> Index:
        """For a call as it is, or as it was before a change."""
        if outcome or not request:
            return {}
        key, request_id, since = self.store.key, run.request_id(call), request.opened_at
        index = {(key("owner", run.owner), f"{request_id} {request.current.action.fingerprint}"): since}
        for seat in asked(request, run.requester):
            index[key("waiting"), request_id] = since
            address = run.requester.id if run.chat and run.chat.stand_in else seat.address
            index[key("asked", run.tenant, address), request_id] = since
            if destination(seat) != seat.address:
                index[key("asked", run.tenant, IN_CHANNELS), request_id] = since
        return index

    async def note_delivery(
        self,
        stored: Stored,
        number: int,
        to: str,
        delivery: Delivery,
        entries: Sequence[Entry],
        jobs: Sequence[Job] = (),
    ) -> None:
        """This leaves the run's version alone, so that a card's delivery never makes a click start again."""
        key, name = self.store.key("run", stored.run.id), f"{number} {to}"
        commit = Commit(self.store, stored.run.id).guard("kept", 1, "EXISTS", key)
        commit.guard("first", stored.others.get(name, ""), "HGET", key, name)
        commit.write("HSET", key, name, delivery.model_dump_json(exclude_defaults=True))
        await commit.record(entries).enqueue(*jobs).send()

    async def owned(self, owner: str) -> dict[str, str]:
        """The open requests of a person or a caller, oldest first: each ID with its fingerprint."""
        members = await self.link.call("ZRANGE", self.store.key("owner", owner), 0, -1)
        return dict(member.split(" ") for member in members)

    async def asked(
        self, tenant: str, addresses: Sequence[str], first: int = 0, most: int = -1
    ) -> tuple[list[str], int]:
        """The IDs of the requests that wait for any of these addresses, oldest first, and how many there are."""
        keys = [self.store.key("asked", tenant, address) for address in addresses]
        last = first + most - 1 if most > 0 else -1
        starts = await asyncio.gather(*(self.link.call("ZRANGE", key, 0, last, "WITHSCORES") for key in keys))
        counts = await asyncio.gather(*(self.link.call("ZCARD", key) for key in keys))
        since = {request: float(score) for start in starts for request, score in pairs(start).items()}
        seen_twice = sum(len(start) // 2 for start in starts) - len(since)
        found = sorted(since, key=lambda request: (since[request], request))
        return found[first : last + 1 or None], sum(counts) - seen_twice

    async def newest(self, ended: bool, most: int) -> list[str]:
        return list(await self.link.call("ZREVRANGE", self.store.key("ended" if ended else "open"), 0, most - 1))

    async def open_page(self, cursor: str) -> tuple[str, list[str]]:
        cursor, flat = await self.link.call("ZSCAN", self.store.key("open"), cursor, "COUNT", 200)
        return str(cursor), flat[::2]

    async def waiting(self) -> tuple[int, float | None]:
        """How many requests wait for people, and since when the oldest has."""
        key = self.store.key("waiting")
        count, oldest = await asyncio.gather(
            self.link.call("ZCARD", key), self.link.call("ZRANGE", key, 0, 0, "WITHSCORES")
        )
        return count, float(oldest[1]) if oldest else None

    async def tick(self, run_id: str) -> None:
        if stored := await self.load(run_id):
            await self.update(stored, decisions.tick)
        else:
            await self.link.call("ZREM", self.store.key("timers"), run_id)

    async def drop_expired(self, now: float) -> None:
        await self.link.call("ZREMRANGEBYSCORE", self.store.key("ended"), 0, now)
