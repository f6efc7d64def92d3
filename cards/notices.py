"""The cards that decide nothing: the welcome, lists, receipts and notes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from adaptivecards.containers import ActionSet, ColumnSet, Container

from cards.elements import Card, Cell, DateInput, Mention, Submit, TextInput, fitted, link, literal
from flows.core.signals.jobs import TakeBack, Tone
from flows.messages import absences
from flows.messages import cards as words
from flows.messages.times import TAKE_BACK
from flows.text import one_line

_FITS_ON_A_BUTTON = 30
_MARKS: dict[Tone, tuple[str, str]] = {
    "done": ("✓", "good"),
    "not_done": ("✕", "attention"),
    "unknown": ("?", "warning"),
    "later": ("…", "accent"),
    "neutral": ("•", "default"),
}


@dataclass(frozen=True)
class Item:
    """An entry of a list, with a button that stands for a message."""

    title: str
    notes: Sequence[str]
    button: str = ""
    message: str = ""
    undoes: str = ""  # In place of a message: the request whose undo the button asks for.


def menu_card(title: str, paragraphs: Sequence[str], items: Sequence[Item], messages: Sequence[str]) -> Card:
    heading = literal(title, weight="bolder", size="medium")
    as_links = any(len(message) > _FITS_ON_A_BUTTON for message in messages)
    suggested = (_suggested(message, as_links) for message in messages)
    return fitted([heading, *map(literal, paragraphs), *map(_entry, items), *suggested])


def reminder_card(title: str, items: Sequence[Item], more: int, mentions: Sequence[Mention]) -> Card:
    body = [literal(title, weight="bolder"), *map(_entry, items), *([literal(words.AND_MORE(more))] if more else [])]
    button = Submit(title=words.SHOW_THE_CARDS(), data={"say": "pending"}, style="positive")
    return fitted([*body, ActionSet(actions=[button])], mentions)


def away_card(last_day: str) -> Card:
    save = Submit(title=absences.SAVE(), data={"say": "away", "form": "true"}, style="positive")
    inputs = [
        DateInput(id="until", label=absences.LAST_DAY(), value=last_day),
        TextInput(id="to", label=absences.SUBSTITUTE()),
    ]
    heading = literal(absences.FORM(), weight="bolder", size="medium")
    return fitted([heading, literal(absences.FORM_HINT(), isSubtle=True), *inputs, ActionSet(actions=[save])])


def _entry(item: Item) -> ColumnSet:
    notes = [literal(note, "none", isSubtle=True, size="small") for note in item.notes]
    columns = [Cell(width="stretch", items=[literal(item.title), *notes])]
    if item.button:
        data = {"verb": "undo", "request": item.undoes} if item.undoes else {"say": item.message}
        columns.append(Cell(width="auto", items=[ActionSet(actions=[Submit(title=item.button, data=data)])]))
    return ColumnSet(columns=columns, separator=True)


def _suggested(message: str, as_a_link: bool) -> Any:
    """One set each, because Teams folds a set of more than six into a menu. A button would cut a long title short."""
    action = Submit(title=one_line(message, 120), data={"say": message})
    return link(message, action, "default") if as_a_link else ActionSet(actions=[action], spacing="small")


def receipt_card(text: str, tones: Sequence[Tone], button: tuple[TakeBack, str] | None = None) -> Card:
    """The model can only send text, so it cannot imitate this."""
    lines = []
    for line, (mark, colour) in zip(text.split("\n"), map(_MARKS.__getitem__, tones), strict=True):
        columns = [Cell(width="18px", items=[literal(mark, color=colour, weight="bolder")])]
        lines.append(ColumnSet(columns=[*columns, Cell(width="stretch", items=[literal(line)])], spacing="small"))
    if button:
        verb, request = button
        lines.append(ActionSet(actions=[Submit(title=TAKE_BACK[verb](), data={"verb": verb, "request": request})]))
    heading = literal(words.RECEIPT(), size="small", weight="bolder", isSubtle=True)
    return fitted([Container(items=[heading, *lines], style="emphasis", bleed=True)])


def notice_card(text: str, mentions: Sequence[Mention] = ()) -> Card:
    return fitted([literal(text)], mentions)
