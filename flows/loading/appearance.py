"""Checks an action's `label`, `show`, `warnings` and `links`."""

import re
from collections.abc import Iterator, Sequence

from flows import values
from flows.actions.schemas import Schema, declared_properties, dereferenced, types_of
from flows.config.conditions import Condition
from flows.config.document import Document
from flows.config.errors import Mistake
from flows.config.placeholders import PLACEHOLDER
from flows.config.schema import LinkSpec, ShowSpec
from flows.core.model.display import Display, Link, Shown
from flows.loading.flow import Rule
from flows.loading.scope import Scope
from flows.messages.language import is_currency
from flows.text import nearest

_PATH = re.compile(r"(args|facts|totals)\.([\w-]+)((?:\.[\w-]+)*)")
_FIXED_HOST = re.compile(r"https://[\w-]+(\.[\w-]+)*(:[0-9]+)?([/?#]\S*)?")


class Appearance:
    def __init__(self, document: Document, subject: Scope, schema: Schema | None, has_cards: bool) -> None:
        self._document, self._subject, self._schema, self._spec = document, subject, schema, subject.governed
        for key in ("warnings", "links"):
            if getattr(self._spec, key) and not has_cards:
                document.mistake(
                    (*subject.where, key), "no rule of this action sends a card to show them. Remove them."
                )

    def warnings(self) -> Iterator[tuple[Condition, str]]:
        for index, warning in enumerate(self._spec.warnings):
            with self._document.at(*self._subject.where, "warnings", index, "text"):
                self._check_placeholders(warning.text)
            with self._document.at(*self._subject.where, "warnings", index, "when"):
                yield self._subject.condition(warning.when), warning.text

    def display(self, rules: Sequence[Rule], pins_facts: bool, binding: Sequence[str]) -> Display:
        """`binding` are values that decide about people or times. A fact among them is pinned."""
        show = {}
        for path, spec in self._spec.show.items():
            with self._document.at(*self._subject.where, "show", path):
                show[path] = self._shown(path, spec)
        for path in (".".join(path.split(".")[:2]) for path in binding if path.startswith("facts.")):
            if (shown := show.get(path, Shown())).pin is None:
                show[path] = shown.but(pin=True)
        for index, link in enumerate(self._spec.links):
            with self._document.at(*self._subject.where, "links", index):
                self._check_link(link)
        links = tuple(Link(title=link.title, url=link.url) for link in self._spec.links)
        quoted = self._quoted(rules)
        for path, each in show.items():
            inside = (found.removeprefix(path)[1:] for found in quoted if f"{found}.".startswith(f"{path}."))
            show[path] = each.but(quoted=tuple(sorted(inside))) if each.hidden else each
        return Display(label=self._spec.label or "", show=show, links=links, pins_facts=pins_facts)

    def _quoted(self, rules: Sequence[Rule]) -> set[str]:
        """The values that a card has somewhere other than in its list of them."""
        texts = [*(link.url for link in self._spec.links), *(warning.text for warning in self._spec.warnings)]
        texts += [values.dumps([rule.spec.title, rule.spec.description, rule.template]) for rule in rules]
        currencies = (spec.currency for spec in self._spec.show.values() if spec and spec.currency)
        return {*PLACEHOLDER.findall(" ".join(texts)), *currencies}

    def _shown(self, path: str, spec: ShowSpec | None) -> Shown:
        types = self._types_at(path)
        spec = spec or ShowSpec(hidden=True)
        if spec.hidden:
            if path.startswith("args."):
                raise Mistake("a reviewer must see every argument. To mask one, list it under sensitive.")
            if path.count(".") > 1:
                raise Mistake("only a whole fact can be left off. Remove this.")
        if spec.pin is not None and not re.fullmatch(r"facts\.[^.]+", path):
            raise Mistake("only a whole fact can be pinned, like facts.iban. Remove this.", "pin")
        if not (spec.label or spec.currency or spec.hidden or spec.pin is not None):
            raise Mistake("this changes nothing. Give it a label or a currency.")
        currency = spec.currency or ""
        if currency and types and not {*types} & {"number", "integer"}:
            raise Mistake(f"{path} is not a number, so it cannot be money. Remove this.", "currency")
        if "." in currency:
            self._types_at(currency)
        elif currency and not is_currency(currency := currency.upper()):
            raise Mistake(f'"{spec.currency}" is not a currency. Write it like EUR or args.currency.', "currency")
        return Shown(label=spec.label or "", currency=currency, hidden=spec.hidden, pin=spec.pin)

    def _types_at(self, path: str) -> list[str]:
        """Empty where they are not known. A list stands for its items."""
        if not (found := _PATH.fullmatch(path)):
            raise Mistake(f'"{path}" does not name a value. Write it like args.amount, facts.x or totals.x.')
        root, field, deeper = found.groups()
        self._subject.check_reference(root, field)
        if root != "args" or not (whole := self._schema):
            return []
        schema = whole
        for name in (field, *deeper.split(".")[1:]):
            known, types = declared_properties({**whole, "properties": {}, **schema}), types_of(schema)
            if (known or (types and "object" not in types)) and name not in known:
                raise Mistake(f'{path} names nothing: there is no "{name}". {nearest(name, known)}')
            schema = dereferenced(known.get(name), whole)
            if "array" in types_of(schema):
                schema = dereferenced(schema.get("items"), whole)
        return types_of(schema)

    def _check_placeholders(self, text: str) -> None:
        self._subject.check_placeholders(text)
        for path in PLACEHOLDER.findall(text):
            if not path.startswith("requester."):
                self._types_at(path)

    def _check_link(self, link: LinkSpec) -> None:
        if PLACEHOLDER.search(link.title):
            raise Mistake("a link's title cannot have a placeholder. Remove it.", "title")
        self._check_placeholders(link.url)
        whole = PLACEHOLDER.fullmatch(link.url)
        if not (whole[1].startswith("facts.") if whole else _FIXED_HOST.fullmatch(PLACEHOLDER.sub("$", link.url))):
            raise Mistake("write it like https://host/${args.x}, with a fixed host, or as one whole ${facts.x}.", "url")
        for root, name, *_ in (path.split(".") for path in PLACEHOLDER.findall(link.url)):
            if root == "args" and name in (self._spec.sensitive or ()):
                raise Mistake(f"{name} is sensitive, and a link would give it away. Remove it.", "url")
