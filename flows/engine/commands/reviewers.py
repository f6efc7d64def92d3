"""The command of reviewers: a click. This looks up what the machines need, and they decide."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from flows import values
from flows.actions.base import BadCall, Unavailable
from flows.core.model import request as requests
from flows.core.model import routing
from flows.core.model.evaluation import Evaluation, Substitution
from flows.core.model.people import Chat, Person
from flows.core.model.reasons import Refused
from flows.core.model.run import Call, Outcome, Run
from flows.core.signals.events import Click, Clicked, ClickedAll, Event, Reassigned, Reevaluated, TimePassed
from flows.engine.commands.absences import Away
from flows.engine.commits import NotInForce
from flows.engine.engine import Engine
from flows.engine.evaluating.evaluator import Depth, tool_for
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.loading.flow import Flow
from flows.messages import absences, actions, clicks, reasons
from flows.messages.shown import Values, subject
from flows.policy import inputs
from flows.policy.errors import LookUpFailed
from flows.store.runs.runs import Stored

_LOOK_UP_SECONDS = 2.5  # Teams waits five for the answer to a click.


@dataclass(frozen=True)
class Accepted:
    run: Run
    call: Call


@dataclass(frozen=True)
class ChecklistCount:
    """What came of a click on a checklist."""

    counted: int
    refused: list[tuple[str, str]]  # Each subject, and why.


class Reviewers:
    def __init__(self, engine: Engine) -> None:
        self._engine, self.away = engine, Away(engine.store)

    async def click(self, chat: Chat, by: Person, click: Click) -> Accepted | str:
        """Count a reviewer's answer, or say why not."""
        engine, by = self._engine, routing.decider(chat, by, click.played)
        if not (stored := await engine.queries.answerable(chat, click.run, click.call)):
            return clicks.NO_SUCH_REQUEST()
        flow, event = engine.flow, Clicked(click, by, chat)

        async def evaluated(reader: TotalsReader) -> Clicked:
            run, call = stored.run, stored.run.call(click.call)
            if click.verdict != "approve":
                reevaluated = await engine.reevaluate_for_a_reject(flow, run, [click.call])
                return replace(event, reevaluated=reevaluated, redraft=_redraft(call, click))
            edit, reevaluated = await asyncio.gather(
                self._edit(flow, run, call, event, reader), self._reevaluated(flow, run, [call], reader)
            )
            return replace(event, edit=_too_slow(run, call, reevaluated) or edit, reevaluated=reevaluated)

        refused = await self._apply(stored, evaluated)
        run, call = stored.run, stored.run.call(click.call)
        if refused:
            return clicks.refusal(run, call, refused)
        return (
            clicks.QUESTION_SENT(name=actions.names([run.requester])) if click.verdict == "ask" else Accepted(run, call)
        )

    async def reassign(self, chat: Chat, run_id: str, number: int, substitution: Substitution) -> Accepted | str:
        engine, flow = self._engine, self._engine.flow
        if not (stored := await engine.queries.answerable(chat, run_id, number)):
            return clicks.NO_SUCH_REQUEST()
        if away := await self.away.current(chat.tenant, substitution.by):
            return absences.IS_AWAY(name=substitution.by.name, at=absences.last_moment(away))

        async def evaluated(reader: TotalsReader) -> Reassigned:
            reevaluated = await self._reevaluated(flow, stored.run, [stored.run.call(number)], reader)
            return Reassigned(number, substitution.absent, substitution, reevaluated)

        refused, run = await self._apply(stored, evaluated), stored.run
        return clicks.refusal(run, run.call(number), refused) if refused else Accepted(run, run.call(number))

    async def click_all(self, chat: Chat, by: Person, given: Sequence[Click]) -> ChecklistCount:
        """Each is evaluated and recorded on its own. Those of one run are one commit."""
        by_run: dict[str, list[Click]] = {}
        for click in given:
            by_run.setdefault(click.run, []).append(click)
        found = await asyncio.gather(*(self._click_all(chat, by, each) for each in by_run.values()))
        refused = [each for of_a_run in found for each in of_a_run]
        return ChecklistCount(len(given) - len(refused), refused)

    async def _click_all(self, chat: Chat, by: Person, given: list[Click]) -> list[tuple[str, str]]:
        engine, flow, by = self._engine, self._engine.flow, routing.decider(chat, by, given[0].played)
        if not (stored := await engine.queries.answerable(chat, given[0].run, *(click.call for click in given))):
            return [(f"{click.run}-{click.call}", clicks.NO_SUCH_REQUEST()) for click in given]

        async def evaluated(reader: TotalsReader) -> ClickedAll:
            run, calls = stored.run, [stored.run.call(click.call) for click in given]
            if given[0].verdict != "approve":
                reevaluated = await engine.reevaluate_for_a_reject(flow, run, [call.number for call in calls])
                return ClickedAll([Clicked(click, by, chat) for click in given], reevaluated)
            reevaluated = await self._reevaluated(flow, run, calls, reader)
            slow = [_too_slow(run, call, reevaluated) for call in calls]
            return ClickedAll(
                [Clicked(click, by, chat, why) for click, why in zip(given, slow, strict=True)], reevaluated
            )

        refused, run = await self._apply(stored, evaluated), stored.run
        refusals = {} if not refused else refused.by_call or dict.fromkeys((click.call for click in given), refused)
        return [
            (subject(run, call) if _may_read(run, call, by) else run.request_id(call), clicks.refusal(run, call, why))
            for call, why in ((run.call(number), why) for number, why in refusals.items())
        ]

    async def refresh(self, found: Sequence[tuple[Run, Call]]) -> None:
        """Looks the facts of these requests up again, as far as that is quick, before new cards are drawn."""
        flow, numbers = self._engine.flow, dict[str, list[int]]()
        for run, call in found:
            if call.evaluation.facts:
                numbers.setdefault(run.id, []).append(call.number)

        async def one(stored: Stored) -> None:
            async def evaluated(reader: TotalsReader) -> Event:
                calls = [stored.run.call(number) for number in numbers[stored.run.id]]
                return await self._reevaluated(flow, stored.run, calls, reader) or TimePassed()

            await self._apply(stored, evaluated)

        await asyncio.gather(*map(one, (await self._engine.queries.runs(numbers)).values()))

    async def _apply(self, stored: Stored, evaluated: Callable[[TotalsReader], Awaitable[Event]]) -> Refused | None:
        try:
            return await self._engine.evaluate_and_apply(stored, evaluated, durable=True)
        except NotInForce:  # The flow in force is about to evaluate the run. After that a click counts here too.
            return Refused("try_again")

    async def _reevaluated(
        self, flow: Flow, run: Run, calls: Sequence[Call], reader: TotalsReader
    ) -> Reevaluated | None:
        """None on a replica whose flow is not in force."""
        wanted: dict[int, Depth] = {
            call.number: "approve" for call in calls if call.has_computed_reviewers or call.evaluation.facts
        }
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                return await self._engine.reevaluate(flow, run, wanted, reader)
        except TimeoutError:
            return Reevaluated(flow.digest, flow.spec.retain_for, {}, complete=False)
        except NotInForce:
            return None

    async def _edit(
        self, main: Flow, run: Run, call: Call, event: Clicked, reader: TotalsReader
    ) -> Evaluation | Refused | None:
        """The call as the reviewer changed it, evaluated afresh, or why that cannot be."""
        assert call.request
        click, args = event.click, call.evaluation.action.args
        if click.inputs is None:
            return None
        names = [field.name for field in call.terms.editable]
        if any(text != values.spelled(args.get(name)) for name, text in click.inputs.items() if name not in names):
            return Refused("outdated")  # Its card had an input that the rule no longer offers.
        if not (typed := inputs.changed(args, call.terms.editable, click.inputs)):
            return None
        if call.outcome or requests.refusal(call.request, run.requester, event.by) or click.outdated(run, call):
            return Refused("outdated")
        try:
            if not await self._engine.may_evaluate(main, run):
                return Refused("try_again")
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                new = await self._evaluated(main, run, call, typed, reader)
        except (inputs.BadEdit, BadCall) as error:
            return Refused("bad_edit", str(error))
        except (LookUpFailed, Unavailable):
            return Refused("try_again")
        except TimeoutError:
            return Refused("too_slow")
        if new.rule.do == "deny":
            denial = Outcome(status="denied", detail=new.rule.reason, reason=new.rule.because)
            return Refused("bad_edit", clicks.EDIT_DENIED(cause=reasons.plainly(denial)))
        if not {*(emptied := [name for name, text in typed.items() if not text])} <= {*click.confirmed}:
            return Refused("emptied", names=tuple(emptied))  # The client may have dropped its inputs.
        return None if new.action.fingerprint == call.evaluation.action.fingerprint else new

    async def _evaluated(
        self, main: Flow, run: Run, call: Call, typed: dict[str, str], reader: TotalsReader
    ) -> Evaluation:
        flow, old = main.at(run.path_of(call)), call.evaluation
        tool = tool_for(flow, run, old.action)
        assert flow
        labels = Values(run, old).labels("args", typed)
        entered = inputs.read(old.action.args, typed, await tool.performer.schema(), labels)
        new = await self._engine.evaluator.edit(flow, run, call, tool, entered, reader)
        inputs.check_kept(entered, new.action.args, labels)
        return new


def _too_slow(run: Run, call: Call, reevaluated: Reevaluated | None) -> Refused | None:
    """A slow look-up must not make a request undecidable, unless it has to be evaluated anew. The start looks again."""
    is_due = reevaluated and not reevaluated.complete and (run.flow != reevaluated.flow or call.delay)
    return Refused("too_slow") if is_due else None


def _may_read(run: Run, call: Call, by: Person) -> bool:
    assert call.request
    return requests.refusal(call.request, run.requester, by) != Refused("stranger")


def _redraft(call: Call, click: Click) -> str:
    action = call.evaluation.action
    if click.verdict != "changes" or not click.inputs:
        return ""
    return inputs.changed(action.args, call.terms.editable, click.inputs).get(action.traits.draft, "")
