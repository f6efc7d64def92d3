"""Finds what a flow says about a call: when it is proposed, when it is edited, and again later."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

from flows import values
from flows.actions.base import BadCall, Unavailable
from flows.agent.base import Agent
from flows.core.model import facts
from flows.core.model.evaluation import Action, Evaluation
from flows.core.model.reasons import Reason
from flows.core.model.run import Call, Run
from flows.core.signals.events import FreshEvaluation, Invalid
from flows.engine.evaluating.directory import CachedDirectory
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.loading.flow import Flow, Tool
from flows.messages import reasons
from flows.policy.errors import LookUpFailed
from flows.policy.evaluation import LookUps, ToolCall, evaluate
from flows.policy.functions import look_up_facts
from flows.policy.reviewers import ReviewerResolver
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


def tool_for(flow: Flow | None, run: Run, action: Action) -> Tool:
    """Raises BadCall if the flow has no such action for this run."""
    if flow and run.caller and run.is_from_the_gateway:
        return flow.resolve_for(run.caller.name, action.name, action.args, action.remote)
    external = flow and flow.spec.external.get(action.name)
    if not flow or (run.caller and not (external and run.caller.name in external.callers)):
        raise BadCall(reasons.ACTION_GONE.format(name=action.name))
    return flow.resolve(action.name, action.args, action.remote, for_caller=run.performed_by == "caller")


class Evaluator:
    def __init__(self, agent: Agent, fits: Fits, directory: CachedDirectory) -> None:
        self._fits, self._resolver = fits, partial(ReviewerResolver, agent=agent, directory=directory)

    async def prepare(self, flow: Flow, run: Run, tool: Tool, args: values.Args) -> Prepared:
        """Raises BadCall or Unavailable."""
        call, reviewers = ToolCall(run, tool, await tool.performer.validate(args)), self._resolver(flow, run)
        unsteady: list[str] = []
        try:
            found = await look_up_facts(tool, call.args, run.requester)
            if any(map(tool.policy.display.pin, found)):
                second = await look_up_facts(tool, call.args, run.requester)
                unsteady = [name for name in facts.differing(found, second) if name in found and name in second]
            return Prepared(flow, call, found, reviewers, unsteady)
        except LookUpFailed as error:
            return Prepared(flow, call, error, reviewers)

    async def first(self, new: Prepared, number: int, reader: TotalsReader) -> Evaluation:
        """Nobody has been asked about it yet, so a failed look-up denies it."""
        look_ups = LookUps(new.reviewers, reader.key, partial(reader.count, number, {}), new.facts)
        evaluated = (await evaluate(new.flow, new.call, look_ups)).evaluation
        return self._if_it_fits(
            new.call.run, _if_steady(evaluated, new.unsteady) if evaluated.rule.do == "ask" else evaluated
        )

    async def edit(
        self, flow: Flow, run: Run, call: Call, tool: Tool, args: values.Args, reader: TotalsReader
    ) -> Evaluation:
        """Raises BadCall, Unavailable or LookUpFailed."""
        old, edited = call.evaluation, ToolCall(run, tool, await tool.performer.validate(args))
        reviewers = self._resolver(flow, run, chosen=old.chosen, hurried=True)
        look_ups = LookUps(reviewers, reader.key, partial(reader.count, call.number, old.total_entries))
        return self._if_it_fits(run, (await evaluate(flow, edited, look_ups)).unless_it_failed())

    def _if_it_fits(self, run: Run, evaluated: Evaluation) -> Evaluation:
        if evaluated.rule.do == "ask" and not self._fits(run, evaluated):
            return evaluated.denied(reasons.TOO_BIG, Reason(code="too_big"))
        return evaluated

    async def again(
        self, main: Flow, run: Run, call: Call, depth: Depth, reader: TotalsReader
    ) -> FreshEvaluation | Invalid:
        """What the flow says now about each version of a call on its own facts, and about the last on today's."""
        flow, last = main.at(run.frame_of(call).path), call.evaluation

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
                flow, run, chosen=last.chosen, going_by=earlier, hurried=depth in ("approve", "reject")
            )
            args = await tool.performer.validate(last.action.args) if depth == "server" else last.action.args
            found, unsteady = await _facts_again(ToolCall(run, tool, args), call, depth)
            look_ups = LookUps(reviewers, reader.key, count, found)
            fresh = (await evaluate(flow, ToolCall(run, tool, args), look_ups)).unless_it_failed()
            versions = [
                await _on_its_own_facts(
                    flow, ToolCall(run, tool, args if old is last else old.action.args), look_ups, old, fresh
                )
                for old in (call.request.versions if call.request else ())
            ]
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
            tool = tool_for(main.at(run.frame_of(call).path), run, last.action)
            found = await look_up_facts(tool, last.action.args, run.requester)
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


async def _on_its_own_facts(
    flow: Flow, call: ToolCall, look_ups: LookUps, old: Evaluation, fresh: Evaluation
) -> Evaluation:
    """Today's fill in for any fact or total that a deploy has added.

    A new total starts empty, and may be a renamed one. So here it is no lower than those that the deploy removed.
    """
    known = {**fresh.facts, **old.facts} if call.tool.policy.facts else {}
    removed = [total for name, total in old.totals.items() if name not in fresh.totals]
    totals = {name: old.totals.get(name, max([total, *removed])) for name, total in fresh.totals.items()}
    if (call.args, known, totals) == (fresh.action.args, fresh.facts, fresh.totals):
        return fresh

    async def as_counted(total_entries: TotalEntries) -> values.Args:
        return totals

    return (await evaluate(flow, call, replace(look_ups, facts=known, count=as_counted))).unless_it_failed()


async def _facts_again(now: ToolCall, call: Call, depth: Depth) -> tuple[values.Args, list[str]]:
    """Also names those that differ between two look-ups in a row. Raises LookUpFailed.

    The second look-up is made only if the first would void approvals.
    """
    last, found, unsteady = call.evaluation, call.evaluation.facts, list[str]()
    if depth not in ("approve", "facts", "server"):
        return found, unsteady
    try:
        async with asyncio.timeout(_QUICK_SECONDS if depth == "approve" else None):
            found = await look_up_facts(now.tool, now.args, now.run.requester)
            today = last.but(facts=found, display=now.tool.policy.display)
            if call.request and facts.binding_changes(last, today, call.request.unsteady):
                second = await look_up_facts(now.tool, now.args, now.run.requester)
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
