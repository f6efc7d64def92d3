"""Commands of callers: ask, claim an approval, report the result, and withdraw."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal

from flows import values
from flows.core.model import masking
from flows.core.model.people import Person
from flows.core.model.run import Caller, Outcome, Run, caller_key
from flows.core.signals import events
from flows.core.transitions import callers
from flows.engine.commits import NotInForce, StaleRead
from flows.engine.engine import Engine, new_run
from flows.engine.evaluating.evaluator import Prepared
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.messages import reasons
from flows.store.redis.commit import Read
from flows.store.runs.runs import OpenRequests, Runs, Stored
from flows.text import sentence


class KeyReused(Exception):
    """The idempotency key came before with another body."""


class TooManyOpen(Exception):
    pass


class CannotCheck(Exception):
    """A look-up has failed, or the action is frozen. The request stays as it is, and the same can be tried again."""


@dataclass(frozen=True)
class Asker:
    """A caller of the flow and, if it has no key, the person who has signed in through it."""

    caller: str
    person: Person | None = None

    @property
    def owner(self) -> str:
        return caller_key(self.caller, self.person)

    @property
    def parts(self) -> list[str]:
        """For a digest that keeps each one's calls apart."""
        return [self.caller, self.person.id] if self.person else [self.caller]

    @property
    def origin(self) -> Caller:
        return Caller(name=self.caller, signed_in=bool(self.person))


class Callers:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.runs = engine, Runs(engine.store)

    async def find(self, asker: Asker, request_id: str, performed_by: Literal["bot", "caller"]) -> Stored | None:
        stored = await self.runs.load(request_id) if re.fullmatch("[0-9a-f]{16}", request_id) else None
        is_theirs = stored and stored.run.owner == asker.owner and stored.run.performed_by == performed_by
        return stored if is_theirs else None

    async def ask(
        self, asker: Asker, key: str, tenant: str, action: str, args: values.Args, email: str, context: str
    ) -> Run:
        """Raises BadCall, KeyReused or TooManyOpen."""
        flow = self.engine.flow
        run_id, body = (
            values.digest("caller", *asker.parts, key, length=16),
            values.digest(key, action, args, email, context),
        )
        if not (stored := await self.runs.load(run_id)):
            callback = bool(flow.callers[asker.caller].callback_url)
            origin = asker.origin.but(
                body_digest=body, valid_for=flow.spec.external[action].valid_for, callback=callback
            )
            run = new_run(flow, run_id, tenant, await self.requester(asker, tenant, email), context, origin, "caller")
            call = await self.engine.evaluator.prepare(flow, run, flow.resolve(action, args, for_caller=True), args)
            while not stored:
                with suppress(StaleRead):
                    stored = await self.create(run, action, call) or await self.runs.load(run_id)
        if not stored.run.caller or stored.run.caller.body_digest != body:
            raise KeyReused
        return stored.run

    async def create(self, empty: Run, action: str, call: Prepared, reads: Sequence[Read] = ()) -> Stored | None:
        """None if the same request has been made meanwhile. Raises TooManyOpen or StaleRead."""
        engine, run, reader = self.engine, empty.fork(), self.engine.totals_reader()
        evaluated = await engine.evaluator.first(call, 1, reader)
        if evaluated.rule.do == "allow" and not evaluated.may_wait and run.caller:  # The same call again is a new one.
            run.caller = run.caller.but(repeat_keys=())
        proposal = events.Proposal(
            action, "", "", evaluated, masking.secrets_in(evaluated.action.args, evaluated.action.sensitive)
        )
        limit = [OpenRequests(run.owner, engine.open_requests - 1)] if evaluated.may_wait else []
        try:
            return await engine.commits.create(
                run, events.Proposed([proposal], run.flow, room=1), reads=[*reads, *limit, *reader.reads]
            )
        except StaleRead:
            if limit and len(await self.runs.owned(run.owner)) >= engine.open_requests:
                raise TooManyOpen from None
            raise

    async def requester(self, asker: Asker, tenant: str, email: str) -> Person:
        if asker.person:
            return await self.engine.identify_quickly(tenant, asker.person.id) or asker.person
        if not email:
            return Person(id=asker.owner, name=asker.caller)
        return await self.engine.identify_quickly(tenant, email) or Person.named_by(email)

    async def claim(self, stored: Stored) -> bool:
        """Raises CannotCheck."""
        if callers.status(stored.run) != "approved":
            return False
        engine = self.engine

        async def started(reader: TotalsReader) -> events.Started:
            return events.Started(1, await engine.reevaluate(engine.flow, stored.run, {1: "server"}, reader))

        try:
            refused = await engine.evaluate_and_apply(stored, started, durable=True)
        except NotInForce:
            raise CannotCheck from None
        if refused and refused.why == "frozen":
            raise CannotCheck(f"It is frozen. {sentence(refused.detail)}" if refused.detail else "It is frozen.")
        if refused and callers.status(stored.run) == "approved":
            raise CannotCheck
        return not refused

    async def report(self, stored: Stored, ok: bool, summary: str) -> bool:
        """False unless the request was claimed, and has no other result."""
        if ok:
            return await self._accepts(stored, events.Reported(Outcome(status="ran", detail=values.dumps(summary))))
        failure = Outcome(status="failed", detail=summary or reasons.NO_REASON_GIVEN)
        return await self._accepts(stored, events.Reported(failure))

    async def cancel(self, stored: Stored) -> bool:
        assert stored.run.caller
        by = (
            stored.run.requester
            if stored.run.is_signed_in
            else Person(id=stored.run.owner, name=stored.run.caller.name)
        )
        return await self._accepts(stored, events.Withdrawn(by))

    async def _accepts(self, stored: Stored, event: events.Event) -> bool:
        return not await self.engine.commits.apply(stored, event, durable=True)
