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
from flows.core import facts
from flows.core.events import Invalid, Reviewed
from flows.core.judgement import Action, Judgement, Ruling
from flows.core.reasons import Reason
from flows.core.run import Call, Run
from flows.engine.directory import Directory
from flows.engine.tally import Tally
from flows.loading.flow import Flow, Tool
from flows.messages import reasons
from flows.policy.errors import LookUpFailed
from flows.policy.evaluation import LookUps, ToolCall, evaluate
from flows.policy.functions import look_up_facts
from flows.policy.reviewers import ReviewerResolver
from flows.policy.totals import Shares

Fits = Callable[[Run, Judgement], bool]  # Whether a card can show it whole.
# How much is looked up again. At a click the directory is not waited for, and facts are only if they come quickly.
Depth = Literal["nothing", "reject", "approve", "reviewers", "facts", "server"]
_QUICK_SECONDS = 1.5
_SLACK_CHARS = 100  # A card that fits has room for a number with more digits.


@dataclass(frozen=True)
class Prepared:
    """A new call with its facts. It is judged again, on the same facts, each time that it loses a race for a total."""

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


class Judge:
    def __init__(self, agent: Agent, fits: Fits, directory: Directory) -> None:
        self._fits, self._resolver = fits, partial(ReviewerResolver, agent=agent, directory=directory)

    async def prepare(self, flow: Flow, run: Run, tool: Tool, args: values.Args) -> Prepared:
        """Raises BadCall or Unavailable."""
        call, reviewers = ToolCall(run, tool, await tool.performer.validate(args)), self._resolver(flow, run)
        unsteady: list[str] = []
        try:
            found = await look_up_facts(tool, call.args, run.requester)
            if any(map(tool.policy.looks.pin, found)):
                second = await look_up_facts(tool, call.args, run.requester)
                unsteady = [name for name in facts.differing(found, second) if name in found and name in second]
            return Prepared(flow, call, found, reviewers, unsteady)
        except LookUpFailed as error:
            return Prepared(flow, call, error, reviewers)

    async def first(self, new: Prepared, number: int, tally: Tally) -> Judgement:
        """Nobody has been asked about it yet, so a failed look-up denies it."""
        look_ups = LookUps(new.reviewers, tally.key, partial(tally.count, number, {}), new.facts)
        judged = (await evaluate(new.flow, new.call, look_ups)).judgement
        return self._if_it_fits(new.call.run, _if_steady(judged, new.unsteady) if judged.ruling.do == "ask" else judged)

    async def edit(self, flow: Flow, run: Run, call: Call, tool: Tool, args: values.Args, tally: Tally) -> Judgement:
        """Raises BadCall, Unavailable or LookUpFailed."""
        old, edited = call.judgement, ToolCall(run, tool, await tool.performer.validate(args))
        reviewers = self._resolver(flow, run, chosen=old.chosen, hurried=True)
        look_ups = LookUps(reviewers, tally.key, partial(tally.count, call.number, old.shares))
        return self._if_it_fits(run, (await evaluate(flow, edited, look_ups)).unless_it_failed())

    def _if_it_fits(self, run: Run, judged: Judgement) -> Judgement:
        if judged.ruling.do == "ask" and not self._fits(run, judged):
            denial = Ruling(rule=judged.ruling.rule, do="deny", reason=reasons.TOO_BIG, because=Reason(code="too_big"))
            return judged.but(ruling=denial.but(title=judged.ruling.title))
        return judged

    async def again(self, main: Flow, run: Run, call: Call, depth: Depth, tally: Tally) -> Reviewed | Invalid:
        """What the flow says now about each version of a call on its own facts, and about the last on today's."""
        flow, last = main.at(run.frame_of(call).path), call.judgement

        async def count(shares: Shares) -> values.Args:
            """A total stays as it was judged, unless the call's amount or key in it has changed."""
            same = {name for name, share in shares.items() if share.is_same(last.shares.get(name))}
            if depth == "nothing" and len(same) < len(shares):
                raise LookUpFailed
            old, new = (
                {name: share for name, share in each.items() if name not in same} for each in (last.shares, shares)
            )
            counted = await tally.count(call.number, old, new)
            return {name: last.totals[name] if name in same else counted[name] for name in shares}

        try:
            tool = tool_for(flow, run, last.action)
            assert flow
            earlier = (call.request.versions if call.request else [last]) if depth == "nothing" else ()
            reviewers = self._resolver(
                flow, run, chosen=last.chosen, going_by=earlier, hurried=depth in ("approve", "reject")
            )
            args = await tool.performer.validate(last.action.args) if depth == "server" else last.action.args
            found, unsteady = await _facts_again(ToolCall(run, tool, args), call, depth)
            look_ups = LookUps(reviewers, tally.key, count, found)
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
        return Reviewed(
            [self._showable(run, call, tool, each) for each in versions],
            _if_steady(self._if_its_facts_fit(run, call, self._showable(run, call, tool, fresh)), unsteady),
            call.request.edition if call.request else 0,
            [name for name in unsteady if fresh.looks.covers(name) and fresh.looks.pin(name) is None],
        )

    def _if_its_facts_fit(self, run: Run, call: Call, fresh: Judgement) -> Judgement:
        """Facts that have grown must still fit, if they are to go on a card."""
        last = call.judgement
        is_shown = not call.is_cleared or facts.binding_changes(last, fresh)
        has_grown = len(values.dumps(facts.covered(fresh))) > len(values.dumps(facts.covered(last))) + _SLACK_CHARS
        return self._if_it_fits(run, fresh) if is_shown and has_grown else fresh

    async def still_holds(self, main: Flow, run: Run, call: Call) -> bool:
        """Whether another try would act on the facts that were approved. If that cannot be learnt, it may not."""
        last = call.judgement
        if not call.request or last.looks.pins_facts:  # Such a tool is given them.
            return True
        with suppress(BadCall, LookUpFailed):
            tool = tool_for(main.at(run.frame_of(call).path), run, last.action)
            found = await look_up_facts(tool, last.action.args, run.requester)
            return not facts.binding_changes(last, last.but(facts=found), call.request.unsteady)
        return False

    def _showable(self, run: Run, call: Call, tool: Tool, judged: Judgement) -> Judgement:
        """A deploy or new facts must not make a card that Teams refuses."""
        ruling, known = judged.ruling, {each.name: each for each in call.terms.editable}
        if ruling.do != "ask":
            return judged
        if not call.request:
            return self._if_it_fits(run, judged)
        if not tool.performer.offer.schema:  # Its server was not asked, so the inputs stay as they were.
            judged = judged.but(ruling=ruling.but(editable=tuple(known.get(e.name, e) for e in ruling.editable)))
        if {each.name for each in ruling.editable} - known.keys() and not self._fits(run, judged):
            return judged.but(
                ruling=ruling.but(editable=tuple(known[e.name] for e in ruling.editable if e.name in known))
            )
        return judged


async def _on_its_own_facts(
    flow: Flow, call: ToolCall, look_ups: LookUps, old: Judgement, fresh: Judgement
) -> Judgement:
    """Today's fill in for any fact or total that a deploy has added.

    A new total starts empty, and may be a renamed one. So here it is no lower than those that the deploy removed.
    """
    known = {**fresh.facts, **old.facts} if call.tool.policy.facts else {}
    removed = [total for name, total in old.totals.items() if name not in fresh.totals]
    totals = {name: old.totals.get(name, max([total, *removed])) for name, total in fresh.totals.items()}
    if (call.args, known, totals) == (fresh.action.args, fresh.facts, fresh.totals):
        return fresh

    async def as_counted(shares: Shares) -> values.Args:
        return totals

    return (await evaluate(flow, call, replace(look_ups, facts=known, count=as_counted))).unless_it_failed()


async def _facts_again(now: ToolCall, call: Call, depth: Depth) -> tuple[values.Args, list[str]]:
    """Also names those that differ between two look-ups in a row. Raises LookUpFailed.

    The second look-up is made only if the first would void approvals.
    """
    last, found, unsteady = call.judgement, call.judgement.facts, list[str]()
    if depth not in ("approve", "facts", "server"):
        return found, unsteady
    try:
        async with asyncio.timeout(_QUICK_SECONDS if depth == "approve" else None):
            found = await look_up_facts(now.tool, now.args, now.run.requester)
            today = last.but(facts=found, looks=now.tool.policy.looks)
            if call.request and facts.binding_changes(last, today, call.request.unsteady):
                second = await look_up_facts(now.tool, now.args, now.run.requester)
                unsteady = facts.never_the_same(last.but(looks=today.looks), found, second)
                if facts.binding_changes(last, today.but(facts=second), [*call.request.unsteady, *unsteady]):
                    found = second
    except (TimeoutError, LookUpFailed):
        if depth != "approve":  # A click counts for what its card showed, and the look-up before the start decides.
            raise
    return found, unsteady


def _if_steady(judged: Judgement, unsteady: Sequence[str]) -> Judgement:
    """Nobody can approve a pinned fact that never stays the same."""
    if not (names := [f"facts.{name}" for name in unsteady if judged.looks.pin(name)]):
        return judged
    because = Reason(code="unsteady", values={"names": names})
    denial = Ruling(rule=judged.ruling.rule, do="deny", reason=reasons.worded(because), because=because)
    return judged.but(ruling=denial.but(title=judged.ruling.title))
