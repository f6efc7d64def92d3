"""Takes a run as far as it can go: asks the agent, and starts each call whose turn has come."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from flows import limits, values
from flows.actions import draft
from flows.actions.base import BadCall, Context, NoAnswer, Performer, Unavailable
from flows.actions.schemas import declared_properties
from flows.agent.base import AgentFailed, Filtered, RawCall, Response
from flows.core import events, masking, routing
from flows.core.events import Answered, Event, Invalid, Proposal
from flows.core.jobs import Typing
from flows.core.judgement import Judgement
from flows.core.reasons import Refused
from flows.core.run import Call, Done, Outcome, Recover, Run, Start, Think, Wait, next_step
from flows.engine.changes import StaleRead
from flows.engine.engine import Engine, NewerFlow
from flows.engine.judge import tool_for
from flows.engine.retry import Later
from flows.loading.flow import Flow
from flows.messages import chat
from flows.store import history
from flows.store.lanes import Lease
from flows.store.runs import OpenRequests, Runs, Stored

_TYPING_EVERY = 3


class Runner:
    """Works on one run, under the lease of its conversation's lane."""

    def __init__(self, engine: Engine, stored: Stored, lease: Lease) -> None:
        self.engine, self.stored, self.lease = engine, stored, lease
        self.flow = engine.flow

    @property
    def run(self) -> Run:
        return self.stored.run

    async def _commit(self, event: Event, durable: bool = False) -> Refused | None:
        return await self.engine.changes.apply(self.stored, event, self.lease, durable)

    async def advance(self, stopping: Callable[[], bool]) -> None:
        typing = asyncio.create_task(self._keep_typing())
        try:
            if not self.run.ended and self.run.flow != self.flow.digest:
                await self._commit(await self.engine.rejudge(self.flow, self.run, {}))
            while not stopping():
                match next_step(self.run):
                    case Think():
                        await self._take_turn()
                    case Start(number):
                        await self._start(self.run.call(number))
                    case Recover(number):
                        await self._recover(self.run.call(number))
                    case Wait() | Done():
                        return
            raise Later("the bot is stopping", failed=False)
        except NewerFlow:
            raise Later("a replica with a newer flow has judged this run", 0.5, failed=False) from None
        finally:
            typing.cancel()

    async def _keep_typing(self) -> None:
        while self.run.chat:
            await asyncio.sleep(_TYPING_EVERY)
            await self.engine.outbox.send(Typing(chat=self.run.chat))

    async def _take_turn(self) -> None:
        event = await self._think()
        if not isinstance(event, events.Proposed) or not any(map(_asks, event.proposals)):
            await self._commit(event)
            return
        while True:  # The same person may be opening requests in another chat.
            waiting = await Runs(self.engine.store).owned(self.run.owner)
            event = replace(event, room=self.engine.open_requests - len(waiting), waiting=waiting.values())
            with suppress(StaleRead):
                await self.engine.changes.apply(
                    self.stored, event, self.lease, reads=[OpenRequests(self.run.owner, len(waiting))]
                )
                return

    async def _think(self) -> Event:
        if not (flow := self.flow.at(self.run.frame.path)) or not flow.has_agent:
            return Answered(chat.FLOW_GONE, failed=True)
        if not self.run.frame.turns and not await self._admits(flow):
            return Answered(chat.NOT_A_REQUESTER, failed=True)
        run, review = self.run, flow.spec.reply_review
        if (last_word := draft.last_word(review, run)) is not None:
            return Answered(last_word)
        if len(run.frame.turns) >= flow.spec.max_turns:
            return Answered(chat.OUT_OF_TURNS.format(turns=flow.spec.max_turns), failed=True)
        past = await history.recall(self.engine.store, run) if len(run.frames) == 1 else history.History()
        try:
            response = await self.engine.agent.respond(flow, run, await flow.offers(), past.messages)
            if len(response.calls) > limits.CALLS_IN_A_TURN:
                raise AgentFailed(chat.TOO_MANY_CALLS.format(most=limits.CALLS_IN_A_TURN))
        except AgentFailed as error:
            return Answered(chat.MODEL_FAILED.format(cause=error), failed=True, forget=isinstance(error, Filtered))
        text = chat.CUT_OFF.format(text=response.text) if response.cut_off else response.text
        if not response.calls and (arguments := draft.submission(review, run, text)):
            response = Response(calls=[RawCall("", draft.SUBMIT, arguments)], provider_data=response.provider_data)
        if response.calls:
            return await self._proposed(flow, response, past.secrets)
        return Answered(text, secrets=past.secrets, provider_data=response.provider_data)

    async def _admits(self, flow: Flow) -> bool:
        """By now the requester has been looked up, if they were new."""
        run = self.run
        is_new = not run.calls and not run.requester.aliases
        if is_new and (contact := await self.engine.people.get(run.tenant, run.requester.id)):
            await self._commit(events.Identified(contact.person))
        return not routing.is_verified(run) or flow.admits(self.run.requester.addresses)

    async def _proposed(self, flow: Flow, response: Response, secrets: Sequence[str]) -> events.Proposed:
        proposals = await asyncio.gather(*(self._proposal(flow, call, secrets) for call in response.calls))
        return events.Proposed(proposals, text=response.text, secrets=secrets, provider_data=response.provider_data)

    async def _proposal(self, flow: Flow, call: RawCall, earlier_secrets: Sequence[str]) -> Proposal:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"  # It goes back in the transcript.
        raw, secrets = "{}", []
        judged: Judgement | Invalid
        try:
            args = _parsed(call.arguments)
            raw = values.dumps(args)
            tool = flow.resolve(call.name, args)
            args = tool.performer.prepare(args, [*earlier_secrets, *self.run.secrets])
            if tool.policy.sensitive:  # An argument that the tool does not have may be a misspelt sensitive one.
                known = declared_properties(await tool.performer.schema())
                secrets = masking.secrets_in(args, [*tool.policy.sensitive, *(args.keys() - known if known else ())])
            judged = await self.engine.judge.first(flow, self.run, tool, args)
            name, secrets = (
                judged.action.name,
                secrets + masking.secrets_in(judged.action.args, tool.policy.sensitive),
            )
        except BadCall as error:
            judged = Invalid(str(error))
        except Unavailable as error:
            judged = Invalid(str(error), unavailable=True)
        if isinstance(judged, Invalid):
            sensitive = {name for _, _, policy in flow.policies() for name in policy.sensitive}
            secrets += masking.secrets_in_broken(call.arguments, sensitive)
        return Proposal(name, call.id, raw, judged, secrets)

    async def _start(self, call: Call) -> None:
        rejudged = await self.engine.rejudge(self.flow, self.run, {call.number: "server"})
        if not await self._commit(events.Started(call.number, rejudged), durable=True):
            await self._perform(self.run.call(call.number))

    async def _recover(self, call: Call, cause: str = "") -> None:
        performer = self._performer(call)
        retry_safe = bool(performer and performer.retry_safe)
        if not await self._commit(events.Interrupted(call.number, retry_safe, cause), durable=True):
            await self._perform(self.run.call(call.number))

    def _performer(self, call: Call) -> Performer | None:
        """None if the flow no longer has the very target that was judged."""
        action = call.judgement.action
        with suppress(BadCall):
            performer = tool_for(self.flow.at(self.run.frame_of(call).path), self.run, action).performer
            if performer.action(action.args, self.run, action.sensitive).tool == action.tool:
                return performer
        return None

    async def _perform(self, call: Call) -> None:
        run, performer = self.run, self._performer(call)
        assert performer
        approvers = [person.as_dict() for person in run.approvers(call)]
        context = Context(run.idempotency_key(call), run.requester.as_dict(), approvers)
        try:
            result = await performer.perform(call.judgement.action.args, context)
        except NoAnswer as error:
            return await self._recover(call, str(error))
        except Unavailable as error:
            result = Outcome(status="skipped", detail=str(error))
        # Without the lease: even a worker that was given up for dead knows best what happened.
        await self.engine.changes.apply(self.stored, events.Finished(call.number, result))


def _asks(proposal: Proposal) -> bool:
    return isinstance(proposal.judged, Judgement) and proposal.judged.ruling.do == "ask"


def _parsed(arguments: str) -> values.Args:
    try:
        args = values.parse(arguments)
    except ValueError as error:
        raise BadCall(f"The arguments are not usable JSON: {error}") from None
    if not isinstance(args, dict):
        raise BadCall("The arguments must be a JSON object")
    return args
