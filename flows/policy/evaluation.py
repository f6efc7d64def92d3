"""Applies a flow's rules to one call. The engine, `check` and `replay` differ only in the look-ups that they give."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal

from flows import values
from flows.actions.schemas import argument_types
from flows.config.conditions import Condition, Undecidable
from flows.config.errors import Mistake
from flows.config.schema import Terms
from flows.core.model.display import CardWarning
from flows.core.model.evaluation import Evaluation, Lock, ResolvedRule, TotalEntry
from flows.core.model.files import Trace
from flows.core.model.people import Person
from flows.core.model.reasons import Reason
from flows.core.model.timing import Timing
from flows.loading.flow import Flow, Rule
from flows.messages import reasons
from flows.policy import inputs, sources
from flows.policy.errors import Denied, LookUpFailed, NoValue
from flows.policy.functions import ToolCall, look_up_facts
from flows.policy.reviewers import CallValues, ReviewerResolver
from flows.policy.times import BadTime, timing_of
from flows.policy.totals import Count, Key, amount_at, comparable, value_at

_SHARED_TERMS = Terms.model_fields.keys() & ResolvedRule.model_fields.keys()
_TYPES = {str: ["string"], bool: ["boolean"], int: ["number"], Decimal: ["number"]}


@dataclass(frozen=True)
class LookUps:
    """All that an evaluation learns from outside the flow."""

    reviewers: ReviewerResolver
    key: Key
    count: Count
    facts: values.Args | LookUpFailed | None = None  # Without them, the flow's function is called.
    traces: Mapping[str, Trace] = field(default_factory=dict)  # Those that are known. The others are looked for.
    edited: Collection[str] = ()  # The arguments that a reviewer has just changed.


@dataclass(frozen=True)
class PolicyResult:
    evaluation: Evaluation
    tried: Sequence[tuple[Rule, bool]]  # Each rule that was tried, and whether it matched.
    failure: LookUpFailed | None = None  # With one, the evaluation denies the call.

    def unless_it_failed(self) -> Evaluation:
        """For a call that a passing fault must not end. Raises LookUpFailed."""
        if self.failure:
            raise self.failure
        return self.evaluation


async def evaluate(flow: Flow, call: ToolCall, look_ups: LookUps) -> PolicyResult:
    """`flow` is the one that has the call's tool, which after a hand-off is not the main one."""
    evaluation = _RuleFinder(flow, call, look_ups)
    try:
        return PolicyResult(await evaluation.find(), evaluation.tried)
    except LookUpFailed as error:
        return PolicyResult(evaluation.denied(error), evaluation.tried, error)


class _RuleFinder:
    def __init__(self, flow: Flow, call: ToolCall, look_ups: LookUps) -> None:
        self._flow, self._call, self._look_ups, self._policy = flow, call, look_ups, call.tool.policy
        self._action = call.action
        self._scope: values.Args = {"args": call.args, "facts": {}, "requester": call.run.requester.as_dict()}
        self.tried: list[tuple[Rule, bool]] = []

    def denied(self, cause: Exception) -> Evaluation:
        path = self.tried[-1][0].name if self.tried else "totals" if isinstance(cause, NoValue) else "facts"
        because = Reason(code="undecidable")
        if isinstance(cause, LookUpFailed):
            because = Reason(code="look_up_failed", values={"said": cause.said})
        rule = ResolvedRule(path=path, do="deny", reason=str(cause), because=because, title=self._policy.title)
        return Evaluation(action=self._action, rule=rule, facts=self._scope["facts"], display=self._policy.display)

    def _refused(self, because: Reason) -> ResolvedRule:
        return self.denied(Denied()).denied(reasons.worded(because), because).rule

    async def find(self) -> Evaluation:
        """Raises LookUpFailed."""
        scope, reviewers = self._scope, self._look_ups.reviewers
        scope["facts"], reviewers.computed = await self._facts(), False
        traces = await self._traces()
        scope["sources"] = {name: [*trace.sources] for name, trace in traces.items()}
        try:
            total_entries, lock = await self._total_entries(), await self._lock()
        except NoValue as error:
            return self.denied(error)
        scope["totals"] = await self._look_ups.count(total_entries) if total_entries else {}
        call = CallValues(self._action, scope)
        concerned: tuple[Person, ...] = ()
        timing = Timing()
        try:
            if not await reviewers.admits(self._policy.requesters):
                return self.denied(Denied()).denied(reasons.NOT_A_REQUESTER, Reason(code="not_a_requester"))
            matched = self._first_match()
            concerned = () if matched.spec.do == "deny" else await reviewers.concerned(self._policy.concerns, call)
            rule = await self._resolved(matched, call, concerned)
            if rule.do != "deny":
                timing = timing_of(self._flow, self._call.tool, scope)
                if self._policy.private_results and not await reviewers.can_tell_in_private():
                    rule = self._refused(Reason(code="no_private_chat"))
        except BadTime as error:
            rule = self._refused(error.reason)
        except Denied as denial:
            rule = self.denied(denial).rule
        return Evaluation(
            action=self._action,
            rule=rule,
            facts=scope["facts"],
            totals=scope["totals"],
            total_entries=total_entries,
            concerns=concerned,
            traces=traces,
            lock=lock,
            timing=timing,
            private_results=self._policy.private_results,
            display=self._policy.display,
            warnings=tuple(self._warnings()),
            computed=reviewers.computed,
            chosen=reviewers.chosen,
        )

    async def _facts(self) -> values.Args:
        call, given = self._call, self._look_ups.facts
        if isinstance(given, LookUpFailed):
            raise given
        return await look_up_facts(call) if given is None else given

    async def _traces(self) -> dict[str, Trace]:
        call, known = self._call, self._look_ups.traces
        if missing := [name for name in self._policy.trace if name not in known]:
            known = {**known, **await sources.trace(call.run, self._action, missing, self._look_ups.edited, call.files)}
        return {name: known[name] for name in self._policy.trace}

    def _first_match(self) -> Rule:
        for rule in self._policy.rules:
            self.tried.append((rule, self._holds(rule.condition)))
            if self.tried[-1][1]:
                break
        return rule

    def _warnings(self) -> Iterator[CardWarning]:
        for condition, text in self._policy.warnings:
            try:
                yield from [CardWarning(text=text)] if self._holds(condition) else []
            except Denied:
                yield CardWarning(text=text, checked=False)

    async def _key(self, owner: str, paths: Sequence[str], scope: values.Args) -> str:
        return await self._look_ups.key(owner, self._action.name, [comparable(value_at(path, scope)) for path in paths])

    async def _total_entries(self) -> dict[str, TotalEntry]:
        total_entries = {}
        for total in self._policy.totals:
            key = await self._key(total.id, total.spec.per, self._scope)
            amount = amount_at(total.spec.sum, self._scope)
            also = {await self._key(total.id, total.spec.per, scope) for scope in self._before_meeting(total.spec.per)}
            total_entries[total.name] = TotalEntry(
                total=total.id, key=key, also=tuple(sorted(also - {key})), amount=amount, within=total.spec.within
            )
        return total_entries

    def _before_meeting(self, per: Sequence[str]) -> Iterator[values.Args]:
        """The call as it would have been if a caller had named the requester before the bot met them."""
        if any(path.startswith("requester") for path in per):
            for address in self._call.run.requester.aliases:
                yield self._scope | {"requester": Person.named_by(address).as_dict()}

    async def _lock(self) -> Lock | None:
        if (per := self._policy.one_at_a_time) is None:
            return None
        return Lock(key=await self._key(self._flow.scope, per, self._scope), timeout=self._call.tool.performer.timeout)

    def _holds(self, condition: Condition | None) -> bool:
        if not condition:
            return True
        try:
            if not self._policy.types_checked:
                condition.check_types("args", argument_types(self._call.tool.performer.offer.schema))
            facts = self._scope["facts"]
            condition.check_types("facts", {name: _TYPES.get(type(fact), []) for name, fact in facts.items()})
            return condition.holds(self._scope)
        except (Mistake, Undecidable) as error:
            raise Denied(reasons.UNDECIDABLE.format(condition=condition.source, cause=error)) from None

    async def _resolved(self, rule: Rule, call: CallValues, concerned: Sequence[Person]) -> ResolvedRule:
        spec, action, reviewers = rule.spec, self._action, self._look_ups.reviewers
        base = ResolvedRule(path=rule.name, name=spec.name or "", condition=spec.when or "", do=spec.do)
        if not rule.stages:
            base = base.but(title=self._policy.title, notify_requester=spec.notify_requester)
            because = None if spec.reason else Reason(code="not_allowed")
            return base.but(reason=spec.reason or reasons.NOT_ALLOWED, because=because) if spec.do == "deny" else base
        positions = [position for position, stage in enumerate(rule.stages) if self._holds(stage.condition)]
        stages = await reviewers.stages(rule, positions, call, concerned)
        draft, schema = action.traits.draft, self._call.tool.performer.offer.schema
        editable = [draft] if draft else [name for name in spec.editable or () if name not in action.sensitive]
        # A term that the stored rule has under the same name is copied as it is written, unless it is set below.
        as_written = {key: value for key in _SHARED_TERMS if (value := getattr(spec, key)) is not None}
        return base.but(**as_written).but(
            stages=stages,
            template=rule.template,
            instructions=spec.post_approval_instructions or "",
            revisable=bool(draft),
            editable=tuple(inputs.editable(name, schema) for name in editable),
            remind_every=self._flow.seconds_of(spec.remind_every),
            expires_after=self._flow.seconds_of(spec.expires_after),
            calendar=self._flow.calendar,
            sample=spec.sample,
            auditors=await reviewers.auditors() if spec.do == "review" else (),
            substitutes=await reviewers.substitutes(spec.substitutes, call),
            absences=await reviewers.absences(stages) if spec.substitutes else (),
        )
