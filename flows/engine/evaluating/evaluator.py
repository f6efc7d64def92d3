"""Finds what a flow says about a call: when it is proposed, when it is edited, and again later."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from flows import values
from flows.actions.base import BadCall, Unavailable
from flows.agent.base import Agent
from flows.core.model import facts
from flows.core.model.evaluation import Action, Evaluation, Stage
from flows.core.model.files import Trace
from flows.core.model.reasons import Reason
from flows.core.model.run import Call, Run
from flows.core.signals.events import FreshEvaluation, Invalid
from flows.engine.evaluating.directory import CachedDirectory
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.loading.flow import Flow, Tool
from flows.messages import reasons
from flows.policy.errors import FileChanged, LookUpFailed
from flows.policy.evaluation import LookUps, evaluate
from flows.policy.functions import ToolCall, look_up_facts
from flows.policy.reviewers import ReviewerResolver
from flows.policy.sources import Files
from flows.policy.totals import TotalEntries

Fits = Callable[[Run, Evaluation], bool]  # Whether a card can show it whole.
# How much is looked up again. At a click the directory is not waited for, and facts are only if they come quickly.
Depth = Literal["nothing", "reject", "approve", "reviewers", "facts", "server"]
_QUICK_SECONDS = 1.5
_SLACK_CHARS = 100  # A card that fits has room for a number with more digits.


@dataclass(frozen=True)
class Prepared:
    """A new call with its facts. It is evaluated again on them each time that it loses a race for a total."""

    flow: Flow
    call: ToolCall
    facts: values.Args | LookUpFailed
    reviewers: ReviewerResolver
    unsteady: Sequence[str] = ()
    traces: dict[str, Trace] = field(default_factory=dict)  # From its first evaluation.


def tool_for(flow: Flow | None, run: Run, action: Action) -> Tool:
    """Raises BadCall if the flow has no such action for this run."""
    if flow and run.caller and run.is_from_the_gateway:
        return flow.resolve_for(run.caller.name, action.name, action.args, action.remote)
    external = flow and flow.spec.external.get(action.name)
    if not flow or (run.caller and not (external and run.caller.name in external.callers)):
        raise BadCall(reasons.ACTION_GONE.format(name=action.name))
    return flow.resolve(action.name, action.args, action.remote, for_caller=run.performed_by == "caller")


class Evaluator:
    def __init__(self, agent: Agent, fits: Fits, directory: CachedDirectory, files: Files) -> None:
        self._files = files
        self._fits, self._resolver = fits, partial(ReviewerResolver, agent=agent, directory=directory)

    async def prepare(self, flow: Flow, run: Run, tool: Tool, args: values.Args) -> Prepared:
        """Raises BadCall or Unavailable."""
        call, reviewers = ToolCall(run, tool, await tool.validate(args, run), self._files), self._resolver(flow, run)
        unsteady: list[str] = []
        try:
            await self._check_files(call)
            found = await look_up_facts(call)
            if any(map(tool.policy.display.pin, found)):
                second = await look_up_facts(call)
                unsteady = [name for name in facts.differing(found, second) if name in found and name in second]
            return Prepared(flow, call, found, reviewers, unsteady)
        except LookUpFailed as error:
            return Prepared(flow, call, error, reviewers)

    async def _check_files(self, call: ToolCall) -> None:
        """That they are still there, and unchanged. Raises LookUpFailed."""
        if call.tool.performer.file_args:
            await self._files.contents(call.run.files_taken(call.action))

    async def first(self, new: Prepared, number: int, reader: TotalsReader) -> Evaluation:
        """Nobody has been asked about it yet, so a failed look-up denies it."""
        look_ups = LookUps(new.reviewers, reader.key, partial(reader.count, number, {}), new.facts, new.traces)
        evaluated = (await evaluate(new.flow, new.call, look_ups)).evaluation
        new.traces.update(evaluated.traces)
        return self._if_it_fits(
            new.call.run, _if_steady(evaluated, new.unsteady) if evaluated.rule.do == "ask" else evaluated
        )

    async def edit(
        self, flow: Flow, run: Run, call: Call, tool: Tool, args: values.Args, reader: TotalsReader
    ) -> Evaluation:
        """Raises BadCall, Unavailable or LookUpFailed."""
        old, edited = call.evaluation, ToolCall(run, tool, await tool.validate(args, run), self._files)
        reviewers = self._resolver(flow, run, chosen=old.chosen, asked=_announced(call), hurried=True)
        changed = facts.differing(old.action.args, edited.args)
        known = {name: trace for name, trace in old.traces.items() if name not in changed}
        count = partial(reader.count, call.number, old.total_entries)
        look_ups = LookUps(reviewers, reader.key, count, traces=known, edited=changed)
        return self._if_it_fits(run, (await evaluate(flow, edited, look_ups)).unless_it_failed())

    def _if_it_fits(self, run: Run, evaluated: Evaluation) -> Evaluation:
        as_asked = evaluated.as_a_review() if evaluated.rule.do == "review" else evaluated
        if as_asked.rule.do == "ask" and not self._fits(run, as_asked):
            return evaluated.denied(reasons.TOO_BIG, Reason(code="too_big"))
        return evaluated

    async def again(
        self, main: Flow, run: Run, call: Call, depth: Depth, reader: TotalsReader
    ) -> FreshEvaluation | Invalid:
        """What the flow says now about each version of a call on its own facts, and about the last on today's."""
        flow, last = main.at(run.path_of(call)), call.evaluation

        async def count(total_entries: TotalEntries) -> values.Args:
            """A total stays as it was evaluated, unless the call's amount or key in it has changed."""
            same = {name for name, entry in total_entries.items() if entry.is_same(last.total_entries.get(name))}
            if depth == "nothing" and len(same) < len(total_entries):
                raise LookUpFailed
            old, new = (
                {name: entry for name, entry in each.items() if name not in same}
                for each in (last.total_entries, total_entries)
            )
            counted = await reader.count(call.number, old, new)
            return {name: last.totals[name] if name in same else counted[name] for name in total_entries}

        try:
            tool = tool_for(flow, run, last.action)
            assert flow
            earlier = (call.request.versions if call.request else [last]) if depth == "nothing" else ()
            reviewers = self._resolver(
                flow,
                run,
                chosen=last.chosen,
                going_by=earlier,
                asked=_announced(call),
                hurried=depth in ("approve", "reject"),
            )
            now = ToolCall(run, tool, last.action.args, self._files)
            if depth == "server":
                await self._check_files(now := replace(now, args=await tool.validate(now.args, run)))
                if tool.performer.tokens:  # It is in hand before the intent is committed.
                    await tool.performer.tokens.header()
            found, unsteady = await _facts_again(now, call, depth)
            look_ups = LookUps(reviewers, reader.key, count, found, last.traces)
            fresh = (await evaluate(flow, now, look_ups)).unless_it_failed()
            versions = [
                await _on_its_own_facts(
                    flow, now if old is last else replace(now, args=old.action.args), look_ups, old, fresh
                )
                for old in (call.request.versions if call.request else ())
            ]
        except FileChanged as error:
            return Invalid(str(error), because="file_changed")
        except BadCall as error:
            return Invalid(reasons.FLOW_CHANGED.format(cause=error))
        except Unavailable as error:
            return Invalid(str(error), unavailable=True, passing=True)
        except LookUpFailed as error:
            return Invalid(str(error), passing=True, emptied=error.emptied)
        return FreshEvaluation(
            [self._showable(run, call, tool, each) for each in versions],
            _if_steady(self._if_its_facts_fit(run, call, self._showable(run, call, tool, fresh)), unsteady),
            call.request.edition if call.request else 0,
            [name for name in unsteady if fresh.display.covers(name) and fresh.display.pin(name) is None],
        )

    def _if_its_facts_fit(self, run: Run, call: Call, fresh: Evaluation) -> Evaluation:
        """Facts that have grown must still fit, if they are to go on a card."""
        last = call.evaluation
        is_shown = not call.is_cleared or facts.binding_changes(last, fresh)
        has_grown = len(values.dumps(facts.covered(fresh))) > len(values.dumps(facts.covered(last))) + _SLACK_CHARS
        return self._if_it_fits(run, fresh) if is_shown and has_grown else fresh

    async def still_holds(self, main: Flow, run: Run, call: Call) -> bool:
        """Whether another try would act on the facts that were approved. If that cannot be learnt, it may not."""
        last = call.evaluation
        if not call.request or last.display.pins_facts:  # Such a tool is given them.
            return True
        with suppress(BadCall, LookUpFailed):
            tool = tool_for(main.at(run.path_of(call)), run, last.action)
            found = await look_up_facts(ToolCall(run, tool, last.action.args, self._files))
            return not facts.binding_changes(last, last.but(facts=found), call.request.unsteady)
        return False

    def _showable(self, run: Run, call: Call, tool: Tool, evaluated: Evaluation) -> Evaluation:
        """A deploy or new facts must not make a card that Teams refuses."""
        rule, known = evaluated.rule, {each.name: each for each in call.terms.editable}
        if rule.do != "ask":
            return evaluated
        if not call.request:
            return self._if_it_fits(run, evaluated)
        if not tool.performer.offer.schema:  # Its server was not asked, so the inputs stay as they were.
            evaluated = evaluated.but(rule=rule.but(editable=tuple(known.get(e.name, e) for e in rule.editable)))
        if {each.name for each in rule.editable} - known.keys() and not self._fits(run, evaluated):
            return evaluated.but(rule=rule.but(editable=tuple(known[e.name] for e in rule.editable if e.name in known)))
        return evaluated


def _announced(call: Call) -> list[Stage]:
    rules = call.request.rules if call.request and call.request.status != "unsent" else []
    return [stage for rule in rules for stage in rule.stages]


async def _on_its_own_facts(
    flow: Flow, call: ToolCall, look_ups: LookUps, old: Evaluation, fresh: Evaluation
) -> Evaluation:
    """Today's fill in for any fact or total that a deploy has added.

    A new total starts empty, and may be a renamed one. So here it is no lower than those that the deploy removed.
    """
    known = {**fresh.facts, **old.facts} if call.tool.policy.facts else {}
    removed = [total for name, total in old.totals.items() if name not in fresh.totals]
    totals = {name: old.totals.get(name, max([total, *removed])) for name, total in fresh.totals.items()}
    if (call.args, known, totals) == (fresh.action.args, fresh.facts, fresh.totals) and old.traces == look_ups.traces:
        return fresh

    async def as_counted(total_entries: TotalEntries) -> values.Args:
        return totals

    look_ups = replace(look_ups, facts=known, count=as_counted, traces=old.traces)
    return (await evaluate(flow, call, look_ups)).unless_it_failed()


async def _facts_again(now: ToolCall, call: Call, depth: Depth) -> tuple[values.Args, list[str]]:
    """Also names those that differ between two look-ups in a row. Raises LookUpFailed.

    The second look-up is made only if the first would void approvals.
    """
    last, found, unsteady = call.evaluation, call.evaluation.facts, list[str]()
    if depth not in ("approve", "facts", "server"):
        return found, unsteady
    try:
        async with asyncio.timeout(_QUICK_SECONDS if depth == "approve" else None):
            found = await look_up_facts(now)
            today = last.but(facts=found, display=now.tool.policy.display)
            if call.request and facts.binding_changes(last, today, call.request.unsteady):
                second = await look_up_facts(now)
                unsteady = facts.never_the_same(last.but(display=today.display), found, second)
                if facts.binding_changes(last, today.but(facts=second), [*call.request.unsteady, *unsteady]):
                    found = second
    except (TimeoutError, LookUpFailed):
        if depth != "approve":  # A click counts for what its card showed, and the look-up before the start decides.
            raise
    return found, unsteady


def _if_steady(evaluated: Evaluation, unsteady: Sequence[str]) -> Evaluation:
    """Nobody can approve a pinned fact that never stays the same."""
    if not (names := [f"facts.{name}" for name in unsteady if evaluated.display.pin(name)]):
        return evaluated
    because = Reason(code="unsteady", values={"names": names})
    return evaluated.denied(reasons.worded(because), because)
