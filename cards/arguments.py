"""A call's arguments on a card: all of them, whole and literal."""

from collections.abc import Iterator, Mapping
from typing import Any

from adaptivecards.containers import ColumnSet, Container

from cards.elements import Cell, ChoiceInput, DateInput, Input, TextInput, Toggle, literal
from flows import values
from flows.core.judgement import Editable
from flows.engine.inputs import as_input
from flows.messages import cards as words
from flows.text import visible

_FITS_BESIDE_ITS_NAME = 40
_INDENT = "\u00b7 "  # Renderers collapse leading spaces.


def rows(args: values.Args, editable: Mapping[str, Editable], typed: Mapping[str, str] | None) -> Iterator[Any]:
    for name, value in args.items():
        text = _text(value)
        short = len(text) <= _FITS_BESIDE_ITS_NAME and "\n" not in text
        shown = literal(text, "none", fontType="monospace") if isinstance(value, dict | list) else literal(text, "none")
        if value is None or value == "":
            shown = literal(text, "none", isSubtle=True, italic=True)
        label = literal(name, "none" if short else "small", isSubtle=True)
        field = _input(editable[name], value, short, typed) if name in editable else None
        if short:
            yield ColumnSet(
                columns=[Cell(width=2, items=[label]), Cell(width=3, items=[field or shown])], spacing="small"
            )
        else:  # In a box of its own, so that its lines cannot pass for other arguments. An input may hide its end.
            yield from filter(None, [label, Container(items=[shown], style="default", spacing="small"), field])


def draft(text: str, editable: Editable | None) -> Iterator[Any]:
    yield literal(text)
    if editable:
        yield TextInput(id="draft", label=words.EDIT_THE_DRAFT, value=as_input(editable, text), multiline=True)


def _input(editable: Editable, value: object, short: bool, typed: Mapping[str, str] | None) -> Input:
    """None of these checks anything: a client that finds fault with an input also blocks Reject."""
    common = {
        "id": f"arg.{editable.name}",
        "value": as_input(editable, value) if typed is None else typed.get(editable.name, ""),
        "spacing": "small",
    }
    name = visible(editable.name)
    match editable.type:
        case "boolean" if common["value"]:
            return Toggle(title=words.YES, **common)
        case "boolean" | "choice":
            choices = editable.choices or ("true", "false")
            return ChoiceInput(
                choices=[{"title": visible(each), "value": each} for each in choices], placeholder=name, **common
            )
        case "date":
            return DateInput(placeholder=name, **common)
        case (
            "text" | "json" | "number" | "integer"
        ):  # Input.Number goes through a float, and drops what it cannot read.
            return TextInput(multiline=not short or "\n" in common["value"], placeholder=name, **common)


def _text(value: object) -> str:
    if value is None or value == "":
        return words.NOT_SET if value is None else words.EMPTY
    if isinstance(value, dict | list) and value:
        return "\n".join(_outline(value, ""))
    return values.spelled(value).replace("\r\n", "\n")


def _outline(value: dict[str, Any] | list[Any], indent: str) -> Iterator[str]:
    """Text is quoted where it could be taken for structure, or for another type."""
    named = value.items() if isinstance(value, dict) else enumerate(value, start=1)
    for key, item in named:
        label = f"{key}." if isinstance(key, int) else f"{key if key.isidentifier() else values.dumps(key)}:"
        if isinstance(item, dict | list) and item:
            yield indent + label
            yield from _outline(item, indent + _INDENT)
        else:
            bare = (
                isinstance(item, str)
                and item[:1].isalpha()
                and item.isprintable()
                and item not in ("true", "false", "null")
            )
            yield f"{indent}{label} {item if bare else values.dumps(item)}"
