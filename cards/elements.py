"""The card elements that `adaptivecards` lacks, and text that stays text."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adaptivecards.adaptivecard import AdaptiveCard
from adaptivecards.baseobject import BareObject, Element, PropertyType
from adaptivecards.containers import ActionSet, Column, ColumnSet, Container
from adaptivecards.elements import RichTextBlock, TextBlock, TextRun

from cards.literal import PHONE_WIDTH, is_plain, pieces, widest_word
from flows import values
from flows.messages import cards as words
from flows.text import as_written

Card = dict[str, Any]
MOST_BYTES = 79_000  # Teams takes about 100 KB, counted as UTF-16, and advises 80.
NBSP = "\u00a0"


class Cell(Column):
    width = PropertyType(type=(int, str))
    centred = PropertyType(type=str, key_name="verticalContentAlignment")


class Piece(TextRun):
    action = PropertyType(type=Element, key_name="selectAction")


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
    inputs = PropertyType(type=str, key_name="associatedInputs")
    style = PropertyType(type=str)


class Execute(Submit):
    element_type = "Action.Execute"
    verb = PropertyType(type=str)
    fallback = PropertyType(type=Submit)


class OpenUrl(Element):
    element_type = "Action.OpenUrl"
    title = PropertyType(type=str)
    url = PropertyType(type=str)


class Reveal(Element):
    element_type = "Action.ToggleVisibility"
    title = PropertyType(type=str)
    targets = PropertyType(type=list, key_name="targetElements")


@dataclass(frozen=True)
class Mention:
    """Someone whom a card in a channel notifies."""

    id: str
    name: str

    @property
    def tag(self) -> str:
        """It goes into a TextBlock, which reads Markdown."""
        return "<at>{}</at>".format(re.sub(r"[^\w .,'@-]|_", " ", self.name))


def runs(text: str, **appearance: object) -> list[TextRun]:
    """`card` splits these further, so that they stay literal. Renderers would collapse an indent of spaces."""
    indented = re.sub(r"(?m)^ +", lambda spaces: NBSP * len(spaces[0]), as_written(text))
    return [Piece(text=indented, **appearance)]


def literal(text: str, spacing: str = "small", room: float = PHONE_WIDTH * 0.8, **appearance: object) -> Element:
    """Only a TextBlock breaks a word that is wider than its `room`, and it is safe only for text with no Markdown."""
    if widest_word(text) > room and is_plain(text):
        return TextBlock(text=text, wrap=True, spacing=spacing, **appearance)
    return RichTextBlock(inlines=runs(text, **appearance), spacing=spacing)


def beside_a_button(text: Element, action: Element, **appearance: object) -> ColumnSet:
    """Not a row that can be tapped: on Android its text swallows the tap."""
    columns = [
        Cell(width="stretch", items=[text], centred="center"),
        Cell(width="auto", items=[ActionSet(actions=[action])]),
    ]
    return ColumnSet(columns=columns, **{"spacing": "small", **appearance})


def folded(name: str, label: str, items: list[Any], spacing: str = "small") -> list[Element]:
    """`label` says what is behind Show. `name` is unique on the card."""
    both = [f"{name}-size", name]
    hide = ActionSet(actions=[Reveal(title=words.HIDE(), targets=both)], spacing="small")
    return [
        beside_a_button(literal(label, room=18), Reveal(title=words.SHOW(), targets=both), id=both[0], spacing=spacing),
        Container(id=name, visible=False, items=[*items, hide], spacing=spacing),
    ]


def link(text: str, action: Element, spacing: str = "small") -> RichTextBlock:
    return RichTextBlock(inlines=runs(text, color="accent", action=action), spacing=spacing)


def button(title: str, verb: str, data: dict[str, str], for_the_emulator: bool, **appearance: str) -> Submit:
    """The Emulator ignores Action.Execute, and its fallback too."""
    submit = Submit(title=title, data={"verb": verb, **data}, **appearance)
    return (
        submit if for_the_emulator else Execute(title=title, verb=verb, data=submit.data, fallback=submit, **appearance)
    )


def fitted(body: list[Any], mentions: Sequence[Mention] = ()) -> Card:
    """For a card that is not decided on, and whose text is too big only once it is split for phones."""
    return whole if size(whole := card(body, mentions)) <= MOST_BYTES else card(body, mentions, for_phones=False)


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
