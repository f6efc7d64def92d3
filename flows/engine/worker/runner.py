"""Takes a run as far as it can go: asks the agent, and starts each call whose turn has come."""

import asyncio
import copy
import itertools
import time
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

import structlog

from flows import limits
from flows.actions import draft
from flows.actions.base import BadCall, Context, NoAnswer, Performer, Unavailable
from flows.actions.errors import NotSent
from flows.actions.results import failed
from flows.agent.base import AgentFailed, Background, Filtered, RawCall, Response
from flows.core.model import masking
from flows.core.model.evaluation import Action
from flows.core.model.reasons import Reason, Refused
from flows.core.model.run import Call, Done, Outcome, Recover, Run, Start, Step, Think, Wait, next_step
from flows.core.signals import events
from flows.core.signals.events import Answered, Event
from flows.core.signals.jobs import AdvanceRun, say
from flows.engine.commits import StaleRead
from flows.engine.engine import Engine
from flows.engine.evaluating.evaluator import Depth, tool_for
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.engine.worker import private_results, proposals, undoing
from flows.engine.worker.retry import Later, pause_after
from flows.loading.flow import Flow
from flows.messages import chat
from flows.messages.files import NO_PICTURES
from flows.messages.language import listed
from flows.policy.errors import DirectoryError, LookUpFailed
from flows.store.errors import LeaseLost
from flows.store.freezes import FreezeList
from flows.store.redis.lanes import Lanes, Lease
from flows.store.runs import history, queues
from flows.store.runs.runs import Stored

log = structlog.get_logger()
_MOST_REFUSED_STARTS = 5
_LATE: set[asyncio.Task[None]] = set()  # The loop holds a task only weakly.


@dataclass(frozen=True)
class Slots:
    """What a replica does at once. They are apart, so that a slow model holds up no approved call."""

    model: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(limits.STEPS_AT_ONCE))
    tools: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(limits.STEPS_AT_ONCE))


class Runner:
    """Works on one run, under the lease of its conversation's lane."""

    def __init__(
        self,
        engine: Engine,
        stored: Stored,
        lease: Lease,
        lease_seconds: float,
        slots: Slots,
        may_work: Callable[[], bool],
    ) -> None:
        self._lease_seconds = lease_seconds
        self.engine, self.stored, self.lease, self._slots = engine, stored, lease, slots
        self._may_work = may_work
        self.flow, self._refused_starts, self._is_queued = engine.flow, 0, False

    @property
    def run(self) -> Run:
        return self.stored.run

    async def _commit(self, event: Event, durable: bool = False) -> Refused | None:
        return await self.engine.commits.apply(self.stored, event, self.lease, durable)

    async def advance(self, lane: str) -> None:
        """Raises Later, LeaseLost or NotInForce."""
        with self.engine.outbox.typing(self.run.id, unless=lambda: self._is_queued):
            if self.run.is_open and self.run.flow != self.flow.digest:
                await self.engine.evaluate_and_apply(
                    self.stored, lambda reader: self._reevaluated({}, reader), self.lease
                )
            while self._may_work():
                if isinstance(step := next_step(self.run), Wait | Done) or await self._waits_for_its_key(step):
                    return None
                if lane != self.run.lane:  # Only one lane at a time may work on it.
                    return await self.engine.outbox.send(AdvanceRun(run=self.run.id, conversation=self.run.lane))
                slot = self._slots.model if step == Think() else self._slots.tools
                self._is_queued = had_to_wait = slot.locked()
                async with slot:
                    self._is_queued = False
                    if not (had_to_wait and (not self._may_work() or await self.engine.commits.refresh(self.stored))):
                        await self._take(step)
            raise Later("this replica is stopping, or its flow is no longer in force", failed=False)

    async def _waits_for_its_key(self, step: Step) -> bool:
        """Whoever is ahead of it wakes it."""
        call = self.run.call(step.number) if isinstance(step, Start) else None
        return bool(call and call.lock and not await queues.is_first(self.engine.store, self.run, call))

    async def _take(self, step: Think | Start | Recover) -> None:
        match step:
            case Think():
                if answer := await self._think():
                    await self._commit(answer)
            case Start(number):
                await self._start(self.run.call(number))
            case Recover(number):
                await self._recover(self.run.call(number))

    async def _reevaluated(self, wanted: Mapping[int, Depth], reader: TotalsReader) -> events.Reevaluated:
        return await self.engine.reevaluate(self.flow, self.run, wanted, reader)

    async def _think(self) -> Answered | None:
        """None if the agent has proposed calls."""
        if not (flow := self.flow.at(self.run.frame.path)) or not flow.has_agent:
            return Answered(chat.FLOW_GONE(), failed=True)
        try:
            if not self.run.frame.turns and not await self._admits(flow):
                return Answered(chat.NOT_A_REQUESTER(), failed=True)
        except DirectoryError as error:
            log.warning("requester not checked", cause=str(error))
            return Answered(chat.REQUESTER_NOT_CHECKED(), failed=True)
        run, review, flow = self.run, flow.spec.reply_review, await self.engine.open_to(flow, self.run)
        if (last_word := draft.last_word(review, run)) is not None:
            return Answered(last_word)
        if len(run.frame.turns) >= flow.spec.max_turns:
            return Answered(chat.OUT_OF_TURNS(turns=flow.spec.max_turns), failed=True)
        past = await history.recall(self.engine.store, run)
        try:
            response = await self._respond(flow, past)
            if len(response.calls) > limits.CALLS_IN_A_TURN:
                raise AgentFailed(chat.TOO_MANY_CALLS(most=limits.CALLS_IN_A_TURN))
        except AgentFailed as error:
            return Answered(chat.MODEL_FAILED(cause=error), failed=True, forget=isinstance(error, Filtered))
        early = chat.CUT_OFF if response.ending == "cut_off" else chat.STOPPED_EARLY
        text = response.text if response.ending == "whole" else early(text=response.text, reason=response.ending)
        if not response.calls and (arguments := draft.submission(review, run, text)):
            response = Response(calls=[RawCall("", draft.SUBMIT, arguments)], provider_data=response.provider_data)
        if response.calls:
            await self._propose(flow, response, past)
            return None
        return Answered(text, secrets=past.secrets, provider_data=response.provider_data)

    async def _respond(self, flow: Flow, past: history.History) -> Response:
        """Raises AgentFailed."""
        run, engine = self.run, self.engine
        documents = await engine.documents.for_the_model([] if run.frame.path else [*run.own_files, *past.files])
        background = Background(past.messages if len(run.frames) == 1 else (), documents)
        response = await engine.agent.respond(flow, run, await flow.offers(), background)
        unseen = [file.name for file in run.own_files if response.missed_pictures and documents[file.key].pictures]
        if unseen and run.chat and not run.calls:
            await engine.outbox.send(*say(run.chat, NO_PICTURES(names=listed(unseen)), run.id))
        return response

    async def _admits(self, flow: Flow) -> bool:
        """By now the requester has been looked up, if they were new."""
        run = self.run
        is_new = not run.calls and not run.requester.aliases
        if is_new and (contact := await self.engine.contacts.get(run.tenant, run.requester.id)):
            await self._commit(events.Identified(contact.person))
        return await self.engine.admits(flow, self.run)

    async def _propose(self, flow: Flow, response: Response, past: history.History) -> None:
        engine, earlier = self.engine, await self.engine.documents.still_kept(past.files)
        run = self.run.model_copy(update={"files": (*self.run.files, *earlier)})
        calls = await asyncio.gather(*(proposals.prepare(engine, flow, run, c, past.secrets) for c in response.calls))
        turn = events.Proposed((), self.flow.digest, text=response.text, provider_data=response.provider_data)
        turn = replace(turn, secrets=past.secrets, files=earlier)
        while True:
            event, reads = await proposals.evaluated(engine, self.run, calls, turn)
            with suppress(StaleRead):
                await engine.commits.apply(self.stored, event, self.lease, reads=reads)
                return

    async def _start(self, call: Call) -> None:
        contents: dict[str, bytes] = {}

        async def started(reader: TotalsReader) -> events.Started:
            found = await self._reevaluated({call.number: "server"}, reader)
            if isinstance(evaluated := found.calls.get(call.number), events.FreshEvaluation):
                contents.update(await self._contents(evaluated.fresh.action))
            return events.Started(call.number, found)

        if not await self.engine.evaluate_and_apply(self.stored, started, self.lease, durable=True):
            self._refused_starts = 0
            return await self._perform(self.run.call(call.number), contents)
        self._refused_starts += next_step(self.run) == Start(call.number)
        if self._refused_starts > _MOST_REFUSED_STARTS:
            raise Later("a call's facts or key keep changing just before it starts")

    async def _contents(self, action: Action) -> dict[str, bytes]:
        """They are in hand before the intent is committed. Raises Later."""
        try:
            return await self.engine.documents.contents(self.run.files_taken(action))
        except LookUpFailed as error:
            raise Later(str(error)) from None

    async def _recover(self, call: Call, lost: NoAnswer | None = None) -> None:
        """Tries again if that is safe. Otherwise the outcome is unknown."""
        performer = None if call.kind == "undo" else self._performer(call)  # An undo's timer tries it again.
        retry = bool(performer and performer.retry_safe and self.run.may_retry(call))
        if retry and call.lock:
            assert performer
            ended = await _wait_out(lost, performer.timeout)
            if ended and ended.status == "ran":
                return await self._finish(call.number, ended, call.tries)
            retry = bool(ended)
        retry = retry and await self.engine.evaluator.still_holds(self.flow, self.run, call)
        try:
            contents = await self._contents(call.evaluation.action) if retry else {}
        except Later:
            retry, contents = False, {}
        cause = masking.DOTS if lost and call.evaluation.private_results else str(lost or "")
        event = events.Interrupted(call.number, retry, cause, self.flow.digest if retry else "")
        if not await self._commit(event, durable=True):
            await self._perform(self.run.call(call.number), contents)

    def _performer(self, call: Call) -> Performer | None:
        """None if the flow no longer has the very target that was evaluated."""
        action = call.evaluation.action
        with suppress(BadCall):
            performer = tool_for(self.flow.at(self.run.path_of(call)), self.run, action).performer
            if performer.action(action.args, self.run, action.sensitive).tool == action.tool:
                return performer
        return None

    async def _perform(self, call: Call, contents: Mapping[str, bytes]) -> None:
        run, tries = self.run, call.tries
        if not await self._may_begin(call):
            await self._finish(call.number, Outcome(status="skipped", reason=Reason(code="never_began")), tries)
            raise LeaseLost
        if call.kind == "undo":
            return await self._finish(call.number, await undoing.perform(self.flow, run, call), tries)
        performer = self._performer(call)
        assert performer
        approvers = [person.as_dict() for person in run.approvers(call)]
        context = Context(
            run.idempotency_key(call), run.requester.as_dict(), approvers, copy.deepcopy(call.approved_facts), contents
        )
        try:
            result = await self._sent(call, performer, context)
        except NoAnswer as error:
            await self._recover(call, error)
            if error.late and (self.run.call(call.number).tries == 1 or call.evaluation.timing.undo):
                _LATE.add(task := asyncio.create_task(self._await_late_result(call.number, tries, error.late)))
                task.add_done_callback(_LATE.discard)
            return None
        except Unavailable as error:
            result = Outcome(status="skipped", detail=str(error))
        await self._finish(call.number, result, tries)

    async def _sent(self, call: Call, performer: Performer, context: Context) -> events.Result:
        """An approval is not thrown away because a server was away for a moment. Raises NoAnswer or Unavailable."""
        perform = performer.relay if self.run.is_from_the_gateway else performer.perform
        end = time.monotonic() + performer.timeout * bool(call.protected or call.follow_up)
        for waits in itertools.count(1):
            try:
                return await perform(call.evaluation.action.args, context)
            except NotSent as error:
                failure = failed(str(error))
            if (pause := min(pause_after(waits), 5)) > end - time.monotonic():
                break
            await asyncio.sleep(pause)
            is_frozen = await FreezeList(self.engine.store).holding(call)
            if is_frozen or not self._may_work() or not await self._may_begin(call):
                break
            if self.run.stopping:
                return Outcome(status="skipped", reason=Reason(code="run_cancelled"))
        return failure

    async def _may_begin(self, call: Call) -> bool:
        """The commit of its start may have been confirmed long after it was written, when others had taken over."""
        while True:
            asked_at = time.monotonic()
            is_held, _ = await asyncio.gather(
                Lanes(self.engine.store).keep(self.lease), self.engine.commits.refresh(self.stored)
            )
            now = self.run.call(call.number)
            if not is_held or now.outcome or now.tries != call.tries:
                return False
            if time.monotonic() - asked_at < self._lease_seconds / 2:
                return True

    async def _finish(self, number: int, result: events.Result, tries: int) -> None:
        """Without the lease: even a worker that was given up for dead knows best what happened."""
        await self.engine.commits.apply(
            self.stored, private_results.finished(self.run, self.run.call(number), result, tries)
        )

    async def _await_late_result(self, number: int, tries: int, late: Callable[[], Awaitable[Outcome]]) -> None:
        outcome = await late()
        if stored := await self.engine.queries.run(self.run.id):
            await self.engine.commits.apply(
                stored, private_results.finished(stored.run, stored.run.call(number), outcome, tries)
            )


async def _wait_out(lost: NoAnswer | None, timeout: float) -> Outcome | None:
    """A try that holds a key gets one more timeout to end. None if it is known to be at work still."""
    if lost and lost.late:
        with suppress(TimeoutError):
            return await asyncio.wait_for(lost.late(), timeout)
        return None
    await asyncio.sleep(timeout)
    return Outcome(status="unknown")
