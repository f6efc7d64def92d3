"""What the commands that need a flow share."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from typing import Literal

from flows.agent.base import Agent
from flows.core.model import routing
from flows.core.model.evaluation import ANYONE
from flows.core.model.people import Chat, Person
from flows.core.model.reasons import Refused
from flows.core.model.records import FORMAT
from flows.core.model.run import Call, Caller, Frame, Run
from flows.core.signals.events import Event, FreshEvaluation, Invalid, Reevaluated
from flows.engine.commits import Commits, NotInForce, StaleRead
from flows.engine.contacts import Contacts
from flows.engine.documents import Documents
from flows.engine.evaluating.directory import CachedDirectory, Source
from flows.engine.evaluating.evaluator import Depth, Evaluator, Fits
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.engine.outbox import Outbox
from flows.engine.queries.queries import Queries
from flows.engine.queries.waiters import Waiters
from flows.loading.flow import Flow
from flows.policy.errors import DirectoryError
from flows.store.deploys import Deploys
from flows.store.redis.lanes import Lease
from flows.store.runs.runs import Stored
from flows.store.runs.totals import Totals
from flows.store.store import Store

_QUICK_SECONDS = 1


class Engine:
    def __init__(
        self,
        flow: Flow,
        store: Store,
        agent: Agent,
        fits: Fits,
        open_requests: int,
        source: Source | None = None,
        files_url: str = "",
    ) -> None:
        self.flow = flow  # `dev` replaces it when the file changes.
        self.store, self.agent, self.open_requests = store, agent, open_requests
        self.queries, self.outbox, self.contacts = Queries(store), Outbox(store), Contacts(store)
        self.directory, self.documents = CachedDirectory(source, store), Documents(files_url, store)
        self.commits, self.evaluator = Commits(store), Evaluator(agent, fits, self.directory, self.documents)
        self.totals, self.waiters = Totals(store), Waiters(store)
        self.within, self.pace = store.within, store.pace  # A time limit for work that someone waits on; rate limits.

    def totals_reader(self) -> TotalsReader:
        return TotalsReader(self.totals)

    async def evaluate_and_apply(
        self,
        stored: Stored,
        evaluate: Callable[[TotalsReader], Awaitable[Event]],
        lease: Lease | None = None,
        durable: bool = False,
    ) -> Refused | None:
        """Whoever loses a race for a total evaluates again."""
        while True:
            event = await evaluate(reader := self.totals_reader())
            with suppress(StaleRead):
                return await self.commits.apply(stored, event, lease, durable, reader.reads)

    async def admits(self, flow: Flow, run: Run) -> bool:
        """Whether its requester may use the flow. Raises DirectoryError."""
        names = flow.spec.requesters if routing.is_verified(run) else None
        return not names or await self.is_among(flow, names, run.tenant, run.requester)

    async def is_among(self, flow: Flow, names: list[str], tenant: str, person: Person) -> bool:
        """Whether one of these groups or people is this person. Raises DirectoryError."""
        if any(map(person.has, flow.people(names))):
            return True
        for group in (flow.groups[name].entra_id for name in names if name in flow.groups):
            if group and any(map(person.has, await self.directory.members_of(tenant, group))):
                return True
        return False

    async def open_to(self, flow: Flow, run: Run) -> Flow:
        """Without the actions that this run's requester may not ask for. If that cannot be learnt, they may not."""
        closed = set(flow.restrictions) if routing.is_verified(run) else set()
        for names in [*closed] if run.has_a_known_requester else ():
            with suppress(DirectoryError):
                closed -= {names} if await self.is_among(flow, [*names], run.tenant, run.requester) else set()
        return flow.without(closed) if closed else flow

    async def may_ever_substitute(self, tenant: str, person: Person) -> bool:
        """Raises DirectoryError."""
        for flow, rule in self.flow.asking_rules():
            depends = any(flow.groups[name].depends_on_the_call for name in rule.substitutes if name in flow.groups)
            if depends or ANYONE in rule.substitutes or await self.is_among(flow, rule.substitutes, tenant, person):
                return True
        return False

    async def identify(self, tenant: str, address: str) -> Person | None:
        """Whose e-mail or UPN this is. Raises DirectoryError."""
        if not (contact := await self.contacts.find(tenant, address)) and self.flow.uses_entra:
            await self.directory.find(tenant, address)
            contact = await self.contacts.find(tenant, address)
        return contact.person if contact else None

    async def identify_quickly(self, tenant: str, address: str) -> Person | None:
        contact = await self.contacts.find(tenant, address)
        with suppress(DirectoryError, TimeoutError):
            return contact.person if contact else await asyncio.wait_for(self.identify(tenant, address), _QUICK_SECONDS)
        return None

    async def may_evaluate(self, flow: Flow, run: Run) -> bool:
        """It saves look-ups whose result could not be stored. The commit is what makes sure."""
        return flow.digest == run.flow or flow.digest == await Deploys(self.store).in_force()

    async def reevaluate(self, flow: Flow, run: Run, wanted: Mapping[int, Depth], reader: TotalsReader) -> Reevaluated:
        """About these calls, the delayed ones and, if the flow has changed, all open ones. Raises NotInForce."""
        if not await self.may_evaluate(flow, run):
            raise NotInForce
        met = await self.identify_quickly(run.tenant, run.requester.id) if run.has_an_unmet_requester else None
        met = met if met != run.requester else None
        run = run.model_copy(update={"requester": met}) if met else run
        depths: dict[int, Depth] = {}
        for call in (call for call in run.open_calls() if call.state != "entered" and call.kind != "undo"):
            if call.kind == "review":  # It is about the facts as they were.
                is_due = run.flow != flow.digest or met or (call.number in wanted and call.has_computed_reviewers)
                depths |= (
                    {call.number: "reject" if wanted.get(call.number) == "approve" else "reviewers"} if is_due else {}
                )
            elif wanted.get(call.number) == "server" or (call.delay and call.is_cleared):
                depths[call.number] = "server"
            elif call.delay or run.flow != flow.digest:
                depths[call.number] = "facts"
            elif call.number in wanted or met:
                depths[call.number] = wanted.get(call.number, "reviewers")
        found = await asyncio.gather(
            *(self.evaluator.again(flow, run, run.call(n), depth, reader) for n, depth in depths.items())
        )
        calls = dict(zip(depths, found, strict=True))
        return Reevaluated(flow.digest, flow.spec.retain_for, calls, locale=flow.locale, requester=met)

    async def reevaluate_for_a_reject(self, flow: Flow, run: Run, numbers: Sequence[int]) -> Reevaluated | None:
        """Enough to keep someone from rejecting who is no longer asked. No look-up that fails stands in the way."""
        if not await self.may_evaluate(flow, run):
            return None
        calls = [
            call
            for call in map(run.call, numbers)
            if not call.outcome and (run.flow != flow.digest or call.delay or call.has_computed_reviewers)
        ]
        found = await asyncio.gather(*(self._who_is_asked(flow, run, call) for call in calls))
        known = {call.number: each for call, each in zip(calls, found, strict=True) if each}
        return Reevaluated(flow.digest, flow.spec.retain_for, known, complete=False)

    async def _who_is_asked(self, flow: Flow, run: Run, call: Call) -> FreshEvaluation | Invalid | None:
        found = None
        with suppress(TimeoutError):
            found = await asyncio.wait_for(
                self.evaluator.again(flow, run, call, "reject", self.totals_reader()), _QUICK_SECONDS
            )
        if isinstance(found, Invalid) and found.emptied:
            return found
        if not isinstance(found, FreshEvaluation):
            found = await self.evaluator.again(flow, run, call, "nothing", self.totals_reader())
        return found if isinstance(found, FreshEvaluation) and found.fresh.rule.do != "deny" else None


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
        keep_files_for=flow.spec.attachments.keep_for if flow.spec.attachments else None,
    )
