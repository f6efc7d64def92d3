"""A card with a few words and messages to click: the welcome, and the pages of `pending`."""

from collections.abc import Sequence
from typing import Any

from adaptivecards.containers import ActionSet

from cards.elements import Card, Mention, Submit, card, literal
from flows.text import one_line


def offer_card(title: str, paragraphs: Sequence[str], messages: Sequence[str]) -> Card:
    body: list[Any] = [literal(title, weight="bolder", size="medium"), *map(literal, paragraphs)]
    for message in messages:  # One set each, because Teams folds a set of more than six into a menu.
        button = Submit(title=one_line(message, 120), data={"say": message})
        body.append(ActionSet(actions=[button], spacing="small"))
    return card(body)


def notice_card(text: str, mentions: Sequence[Mention]) -> Card:
    return card([literal(text)], mentions)
