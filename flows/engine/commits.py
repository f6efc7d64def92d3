"""Applies an event to a run, and commits all that follows from it. Every change to a run goes through here."""

import time
from collections.abc import Sequence
from dataclasses import replace

from flows.audit import entries
from flows.core.model.reasons import Refused
from flows.core.model.run import Call, Run
from flows.core.signals import events
from flows.core.signals.events import Event
from flows.core.transitions import contributions, machine
from flows.core.transitions.change import Change
from flows.engine.notifications import jobs_of
from flows.store import deploys, freezes
from flows.store.errors import LeaseLost
from flows.store.redis.commit import READ, Commit, Read
from flows.store.redis.lanes import Lease
from flows.store.runs import queues
from flows.store.runs.runs import Runs, Stored
from flows.store.store import Store


class StaleRead(Exception):
    """Something that the event was worked out from has changed. Nothing was written."""


class NotInForce(Exception):
    """The event was worked out by a flow that is not in force. Nothing was written."""


class Commits:
    def __init__(self, store: Store) -> None:
        self._store, self._runs = store, Runs(store)

    async def create(self, run: Run, event: Event, once: str = "", reads: Sequence[Read] = ()) -> Stored | None:
        """None if there is such a run already, or lately was one with the same `once`. Raises StaleRead."""
        commit, stored, _ = self._prepare(Stored(run.fork()), event)
        if once:
            commit.only_once(once, min(run.retain_for, 600))
        if (stopped := await commit.depending_on(reads).send(durable=True)) == READ:
            raise StaleRead
        if stopped == deploys.IN_FORCE:
            return await self.create(run, _for_the_flow_in_force(event), once, reads)
        return None if stopped else stored

    async def apply(
        self,
        stored: Stored,
        event: Event,
        lease: Lease | None = None,
        durable: bool = False,
        reads: Sequence[Read] = (),
    ) -> Refused | None:
        """Brings `stored` up to date. The loser of a race reloads, and applies its event again.

        Raises StaleRead or NotInForce.
        """
        held: events.Held | None = None  # It takes the place of a start that a freeze has stopped.
        while True:
            commit, after, change = self._prepare(stored, held or event)
            if lease:
                lease.fence(commit)
            if not (stopped := await commit.depending_on(reads).send(durable)):
                vars(stored).update(vars(after))
                for key, _ in change.places_before - contributions.places(change.run):
                    await queues.wake_first(self._store, key)
                return change.refused
            if stopped == "lease" or not (fresh := await self._runs.load(stored.run.id)):
                raise LeaseLost if lease else LookupError(f"run {stored.run.id} is no longer stored")
            vars(stored).update(vars(fresh))
            if stopped == READ:
                raise StaleRead
            if stopped == deploys.IN_FORCE:
                event = _for_the_flow_in_force(event)
            held = None
            for call in _starting(change) if stopped == freezes.FROZEN else ():
                freeze = await freezes.FreezeList(self._store).holding(call)
                held = events.Held(call.number, freeze) if freeze else None

    async def refresh(self, stored: Stored) -> bool:
        """Brings `stored` up to date, and says whether it was behind."""
        if await self._runs.has_changed(stored) and (fresh := await self._runs.load(stored.run.id)):
            vars(stored).update(vars(fresh))
            return True
        return False

    def _prepare(self, stored: Stored, event: Event) -> tuple[Commit, Stored, Change]:
        before = self._runs.index(stored.run) if stored.version else {}
        flow = events.flow_behind(event, stored.run)
        change = machine.apply(stored.run, event, time.time())
        commit, after = self._runs.write(stored, before, change)
        if flow:
            deploys.guard(commit, flow)
        for call in _starting(change):
            freezes.guard_start(commit, call)
        if isinstance(event, events.Held):
            freezes.guard_hold(commit, event.freeze)
        return commit.record(entries.of(change)).enqueue(*jobs_of(change)), after, change


def _starting(change: Change) -> list[Call]:
    return [each.call for each in change.records if each.call and each.event in ("started", "retried")]


def _for_the_flow_in_force(event: Event) -> Event:
    """New calls are kept, for that flow to evaluate. Any other event has to be made again. Raises NotInForce."""
    if isinstance(event, events.Proposed):
        return replace(event, is_provisional=True)
    raise NotInForce


def preview(run: Run, event: Event) -> Run:
    """The run as it would be. Nothing is committed."""
    return machine.apply(run.fork(), event, time.time()).run
