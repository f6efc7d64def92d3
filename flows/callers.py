"""What a caller of the approval API can do: ask, claim an approval, report the result, and withdraw."""

from flows import values
from flows.core import calls, decisions, external, masking
from flows.core.calls import Proposal
from flows.core.change import Change
from flows.core.people import Person
from flows.core.run import Caller, Outcome, Run
from flows.desk import new_run
from flows.engine import Engine
from flows.store.runs import Stored


class KeyReused(Exception):
    """The idempotency key came before with another body."""


class TooManyOpen(Exception):
    pass


class Callers:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.runs = engine, engine.runs

    async def find(self, caller: str, request_id: str) -> Stored | None:
        stored = await self.runs.load(request_id)
        return stored if stored and stored.run.caller and stored.run.caller.name == caller else None

    async def ask(
        self, caller: str, key: str, tenant: str, action: str, args: values.Args, email: str, context: str
    ) -> Run:
        """Raises BadCall, KeyReused or TooManyOpen."""
        flow = self.engine.flow
        run_id, body = (
            values.digest("caller", caller, key, length=16),
            values.digest(key, action, args, email, context),
        )
        if not (stored := await self.runs.load(run_id)):
            callback = bool(flow.callers[caller].callback_url)
            origin = Caller(
                name=caller,
                body_digest=body,
                valid_for=flow.spec.external[action].valid_for,
                callback=callback,
            )
            run = new_run(flow, run_id, tenant, await self._requester(caller, tenant, email), context, origin)
            judged = await self.engine.judge.first(flow, run, flow.external[action], args)
            if judged.ruling.do == "ask" and len(await self.runs.owned(run.owner)) >= self.engine.open_requests:
                raise TooManyOpen
            proposal = Proposal(action, "", "", judged, masking.secrets_in(judged.action.args, judged.action.sensitive))
            if await self.runs.create(run, lambda change: calls.propose(change, "", [proposal], (), room=1)):
                return run
            stored = await self.runs.load(run_id)
        if not stored or not stored.run.caller or stored.run.caller.body_digest != body:
            raise KeyReused
        return stored.run

    async def _requester(self, caller: str, tenant: str, email: str) -> Person:
        if not email:
            return Person(id=f"caller:{caller}", name=caller)
        contact = await self.engine.people.find(tenant, email)
        return contact.person if contact else Person(id=email, name=email, email=email, aliases=(email,))

    async def claim(self, stored: Stored) -> bool:
        if external.status(stored.run) != "approved":
            return False
        rejudge = await self.engine.rejudgement(self.engine.flow, stored.run, to_run=stored.run.call(1))

        def claim(change: Change) -> bool:
            decisions.tick(change)
            rejudge(change)
            return calls.start(change, 1)

        return await self.runs.update(stored, claim, durable=True)

    async def report(self, stored: Stored, ok: bool, summary: str) -> bool:
        """False unless the request was claimed, and has no other result."""
        outcome = (
            Outcome(status="ran", detail=values.dumps(summary))
            if ok
            else Outcome(status="failed", detail=summary or "no reason given")
        )

        def report(change: Change) -> bool:
            if external.status(change.run) in ("claimed", "unknown"):
                calls.finish(change, 1, outcome)
            return change.run.call(1).outcome == outcome

        return await self.runs.update(stored, report, durable=True)

    async def cancel(self, stored: Stored) -> bool:
        assert stored.run.caller
        by = Person(id=stored.run.owner, name=stored.run.caller.name)

        def cancel(change: Change) -> bool:
            if external.status(change.run) in ("pending", "approved"):
                calls.cancel(change, by)
            return external.status(change.run) == "cancelled"

        return await self.runs.update(stored, cancel, durable=True)
