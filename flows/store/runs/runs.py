"""Runs, each under its run ID, with the indexes that find them and the cards that show them."""

import asyncio
import math
import secrets
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from flows import limits
from flows.audit.entries import Entry
from flows.core.model import routing
from flows.core.model.deliveries import Delivery
from flows.core.model.destinations import Destination
from flows.core.model.records import FORMAT
from flows.core.model.request import Request, asked
from flows.core.model.run import Call, Done, Outcome, Run, Wait, owner_key, split_request_id
from flows.core.transitions import contributions, timers
from flows.core.transitions.change import Change
from flows.store import files, freezes
from flows.store.redis.commit import READ, Commit
from flows.store.redis.connection import pairs
from flows.store.runs import follow_ups, history, migrations, queues, repeats, status_stream, totals
from flows.store.store import Store, check_format, read_record

Index = dict[tuple[str, str], float]  # (sorted set, member) -> score
Place = tuple[float, str, int]  # Of a request among those that wait: since when, its run and its number.
FIRST: Place = 0, "", 0
_TOKEN_CHARS = 10
_TOKENS_KEPT = 8
IN_CHANNELS = "channels"  # Stands for an address in `asked`: the requests that have a card in any channel.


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

    @property
    def is_from_an_earlier_release(self) -> bool:
        return self.others.get("format", str(FORMAT)) != str(FORMAT)

    def delivery(self, number: int, to: Destination) -> Delivery:
        return read_record(Delivery, self.others.get(f"{number} {to}", "{}"))


@dataclass(frozen=True)
class OpenRequests:
    """That an owner has no more than so many."""

    owner: str
    most: int

    def fence(self, commit: Commit) -> None:
        commit.guard_at_most(READ, self.most, "ZCARD", commit.store.key("owner", self.owner))


class Runs:
    def __init__(self, store: Store) -> None:
        self.store, self.redis = store, store.redis

    async def load(self, run_id: str) -> Stored | None:
        fields = pairs(await self.redis.call("HGETALL", self.store.key("run", run_id)))
        if "run" not in fields:
            return None
        check_format(int(fields["format"]))
        text = migrations.run_from(int(fields["format"]), fields.pop("run"))
        if not (run := self.store.recent_runs.get(text)):
            self.store.recent_runs.keep(run := read_record(Run, text), text)
        return Stored(run, fields.pop("v"), text, fields)

    async def has_changed(self, stored: Stored) -> bool:
        return bool(await self.redis.call("HGET", self.store.key("run", stored.run.id), "v") != stored.version)

    async def load_all(self, run_ids: Sequence[str]) -> list[Stored]:
        return [stored for stored in await asyncio.gather(*map(self.load, run_ids)) if stored]

    def write(self, stored: Stored, before: Index, change: Change) -> tuple[Commit, Stored]:
        """The commit of a changed run and its indexes, and what is stored once it has been sent."""
        run, key = change.run, self.store.key("run", change.run.id)
        token = secrets.token_hex(_TOKEN_CHARS // 2)
        version = (token + stored.version)[: _TOKEN_CHARS * _TOKENS_KEPT]
        text = self.store.recent_runs.as_text(run, stored.text)
        commit = Commit(self.store, run.id, token).guard("version", stored.version, "HGET", key, "v")
        # A refused click leaves an earlier format as it is, so that a replica of that release can still finish it.
        unchanged = stored.is_from_an_earlier_release and run == read_record(Run, stored.text)
        commit.write("HSET", key, "v", version, *(() if unchanged else ("format", run.format, "run", text)))
        after, earlier = self.index(run), run.model_copy(update={"requester": change.requester_before})
        for call in change.changed_calls():
            before |= self._request_index(earlier, call, *change.before.get(call.number, (None, None)))
            after |= self._request_index(run, call, call.request, call.outcome)
        for name, member in before.keys() - after.keys():
            commit.write("ZREM", name, member)
        for (name, member), score in after.items() - before.items():
            commit.write("ZADD", name, score, member)
        if text != stored.text and not unchanged and history.is_due(change):
            history.remember(commit, run, only_if_there=change.had_ended)
        if (due := timers.next_timer(run)) is None:
            commit.write("ZREM", self.store.key("timers"), run.id)
        else:
            commit.write("ZADD", self.store.key("timers"), due, run.id)
        self._schedule_recheck(commit, change)
        repeats.write(commit, change)
        is_scheduled = any(each.event == "scheduled" for each in change.records)
        if run.caller and change.before and (change.step != change.step_before or is_scheduled):
            status_stream.announce(commit, run.id)
        totals.write(commit, run, change.contributions_before, contributions.to_totals(run), change.now)
        queues.write(commit, run, change.places_before, places := contributions.places(run), change.now)
        if run.ended and not places and (until := run.kept_until) != math.inf:
            commit.write("PEXPIREAT", key, round(until * 1000))
        elif change.step_before == Done() and run.is_open:  # A late result owes an undo again.
            commit.write("PERSIST", key)
        others = stored.others if unchanged else {**stored.others, "format": str(run.format)}
        return commit, Stored(run, version, text, others)

    def _schedule_recheck(self, commit: Commit, change: Change) -> None:
        run, key = change.run, self.store.key("recheck")
        if due := timers.next_recheck(run, change.now):
            commit.write("ZADD", key, "LT", due, run.id)
        if change.step == Wait():
            commit.write("RECHECK", key, run.id, run.flow)
        elif not run.is_open and any(call.evaluated and call.evaluated.computed for call in run.calls):
            commit.write("ZREM", key, run.id)

    def index(self, run: Run) -> Index:
        key = self.store.key
        index = {(key("open"), run.id): run.started_at} if run.is_open else {(key("ended"), run.id): run.kept_until}
        if run.has_a_known_requester and run.is_open:
            index[key("runs_of", owner_key(run.tenant, run.requester)), run.id] = run.started_at
        return index | files.index(self.store, run) | freezes.index(self.store, run) | follow_ups.index(self.store, run)

    def _request_index(self, run: Run, call: Call, request: Request | None, outcome: Outcome | None) -> Index:
        """For a call as it is, or as it was before a change."""
        if outcome or not request:
            return {}
        key, request_id, since = self.store.key, run.request_id(call), request.opened_at
        owned = key("owner", run.owner), f"{request_id} {request.current.action.fingerprint}"
        index = {} if call.follows else {owned: since}
        if seats := asked(request, run.requester):
            index[key("waiting"), request_id] = since
        for seat in seats:
            index[key("asked", run.tenant, routing.inbox(run, seat)), request_id] = since
            if seat.channel:
                index[key("asked", run.tenant, IN_CHANNELS), request_id] = since
        return index

    async def note_delivery(
        self, stored: Stored, number: int, to: Destination, delivery: Delivery, entries: list[Entry]
    ) -> None:
        """This leaves the run's version alone, so that a card's delivery never makes a click start again."""
        key, name = self.store.key("run", stored.run.id), f"{number} {to}"
        commit = Commit(self.store, stored.run.id).guard("kept", 1, "EXISTS", key)
        commit.guard("first", stored.others.get(name, ""), "HGET", key, name)
        commit.write("HSET", key, name, delivery.model_dump_json(exclude_defaults=True))
        await commit.record(entries).send()

    async def owned(self, owner: str) -> dict[str, str]:
        """The open requests of a person or a caller, oldest first: each ID with its fingerprint."""
        members = await self.redis.call("ZRANGE", self.store.key("owner", owner), 0, -1)
        return dict(member.split(" ") for member in members)

    async def open_runs_of(self, owner: str) -> list[str]:
        """Format 1 listed only those with an open request."""
        run_ids, requests = await asyncio.gather(
            self.redis.call("ZRANGE", self.store.key("runs_of", owner), 0, -1), self.owned(owner)
        )
        return list(dict.fromkeys([*(request.partition("-")[0] for request in requests), *run_ids]))

    async def asked(
        self, tenant: str, addresses: Sequence[str], after: Place = FIRST, most: int | None = None
    ) -> tuple[list[Place], int]:
        """The requests that wait for any of these addresses, oldest first, and how many there are in all."""
        keys = [self.store.key("asked", tenant, address) for address in addresses]
        # Redis sorts the requests of one turn as text, so whole turns are read at both ends.
        limit = -1 if most is None else most + 2 * limits.CALLS_IN_A_TURN
        reads = (
            self.redis.call("ZRANGEBYSCORE", key, after[0], "+inf", "WITHSCORES", "LIMIT", 0, limit) for key in keys
        )
        starts = await asyncio.gather(*reads)
        counts = await asyncio.gather(*(self.redis.call("ZCARD", key) for key in keys))
        found = {(float(at), *split_request_id(request)) for start in starts for request, at in pairs(start).items()}
        seen_twice = sum(len(start) // 2 for start in starts) - len(found)
        return sorted(place for place in found if place > after)[:most], sum(counts) - seen_twice

    async def newest(self, ended: bool, most: int) -> list[str]:
        return list(await self.redis.call("ZREVRANGE", self.store.key("ended" if ended else "open"), 0, most - 1))

    async def all_open(self) -> AsyncIterator[Stored]:
        """Oldest first."""
        after = "-inf"
        while page := pairs(
            await self.redis.call("ZRANGEBYSCORE", self.store.key("open"), after, "+inf", "WITHSCORES", "LIMIT", 0, 200)
        ):
            for stored in await self.load_all([*page]):
                yield stored
            after = f"({[*page.values()][-1]}"

    async def waiting(self) -> tuple[int, float | None]:
        """How many requests wait for people, and since when the oldest has."""
        key = self.store.key("waiting")
        count, oldest = await asyncio.gather(
            self.redis.call("ZCARD", key), self.redis.call("ZRANGE", key, 0, 0, "WITHSCORES")
        )
        return count, float(oldest[1]) if oldest else None

    async def drop_timer(self, run_id: str) -> None:
        await self.redis.call("ZREM", self.store.key("timers"), run_id)

    async def drop_expired(self, now: float) -> None:
        await self.redis.call("ZREMRANGEBYSCORE", self.store.key("ended"), 0, now)
