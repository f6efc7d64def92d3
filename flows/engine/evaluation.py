"""Applies one flow's rules to one call: looks up facts, counts totals and picks the rule."""

from collections.abc import Awaitable, Callable, Iterator
from decimal import Decimal

from flows import values
from flows.actions.schemas import argument_types
from flows.config.conditions import Condition, Undecidable
from flows.config.errors import Mistake
from flows.core.judgement import Action, Judgement, Lock, Ruling, Share
from flows.core.looks import Caution
from flows.core.reasons import Reason
from flows.engine import inputs
from flows.engine.panel import Denied, LookUpFailed, Panel
from flows.engine.tally import NoValue, Shares, Tally, amount_at, comparable, value_at
from flows.loading.flow import Rule, Tool
from flows.messages import reasons

Count = Callable[[Shares], Awaitable[values.Args]]  # The totals of a call with these shares.
_TYPES = {str: ["string"], bool: ["boolean"], int: ["number"], Decimal: ["number"]}


class Evaluation:
    """It can judge the call several times."""

    def __init__(self, tool: Tool, panel: Panel) -> None:
        self.flow, self.run, self.tool, self.panel = panel.flow, panel.run, tool, panel
        self.steps: list[tuple[Rule, bool]] = []  # Each rule that was last tried, and whether it matched.

    async def look_up_facts(self, args: values.Args) -> values.Args:
        """Raises LookUpFailed."""
        if not (function := self.tool.policy.facts):
            return {}
        given = {**self.tool.performer.typed(args), "requester": self.run.requester.as_dict()}
        if not isinstance(found := await self.panel.look_up(function, given), dict):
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
        action, self.steps, self.panel.computed = self._action(args), [], False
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
            computed=self.panel.computed,
            chosen=self.panel.chosen,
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
            await self.panel.stage(position, stage, rule, action)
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
            remind_every=self.flow.seconds_of(spec.remind_every),
            expires_after=self.flow.seconds_of(spec.expires_after),
            calendar=self.flow.calendar,
            substitutes=await self.panel.substitutes(spec.substitutes, action),
            absences=await self.panel.absences(stages) if spec.substitutes else (),
        )
