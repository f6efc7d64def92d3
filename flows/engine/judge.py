"""Finds what a flow says about a call: validates it, looks up its facts, picks its rule and names its reviewers."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any

from flows import values
from flows.actions.base import BadCall, Schema, Unavailable
from flows.actions.schemas import argument_types, declared_properties, dereferenced, types_of
from flows.agent.base import Agent, AgentFailed
from flows.config.conditions import Undecidable
from flows.config.errors import Mistake
from flows.config.schema import is_address
from flows.config.sources import Function
from flows.core.events import Invalid
from flows.core.judgement import Action, Editable, Judgement, Ruling, Seat, Stage
from flows.core.run import Call, Run
from flows.loading.flow import Flow, Rule, Tool
from flows.loading.rules import AUTO, REQUESTER, stages_of
from flows.messages import chat, reasons
from flows.text import listed, one_line
from flows.threads import NotStarted, Raised

Fits = Callable[[Run, Judgement], bool]  # Whether a card can show it whole.
_LOOK_UP_SECONDS = 20
_TYPES = {str: ["string"], bool: ["boolean"], int: ["number"], Decimal: ["number"]}


class Denied(Exception):
    """Doubt means no."""


def tool_for(flow: Flow | None, run: Run, action: Action) -> Tool:
    """Raises BadCall if the flow has no such action for this run."""
    external = flow and flow.spec.external.get(action.name)
    if not flow or (run.caller and not (external and run.caller.name in external.callers)):
        raise BadCall(reasons.ACTION_GONE.format(name=action.name))
    return flow.resolve(action.name, action.args, action.remote, for_caller=run.performed_by == "caller")


class Judge:
    def __init__(self, agent: Agent, fits: Fits) -> None:
        self._agent, self._fits = agent, fits

    async def first(self, flow: Flow, run: Run, tool: Tool, args: values.Args, chosen: str = "") -> Judgement:
        """For a new or edited call. Raises BadCall or Unavailable."""
        judged = await Evaluation(flow, run, tool, self._agent, chosen).judge(await tool.performer.validate(args))
        if judged.ruling.do == "ask" and not self._fits(run, judged):
            return judged.but(ruling=Ruling(rule=judged.ruling.rule, do="deny", reason=reasons.TOO_BIG))
        return judged

    async def again(self, main: Flow, run: Run, call: Call, to_run: bool) -> Sequence[Judgement] | Invalid:
        """What the flow says now about each version of a call. Only `to_run` may need the tool's server."""
        flow = main.at(run.frame_of(call).path)
        versions = []
        try:
            for old in call.request.versions if call.request else [call.judgement]:
                tool = tool_for(flow, run, old.action)
                assert flow
                args = await tool.performer.validate(old.action.args) if to_run else old.action.args
                new = await Evaluation(flow, run, tool, self._agent, old.chosen).judge(args)
                if not tool.performer.offer.schema:  # Its server was not asked, so the inputs stay as they were.
                    kept = {each.name: each for each in old.ruling.editable}
                    new = new.but(
                        ruling=new.ruling.but(editable=tuple(kept.get(e.name, e) for e in new.ruling.editable))
                    )
                versions.append(new)
        except BadCall as error:
            return Invalid(reasons.FLOW_CHANGED.format(cause=error))
        except Unavailable as error:
            return Invalid(str(error), unavailable=True)
        return versions


class Evaluation:
    """Applies one flow's rules to one call."""

    def __init__(self, flow: Flow, run: Run, tool: Tool, agent: Agent, chosen: str = "") -> None:
        self.flow, self.run, self.tool, self.agent = flow, run, tool, agent
        self.chosen, self.computed = chosen, False
        self.facts: values.Args = {}
        self.steps: list[tuple[Rule, bool]] = []  # Each rule that was tried, and whether it matched.

    async def judge(self, args: values.Args) -> Judgement:
        policy = self.tool.policy
        action = self.tool.performer.action(args, self.run, policy.sensitive)
        name = "facts"
        try:
            if policy.facts:
                self.facts = await self._facts(policy.facts, args)
            for rule in policy.rules:
                name = rule.name
                self.steps.append((rule, self._matches(rule, args)))
                if self.steps[-1][1]:
                    break
            ruling = await self._ruling(self.steps[-1][0], action)
        except Denied as denial:
            ruling = Ruling(rule=name, do="deny", reason=str(denial))
        return Judgement(action=action, ruling=ruling, facts=self.facts, computed=self.computed, chosen=self.chosen)

    async def _facts(self, function: Function, args: values.Args) -> values.Args:
        given = {**self.tool.performer.typed(args), "requester": self.run.requester.as_dict()}
        found = await _looked_up(function, given)
        if not isinstance(found, dict):
            raise Denied(reasons.FACTS_NOT_A_DICT.format(function=function.label))
        return found

    def _matches(self, rule: Rule, args: values.Args) -> bool:
        if not rule.condition:
            return True
        try:
            if not self.tool.policy.types_checked:
                rule.condition.check_types("args", argument_types(self.tool.performer.offer.schema))
            rule.condition.check_types("facts", {name: _TYPES.get(type(fact), []) for name, fact in self.facts.items()})
            return rule.condition.holds(args, self.facts, self.run.requester.as_dict())
        except (Mistake, Undecidable) as error:
            raise Denied(reasons.UNDECIDABLE.format(condition=rule.spec.when, cause=error)) from None

    async def _ruling(self, rule: Rule, action: Action) -> Ruling:
        spec = rule.spec
        if spec.do != "ask":
            reason = spec.reason or reasons.NOT_ALLOWED if spec.do == "deny" else ""
            return Ruling(rule=rule.name, do=spec.do, reason=reason, notify_requester=spec.notify_requester)
        stages = []
        for stage in stages_of(spec):
            seats = await self._seats(stage.to, action)
            label = listed(
                (
                    self.chosen if name == AUTO else chat.THE_REQUESTER if name == REQUESTER else name
                    for name in stage.to
                ),
                "or",
            )
            stages.append(
                Stage(
                    label=label,
                    seats=seats,
                    quorum=stage.quorum,
                    allow_self=spec.allow_self or REQUESTER in stage.to,
                )
            )
        draft, schema = action.traits.draft, self.tool.performer.offer.schema
        names = [draft] if draft else [name for name in spec.editable or () if name not in action.sensitive]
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
            editable=tuple(_editable(name, schema) for name in names),
            remind_every=spec.remind_every,
            escalate_after=spec.escalate.after if spec.escalate else None,
            escalate_to=await self._seats(spec.escalate.to, action) if spec.escalate else (),
            expires_after=spec.expires_after,
        )

    async def _seats(self, names: Sequence[str], action: Action) -> tuple[Seat, ...]:
        seats: dict[str, Seat] = {}
        for name in names:
            if name == AUTO:
                name = await self._choose(action)
            if group := self.flow.groups.get(name):
                members = await self._members(name, group.function, action) if group.function else group.members
                seats |= {address: Seat(address=address, channel=group.channel) for address in members}
            else:
                address = self.run.requester.id if name == REQUESTER else name.lower()
                if name == REQUESTER and self.run.caller and not self.run.requester.email:
                    raise Denied(reasons.NO_REQUESTER)
                seats[address] = Seat(address=address)
        return tuple(seats.values())

    async def _choose(self, action: Action) -> str:
        groups = {name: group.description for name, group in self.flow.groups.items()}
        if self.chosen not in groups:
            try:
                self.chosen = await self.agent.choose(self.flow, self.run, action, groups)
            except AgentFailed as error:
                raise Denied(reasons.CHOICE_FAILED.format(cause=error)) from None
        if self.chosen not in groups:
            raise Denied(reasons.NO_CHOICE.format(groups=listed(groups)))
        return self.chosen

    async def _members(self, group: str, function: Function, action: Action) -> list[str]:
        self.computed = True
        given = {"requester": self.run.requester.as_dict(), "args": values.plain(action.args)}
        found = await _looked_up(function, given)
        addresses = [found] if isinstance(found, str) else found
        if not addresses or addresses == [""]:
            raise Denied(reasons.EMPTY_GROUP.format(group=group, function=function.label))
        if not isinstance(addresses, list) or not all(
            isinstance(each, str) and is_address(each.strip()) for each in addresses
        ):
            raise Denied(reasons.NOT_ADDRESSES.format(function=function.label))
        return [address.strip().lower() for address in addresses]


async def _looked_up(function: Function, available: values.Args) -> Any:
    try:
        return await function.look_up(available, _LOOK_UP_SECONDS)
    except (TimeoutError, NotStarted):
        raise Denied(reasons.LOOK_UP_TIMED_OUT.format(function=function.label, seconds=_LOOK_UP_SECONDS)) from None
    except Raised as error:
        raise Denied(reasons.LOOK_UP_FAILED.format(function=function.label, cause=one_line(str(error)))) from None


def _editable(name: str, root: Schema) -> Editable:
    schema = dereferenced(declared_properties(root).get(name), root)
    kinds = [kind for kind in types_of(schema) if kind != "null"]
    optional = "null" in types_of(schema) or {"type": "null"} in schema.get("anyOf", ())
    if choices := [choice for choice in schema.get("enum", ()) if choice is not None]:
        return Editable(name=name, type="choice", choices=tuple(map(values.spelled, choices)), optional=optional)
    match kinds:
        case ["string"]:
            return Editable(name=name, type="date" if schema.get("format") == "date" else "text", optional=optional)
        case ["number" | "integer" | "boolean" as kind]:
            return Editable(name=name, type=kind, optional=optional)
        case _:
            return Editable(name=name, type="json", optional=optional)
