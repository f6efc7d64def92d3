"""Which of a call's facts an approval covers, and what it means when one of them changes."""

import re
from collections.abc import Collection
from decimal import Decimal

from flows import values
from flows.core.judgement import Judgement, alike

_TIME = r"\d\d:\d\d(:\d\d([.,]\d+)?)?(Z|[+-]\d\d(:?\d\d)?)?"
_DATE_OR_TIME = re.compile(rf"\d{{4}}-\d\d-\d\d([T ]{_TIME})?|{_TIME}")


def covered(judged: Judgement) -> values.Args:
    """Those that a card shows, and those that are pinned."""
    return {name: value for name, value in judged.facts.items() if judged.looks.covers(name)}


def differing(old: values.Args, new: values.Args) -> list[str]:
    return [name for name in {**new, **old} if alike({"": old.get(name)}) != alike({"": new.get(name)})]


def binding_changes(old: Judgement, new: Judgement, unsteady: Collection[str] = ()) -> list[str]:
    """The facts whose change makes an approval of `old` no approval of `new`."""

    def binds(name: str) -> bool:
        if (pin := new.looks.pin(name)) is not None:
            return pin
        drifts = name in unsteady or (_drifts(old.facts.get(name)) and _drifts(new.facts.get(name)))
        return not drifts and (old.looks.covers(name) or new.looks.covers(name))

    return [name for name in differing(old.facts, new.facts) if binds(name)]


def drifted(shown: values.Args, now: Judgement) -> values.Args:
    """What a card showed, for each fact that is different now. A change that binds has replaced the card already."""
    names = (name for name in differing(shown, covered(now)) if name in shown and now.looks.covers(name))
    return {name: shown[name] for name in names if now.looks.pin(name) is None}


def _drifts(value: object) -> bool:
    return type(value) in (int, Decimal) or (isinstance(value, str) and bool(_DATE_OR_TIME.fullmatch(value)))
