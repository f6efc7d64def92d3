"""`${args.x}`, `${facts.x}` and `${requester.name}` in titles, descriptions and templates."""

import re
from typing import Any

from flows import values
from flows.core.judgement import Judgement
from flows.core.people import Person
from flows.text import one_line

PLACEHOLDER = re.compile(r"\$\{\s*([^{}]*?)\s*\}")
REQUESTER_FIELDS = ("id", "email", "name")


def as_dict(person: Person) -> dict[str, str]:
    """A person as flows and tools see them."""
    return {"id": person.id, "email": person.email, "name": person.name}


def fill(text: str, judged: Judgement, requester: Person) -> str:
    """One pass, so that a value which looks like a placeholder stays as it is."""
    scope = {"args": judged.action.shown_args, "facts": judged.facts, "requester": as_dict(requester)}

    def value_of(found: re.Match[str]) -> str:
        value: Any = scope
        for name in found[1].split("."):
            value = value.get(name) if isinstance(value, dict) else None
        return "(not set)" if value is None else one_line(values.spelled(value), 200)

    return PLACEHOLDER.sub(value_of, text)
