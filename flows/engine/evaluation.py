"""Applies one flow's rules to one call: looks up facts, counts totals, picks the rule and names the reviewers."""

from collections.abc import Awaitable, Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

from flows import values
from flows.actions.schemas import argument_types
from flows.agent.base import Agent, AgentFailed
from flows.config.conditions import Condition, Undecidable
from flows.config.errors import Mistake
from flows.config.schema import is_address
from flows.config.sources import Function
from flows.core.judgement import Action, Judgement, Lock, Ruling, Seat, Share, Stage
from flows.core.looks import Caution
from flows.core.reasons import Reason
from flows.core.run import Run
from flows.engine import inputs
from flows.engine.tally import NoValue, Shares, Tally, amount_at, comparable, value_at
from flows.loading.flow import Flow, Rule, RuleStage, Tool
from flows.loading.rules import AUTO, REQUESTER
from flows.messages import reasons
from flows.text import listed, one_line
from flows.threads import NotStarted, Raised

Count = Callable[[Shares], Awaitable[values.Args]]  # The totals of a call with these shares.
_LOOK_UP_SECONDS = 20
_TYPES = {str: ["string"], bool: ["boolean"], int: ["number"], Decimal: ["number"]}


class Denied(Exception):
    """Doubt means no."""


class LookUpFailed(Exception):
    """No verdict could be reached now. One may be later."""

    def __init__(self, cause: str = "", said: str = "") -> None:
        """`said` is the function's own message."""
        super().__init__(cause)
        self.said = said


class Evaluation:
    """It can judge the call several times, and asks each reviewer function once for the same arguments."""

    def __init__(
        self, flow: Flow, run: Run, tool: Tool, agent: Agent, chosen: str = "", going_by: Sequence[Judgement] = ()
    ) -> None:
        """With earlier judgements to go by it looks nothing up, and a stage that would need to keeps its people."""
        self.flow, self.run, self.tool, self.agent = flow, run, tool, agent
        self.chosen, self._going_by = chosen, going_by
        self.steps: list[tuple[Rule, bool]] = []  # Each rule that was last tried, and whether it matched.
        self._members: dict[tuple[str, str], list[str]] = {}
        self._computed = False

    async def look_up_facts(self, args: values.Args) -> values.Args:
        """Raises LookUpFailed."""
        if not (function := self.tool.policy.facts):
            return {}
        given = {**self.tool.performer.typed(args), "requester": self.run.requester.as_dict()}
        if not isinstance(found := await self._look_up(function, given), dict):
            raise LookUpFailed(reasons.FACTS_NOT_A_DICT.format(function=function.label))
        return found

    def denied(self, args: values.Args, facts: values.Args, cause: Exception) -> Judgement:
        rule = self.steps[-1][0].name if self.steps else "totals" if isinstance(cause, NoValue) else "facts"
        because = Reason(code="undecidable")
        if isinstance(cause, LookUpFailed):
            because = Reason(code="look_up_failed", values={"said": cause.said})
        ruling = Ruling(rule=rule, do="deny", reason=str(cause), because=because, title=self.tool.policy.title)
        return Judgement(action=self._action(args), ruling=ruling, facts=facts, looks=self.tool.policy.looks)

    async def judge(self, args: values.Args, facts: values.Args, tally: Tally, count: Count) -> Judgement:
        """Raises LookUpFailed."""
        action, self.steps, self._computed = self._action(args), [], False
        scope = {"args": args, "facts": facts, "requester": self.run.requester.as_dict()}
        try:
            shares, lock = await self._shares(action, scope, tally), await self._lock(action, scope, tally)
        except NoValue as error:
            return self.denied(args, facts, error)
        scope["totals"] = totals = await count(shares) if shares else {}
        try:
            for rule in self.tool.policy.rules:
                self.steps.append((rule, self._holds(rule.condition, scope)))
                if self.steps[-1][1]:
                    break
            ruling = await self._ruling(rule, action, scope)
        except Denied as denial:
            ruling = self.denied(args, facts, denial).ruling
        return Judgement(
            action=action,
            ruling=ruling,
            facts=facts,
            totals=totals,
            shares=shares,
            lock=lock,
            looks=self.tool.policy.looks,
            warnings=tuple(self._warnings(scope)),
            computed=self._computed,
            chosen=self.chosen,
        )

    def _warnings(self, scope: values.Args) -> Iterator[Caution]:
        for condition, text in self.tool.policy.warnings:
            try:
                yield from [Caution(text=text)] if self._holds(condition, scope) else []
            except Denied:
                yield Caution(text=text, checked=False)

    def _action(self, args: values.Args) -> Action:
        return self.tool.performer.action(args, self.run, self.tool.policy.sensitive)

    async def _shares(self, action: Action, scope: values.Args, tally: Tally) -> dict[str, Share]:
        shares = {}
        for total in self.tool.policy.totals:
            key = await tally.key(total.id, action.name, [comparable(value_at(path, scope)) for path in total.spec.per])
            amount = amount_at(total.spec.sum, scope)
            shares[total.name] = Share(total=total.id, key=key, amount=amount, within=total.spec.within)
        return shares

    async def _lock(self, action: Action, scope: values.Args, tally: Tally) -> Lock | None:
        if (per := self.tool.policy.one_at_a_time) is None:
            return None
        key = await tally.key(self.flow.scope, action.name, [comparable(value_at(path, scope)) for path in per])
        return Lock(key=key, timeout=self.tool.performer.timeout)

    def _holds(self, condition: Condition | None, scope: values.Args) -> bool:
        if not condition:
            return True
        try:
            if not self.tool.policy.types_checked:
                condition.check_types("args", argument_types(self.tool.performer.offer.schema))
            condition.check_types("facts", {name: _TYPES.get(type(fact), []) for name, fact in scope["facts"].items()})
            return condition.holds(scope)
        except (Mistake, Undecidable) as error:
            raise Denied(reasons.UNDECIDABLE.format(condition=condition.source, cause=error)) from None

    async def _ruling(self, rule: Rule, action: Action, scope: values.Args) -> Ruling:
        spec = rule.spec
        ruling = Ruling(
            rule=rule.name,
            name=spec.name or "",
            condition=spec.when or "",
            do=spec.do,
            notify_requester=spec.notify_requester,
        )
        if spec.do == "deny":
            because = None if spec.reason else Reason(code="not_allowed")
            return ruling.but(reason=spec.reason or reasons.NOT_ALLOWED, because=because, title=self.tool.policy.title)
        if spec.do != "ask":
            return ruling.but(title=self.tool.policy.title)
        stages = [
            await self._stage(position, stage, rule, action)
            for position, stage in enumerate(rule.stages)
            if self._holds(stage.condition, scope)
        ]
        draft, schema = action.traits.draft, self.tool.performer.offer.schema
        editable = [draft] if draft else [name for name in spec.editable or () if name not in action.sensitive]
        return ruling.but(
            stages=tuple(stages),
            title=spec.title or "",
            description=spec.description or "",
            template=rule.template,
            instructions=spec.post_approval_instructions or "",
            remember=spec.remember,
            batch=spec.batch,
            wait_for_all=spec.wait_for_all,
            revisable=bool(draft),
            editable=tuple(inputs.editable(name, schema) for name in editable),
            remind_every=spec.remind_every,
            expires_after=spec.expires_after,
        )

    async def _stage(self, position: int, stage: RuleStage, rule: Rule, action: Action) -> Stage:
        if AUTO in stage.to:
            await self._choose(action)
        names = (self.chosen if name == AUTO else "the requester" if name == REQUESTER else name for name in stage.to)
        label = listed(names, "or")
        try:
            seats = await self._seats(stage.to, action)
            deputies = await self._seats(stage.escalate.to, action) if stage.escalate else ()
        except LookUpFailed:
            known = (each.ruling.stages for each in self._going_by if each.action.fingerprint == action.fingerprint)
            if not (same := [each for stages in known for each in stages if each.label == label]):
                raise
            seats, deputies = same[-1].seats, same[-1].escalate_to
        return Stage(
            label=label,
            seats=seats,
            position=position,
            quorum=stage.quorum,
            allow_self=rule.spec.allow_self or REQUESTER in stage.to,
            counts_earlier=stage.counts_earlier,
            escalate_after=stage.escalate.after if stage.escalate else None,
            escalate_to=deputies,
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
        if self.chosen not in groups and not self._going_by:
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
        if self._going_by:
            raise LookUpFailed
        try:
            return await function.look_up(available, _LOOK_UP_SECONDS)
        except (TimeoutError, NotStarted):
            raise LookUpFailed(
                reasons.LOOK_UP_TIMED_OUT.format(function=function.label, seconds=_LOOK_UP_SECONDS)
            ) from None
        except Raised as error:
            said = one_line(str(error))
            raise LookUpFailed(reasons.LOOK_UP_FAILED.format(function=function.label, cause=said), said) from None
