"""Turns `approval`, `risk` and the flow's defaults into each action's list of rules, and checks them."""

import inspect
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from flows.actions.base import Subject
from flows.config.conditions import Condition
from flows.config.document import Document
from flows.config.errors import Mistake, Where, dotted
from flows.config.placeholders import PLACEHOLDER, REQUESTER_FIELDS
from flows.config.schema import Governed, RuleSpec, StageSpec, Terms, is_address
from flows.config.sources import Function, Sources
from flows.config.templates import Element, parse_template, texts_in
from flows.core.judgement import Do
from flows.loading.flow import Flow, Policy, Rule
from flows.text import nearest, visible

REQUESTER, AUTO = "requester", "auto"
_RISK: dict[str, Do] = {"low": "allow", "medium": "log", "high": "ask"}


def stages_of(rule: RuleSpec) -> list[StageSpec]:
    """A stage that names no quorum takes the default one."""
    return [
        stage if "quorum" in stage.model_fields_set else StageSpec(to=stage.to, quorum=rule.quorum)
        for stage in rule.stages or [StageSpec(to=rule.to or [AUTO])]
    ]


@dataclass(frozen=True)
class Scope:
    """What the rules of one subject can refer to."""

    where: Where
    governed: Governed
    parameters: Mapping[str, Sequence[str]] | None  # With their types. None where only a server knows them.

    def check_argument(self, name: str, *at: str | int) -> None:
        if self.parameters is not None and name not in self.parameters:
            raise Mistake(f'{self.where[-1]} has no argument "{name}". {nearest(name, self.parameters)}', *at)

    def check_reference(self, root: str, field: str, *at: str) -> None:
        if root == "args":
            self.check_argument(field, *at)
        elif root == "facts" and not self.governed.facts:
            raise Mistake(f"it uses facts, but {self.where[-1]} has none. Add facts: file.py:function.", *at)
        elif root == "requester" and field not in REQUESTER_FIELDS:
            raise Mistake(f'the requester has no "{field}". {nearest(field, REQUESTER_FIELDS)}', *at)


class RuleBook:
    def __init__(self, flow: Flow, document: Document, sources: Sources) -> None:
        self.flow = flow
        self.document = document
        self.sources = sources
        self.folder: Path = flow.path.parent

    def policy(self, entry: Where, given: Subject) -> Policy:
        subject = Scope((*entry, *given.where), given.governed, given.parameters)
        governed, default, terms = given.governed, given.default, given.terms
        origin, specs = self._source(subject, default)
        if specs[-1].when:
            specs = [*specs, RuleSpec()]  # A list in which nothing matches asks.
        layers = [
            (("human_in_the_loop",), self.flow.spec.human_in_the_loop),
            (subject.where, terms or Terms()),
        ]
        rules = []
        for index, spec in enumerate(specs):
            with self.document.at(*origin, index):
                if index and not specs[index - 1].when:
                    raise Mistake("this rule is never reached. Give the one before it a when, or move it.")
                name = dotted(origin) + (f"[{index + 1}]" if len(specs) > 1 else "")
                rules.append(self._rule(subject, name, [*layers, ((*origin, index), spec)], spec))
        facts = None
        with self.document.at(*subject.where):
            for name in governed.sensitive or ():
                subject.check_argument(name, "sensitive")
        with self.document.at(*subject.where, "facts"):
            facts = self._facts(subject)
        return Policy(
            tuple(rules),
            facts,
            tuple(governed.sensitive or ()),
            origin == ("default_approval",),
            given.parameters is not None,
        )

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
        condition = None
        if own.when:
            with self.document.at(*layers[-1][0], "when"):
                condition = Condition(own.when)
                for root, field in condition.references():
                    subject.check_reference(root, field)
                condition.check_types("args", subject.parameters or {})
        self._check_keys_apply(own)
        if own.do != "ask":
            return Rule(name, merged, condition)
        self._check_people(merged, own, layers[-1][0], set_at)
        for argument in own.editable or ():
            subject.check_argument(argument, "editable")
            if argument in (subject.governed.sensitive or ()):
                raise Mistake(f"{argument} is sensitive, so a reviewer cannot see it to edit it.", "editable")
        template: tuple[Element, ...] = ()
        for key in ("title", "description", "template"):
            if text := getattr(merged, key):
                with self.document.at(*set_at[key]):
                    if key == "template":
                        template = parse_template(text, self.sources.read(self.folder / text))
                    _check_placeholders(subject, " ".join(texts_in(template)) or text)
        return Rule(name, merged, condition, template)

    def _check_keys_apply(self, own: RuleSpec) -> None:
        """A setting that is accepted and then ignored could leave a tool open."""
        if own.reason and own.do != "deny":
            raise Mistake("a reason goes with do: deny. Add that, or use description.", "reason")
        if own.do != "ask":
            for key in sorted(own.model_fields_set - {"when", "do", "reason", "notify_requester"}):
                raise Mistake(f"{key} has no effect with do: {own.do}. Remove one of them.", key)
        for key in sorted(own.model_fields_set & {"to", "quorum"}) if own.stages else ():
            raise Mistake(f"with stages, {key} goes inside each stage. Move it.", key)

    def _check_people(self, rule: RuleSpec, own: RuleSpec, where: Where, set_at: dict[str, Where]) -> None:
        if not rule.to and not rule.stages:
            raise Mistake("this asks, but there is nobody to ask. Add to: here or under human_in_the_loop.")
        everyone: set[str] = set()
        needed, countable = 0, True
        for index, stage in enumerate(stages_of(rule)):
            inside = (*where, "stages", index)
            with self.document.at(*((*inside, "to") if own.stages else set_at["to"])):
                self.check_names(stage.to, (REQUESTER, AUTO))
            groups = self.flow.groups
            if any(name == AUTO or (name in groups and groups[name].function) for name in stage.to):
                countable = False
                continue
            people = self.flow.people(stage.to)
            quorum = 1 if stage.quorum == "all" else stage.quorum
            if quorum > len(people):
                message = f"a quorum of {quorum} is more than the {len(people)} who can be asked. Lower it."
                self.document.mistake((*inside, "quorum") if own.stages else set_at["quorum"], message)
                return
            everyone, needed = everyone | set(people), needed + quorum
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

    def _facts(self, subject: Scope) -> Function | None:
        if not subject.governed.facts:
            return None
        function = self.sources.function(self.folder, subject.governed.facts, "facts")
        for name, parameter in inspect.signature(function.call).parameters.items():
            if name != "requester" and parameter.default is parameter.empty and parameter.kind != parameter.VAR_KEYWORD:
                subject.check_argument(name)
        return function


def _check_placeholders(subject: Scope, text: str) -> None:
    if bare := re.search(r"(?<!\$)\{\s*((?:args|facts|requester)\.[\w.]+)\s*\}", text):
        raise Mistake(f"{bare[0]} would be shown as it is. Write ${{{bare[1]}}}.")
    for reference in PLACEHOLDER.findall(text):
        root, _, rest = reference.partition(".")
        if root not in ("args", "facts", "requester") or not rest:
            raise Mistake(f"${{{reference}}} is not known here. Use ${{args.x}}, ${{facts.x}} or ${{requester.name}}.")
        subject.check_reference(root, rest.partition(".")[0])
