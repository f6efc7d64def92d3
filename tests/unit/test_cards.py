"""A request as a card, and a click as an answer."""

import pytest

from cards.click import read_click
from cards.literal import pieces


def test_a_card_has_every_argument_but_the_sensitive_one_and_buttons_only_for_those_who_are_asked(story):
    told = story("{to: a@x.io, title: 'Refund ${args.amount}'}", "sensitive: card,")
    told.propose("80.10", note="a\u202eb", card="4000123412341234")
    card = told.card("a")
    assert card.text.startswith("Refund 80.10\n")
    assert "note\na<U+202E>b\ncard\n••••1234" in card.text
    assert (list(card.buttons), told.card("b").buttons) == (["Approve", "Reject"], {})


def test_a_click_is_read_back_from_its_card(story):
    told = story("{to: a@x.io, editable: amount}").propose(80)
    click = read_click(told.card("a").data("Approve", {"comment": "Fine"}))
    assert (click.digest, click.comment, click.inputs) == (told.run.digest(told.run.call(1)), "Fine", {"amount": "80"})


@pytest.mark.parametrize(
    "data", [None, {}, {"request": "x", "verb": "approve"}, {"request": "0" * 16 + "-1", "verb": "pay"}]
)
def test_other_data_is_no_click(data):
    assert read_click(data) is None


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("order_id and file_name, 80.10 - or 2 * 3", None),
        ("[a](b)", ["[a]", "(b)"]),
        ("2*3*4", ["2", "*", "3", "*", "4"]),
        ("1. a\n- b", ["1.", " a\n-", " b"]),
        ("&lt; & {{", ["&", "lt; & {", "{"]),
    ],
)
def test_text_is_split_only_where_a_client_would_format_it(text, expected):
    assert pieces(text) == (expected or [text])
