"""A request as a card, and a click as an answer."""

import pytest

from cards.click import read_click
from cards.literal import pieces
from flows.config.errors import Faults
from tests.support.messages import elements, words


def test_a_card_has_every_argument_but_the_sensitive_one_and_buttons_only_for_those_who_are_asked(story):
    told = story("{to: a@x.io, title: 'Refund ${args.amount}'}", "sensitive: card,")
    told.propose("80.10", note="a\u202eb", card="4000123412341234")
    card = told.card("a")
    assert card.text.startswith("Refund 80.10\n")
    assert "Note\na<U+202E>b\nCard\n••••1234" in card.text
    assert (list(card.buttons), told.card("b").buttons) == (["Approve", "Reject", "Ask the requester"], {})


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


def test_what_ordinary_writing_has_stays_and_what_can_deceive_is_spelled_out(story):
    note = "if a:\n\tb ❤️ 10\u00a0€ 👩\u200d💻 x\u200dy"
    assert "if a:\n\tb ❤️ 10\u00a0€ 👩\u200d💻 x<U+200D>y" in story("{to: a@x.io}").propose(1, note=note).card("a").text


def test_a_long_value_is_folded_behind_its_size_and_is_whole(story):
    note = "\n".join(f"line {number}" for number in range(30))
    card = story("{to: a@x.io}").propose(1, note=note).card("a")
    [hidden] = [each for each in elements(card.card) if each.get("isVisible") is False]
    assert ("Note: 30 lines" in card.text, note in words(hidden)) == (True, True)


@pytest.mark.parametrize(
    ("url", "note", "expected"),
    [
        ("https://erp.x.io/i/${args.note}", "a/b?c@evil.io", ["https://erp.x.io/i/a%2Fb%3Fc%40evil.io"]),
        ("https://erp.x.io/i/${args.note}", "..", []),
        ("${facts.left}", "", []),
    ],
)
def test_the_model_decides_no_links_host_and_the_host_is_shown(story, url, note, expected):
    told = story("{to: a@x.io}", f"facts: tools.py, links: [{{title: Open, url: '{url}'}}],")
    card = told.propose(1, note=note).card("a")
    assert [each["url"] for each in elements(card.card) if "url" in each] == expected
    assert ("Open (erp.x.io)" if expected else "there is no address") in card.text


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("show: {args.amout: {label: A}}", 'Did you mean "amount"'),
        ("show: {args.amount: false}", "must see every argument"),
        ("show: {args.note: {currency: EUR}}", "cannot be money"),
        ("show: {args.amount: {currency: Euro}}", "not a currency"),
        ("show: {facts.x: false}", "facts"),
        ("warnings: [{when: args.nope > 1, text: A}]", "nope"),
        ("links: [{title: A, url: '${args.note}'}]", "fixed host"),
        ("links: [{title: A, url: 'https://${args.note}.x.io/'}]", "fixed host"),
        ("links: [{title: A, url: 'http://x.io/'}]", "fixed host"),
        ("sensitive: card, links: [{title: A, url: 'https://x.io/${args.card}'}]", "would give it away"),
    ],
)
def test_what_names_nothing_or_is_unsafe_does_not_load(story, setting, message):
    with pytest.raises(Faults, match=message):
        story("{to: a@x.io}", f"{setting},")


def test_what_no_card_can_show_whole_is_denied(story):
    assert "too big" in story("{to: a@x.io}").evaluated(5, note="x" * 40_000).rule.reason
