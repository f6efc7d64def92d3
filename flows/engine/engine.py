"""What the commands that need a flow share."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from flows.agent.base import Agent
from flows.core.events import Event, Rejudged, Reviewed
from flows.core.judgement import ANYONE
from flows.core.people import Chat, Person
from flows.core.reasons import Refused
from flows.core.records import FORMAT
from flows.core.run import Caller, Frame, Run
from flows.engine.changes import Changes, StaleRead
from flows.engine.directory import Directory, Source
from flows.engine.judge import Depth, Fits, Judge
from flows.engine.outbox import Outbox
from flows.engine.queries import Queries
from flows.engine.tally import Tally
from flows.engine.waiters import Waiters
from flows.loading.flow import Flow
from flows.store.deploys import Deploys
from flows.store.lanes import Lease
from flows.store.lists import Lists
from flows.store.people import People
from flows.store.runs import Stored
from flows.store.store import Store
from flows.store.totals import Totals


class NewerFlow(Exception):
    """Another replica has judged this run by a newer flow, and this one must not turn that back."""


class Engine:
    def __init__(
        self, flow: Flow, store: Store, agent: Agent, fits: Fits, open_requests: int, source: Source | None = None
    ) -> None:
        self.flow = flow  # `dev` replaces it when the file changes.
        self.store, self.agent, self.open_requests = store, agent, open_requests
        self.queries, self.outbox, self.people = Queries(store), Outbox(store), People(store)
        self.directory = Directory(source, store)
        self.changes, self.judge = Changes(store), Judge(agent, fits, self.directory)
        self.totals, self.lists, self.waiters = Totals(store), Lists(store), Waiters(store)

    def new_tally(self) -> Tally:
        return Tally(self.totals)

    async def judge_and_apply(
        self,
        stored: Stored,
        judge: Callable[[Tally], Awaitable[Event]],
        lease: Lease | None = None,
        durable: bool = False,
    ) -> Refused | None:
        """Whoever loses a race for a total judges again."""
        while True:
            event = await judge(tally := self.new_tally())
            with suppress(StaleRead):
                return await self.changes.apply(stored, event, lease, durable, tally.reads)

    async def is_among(self, flow: Flow, names: list[str], tenant: str, person: Person) -> bool:
        """Whether one of these groups or people is this person. Raises NoAnswer."""
        if any(map(person.has, flow.people(names))):
            return True
        for group in (flow.groups[name].entra_id for name in names if name in flow.groups):
            if group and any(map(person.has, await self.directory.members_of(tenant, group))):
                return True
        return False

    async def may_ever_stand_in(self, tenant: str, person: Person) -> bool:
        """Raises NoAnswer."""
        for flow, rule in self.flow.asking_rules():
            depends = any(flow.groups[name].depends_on_the_call for name in rule.substitutes if name in flow.groups)
            if depends or ANYONE in rule.substitutes or await self.is_among(flow, rule.substitutes, tenant, person):
                return True
        return False

    async def is_superseded(self, flow: Flow, run: Run) -> bool:
        return run.flow != flow.digest and run.flow == await Deploys(self.store).newest()

    async def rejudge(self, flow: Flow, run: Run, wanted: Mapping[int, Depth], tally: Tally) -> Rejudged:
        """About these calls, the delayed ones and, if the flow has changed, all open ones. Raises NewerFlow."""
        if await self.is_superseded(flow, run):
            raise NewerFlow
        depths: dict[int, Depth] = {}
        for call in (call for call in run.open_calls() if call.state != "entered"):
            if wanted.get(call.number) == "server" or (call.delay and call.is_cleared):
                depths[call.number] = "server"
            elif call.delay or run.flow != flow.digest:
                depths[call.number] = "facts"
            elif call.number in wanted:
                depths[call.number] = wanted[call.number]
        found = await asyncio.gather(
            *(self.judge.again(flow, run, run.call(n), depth, tally) for n, depth in depths.items())
        )
        return Rejudged(
            flow.digest, flow.spec.retain_for, dict(zip(depths, found, strict=True)), run.flow, locale=flow.locale
        )

    async def rejudge_without_look_ups(self, flow: Flow, run: Run, numbers: Sequence[int]) -> Rejudged | None:
        """Enough to keep someone from rejecting whom a deploy has removed, or who no longer stands in."""
        calls = [
            call
            for call in map(run.call, numbers)
            if not call.outcome and (run.flow != flow.digest or call.delay or call.terms.absences)
        ]
        if not calls or await self.is_superseded(flow, run):
            return None
        found = {call.number: await self.judge.again(flow, run, call, "nothing", self.new_tally()) for call in calls}
        found = {n: each for n, each in found.items() if isinstance(each, Reviewed) and each.fresh.ruling.do != "deny"}
        return Rejudged(flow.digest, flow.spec.retain_for, found, run.flow, complete=False) if found else None


def new_run(
    flow: Flow,
    run_id: str,
    tenant: str,
    by: Person,
    text: str,
    origin: Chat | Caller | None,
    performed_by: Literal["bot", "caller"] = "bot",
) -> Run:
    return Run(
        format=FORMAT,
        id=run_id,
        salt=secrets.token_hex(12),
        flow=flow.digest,
        tenant=tenant,
        chat=origin if isinstance(origin, Chat) else None,
        caller=origin if isinstance(origin, Caller) else None,
        performed_by=performed_by,
        requester=by,
        started_at=time.time(),
        retain_for=flow.spec.retain_for,
        locale=flow.locale,
        frames=[Frame(task=text)],
    )
