"""A call's names and values as people read them, which a flow's `label` and `show` can set."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from flows import values
from flows.config.placeholders import PLACEHOLDER
from flows.core.model import files, masking
from flows.core.model.display import Shown
from flows.core.model.evaluation import Evaluation
from flows.core.model.run import Call, Run
from flows.messages import language
from flows.messages.language import Plural, Sentence
from flows.text import clip, one_line

YES, NO, NOT_SET, EMPTY = Sentence("Yes"), Sentence("No"), Sentence("not set"), Sentence("empty")
ITEMS = Plural("{count} item", "{count} items")
_HAND_OFF, _THE_REPLY = Sentence("Hand over to {name}"), Sentence("The reply")
_IN_ALL = Sentence("{name}, in all")
_NAME = re.compile(r"[A-Za-z][A-Za-z0-9]*(?:[_-][A-Za-z0-9]+)*")
_CAPITALS = {
    "api", "bcc", "bic", "cc", "ceo", "cfo", "coo", "cto", "eur", "gbp", "hr", "html", "iban", "id", "ip", "json",
    "pdf", "sku", "sms", "sql", "url", "usd", "vat",
}  # fmt: skip
_AS_IT_IS = Shown()


class InASentence(str):
    """A label, which English writes in lower case there. A translation can leave `:lower` out."""

    def __format__(self, spec: str) -> str:
        return self[0].lower() + self[1:] if spec and self[1:2].islower() else str(self)


def readable(name: str) -> str:
    """`order_id` and `orderId` are "Order ID". What is not such a name stays as it is."""
    if not _NAME.fullmatch(name):
        return name
    words = re.split(r"[_-]|(?<=[a-z])(?=[A-Z])", name)
    text = " ".join(word.upper() if word.lower() in _CAPITALS or word.isupper() else word.lower() for word in words)
    return re.sub("^It ", "IT ", text[0].upper() + text[1:])


def label(call: Call) -> str:
    """What kind of thing the call does. Nothing in it comes from a user."""
    if not (evaluated := call.evaluated):
        return readable(call.name)
    action = evaluated.action
    if evaluated.display.label:
        return evaluated.display.label
    if action.remote:
        return f"{readable(one_line(action.remote, 80))} ({readable(action.name.partition('__')[0])})"
    if action.traits.wording == "handoff":
        return _HAND_OFF(name=readable(action.name))
    return _THE_REPLY() if action.traits.draft else readable(action.name)


def subject(run: Run, call: Call) -> str:
    """What a message calls it: its card's title, or else its label with enough to tell it from the next."""
    if call.kind == "undo":
        return subject(run, run.call(call.follows))
    if not call.evaluated:
        return label(call)
    shown, title = Values(run, call.evaluated), call.terms.title
    paths = PLACEHOLDER.findall(title)
    if call.is_draft:  # Its title may quote it.
        is_safe = title and all(path.startswith("requester.") for path in paths)
        return one_line(shown.filled(title), 200).rstrip(".") if is_safe else label(call)
    if any(shown.at(path) is None for path in paths):
        title, paths = "", []
    if any(not path.startswith("requester.") for path in paths):
        return one_line(shown.filled(title), 300).rstrip(".")
    args = {name: value for name, value in shown.args.items() if value not in (None, "")}
    labels = shown.labels("args", args)
    brief = ", ".join(f"{labels[name]}: {shown.short(f'args.{name}', value, 40)}" for name, value in args.items())
    heading = one_line(shown.filled(title), 200).rstrip(".") or label(call)
    return f"{heading} ({clip(brief, 160)})" if brief else heading


class Formats:
    """Labels and texts for the values of a scope, as a flow's `show` wants them."""

    def __init__(self, show: Mapping[str, Shown], scope: Mapping[str, Any]) -> None:
        self._show, self._scope = show, scope

    def visible(self, root: str) -> values.Args:
        """The facts or the totals, without those that `show` leaves off."""
        return {name: value for name, value in self._scope[root].items() if not self._how(f"{root}.{name}").hidden}

    def _how(self, path: str) -> Shown:
        return self._show.get(path, _AS_IT_IS)

    def at(self, path: str) -> Any:
        return values.at(self._scope, path)

    def labels(self, parent: str, names: Iterable[str]) -> dict[str, str]:
        """Two that would read the same keep their names."""
        found = {name: self._how(f"{parent}.{name}").label or _default_label(parent, name) for name in names}
        uses = Counter(found.values())
        return {name: text if uses[text] == 1 else name for name, text in found.items()}

    def text(self, path: str, value: object, beside: values.Args | None = None) -> str:
        """Whole and exact. `beside` is the object that holds it, which may have its own currency."""
        if values.is_empty(value):
            return NOT_SET() if value is None else EMPTY()
        if isinstance(value, bool):
            return YES() if value else NO()
        if not isinstance(value, int | Decimal):
            return values.spelled(value).replace("\r\n", "\n")
        if currency := self.currency(path, beside):
            return language.money(value, currency)
        is_like_an_id = not self._how(path).currency and value == int(value) and "." not in str(value)
        return str(value) if is_like_an_id else language.number(value)

    def currency(self, path: str, beside: values.Args | None = None) -> str:
        """Empty unless the value is money in a known currency."""
        parent, _, name = (currency := self._how(path).currency).rpartition(".")
        if parent:
            found = (beside or {}).get(name) if beside and parent == path.rpartition(".")[0] else self.at(currency)
            currency = found.upper() if isinstance(found, str) else ""
        return currency if currency and language.is_currency(currency) else ""

    def flat(self, path: str, value: object, beside: values.Args | None = None) -> str:
        """Whole too, with a list or an object on one line."""
        if isinstance(value, dict) and value:
            named = self.labels(path, value).items()
            return ", ".join(f"{label} {self.flat(f'{path}.{name}', value[name], value)}" for name, label in named)
        if isinstance(value, list) and value:
            joint = "; " if any(isinstance(item, dict | list) for item in value) else ", "
            return joint.join(self.flat(path, item) for item in value)
        return self.text(path, value, beside)


class Values(Formats):
    """The arguments, facts and totals of one version of a call, with what is sensitive masked."""

    def __init__(self, run: Run, evaluated: Evaluation) -> None:
        self._run = run
        self.args = files.by_name(shown := evaluated.action.shown_args, evaluated.action.file_args)
        scope = {
            "args": shown,
            "facts": masking.mask_deep(evaluated.facts, run.secrets),
            "totals": masking.mask_deep(evaluated.totals, run.secrets),
            "requester": run.requester.as_dict(),
        }
        super().__init__(evaluated.display.show, scope)

    def short(self, path: str, value: object, most: int) -> str:
        if isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            return ITEMS(len(value))
        text = ", ".join(self.text(path, item) for item in value) if isinstance(value, list) else ""
        text = self._run.mask(text or self.text(path, value))
        return text if isinstance(value, int | Decimal) else one_line(text, most)  # A number is never cut.

    def filled(self, text: str) -> str:
        """One pass, so that a value which looks like a placeholder stays as it is."""
        return PLACEHOLDER.sub(lambda found: self.short(found[1], self.at(found[1]), 200), text)


def _default_label(parent: str, name: str) -> str:
    return _IN_ALL(name=readable(name)) if parent == "totals" else readable(name)
