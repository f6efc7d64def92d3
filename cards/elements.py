"""The card elements that `adaptivecards` lacks, and text that stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adaptivecards.adaptivecard import AdaptiveCard
from adaptivecards.baseobject import BareObject, Element, PropertyType
from adaptivecards.containers import Column
from adaptivecards.elements import RichTextBlock, TextBlock, TextRun

from cards.literal import pieces
from flows import values
from flows.text import visible

Card = dict[str, Any]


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


@dataclass(frozen=True)
class Mention:
    """Someone whom a card in a channel notifies."""

    id: str
    name: str

    @property
    def tag(self) -> str:
        """It goes into a TextBlock, which reads Markdown."""
        return "<at>{}</at>".format(re.sub(r"[^\w .,'@-]|_", " ", self.name))


def runs(text: str, **looks: object) -> list[TextRun]:
    """`card` splits these further, so that they stay literal."""
    return [TextRun(text=visible(text), **looks)]


def literal(text: str, spacing: str = "small", **looks: object) -> RichTextBlock:
    return RichTextBlock(inlines=runs(text, **looks), spacing=spacing)


def card(body: list[Any], mentions: Sequence[Mention] = (), for_phones: bool = True) -> Card:
    whole = AdaptiveCard()
    whole.set_data("version", "1.5")
    whole.body = [TextBlock(text=", ".join(each.tag for each in mentions), wrap=True), *body] if mentions else body
    rendered: Card = _rendered(whole, for_phones)
    if mentions:
        entities = [{"type": "mention", "text": each.tag, "mentioned": vars(each)} for each in mentions]
        rendered["msteams"] = {"entities": entities}
    return rendered


def size(card: Card) -> int:
    """In bytes, as Teams counts them."""
    return len(values.dumps(card).encode("utf-16"))


def _rendered(value: Any, for_phones: bool) -> Any:
    if isinstance(value, list):
        return [_rendered(item, for_phones) for item in value]
    if not isinstance(value, BareObject):
        return value
    found: Card = {
        key: item if type(item) is str else _rendered(item, for_phones) for key, item in value.render().items()
    }
    if isinstance(value, RichTextBlock):
        found["inlines"] = [
            {**run, "text": each} for run in found["inlines"] for each in pieces(run["text"], for_phones)
        ]
    return found
