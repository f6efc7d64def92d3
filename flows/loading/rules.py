"""Turns `approval`, `risk` and the flow's defaults into each action's list of rules, and checks them."""

import inspect
from collections.abc import Iterator, Sequence
from pathlib import Path

from flows import values
from flows.actions.base import Subject
from flows.config.conditions import Condition
from flows.config.document import Document
from flows.config.errors import Mistake, Where, dotted
from flows.config.references import Function, References
from flows.config.scalars import is_address
from flows.config.schema import RuleSpec, StageSpec, Terms, UndoSpec
from flows.config.templates import Element, parse_template, texts_in
from flows.core.model.evaluation import ANYONE, Do
from flows.loading.appearance import Appearance
from flows.loading.flow import Flow, Policy, Rule, RuleStage, Times, Total
from flows.loading.scope import Scope
from flows.loading.times import RESULT, times_of
from flows.text import nearest, visible

_WITH_A_CARD = ("ask", "review")
_NOT_FOR_A_REVIEW = {"editable", "remember", "batch", "wait_for_all", "post_approval_instructions"}
REQUESTER, AUTO = "requester", "auto"
_RISK: dict[str, Do] = {"low": "allow", "medium": "log", "high": "ask"}


class RuleBook:
    def __init__(self, flow: Flow, document: Document, references: References) -> None:
        self.flow = flow
        self.document = document
        self.references = references
        self.folder: Path = flow.path.parent
        self.undos: list[tuple[Where, UndoSpec, set[str] | None]] = []  # To be checked once every tool is loaded.

    def policy(self, entry: Where, given: Subject, can_take_turns: bool) -> Policy:
        subject = Scope((*entry, *given.where), given.governed, given.parameters, given.stands_alone, given.file_args)
        governed, default, terms = given.governed, given.default, given.terms
        origin, specs = self._source(subject, default)
        if specs[-1].when:
            specs = [*specs, RuleSpec()]  # A list in which nothing matches asks.
        layers = [(("human_in_the_loop",), self.flow.spec.human_in_the_loop), (subject.where, terms or Terms())]
        rules = []
        for index, spec in enumerate(specs):
            with self.document.at(*origin, index):
                if index and not specs[index - 1].when:
                    raise Mistake("this rule is never reached. Give the one before it a when, or move it.")
                if spec.name and spec.name in (other.name for other in specs[:index]):
                    raise Mistake(f'another rule of this action is called "{spec.name}". Rename one.', "name")
                name = dotted(origin) + (f"[{index + 1}]" if len(specs) > 1 else "")
                rules.append(self._rule(subject, name, [*layers, ((*origin, index), spec)], spec))
        facts = one_at_a_time = None
        times, sensitive = Times(), [name for name in governed.sensitive or () if not name.startswith(RESULT)]
        with self.document.at(*subject.where):
            times = times_of(subject, can_take_turns)
        if governed.undo:
            self.undos.append((subject.where, governed.undo, None if given.parameters is None else {*given.parameters}))
        appearance = Appearance(self.document, subject, given.schema, any(spec.do in _WITH_A_CARD for spec in specs))
        warnings = tuple(appearance.warnings())
        with self.document.at(*subject.where, "one_at_a_time"):
            one_at_a_time = _one_at_a_time(subject, rules, [each for each, _ in warnings], can_take_turns)
        with self.document.at(*subject.where):
            for key, names in ("sensitive", sensitive), ("trace", governed.trace or ()):
                for name in names:
                    subject.check_plain_argument(name, key)
        with self.document.at(*subject.where, "facts"):
            facts = self._facts(subject)
        with self.document.at(*subject.where, "requesters"):
            self.check_fixed_names(governed.requesters or [], "requesters")
        about = [*(governed.concerns or ()), *self._check_groups(subject, rules), *times.paths.values()]
        with self.document.at(*subject.where):
            for path in governed.concerns or ():
                subject.check_people(path, "concerns")
            if governed.concerns and not any(rule.stages for rule in rules):
                raise Mistake("no rule of this action asks anyone, so nobody is kept out. Remove this.", "concerns")
        if given.takes_facts and not governed.facts:
            self.document.mistake(subject.where, "its function takes approved_facts, and it has no facts. Add facts.")
        return Policy(
            tuple(rules),
            facts,
            tuple(sensitive),
            origin == ("default_approval",),
            given.parameters is not None,
            tuple(self._totals(subject, given.name)),
            one_at_a_time,
            appearance.display(rules, given.takes_facts, about),
            warnings,
            tuple(governed.trace or ()),
            tuple(governed.concerns or ()),
            tuple(governed.requesters or ()),
            times,
            tuple(name.removeprefix(RESULT) for name in governed.sensitive or () if name.startswith(RESULT)),
        )

    def _check_groups(self, subject: Scope, rules: Sequence[Rule]) -> Iterator[str]:
        """That this action has the values which its groups go by. Gives those of `of`."""
        groups = self.flow.groups
        names = {name for rule in rules for stage in rule.stages for name in (*stage.names, *rule.spec.substitutes)}
        for table in [table for name in names & groups.keys() if (table := groups[name].table)]:
            names |= {name for row in table.rows for name in row.approvers}
        for name in sorted(names & groups.keys()):
            with self.document.at("reviewers", name):
                for path in groups[name].match:
                    subject.check_path(path, "match")
                if amount := groups[name].amount:
                    subject.check_path(amount, "amount", is_amount=True)
                if of := groups[name].of:
                    subject.check_people(of, "of")
                    yield of

    def _totals(self, subject: Scope, action: str) -> Iterator[Total]:
        for name, spec in subject.governed.totals.items():
            with self.document.at(*subject.where, "totals", name):
                for path in spec.per:
                    subject.check_path(path, "per")
                if spec.sum:
                    subject.check_path(spec.sum, "sum", is_amount=True)
            yield Total(name, values.digest(self.flow.scope, action, name, spec.sum, spec.per, length=10), spec)

    def _source(self, subject: Scope, default: Do | None) -> tuple[Where, list[RuleSpec]]:
        spec, governed = self.flow.spec, subject.governed
        if governed.approval:
            return (*subject.where, "approval"), governed.approval
        if governed.risk:
            if governed.risk in spec.risk:
                return ("risk", governed.risk), spec.risk[governed.risk]
            return (*subject.where, "risk"), [RuleSpec(do=_RISK[governed.risk])]
        if default:
            return subject.where, [RuleSpec(do=default)]
        return ("default_approval",), spec.default_approval or [RuleSpec(do="allow")]

    def _rule(self, subject: Scope, name: str, layers: list[tuple[Where, Terms]], own: RuleSpec) -> Rule:
        merged, set_at = own.model_copy(), {}
        for where, layer in layers:
            keys = layer.model_fields_set & Terms.model_fields.keys()
            if keys & {"title", "description"} and "template" not in keys:
                merged.template = None  # A nearer title beats a template from further out.
            for key in keys:
                setattr(merged, key, getattr(layer, key))
                set_at[key] = (*where, key)
        for key in subject.stands_alone:
            if key in set_at and set_at[key][: len(subject.where)] == subject.where:
                self.document.mistake(set_at[key], f"this has no effect on {subject.where[-1]}. Remove it.")
            setattr(merged, key, Terms.model_fields[key].default)
        condition = None
        if own.when:
            with self.document.at(*layers[-1][0], "when"):
                condition = subject.condition(own.when)
        self._check_keys_apply(own)
        if own.do not in _WITH_A_CARD:
            return Rule(name, merged, condition)
        if own.do == "review":
            merged.remember = merged.batch = False
        stages = tuple(self._stages(subject, merged, layers[-1][0]))
        self._check_people(merged, stages, layers[-1][0], set_at)
        with self.document.at(*set_at.get("substitutes", ())):
            self.check_names(merged.substitutes, (ANYONE,))
            if ANYONE in merged.substitutes and ANYONE in self.flow.spec.reviewers:
                raise Mistake(f'"{ANYONE}" is also the name of a group. Give the group another name.')
        for argument in own.editable or ():
            subject.check_plain_argument(argument, "editable")
            if argument in (subject.governed.sensitive or ()):
                raise Mistake(f"{argument} is sensitive, so a reviewer cannot see it to edit it.", "editable")
        template: tuple[Element, ...] = ()
        for key in ("title", "description", "template"):
            if text := getattr(merged, key):
                with self.document.at(*set_at[key]):
                    if key == "template":
                        template = parse_template(text, self.references.read(self.folder / text))
                    subject.check_placeholders(" ".join(texts_in(template)) or text)
        return Rule(name, merged, condition, template, stages)

    def _stages(self, subject: Scope, rule: RuleSpec, where: Where) -> Iterator[RuleStage]:
        if not rule.to and not rule.stages:
            raise Mistake("this asks, but there is nobody to ask. Add to: here or under human_in_the_loop.")
        if rule.stages and all(stage.when for stage in rule.stages):
            raise Mistake("every stage has a when, so nobody may be asked. Take it off one of them.", "stages")
        for index, stage in enumerate(rule.stages or [StageSpec(to=rule.to or [])]):
            condition, own = None, stage.model_fields_set
            with self.document.at(*where, "stages", index, "when"):
                condition = subject.condition(stage.when) if stage.when else None
            with self.document.at(*where, "stages", index):
                if stage.if_already_approved and not index:
                    raise Mistake("nobody approves before the first stage. Remove this.", "if_already_approved")
                if "escalate" in own and not stage.escalate and not rule.escalate:
                    raise Mistake("this rule does not escalate anyway. Remove this.", "escalate")
            with self.document.at(*where, "stages", index, "escalate", "to"):
                self.check_names(stage.escalate.to if stage.escalate else [])
            quorum, escalate = (
                (stage if "quorum" in own else rule).quorum,
                (stage if "escalate" in own else rule).escalate,
            )
            otherwise = stage.otherwise or rule.otherwise or []
            with self.document.at(*where, *(("stages", index) if stage.otherwise else ()), "otherwise"):
                self.check_names(otherwise)
                if stage.otherwise == stage.to:
                    raise Mistake("these are the stage's own people. Name others.")
            yield RuleStage(stage.to, quorum, condition, escalate, bool(stage.if_already_approved), tuple(otherwise))

    def _check_keys_apply(self, own: RuleSpec) -> None:
        """A setting that is accepted and then ignored could leave a tool open."""
        if own.reason and own.do != "deny":
            raise Mistake("a reason goes with do: deny. Add that, or use description.", "reason")
        useless = own.model_fields_set - {"name", "when", "do", "reason", "notify_requester"}
        for key in sorted(useless & {"ask": {"sample"}, "review": _NOT_FOR_A_REVIEW}.get(own.do, useless)):
            raise Mistake(f"{key} has no effect with do: {own.do}. Remove one of them.", key)
        if own.do == "review" and len(own.stages or ()) > 1:
            raise Mistake("a review has one stage. Write to: in place of stages.", "stages")
        for key in sorted(own.model_fields_set & {"to", "quorum"}) if own.stages else ():
            raise Mistake(f"with stages, {key} goes inside each stage. Move it.", key)

    def _check_people(
        self, rule: RuleSpec, stages: Sequence[RuleStage], where: Where, set_at: dict[str, Where]
    ) -> None:
        everyone: set[str] = set()
        needed, countable = 0, True
        for index, stage in enumerate(stages):
            inside = (*where, "stages", index)
            with self.document.at(*((*inside, "to") if rule.stages else set_at["to"])):
                self.check_names(stage.to, (REQUESTER, AUTO))
            groups = self.flow.groups
            if stage.otherwise or any(n == AUTO or (n in groups and groups[n].is_looked_up) for n in stage.to):
                countable = False
                continue
            people = self.flow.people(stage.to)
            quorum = 1 if stage.quorum == "all" else stage.quorum
            if quorum > len(people):
                message = f"a quorum of {quorum} is more than the {len(people)} who can be asked. Lower it."
                self.document.mistake((*inside, "quorum") if rule.stages else set_at["quorum"], message)
                return
            if not stage.condition:
                everyone, needed = everyone | set(people), needed + quorum - stage.counts_earlier
        if countable and needed > len(everyone):
            raise Mistake(f"the stages need {needed} different people, and have {len(everyone)}. Add people.", "stages")
        if rule.escalate:
            with self.document.at(*set_at["escalate"], "to"):
                self.check_names(rule.escalate.to)

    def check_names(self, names: list[str], words: tuple[str, ...] = ()) -> None:
        known = [*self.flow.spec.reviewers, *words]
        for name in names:
            if name not in known and not is_address(name):
                remedy = "Write several people as [a, b]." if "@" in name else nearest(name, known)
                raise Mistake(f'"{visible(name)}" is not a group, an e-mail address or an object ID. {remedy}')
            if name == AUTO and not self.flow.spec.reviewers:
                raise Mistake("auto chooses among the groups under reviewers, and there are none. Add them.")

    def check_fixed_names(self, names: list[str], key: str) -> None:
        self.check_names(names)
        for name in names:
            if name in self.flow.groups and self.flow.groups[name].depends_on_the_call:
                raise Mistake(f"{name} is computed for each call, so it cannot name the {key}. List people.")

    def _facts(self, subject: Scope) -> Function | None:
        if not subject.governed.facts:
            return None
        function = self.references.function(self.folder, subject.governed.facts, "facts")
        for name, parameter in inspect.signature(function.call).parameters.items():
            if name != "requester" and parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD:
                subject.check_argument(name)
        return function


def _one_at_a_time(
    subject: Scope, rules: Sequence[Rule], warnings: Sequence[Condition], applies: bool
) -> list[str] | None:
    """Unless it is set, a rule that reads facts must not have them change under it."""
    if "one_at_a_time" not in subject.governed.model_fields_set:
        conditions = [rule.condition for rule in rules] + [stage.condition for rule in rules for stage in rule.stages]
        return [] if applies and any(each and each.reads_facts for each in (*conditions, *warnings)) else None
    if not applies:
        raise Mistake("only a tool that the bot runs itself can have this. Remove it, and use totals for a limit.")
    if not (setting := subject.governed.one_at_a_time):
        return None
    for path in setting.per or ():
        subject.check_path(path, "per")
    return setting.per or []
