"""A call's arguments and facts on a card: all of them, whole and literal."""

import itertools
from collections.abc import Collection, Iterator, Mapping
from decimal import Decimal
from typing import Any

from adaptivecards.containers import ColumnSet, Container

from cards.elements import Cell, ChoiceInput, DateInput, Input, TextInput, Toggle, folded, literal
from cards.literal import widest_word, width
from flows import values
from flows.core.model.evaluation import Editable
from flows.messages import cards as words
from flows.messages.shown import EMPTY, ITEMS, NO, NOT_SET, YES, Values
from flows.policy.inputs import UNSET, as_input, takes_lines
from flows.text import visible

_FITS_BESIDE_ITS_NAME, _WORD_BESIDE_ITS_NAME, _FITS_IN_AN_INPUT = 40, 19, 16
_MOST_COLUMNS, _TABLE_WIDTH = 4, 30
_UNFOLDED_ITEMS, _UNFOLDED_LINES, _UNFOLDED_CHARS = 3, 8, 600
_INDENT = "\u00b7 "


class Rows:
    def __init__(self, shown: Values, structured: bool, folds: bool) -> None:
        """Unless it is `structured`, a list or an object is an outline, which takes far less room."""
        self._shown, self._structured, self._folds = shown, structured, folds
        self._numbers = itertools.count(1)

    def of(
        self,
        parent: str,
        named: values.Args,
        editable: Mapping[str, Editable] | None = None,
        typed: Mapping[str, str] | None = None,
        notes: Mapping[str, list[Any]] | None = None,
        titled: Collection[str] = (),
    ) -> Iterator[Any]:
        """Notes go under their value. `titled` are the paths of the values that the card's title has."""
        labels = self._shown.labels(parent, named)
        unset = [name for name in labels if named[name] is None and name not in (editable or {})]
        for name, label in labels.items():
            if name in unset and len(unset) > 1:
                continue
            path, value, field = f"{parent}.{name}", named[name], (editable or {}).get(name)
            nested = isinstance(value, dict | list) and bool(value)
            text = "\n".join(self._outline(path, value, "")) if nested else self._shown.text(path, value, named)
            short = (
                len(text) <= _FITS_BESIDE_ITS_NAME and "\n" not in text and widest_word(text) <= _WORD_BESIDE_ITS_NAME
            )
            inputs = [_input(field, value, short, typed)] if field else []
            inputs += (notes or {}).get(name, [])
            if nested and self._structured and "." not in parent and (drawn := self._structure(path, value)):
                is_long = len(value) > (_UNFOLDED_ITEMS if isinstance(value, list) else _UNFOLDED_LINES)
                yield from self._block(label, drawn, ITEMS(len(value)) if is_long else _size(text, lines=False), inputs)
            elif short:
                is_in_its_input = field and _shows_all(field, value, text, path in titled)
                if is_in_its_input and (currency := self._shown.currency(path)) and currency not in named.values():
                    label = f"{label} ({currency})"
                yield _beside(label, [*([] if is_in_its_input else [_value(text, value)]), *inputs])
            elif len(text) <= _FITS_BESIDE_ITS_NAME and "\n" not in text:  # One line, such as an IBAN, needs no box.
                yield from [literal(label, isSubtle=True), _value(text, value), *inputs]
            else:
                yield from self._block(label, [_value(text, value)], _size(text), inputs)
        if len(unset) > 1:
            yield literal(f"{', '.join(labels[name] for name in unset)}: {NOT_SET()}", isSubtle=True, size="small")

    def fold(self, size: str, items: list[Any], spacing: str = "small") -> list[Any]:
        """Without a size, nothing is folded."""
        return folded(f"fold{next(self._numbers)}", size, items, spacing) if size and self._folds else items

    def _block(self, label: str, items: list[Any], size: str, inputs: list[Input]) -> Iterator[Any]:
        """In a box of its own, so that its lines cannot pass for other arguments. An input may hide its end."""
        box = Container(items=items, style="default", spacing="small")
        yield from [*self.fold(size and f"{label}: {size}", [literal(label, isSubtle=True), box]), *inputs]

    def _structure(self, path: str, value: Any) -> list[Any]:
        """Empty for a list that is not one of objects."""
        if isinstance(value, dict):
            return [*self.of(path, value)]
        if not all(isinstance(item, dict) and item for item in value):
            return []
        return self._table(path, value) or [
            Container(items=[*self.of(path, item)], separator=index > 0) for index, item in enumerate(value)
        ]

    def _table(self, path: str, items: list[values.Args]) -> list[ColumnSet]:
        """Empty where its columns would not fit on a phone. Teams' own Table is erratic there."""
        labels = self._shown.labels(path, items[0])
        if len(labels) > _MOST_COLUMNS or any(item.keys() != labels.keys() for item in items):
            return []
        if any(isinstance(cell, dict | list) for item in items for cell in item.values()):
            return []
        lines = [[*labels.values()], *([self._shown.text(f"{path}.{n}", i[n], i) for n in labels] for i in items)]
        widths = [max(width(word) for line in lines for word in line[n].split(" ")) + 2 for n in range(len(labels))]
        if any("\n" in text for line in lines for text in line) or sum(widths) > _TABLE_WIDTH:
            return []
        numeric = [all(_is_a_number(item[name]) for item in items) for name in labels]
        widths[numeric.index(False) if False in numeric else 0] += _TABLE_WIDTH - sum(widths)

        def cell(text: str, column: int, is_head: bool) -> Cell:
            block = literal(text, isSubtle=True) if is_head else literal(text)
            if numeric[column]:
                block.horizontalAlignment = "right"
            return Cell(width=round(widths[column]), items=[block])

        return [
            ColumnSet(columns=[cell(text, n, not row) for n, text in enumerate(line)], spacing="small")
            for row, line in enumerate(lines)
        ]

    def _outline(self, path: str, value: dict[str, Any] | list[Any], indent: str) -> Iterator[str]:
        """Text is quoted where it could be taken for structure, or for another type."""
        named = value.items() if isinstance(value, dict) else enumerate(value, start=1)
        for key, item in named:
            label = f"{key}." if isinstance(key, int) else f"{key if key.isidentifier() else values.dumps(key)}:"
            inner = path if isinstance(key, int) else f"{path}.{key}"
            if isinstance(item, dict | list) and item:
                yield indent + label
                yield from self._outline(inner, item, indent + _INDENT)
            elif isinstance(item, str):
                is_bare = item[:1].isalpha() and item.isprintable() and item not in (YES(), NO(), NOT_SET(), EMPTY())
                yield f"{indent}{label} {item if is_bare else values.dumps(item)}"
            else:
                yield f"{indent}{label} {self._shown.text(inner, item, value if isinstance(value, dict) else None)}"


def draft(text: str, editable: Editable | None) -> Iterator[Any]:
    yield literal(text)
    if editable:
        yield TextInput(id="draft", label=words.EDIT_THE_DRAFT(), value=as_input(editable, text), multiline=True)


def _is_a_number(value: object) -> bool:
    return type(value) in (int, Decimal)


def _shows_all(field: Editable, value: object, text: str, is_in_the_title: bool) -> bool:
    """An input has no room for a long value. It shows a number bare, which is hard to read unless the title has it."""
    return width(text) <= _FITS_IN_AN_INPUT and (
        is_in_the_title or text == as_input(field, value) or not _is_a_number(value)
    )


def _size(text: str, lines: bool = True) -> str:
    """Empty if it is not long enough to be folded."""
    if lines and text.count("\n") >= _UNFOLDED_LINES:
        return words.LINES(text.count("\n") + 1)
    return words.CHARACTERS(len(text)) if len(text) > _UNFOLDED_CHARS else ""


def _beside(label: str, items: list[Any]) -> ColumnSet:
    name = literal(label, "none", room=12, isSubtle=True)
    return ColumnSet(columns=[Cell(width=2, items=[name]), Cell(width=3, items=items)], spacing="small")


def _value(text: str, value: object) -> Any:
    if values.is_empty(value):
        return literal(text, "none", isSubtle=True, italic=True)
    return literal(text, "none", fontType="monospace") if isinstance(value, dict | list) else literal(text, "none")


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
            return Toggle(title=YES(), **common)
        case "boolean" | "choice":
            choices = editable.choices or ("true", "false")
            offered = [{"title": visible(each), "value": each} for each in choices]
            offered += [{"title": f"({NOT_SET()})", "value": UNSET}] * editable.may_be_unset
            return ChoiceInput(choices=offered, placeholder=name, **common)
        case "date":
            return DateInput(placeholder=name, **common)
        case "text" | "json" | "number" | "integer":  # Input.Number rounds, and drops what it cannot read.
            is_one_line = editable.type == "text" and not takes_lines(editable.name, value)
            return TextInput(
                multiline=(not short and not is_one_line) or "\n" in common["value"], placeholder=name, **common
            )
