"""Fills in the placeholders of a flow's own titles, descriptions and templates."""

import re
from typing import Any

from flows import values
from flows.config.placeholders import PLACEHOLDER
from flows.core.judgement import Judgement
from flows.core.people import Person
from flows.text import one_line


def fill(text: str, judged: Judgement, requester: Person) -> str:
    """One pass, so that a value which looks like a placeholder stays as it is."""
    scope = {
        "args": judged.action.shown_args,
        "facts": judged.facts,
        "totals": judged.totals,
        "requester": requester.as_dict(),
    }

    def value_of(found: re.Match[str]) -> str:
        value: Any = scope
        for name in found[1].split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return "(not set)" if value is None else one_line(values.spelled(value), 200)

    return PLACEHOLDER.sub(value_of, text)
