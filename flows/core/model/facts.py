"""Which of a call's facts an approval covers, and what it means when one of them changes."""

import re
from collections.abc import Collection
from decimal import Decimal

from flows import values
from flows.core.model.evaluation import Evaluation, alike

_TIME = r"\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?"
_DATE_OR_TIME = re.compile(rf"\d{{4}}-\d\d-\d\d([T ]{_TIME})?|{_TIME}")


def covered(evaluated: Evaluation) -> values.Args:
    """Those that a card shows, and those that are pinned."""
    display = evaluated.display
    return {name: _only(value, display.parts(name)) for name, value in evaluated.facts.items() if display.covers(name)}


def _only(value: object, paths: Collection[str]) -> object:
    """An empty path stands for the whole value."""
    if "" in paths or not isinstance(value, dict):
        return value
    steps = [path.partition(".") for path in paths]
    inner = {name: [rest for first, _, rest in steps if first == name] for name in value}
    return {name: _only(item, inner[name]) for name, item in value.items() if inner[name]}


def differing(old: values.Args, new: values.Args) -> list[str]:
    return [name for name in {**new, **old} if alike({"": old.get(name)}) != alike({"": new.get(name)})]


def binding_changes(old: Evaluation, new: Evaluation, unsteady: Collection[str] = ()) -> values.Args:
    """The facts whose change makes an approval of `old` no approval of `new`, each with its old value."""

    def binds(name: str) -> bool:
        if (pin := new.display.pin(name)) is not None:
            return pin
        return name not in unsteady and not (_drifts(old.facts.get(name)) and _drifts(new.facts.get(name)))

    found: values.Args = {}
    for display in old.display, new.display:  # A deploy may have changed what a card shows.
        before, after = covered(old.but(display=display)), covered(new.but(display=display))
        found |= {name: before.get(name) for name in differing(before, after) if binds(name)}
    return found


def never_the_same(known: Evaluation, first: values.Args, second: values.Args) -> list[str]:
    """The facts that differ between two look-ups in a row.

    One that is missing for a moment, or that a lagging server gives as it was before, has only changed once.
    """
    back = {*first} - {*differing(known.facts, first)} | {*second} - {*differing(known.facts, second)}
    names = (name for name in differing(first, second) if None not in (first.get(name), second.get(name)))
    return [name for name in names if known.display.pin(name) or name not in back]


def drifted(shown: values.Args, now: Evaluation) -> values.Args:
    """What a card showed, for each fact that is different now. A change that binds has replaced the card already."""
    names = (name for name in differing(shown, covered(now)) if name in shown and now.display.covers(name))
    return {name: shown[name] for name in names if now.display.pin(name) is not False}


def _drifts(value: object) -> bool:
    return type(value) in (int, Decimal) or (isinstance(value, str) and bool(_DATE_OR_TIME.fullmatch(value)))
