"""The card elements that `adaptivecards` lacks, and text that stays text."""

import re
from typing import Any

from adaptivecards.adaptivecard import AdaptiveCard
from adaptivecards.baseobject import BareObject, Element, PropertyType
from adaptivecards.containers import Column
from adaptivecards.elements import RichTextBlock, TextRun

from flows.text import visible

Card = dict[str, Any]
_BETWEEN_BRACES = re.compile(r"(?<=\{)(?=\{)")


class Cell(Column):
    width = PropertyType(type=int)


class Input(Element):
    label = PropertyType(type=str)
    value = PropertyType(type=str)
    placeholder = PropertyType(type=str)


class TextInput(Input):
    element_type = "Input.Text"
    multiline = PropertyType(type=bool, key_name="isMultiline")
    max_length = PropertyType(type=int, key_name="maxLength")


class DateInput(Input):
    element_type = "Input.Date"


class Toggle(Input):
    element_type = "Input.Toggle"
    title = PropertyType(type=str)
    wrap = PropertyType(type=bool)


class ChoiceInput(Input):
    element_type = "Input.ChoiceSet"
    choices = PropertyType(type=list)


class Submit(Element):
    element_type = "Action.Submit"
    title = PropertyType(type=str)
    data = PropertyType(type=dict)


class Execute(Submit):
    element_type = "Action.Execute"
    verb = PropertyType(type=str)
    fallback = PropertyType(type=Submit)


def runs(text: str, **looks: object) -> list[TextRun]:
    """A TextRun has no Markdown. It does expand {{DATE()}}, unless the braces are in separate runs."""
    return [TextRun(text=part, **looks) for part in _BETWEEN_BRACES.split(visible(text))]


def literal(text: str, spacing: str = "small", **looks: object) -> RichTextBlock:
    return RichTextBlock(inlines=runs(text, **looks), spacing=spacing)


def card(body: list[Any]) -> Card:
    whole = AdaptiveCard()
    whole.set_data("version", "1.5")
    whole.body = body
    rendered: Card = _rendered(whole)
    return rendered


def _rendered(value: Any) -> Any:
    if isinstance(value, BareObject):
        return {key: item if type(item) is str else _rendered(item) for key, item in value.render().items()}
    return [_rendered(item) for item in value] if isinstance(value, list) else value
