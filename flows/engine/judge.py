"""Finds what a flow says about a call: validates it, looks up its facts, picks its rule and names its reviewers."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, Literal

from flows import values
from flows.actions.base import BadCall, Unavailable
from flows.actions.schemas import argument_types
from flows.agent.base import Agent, AgentFailed
from flows.config.conditions import Undecidable
from flows.config.errors import Mistake
from flows.config.schema import is_address
from flows.config.sources import Function
from flows.core.events import Invalid, Reviewed
from flows.core.judgement import Action, Judgement, Ruling, Seat, Stage
from flows.core.run import Call, Run
from flows.engine import inputs
from flows.loading.flow import Flow, Rule, Tool
from flows.loading.rules import AUTO, REQUESTER, stages_of
from flows.messages import chat, reasons
from flows.text import listed, one_line
from flows.threads import NotStarted, Raised

Fits = Callable[[Run, Judgement], bool]  # Whether a card can show it whole.
# How much is looked up again: nothing, the reviewers, the facts as well, or the tool's server as well.
Depth = Literal["nothing", "reviewers", "facts", "server"]
_LOOK_UP_SECONDS = 20
_TYPES = {str: ["string"], bool: ["boolean"], int: ["number"], Decimal: ["number"]}


class Denied(Exception):
    """Doubt means no."""


class LookUpFailed(Exception):
    """No verdict could be reached now. One may be later."""


def tool_for(flow: Flow | None, run: Run, action: Action) -> Tool:
    """Raises BadCall if the flow has no such action for this run."""
    external = flow and flow.spec.external.get(action.name)
    if not flow or (run.caller and not (external and run.caller.name in external.callers)):
        raise BadCall(reasons.ACTION_GONE.format(name=action.name))
    return flow.resolve(action.name, action.args, action.remote, for_caller=run.performed_by == "caller")


class Judge:
    def __init__(self, agent: Agent, fits: Fits) -> None:
        self._agent, self._fits = agent, fits

    async def first(self, flow: Flow, run: Run, tool: Tool, args: values.Args) -> Judgement:
        """For a call that nobody has been asked about, which a failed look-up denies. Raises BadCall or Unavailable."""
        evaluation = Evaluation(flow, run, tool, self._agent)
        return self._if_it_fits(run, await evaluation.judge_or_deny(await tool.performer.validate(args)))

    async def edit(self, flow: Flow, run: Run, tool: Tool, args: values.Args, chosen: str) -> Judgement:
        """Raises BadCall, Unavailable or LookUpFailed."""
        evaluation, args = Evaluation(flow, run, tool, self._agent, chosen), await tool.performer.validate(args)
        return self._if_it_fits(run, await evaluation.judge(args, await evaluation.look_up_facts(args)))

    def _if_it_fits(self, run: Run, judged: Judgement) -> Judgement:
        if judged.ruling.do == "ask" and not self._fits(run, judged):
            return judged.but(ruling=Ruling(rule=judged.ruling.rule, do="deny", reason=reasons.TOO_BIG))
        return judged

    async def again(self, main: Flow, run: Run, call: Call, depth: Depth) -> Reviewed | Invalid:
        """What the flow says now about each version of a call on its own facts, and about the last on today's."""
        flow, last = main.at(run.frame_of(call).path), call.judgement
        try:
            tool = tool_for(flow, run, last.action)
            assert flow
            evaluation = Evaluation(flow, run, tool, self._agent, last.chosen, may_look_up=depth != "nothing")
            args = await tool.performer.validate(last.action.args) if depth == "server" else last.action.args
            facts = await evaluation.look_up_facts(args) if depth in ("facts", "server") else last.facts
            versions = []
            for old in call.request.versions if call.request else ():
                own = {**facts, **old.facts} if tool.policy.facts else {}  # A deploy may have added a fact.
                versions.append(await evaluation.judge(args if old is last else old.action.args, own))
            fresh = versions[-1] if versions and versions[-1].facts == facts else await evaluation.judge(args, facts)
        except BadCall as error:
            return Invalid(reasons.FLOW_CHANGED.format(cause=error))
        except Unavailable as error:
            return Invalid(str(error), unavailable=True, passing=True)
        except LookUpFailed as error:
            return Invalid(str(error), passing=True)
        versions = [self._showable(run, call, tool, each) for each in versions]
        return Reviewed(versions, self._showable(run, call, tool, fresh))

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


class Evaluation:
    """Applies one flow's rules to one call. Each reviewer function is asked once for the same arguments."""

    def __init__(
        self, flow: Flow, run: Run, tool: Tool, agent: Agent, chosen: str = "", may_look_up: bool = True
    ) -> None:
        self.flow, self.run, self.tool, self.agent = flow, run, tool, agent
        self.chosen, self.may_look_up = chosen, may_look_up
        self.steps: list[tuple[Rule, bool]] = []  # Each rule that was last tried, and whether it matched.
        self._members: dict[tuple[str, str], list[str]] = {}
        self._computed = False

    async def look_up_facts(self, args: values.Args) -> values.Args:
        """Raises LookUpFailed."""
        if not (function := self.tool.policy.facts):
            return {}
        found = await self._look_up(
            function, {**self.tool.performer.typed(args), "requester": self.run.requester.as_dict()}
        )
        if not isinstance(found, dict):
            raise LookUpFailed(reasons.FACTS_NOT_A_DICT.format(function=function.label))
        return found

    async def judge_or_deny(self, args: values.Args) -> Judgement:
        facts: values.Args = {}
        try:
            return await self.judge(args, facts := await self.look_up_facts(args))
        except LookUpFailed as error:
            ruling = Ruling(rule=self.steps[-1][0].name if self.steps else "facts", do="deny", reason=str(error))
            return Judgement(action=self._action(args), ruling=ruling, facts=facts)

    async def judge(self, args: values.Args, facts: values.Args) -> Judgement:
        """Raises LookUpFailed."""
        action, self.steps, self._computed = self._action(args), [], False
        try:
            for rule in self.tool.policy.rules:
                self.steps.append((rule, self._matches(rule, args, facts)))
                if self.steps[-1][1]:
                    break
            ruling = await self._ruling(rule, action)
        except Denied as denial:
            ruling = Ruling(rule=rule.name, do="deny", reason=str(denial))
        return Judgement(action=action, ruling=ruling, facts=facts, computed=self._computed, chosen=self.chosen)

    def _action(self, args: values.Args) -> Action:
        return self.tool.performer.action(args, self.run, self.tool.policy.sensitive)

    def _matches(self, rule: Rule, args: values.Args, facts: values.Args) -> bool:
        if not rule.condition:
            return True
        try:
            if not self.tool.policy.types_checked:
                rule.condition.check_types("args", argument_types(self.tool.performer.offer.schema))
            rule.condition.check_types("facts", {name: _TYPES.get(type(fact), []) for name, fact in facts.items()})
            return rule.condition.holds(args, facts, self.run.requester.as_dict())
        except (Mistake, Undecidable) as error:
            raise Denied(reasons.UNDECIDABLE.format(condition=rule.spec.when, cause=error)) from None

    async def _ruling(self, rule: Rule, action: Action) -> Ruling:
        spec = rule.spec
        if spec.do != "ask":
            reason = spec.reason or reasons.NOT_ALLOWED if spec.do == "deny" else ""
            return Ruling(rule=rule.name, do=spec.do, reason=reason, notify_requester=spec.notify_requester)
        stages = []
        for position, stage in enumerate(stages_of(spec)):
            seats = await self._seats(stage.to, action)
            names = (
                self.chosen if name == AUTO else chat.THE_REQUESTER if name == REQUESTER else name for name in stage.to
            )
            stages.append(
                Stage(
                    label=listed(names, "or"),
                    seats=seats,
                    position=position,
                    quorum=stage.quorum,
                    allow_self=spec.allow_self or REQUESTER in stage.to,
                    escalate_after=spec.escalate.after if spec.escalate else None,
                    escalate_to=await self._seats(spec.escalate.to, action) if spec.escalate else (),
                )
            )
        draft, schema = action.traits.draft, self.tool.performer.offer.schema
        editable = [draft] if draft else [name for name in spec.editable or () if name not in action.sensitive]
        return Ruling(
            rule=rule.name,
            stages=tuple(stages),
            title=spec.title or "",
            description=spec.description or "",
            template=rule.template,
            notify_requester=spec.notify_requester,
            instructions=spec.post_approval_instructions or "",
            remember=spec.remember,
            revisable=bool(draft),
            editable=tuple(inputs.editable(name, schema) for name in editable),
            remind_every=spec.remind_every,
            expires_after=spec.expires_after,
        )

    async def _seats(self, names: Sequence[str], action: Action) -> tuple[Seat, ...]:
        seats: dict[str, Seat] = {}
        for name in names:
            if name == AUTO:
                name = await self._choose(action)
            if group := self.flow.groups.get(name):
                members = await self._members_of(name, group.function, action) if group.function else group.members
                seats |= {address: Seat(address=address, channel=group.channel) for address in members}
            else:
                address = self.run.requester.id if name == REQUESTER else name.lower()
                if name == REQUESTER and self.run.caller and not self.run.requester.email:
                    raise Denied(reasons.NO_REQUESTER)
                seats[address] = Seat(address=address)
        return tuple(seats.values())

    async def _choose(self, action: Action) -> str:
        groups = {name: group.description for name, group in self.flow.groups.items()}
        if self.chosen not in groups and self.may_look_up:
            try:
                self.chosen = await self.agent.choose(self.flow, self.run, action, groups)
            except AgentFailed as error:
                raise LookUpFailed(reasons.CHOICE_FAILED.format(cause=error)) from None
        if self.chosen not in groups:
            raise LookUpFailed(reasons.NO_CHOICE.format(groups=listed(groups)))
        return self.chosen

    async def _members_of(self, group: str, function: Function, action: Action) -> list[str]:
        self._computed = True
        if (key := (group, action.fingerprint)) not in self._members:
            found = await self._look_up(
                function, {"requester": self.run.requester.as_dict(), "args": values.plain(action.args)}
            )
            addresses = [found] if isinstance(found, str) else found
            if not addresses or addresses == [""]:
                raise LookUpFailed(reasons.EMPTY_GROUP.format(group=group, function=function.label))
            if not isinstance(addresses, list) or not all(
                isinstance(a, str) and is_address(a.strip()) for a in addresses
            ):
                raise LookUpFailed(reasons.NOT_ADDRESSES.format(function=function.label))
            self._members[key] = [address.strip().lower() for address in addresses]
        return self._members[key]

    async def _look_up(self, function: Function, available: values.Args) -> Any:
        if not self.may_look_up:
            raise LookUpFailed
        try:
            return await function.look_up(available, _LOOK_UP_SECONDS)
        except (TimeoutError, NotStarted):
            raise LookUpFailed(
                reasons.LOOK_UP_TIMED_OUT.format(function=function.label, seconds=_LOOK_UP_SECONDS)
            ) from None
        except Raised as error:
            raise LookUpFailed(
                reasons.LOOK_UP_FAILED.format(function=function.label, cause=one_line(str(error)))
            ) from None
