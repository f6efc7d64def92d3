"""Takes a run as far as it can go: asks the agent, and starts each call whose turn has come."""

import asyncio
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from flows import limits, values
from flows.actions.base import BadCall, Context, NoAnswer, Performer, Unavailable
from flows.actions.draft import SUBMIT
from flows.agent import transcript
from flows.agent.base import AgentFailed, Filtered, RawCall, Response
from flows.core import calls, masking, sentences
from flows.core.calls import Invalid, Proposal
from flows.core.change import Change
from flows.core.events import Event
from flows.core.jobs import Typing
from flows.core.judgement import Judgement
from flows.core.placeholders import as_dict
from flows.core.run import Call, Done, Outcome, ProviderData, Recover, Run, Start, Think, Wait, next_step
from flows.engine import Engine
from flows.judge import tool_for
from flows.spec.flow import Flow
from flows.store import history
from flows.store.base import Commit
from flows.store.lanes import Later, Lease
from flows.store.runs import Stored

T = TypeVar("T")
_TYPING_EVERY = 3


class Runner:
    """One stint of work on one run, under the lease of its conversation's lane."""

    def __init__(self, engine: Engine, stored: Stored, lease: Lease) -> None:
        self.engine, self.stored, self.lease = engine, stored, lease
        self.flow = engine.flow

    @property
    def run(self) -> Run:
        return self.stored.run

    async def _commit(self, event: Event[T], durable: bool = False) -> T:
        return await self.engine.runs.update(self.stored, event, self.lease, durable)

    async def advance(self, stopping: Callable[[], bool]) -> None:
        typing = asyncio.create_task(self._keep_typing())
        try:
            while not stopping():
                step = next_step(self.run)
                if step != Done() and self.run.flow != self.flow.digest:
                    await self._commit(await self.engine.rejudgement(self.flow, self.run))
                    continue
                match step:
                    case Think() if self.run.chat:
                        await self._think()
                    case Start(number) if self.run.chat:
                        await self._start(self.run.call(number))
                    case Recover(number) if self.run.chat:
                        await self._recover(self.run.call(number), sentences.INTERRUPTED)
                    case Wait() | Done() | Think() | Start() | Recover():  # A caller takes its own steps.
                        return
            raise Later("the bot is stopping", failed=False)
        finally:
            typing.cancel()

    async def _keep_typing(self) -> None:
        while chat := self.run.chat:
            await asyncio.sleep(_TYPING_EVERY)
            await Commit(self.engine.store).enqueue(Typing(chat=chat)).send()

    async def _think(self) -> None:
        if not (flow := self.flow.at(self.run.frame.path)) or not flow.has_agent:
            return await self._answer(sentences.FLOW_GONE, failed=True)
        if not self.run.frame.turns and not await self._admit(flow):
            return None
        run = self.run
        drafts = [call for turn in run.frame.turns for call in map(run.call, turn.calls) if transcript.is_draft(call)]
        if drafts and (last_word := _last_word(flow, drafts)) is not None:
            return await self._answer(last_word)
        if len(run.frame.turns) >= flow.spec.max_turns:
            return await self._answer(sentences.OUT_OF_TURNS.format(turns=flow.spec.max_turns), failed=True)
        past = await history.recall(self.engine.store, run) if len(run.frames) == 1 else history.History()
        try:
            response = await self.engine.agent.respond(flow, run, await flow.offers(), past.messages)
            if len(response.calls) > limits.CALLS_IN_A_TURN:
                raise AgentFailed(f"more than {limits.CALLS_IN_A_TURN} calls were proposed at once")
        except AgentFailed as error:
            failure = sentences.MODEL_FAILED.format(cause=error)
            return await self._answer(failure, failed=True, forget=isinstance(error, Filtered))
        text = sentences.CUT_OFF.format(text=response.text) if response.cut_off else response.text
        review = flow.spec.reply_review
        if not response.calls and text and review and (review.mode == "always" or drafts):
            submit = RawCall("", SUBMIT, values.dumps({"draft": text}))
            response = Response(calls=[submit], provider_data=response.provider_data)
        if response.calls:
            await self._propose(flow, response, past.secrets)
        else:
            await self._answer(text, secrets=past.secrets, data=response.provider_data)

    async def _admit(self, flow: Flow) -> bool:
        """By now the requester has been looked up, if they were new."""
        run = self.run
        is_new = not run.calls and not run.requester.aliases
        if is_new and (contact := await self.engine.people.get(run.tenant, run.requester.id)):
            await self._commit(lambda change: setattr(change.run, "requester", contact.person))
        assert run.chat
        if run.chat.stand_in or flow.admits(self.run.requester.addresses):
            return True
        await self._answer(sentences.NOT_A_REQUESTER, failed=True)
        return False

    async def _answer(
        self,
        text: str,
        failed: bool = False,
        secrets: Sequence[str] = (),
        data: ProviderData | None = None,
        forget: bool = False,
    ) -> None:
        def answer(change: Change) -> None:
            if len(change.run.frames) == 1 and not change.run.ended:
                change.run.reply_data = data
                change.run.forgotten |= forget
            calls.keep_secret(change.run, secrets)
            calls.answer(change, text, failed)

        await self._commit(answer)

    async def _propose(self, flow: Flow, response: Response, secrets: Sequence[str]) -> None:
        proposals = await asyncio.gather(*(self._proposal(flow, call, secrets) for call in response.calls))
        asks = any(isinstance(each.judged, Judgement) and each.judged.ruling.do == "ask" for each in proposals)
        waiting = await self.engine.runs.owned(self.run.owner) if asks else {}

        def propose(change: Change) -> None:
            calls.keep_secret(change.run, secrets)
            room = self.engine.open_requests - len(waiting)
            calls.propose(change, response.text, proposals, waiting.values(), room, response.provider_data)

        await self._commit(propose)

    async def _proposal(self, flow: Flow, wish: RawCall, earlier_secrets: Sequence[str]) -> Proposal:
        name = re.sub(r"[^A-Za-z0-9_-]", "_", wish.name)[:64] or "unnamed"  # It goes back in the transcript.
        raw, secrets = "{}", []
        judged: Judgement | Invalid
        try:
            args = _parsed(wish.arguments)
            raw = values.dumps(args)
            tool = flow.resolve(wish.name, args)
            if tool is flow.draft:  # Every reply is masked, and a reviewer approves it as it will be sent.
                args = masking.mask_deep(args, [*earlier_secrets, *self.run.secrets])
            secrets = masking.secrets_in(args, tool.policy.sensitive)
            judged = await self.engine.judge.first(flow, self.run, tool, args)
            name, secrets = (
                judged.action.name,
                secrets + masking.secrets_in(judged.action.args, tool.policy.sensitive),
            )
        except BadCall as error:
            judged = Invalid(str(error))
        except Unavailable as error:
            judged = Invalid(str(error), unavailable=True)
        return Proposal(name, wish.id, raw, judged, secrets)

    async def _start(self, call: Call) -> None:
        rejudge = await self.engine.rejudgement(self.flow, self.run, to_run=call)

        def start(change: Change) -> bool:
            rejudge(change)
            return calls.start(change, call.number)

        if await self._commit(start, durable=True):
            await self._perform(self.run.call(call.number))

    async def _recover(self, call: Call, cause: str) -> None:
        performer = self._performer(call)
        retry_safe = bool(performer and performer.retry_safe)
        if await self._commit(lambda change: calls.recover(change, call.number, retry_safe, cause), durable=True):
            await self._perform(self.run.call(call.number))

    def _performer(self, call: Call) -> Performer | None:
        """None if the flow no longer has the very target that was judged."""
        action = call.judgement.action
        with suppress(BadCall):
            performer = tool_for(self.flow.at(self.run.frame_of(call).path), self.run, action).performer
            if performer.target == action.target and action.binding in (performer.binding, self.run.id):
                return performer
        return None

    async def _perform(self, call: Call) -> None:
        run, performer = self.run, self._performer(call)
        assert performer
        context = Context(run.idempotency_key(call), as_dict(run.requester), [*map(as_dict, run.approvers(call))])
        try:
            result = await performer.perform(call.judgement.action.args, context)
        except NoAnswer as error:
            return await self._recover(call, str(error))
        except Unavailable as error:
            result = Outcome(status="skipped", detail=str(error))
        # Without the lease: even a worker that was given up for dead knows best what happened.
        await self.engine.runs.update(self.stored, lambda change: calls.finish(change, call.number, result))


def _parsed(arguments: str) -> values.Args:
    try:
        args = values.parse(arguments)
    except ValueError as error:
        raise BadCall(f"The arguments are not usable JSON: {error}") from None
    if not isinstance(args, dict):
        raise BadCall("The arguments must be a JSON object")
    return args


def _last_word(flow: Flow, drafts: Sequence[Call]) -> str | None:
    """What the requester gets if there is to be no further draft."""
    review, outcome = flow.spec.reply_review, drafts[-1].outcome
    if not outcome or outcome.status not in ("rejected", "changes"):
        return ""  # Its receipt has said why it was not sent.
    if not review or len(drafts) < review.max_attempts:
        return None
    if review.on_exhausted == "send":
        return sentences.NOT_APPROVED.format(draft=drafts[-1].judgement.action.args["draft"])
    return sentences.WITHHELD.format(attempts=len(drafts))
