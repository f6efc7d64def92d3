"""What can be asked about runs, jobs and the audit. Nothing here changes anything."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from flows.audit.entries import Entry
from flows.core.model import routing
from flows.core.model.destinations import Channel, Destination
from flows.core.model.people import Chat, Person
from flows.core.model.run import Call, Run, owner_key
from flows.core.signals.jobs import QUEUES, Queue
from flows.loading.flow import Flow
from flows.store import checklists, reviewer_notes
from flows.store.audit import Audit
from flows.store.freezes import FreezeList
from flows.store.people import People
from flows.store.redis.lanes import Lanes
from flows.store.runs import follow_ups
from flows.store.runs.runs import FIRST, IN_CHANNELS, Place, Runs, Stored
from flows.store.store import Store

__all__ = ["FIRST", "Backlog", "DeadJob", "Place", "Queries", "Stored"]


@dataclass(frozen=True)
class Backlog:
    requests: int  # That wait for people.
    oldest_request: float | None
    oldest_job: dict[Queue, float | None]
    dead_jobs: int


@dataclass(frozen=True)
class DeadJob:
    id: str
    kind: str
    run: str
    tries: int


class Queries:
    def __init__(self, store: Store) -> None:
        self._runs, self._lanes, self._audit = Runs(store), Lanes(store), Audit(store)
        self._store, self.freezes = store, FreezeList(store).all
        self._people, self.checklist = People(store), partial(checklists.get, store)
        self.end_of_page = partial(reviewer_notes.end_of_page, store)
        self.reminded_at = partial(reviewer_notes.reminded_at, store)

    async def run(self, run_id: str) -> Stored | None:
        return await self._runs.load(run_id)

    async def answerable(self, chat: Chat, run_id: str, *numbers: int) -> Stored | None:
        """The run, if it has these requests and they can be answered from this chat."""
        stored = await self.run(run_id)
        return stored if stored and all(routing.can_be_answered_from(chat, stored.run, n) for n in numbers) else None

    async def newest_runs(self, most: int, only_open: bool) -> list[Run]:
        """Open ones first."""
        found = await self._runs.newest(False, most) + ([] if only_open else await self._runs.newest(True, most))
        return [stored.run for stored in await self._runs.load_all(found[:most])]

    async def open_requests(self) -> AsyncIterator[tuple[Stored, Call]]:
        """Oldest first, and with the undos that fail."""
        async for stored in self._runs.all_open():
            for call in stored.run.open_calls():
                is_failing = call.follow_up and call.follow_up.failure
                if is_failing or (call.request and call.request.status != "unsent" and call.state == "ready"):
                    yield stored, call

    async def own_runs(self, chat: Chat, by: Person) -> list[Stored]:
        """Those that are open. In a chat that others can read, only what was asked there."""
        contact = await self._people.get(chat.tenant, by.id)
        # A gateway's requester is listed by address if the bot had not met them yet.
        owners = [owner_key(chat.tenant, by.but(id=each)) for each in (contact.person if contact else by).addresses]
        lists = await asyncio.gather(*map(self._runs.open_runs_of, owners))
        found = await self._runs.load_all([run_id for run_ids in lists for run_id in run_ids])
        return [each for each in found if each.run.is_open and (not chat.shared or each.run.chat == chat)]

    async def waiting_for(
        self, tenant: str, addresses: Sequence[str], after: Place = FIRST, most: int | None = None
    ) -> tuple[list[tuple[Run, Call]], int]:
        """A page of the requests that wait for any of these addresses, oldest first, and how many there are."""
        places, count = await self._runs.asked(tenant, addresses, after, most)
        runs = await self.runs(run_id for _, run_id, _ in places)
        return [(runs[id_].run, runs[id_].run.call(number)) for _, id_, number in places if id_ in runs], count

    async def runs(self, run_ids: Iterable[str]) -> dict[str, Stored]:
        return {each.run.id: each for each in await self._runs.load_all(list(set(run_ids)))}

    async def open_cards(
        self, tenant: str, addresses: Sequence[str], in_channels: bool
    ) -> list[tuple[Run, Call, Destination]]:
        wanted = [*addresses, IN_CHANNELS] if in_channels else addresses
        return [
            (run, call, to)
            for run, call in (await self.waiting_for(tenant, wanted))[0]
            for to in call.audience
            if (in_channels if isinstance(to, Channel) else str(to) in addresses)
        ]

    async def follow_ups(self, name: follow_ups.Listed, most: int) -> tuple[list[tuple[Run, Call]], int]:
        """Those that are due first, and how many there are."""
        found = await follow_ups.first(self._store, name, most) if most else []
        runs = await self.runs(run_id for run_id, _ in found)
        calls = [(runs[id_].run, runs[id_].run.call(number)) for id_, number in found if id_ in runs]
        return calls, await follow_ups.count(self._store, name)

    async def undos_without_a_tool(self, main: Flow) -> Counter[str]:
        found = Counter([each async for each in follow_ups.undo_tools(self._store)])
        for name in [*found]:
            *path, tool = name.split("/")
            if (flow := main.at(tuple(path))) and flow.undoer(tool):
                del found[name]
        return found

    async def backlog(self) -> Backlog:
        oldest = await asyncio.gather(*map(self._lanes.oldest, QUEUES))
        waiting, since = await self._runs.waiting()
        return Backlog(waiting, since, dict(zip(QUEUES, oldest, strict=True)), await self._lanes.count_dead())

    async def dead_jobs(self) -> list[DeadJob]:
        return [
            DeadJob(job.nonce, job.kind, job.run, max(job.failures + job.waits, 1)) for job in await self._lanes.dead()
        ]

    async def latest_entries(self, most: int) -> list[Entry]:
        return await self._audit.latest(most)
