"""An argument as a card's input shows it, and what a reviewer typed there as an argument again."""

import re
from collections.abc import Mapping, Sequence
from decimal import Decimal

from flows import values
from flows.core.judgement import Editable
from flows.messages import clicks
from flows.text import one_line, visible


class BadEdit(Exception):
    pass


def as_input(editable: Editable, value: object) -> str:
    if value is None:
        return ""
    return visible(values.dumps(value) if editable.type == "json" else _lines(values.spelled(value)))


def edited(args: values.Args, editable: Sequence[Editable], inputs: Mapping[str, str]) -> values.Args:
    """An input that is absent or untouched keeps its value, and one that is not editable is ignored."""
    found = dict(args)
    for each in editable:
        if each.name in inputs:
            text = _lines(inputs[each.name]).strip()
            if text != as_input(each, args.get(each.name)).strip():
                found[each.name] = _value(each, _restored(text, values.spelled(args.get(each.name))))
    return found


def _restored(text: str, original: str) -> str:
    """An input spells out what is invisible, such as the joiner in an emoji. What was left in place comes back."""
    for char in set(original):
        if (spelled_out := visible(char)) != char:
            text = text.replace(spelled_out, char)
    return text


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n")


def _value(editable: Editable, text: str) -> object:
    name, quoted = editable.name, f'"{one_line(text, 40)}"'
    if not text and (editable.optional or editable.type != "text"):
        if editable.optional:
            return None
        raise BadEdit(clicks.CANNOT_BE_EMPTY.format(name=name))
    try:
        match editable.type:
            case "number" | "integer":
                if "," in text or re.fullmatch(r"-?[1-9][0-9]{0,2}\.000", text):
                    raise BadEdit(clicks.AMBIGUOUS_NUMBER.format(name=name, typed=quoted))
                if not re.fullmatch(r"-?([0-9]+(\.[0-9]+)?|\.[0-9]+)", text):
                    raise BadEdit(clicks.NOT_A_NUMBER.format(name=name, typed=quoted))
                return values.plain(Decimal(text) if "." in text else int(text))
            case "boolean" | "json":
                return values.parse(text)
            case "choice" if text in editable.choices and re.fullmatch(r"-?[0-9]+", text):
                return values.parse(text)
            case _:
                return values.plain(text)
    except ValueError as error:
        raise BadEdit(clicks.UNREADABLE.format(name=name, typed=quoted, cause=error)) from None
