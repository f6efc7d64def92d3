"""A flow's `template`, with its placeholders filled in as literal text."""

from collections.abc import Callable
from typing import Any

from adaptivecards.containers import Column, ColumnSet, Container
from adaptivecards.elements import RichTextBlock

from cards.elements import literal, runs
from flows.config.placeholders import PLACEHOLDER
from flows.config.templates import CHILDREN, Element, texts_in

_RUN_LOOKS = ("size", "weight", "color", "isSubtle", "fontType", "italic")
_BLOCK_LOOKS = ("spacing", "separator", "horizontalAlignment")


def filled(element: Element, fill: Callable[[str], str]) -> Any:
    """TextBlock and FactSet read Markdown, so one that has a placeholder is redrawn from text runs."""
    kind = element["type"]
    if not any(map(PLACEHOLDER.search, texts_in([element]))):
        return element
    if kind == "FactSet":
        return Container(items=[_fact(fact, fill) for fact in element["facts"]])
    if kind in ("TextBlock", "TextRun", "RichTextBlock"):
        parts = element.get("inlines", [element])
        inlines = [run for part in parts for run in runs(fill(part.get("text", "")), **_only(part, _RUN_LOOKS))]
        block = RichTextBlock(inlines=inlines)
        block.render().update(_only(element, _BLOCK_LOOKS))
        return block
    other = Container()
    other.render().update(element)
    if key := CHILDREN[kind]:
        other.set_data(key, [filled(child, fill) for child in element.get(key, [])])
    return other


def _fact(fact: Element, fill: Callable[[str], str]) -> ColumnSet:
    title, value = literal(fill(fact.get("title", "")), weight="bolder"), literal(fill(fact.get("value", "")))
    return ColumnSet(
        spacing="small", columns=[Column(width="auto", items=[title]), Column(width="stretch", items=[value])]
    )


def _only(element: Element, keys: tuple[str, ...]) -> Element:
    return {key: element[key] for key in keys if key in element}
