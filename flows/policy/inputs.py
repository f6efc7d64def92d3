"""An argument as a card's input shows it, and what a reviewer typed there as an argument again.

A value is read as it was meant, or refused with an example. Nothing is guessed.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from flows import numerals, values
from flows.actions.schemas import Schema, declared_properties, dereferenced, types_of
from flows.core.model.evaluation import Editable
from flows.messages import clicks
from flows.messages.language import Sentence, decimal_mark, listed, quoted
from flows.text import as_written, one_line, visible

_LIKE_A_NUMBER = re.compile(r"[+-]?[0-9.,' ]+")
_CURLY_QUOTES = str.maketrans(dict.fromkeys("\u201c\u201d\u201e", '"'))
_DATES = ("%Y-%m-%d", "%Y/%m/%d", "%d.%m.%Y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_LEFT_OUT = object()
_PROSE = re.compile(r"body|text|message|comment|description|note|reason|content|draft|detail|summary|address", re.I)
_LONGEST_LINE = 200
UNSET = "(not set)"  # The choice that clears an argument. An empty one would pass for an input that was dropped.


class BadEdit(Exception):
    pass


class _Unreadable(Exception):
    def __init__(self, sentence: Sentence, **values: str) -> None:
        """The sentence also takes `name` and `typed`."""
        self.sentence, self.values = sentence, values


def editable(name: str, root: Schema) -> Editable:
    """The kind of input that fits an argument."""
    schema = _schema_of(name, root)
    may_be_unset = _is_nullable(schema) or (name not in root.get("required", ()) and schema.get("default") is None)
    if choices := _choices(schema):
        return Editable(name=name, type="choice", choices=tuple(choices), may_be_unset=may_be_unset)
    match _kinds(schema):
        case ["string"]:  # A date picker sends nothing for what it cannot read, which would clear an optional date.
            return Editable(name=name, type="date" if schema.get("format") == "date" and not may_be_unset else "text")
        case ["number" | "integer" | "boolean" as kind]:
            return Editable(name=name, type=kind)
        case _:
            return Editable(name=name, type="json")


def takes_lines(name: str, value: object) -> bool:
    """Whether a text may have line breaks. One in a subject or a name could start a header of its own."""
    text = values.spelled(value)
    return "\n" in text or len(text) > _LONGEST_LINE or bool(_PROSE.search(name))


def as_input(field: Editable, value: object) -> str:
    if value is None:
        return ""
    if field.type == "number":
        return values.spelled(value).replace(".", decimal_mark())
    return as_written(values.dumps(value) if field.type == "json" else _lines(values.spelled(value)))


def changed(args: values.Args, fields: Sequence[Editable], inputs: Mapping[str, str]) -> dict[str, str]:
    """The inputs that differ from what the card showed. An absent one was emptied: some clients leave those out."""
    found = {}
    for field in fields:
        value, text = args.get(field.name), _lines(inputs.get(field.name, "")).strip()
        shown, restored = as_input(field, value).strip(), _restored(text, values.spelled(value))
        if value is None and text == UNSET:
            continue
        if text != shown and (value is None or restored.strip() != _lines(values.spelled(value)).strip()):
            found[field.name] = restored
    return found


def read(args: values.Args, typed: Mapping[str, str], root: Schema, labels: Mapping[str, str]) -> values.Args:
    """The arguments with what was typed. Raises BadEdit."""
    found = dict(args)
    for name, text in typed.items():
        schema = _schema_of(name, root)
        try:
            required = name in root.get("required", ())
            is_empty = not text or (text == UNSET and bool(_choices(schema)))
            found[name] = _emptied(schema, required) if is_empty else values.plain(_value(text, schema, args.get(name)))
            if isinstance(found[name], str) and len(text.splitlines()) > 1 and not takes_lines(name, args.get(name)):
                raise _Unreadable(clicks.ONE_LINE)
        except _Unreadable as problem:
            raise BadEdit(problem.sentence(name=labels[name], typed=quoted(text, 40), **problem.values)) from None
        except ValueError as error:
            raise BadEdit(clicks.UNREADABLE(name=labels[name], cause=error)) from None
    return {name: value for name, value in found.items() if value is not _LEFT_OUT}


def check_kept(entered: values.Args, validated: values.Args, labels: Mapping[str, str]) -> None:
    """A tool's own validation may round a number, and then it is not what the reviewer entered. Raises BadEdit."""
    for name, label in labels.items():
        if type(entered.get(name)) in (int, Decimal) and validated.get(name) != entered[name]:
            raise BadEdit(clicks.WOULD_CHANGE(name=label, value=one_line(values.spelled(validated.get(name)), 40)))


def _schema_of(name: str, root: Schema) -> Schema:
    return dereferenced(declared_properties(root).get(name), root) | {"$root": root}


def _kinds(schema: Schema) -> list[str]:
    return [kind for kind in types_of(schema) if kind != "null"]


def _choices(schema: Schema) -> dict[str, Any]:
    return {values.spelled(choice): choice for choice in schema.get("enum", ()) if choice is not None}


def _restored(text: str, original: str) -> str:
    """An input spells out what is invisible, such as the joiner in an emoji. What was left in place comes back."""
    for char in set(original):
        if (spelled_out := visible(char)) != char:
            text = text.replace(spelled_out, char)
    return text


def _lines(text: str) -> str:
    return text.replace("\r\n", "\n")


def _is_nullable(schema: Schema) -> bool:
    return "null" in types_of(schema) or {"type": "null"} in schema.get("anyOf", ())


def _emptied(schema: Schema, required: bool) -> object:
    """Never a default, which nobody entered."""
    if _is_nullable(schema):
        return None
    if not required and schema.get("default") is None:
        return _LEFT_OUT
    if not required and not schema.get("enum") and _kinds(schema) in (["string"], ["array"]):
        return "" if _kinds(schema) == ["string"] else []
    raise _Unreadable(clicks.CANNOT_BE_EMPTY)


def _value(text: str, schema: Schema, before: object) -> object:
    if choices := _choices(schema):
        for spelled, choice in choices.items():
            if spelled.strip() == text:
                return choice
        raise _Unreadable(clicks.NOT_A_CHOICE, choices=listed(map(one_line, choices), any_one=True))
    match _kinds(schema), schema.get("format"):
        case ["string"], "date":
            return _date(text)
        case ["string"], "date-time":
            return _moment(text, before)
        case ["string"], _:
            return text
        case ["number" | "integer"], _:
            return _number(text, before)
        case ["boolean"], _ if text.lower() in ("true", "false", "yes", "no"):
            return text.lower() in ("true", "yes")
        case ["array"], _ if not text.startswith("["):
            return _list(text, dereferenced(schema.get("items"), schema.get("$root", {})), before)
        case _ if _LIKE_A_NUMBER.fullmatch(text.translate(numerals.AS_KEYBOARDS_TYPE)):  # JSON would read 1.500 as 1.5.
            return _number(text, before)
        case _:
            return _json(text, before)


def _number(text: str, before: object) -> int | Decimal:
    """The advice for a doubtful one has two places, unless the value had more."""
    try:
        return numerals.read_number(text)
    except numerals.Ambiguous as error:
        is_fine = isinstance(before, Decimal) and before * 100 % 1
        part = str(error.part if is_fine else error.part.quantize(Decimal("0.01"), ROUND_HALF_UP))
        raise _Unreadable(
            clicks.AMBIGUOUS_NUMBER, whole=str(error.whole), part=part.replace(".", decimal_mark())
        ) from None
    except ValueError:
        raise _Unreadable(clicks.NOT_A_NUMBER) from None


def read_date(text: str) -> date | None:
    """Not 03/04/2027, which is March in one office and April in the next."""
    for form in _DATES:
        with suppress(ValueError):
            return datetime.strptime(text.replace(",", ""), form).date()  # noqa: DTZ007
    return None


def _date(text: str) -> str:
    if not (day := read_date(text)):
        raise _Unreadable(clicks.NOT_A_DATE)
    return day.isoformat()


def _moment(text: str, before: object) -> str:
    with suppress(ValueError):
        moment = datetime.fromisoformat(text)
        had_zone = isinstance(before, str) and datetime.fromisoformat(before).tzinfo
        if ":" in text and (moment.tzinfo or not had_zone):
            return moment.isoformat()
    raise _Unreadable(clicks.NOT_A_TIME)


def _list(text: str, items: Schema, before: object) -> list[object]:
    """One item on each line, or else between commas or semicolons, unless an item may hold one itself."""
    marks = r"\n" if "\n" in text else r"[,;]" if _kinds(items) == ["string"] else r";|,\s"
    unclear = any(isinstance(item, str) and re.search(marks, item) for item in values.leaves(before))
    digits_round_a_comma = _kinds(items) != ["string"] and re.search(r"[0-9],[0-9]", text)
    if unclear or digits_round_a_comma or re.search(r'["\u201c\[\]]', text):
        raise _Unreadable(clicks.NOT_A_LIST)
    if _kinds(items) not in (["string"], ["number"], ["integer"]):
        raise _Unreadable(clicks.NOT_A_LIST)
    return [_value(item, items, None) for part in re.split(marks, text) if (item := part.strip())]


def _json(text: str, before: object) -> object:
    for spelling in text, text.translate(_CURLY_QUOTES):
        with suppress(ValueError):
            return values.parse(spelling)
    example = one_line(values.dumps(before), 80) if before else '["one", "two"] or {"key": "value"}'
    raise _Unreadable(clicks.NOT_JSON, example=example)
