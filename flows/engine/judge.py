"""Finds what a flow says about a call: when it is proposed, when it is edited, and again later."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from flows import values
from flows.actions.base import BadCall, Unavailable
from flows.agent.base import Agent
from flows.core.events import Invalid, Reviewed
from flows.core.judgement import Action, Judgement, Ruling
from flows.core.reasons import Reason
from flows.core.run import Call, Run
from flows.engine.directory import Directory
from flows.engine.evaluation import Evaluation
from flows.engine.panel import LookUpFailed, Panel
from flows.engine.tally import Shares, Tally
from flows.loading.flow import Flow, Tool
from flows.messages import reasons

Fits = Callable[[Run, Judgement], bool]  # Whether a card can show it whole.
# How much is looked up again: nothing; the reviewers, at a click without waiting for the directory; the facts as well;
# or the tool's server as well.
Depth = Literal["nothing", "click", "reviewers", "facts", "server"]


@dataclass(frozen=True)
class Prepared:
    """A new call with its facts. It is judged again, on the same facts, each time that it loses a race for a total."""

    evaluation: Evaluation
    args: values.Args
    facts: values.Args | LookUpFailed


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
        self._fits, self._panel = fits, partial(Panel, agent=agent, directory=directory)

    async def prepare(self, flow: Flow, run: Run, tool: Tool, args: values.Args) -> Prepared:
        """Raises BadCall or Unavailable."""
        evaluation, args = Evaluation(tool, self._panel(flow, run)), await tool.performer.validate(args)
        try:
            return Prepared(evaluation, args, await evaluation.look_up_facts(args))
        except LookUpFailed as error:
            return Prepared(evaluation, args, error)

    async def first(self, call: Prepared, number: int, tally: Tally) -> Judgement:
        """Nobody has been asked about it yet, so a failed look-up denies it."""
        evaluation = call.evaluation
        if isinstance(call.facts, LookUpFailed):
            return evaluation.denied(call.args, {}, call.facts)
        try:
            judged = await evaluation.judge(call.args, call.facts, tally, partial(tally.count, number, {}))
        except LookUpFailed as error:
            judged = evaluation.denied(call.args, call.facts, error)
        return self._if_it_fits(evaluation.run, judged)

    async def edit(self, flow: Flow, run: Run, call: Call, tool: Tool, args: values.Args, tally: Tally) -> Judgement:
        """Raises BadCall, Unavailable or LookUpFailed."""
        old = call.judgement
        evaluation = Evaluation(tool, self._panel(flow, run, chosen=old.chosen, hurried=True))
        args = await tool.performer.validate(args)
        count = partial(tally.count, call.number, old.shares)
        return self._if_it_fits(run, await evaluation.judge(args, await evaluation.look_up_facts(args), tally, count))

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
            panel = self._panel(flow, run, chosen=last.chosen, going_by=earlier, hurried=depth == "click")
            evaluation = Evaluation(tool, panel)
            args = await tool.performer.validate(last.action.args) if depth == "server" else last.action.args
            facts = await evaluation.look_up_facts(args) if depth in ("facts", "server") else last.facts
            fresh = await evaluation.judge(args, facts, tally, count)
            versions = [
                await self._on_its_own_facts(evaluation, old, args if old is last else old.action.args, fresh, tally)
                for old in (call.request.versions if call.request else ())
            ]
        except BadCall as error:
            return Invalid(reasons.FLOW_CHANGED.format(cause=error))
        except Unavailable as error:
            return Invalid(str(error), unavailable=True, passing=True)
        except LookUpFailed as error:
            return Invalid(str(error), passing=True)
        return Reviewed(
            [self._showable(run, call, tool, each) for each in versions], self._showable(run, call, tool, fresh)
        )

    async def _on_its_own_facts(
        self, evaluation: Evaluation, old: Judgement, args: values.Args, fresh: Judgement, tally: Tally
    ) -> Judgement:
        """Today's fill in for any fact or total that a deploy has added.

        A new total starts empty, and may be a renamed one. So here it is no lower than those that the deploy removed.
        """
        facts = {**fresh.facts, **old.facts} if evaluation.tool.policy.facts else {}
        removed = [total for name, total in old.totals.items() if name not in fresh.totals]
        totals = {name: old.totals.get(name, max([total, *removed])) for name, total in fresh.totals.items()}
        if (args, facts, totals) == (fresh.action.args, fresh.facts, fresh.totals):
            return fresh

        async def as_counted(shares: Shares) -> values.Args:
            return totals

        return await evaluation.judge(args, facts, tally, as_counted)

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
