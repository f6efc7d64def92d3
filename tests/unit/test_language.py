"""Translations, money and the model's Markdown."""

import ast
import re
from decimal import Decimal
from string import Formatter

import pytest
from babel.messages.pofile import read_po
from hypothesis import given
from hypothesis import strategies as st

from bot.console import words
from flows.core.model.display import Locale
from flows.messages.language import TRANSLATIONS, money, number, speaking
from flows.messages.markdown import as_markdown


def placeholders(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


@pytest.mark.parametrize("path", sorted(TRANSLATIONS.glob("*.po")), ids=lambda path: path.stem)
def test_a_translation_has_every_sentence_with_its_placeholders(path):
    nodes = (node for file in TRANSLATIONS.parent.glob("*.py") for node in ast.walk(ast.parse(file.read_bytes())))
    calls = (node for node in nodes if getattr(getattr(node, "func", None), "id", "") in ("Sentence", "Plural"))
    with path.open("rb") as file:
        found = {(m.id if m.pluralizable else (m.id,)): m.string for m in read_po(file) if m.id}
    in_python = {tuple(argument.value for argument in call.args) for call in calls}
    assert in_python | {(each,) for each in words.sentences()} == found.keys()
    for english, texts in found.items():
        for text in [texts] if isinstance(texts, str) else texts:
            assert text
            assert placeholders(text) - {"count"} == placeholders(english[-1]) - {"count"}, text


@given(
    st.integers(-(10**40), 10**40),
    st.integers(0, 12),
    st.sampled_from(["en-US", "de-DE"]),
    st.sampled_from(["EUR", "JPY"]),
)
def test_formatting_never_rounds(digits, places, code, currency):
    amount = Decimal(f"{digits}e-{places}")
    with speaking(Locale(code=code)):
        for text in money(amount, currency), number(amount):
            kept = re.sub(r"[^0-9,-]" if code == "de-DE" else r"[^0-9.-]", "", text)
            assert Decimal(kept.replace(",", ".")) == amount


@given(
    st.lists(st.sampled_from([*"![]()<>`*\\:& \n", "at", "a", "https://x.io", "```", "&lt;"]), max_size=14).map("".join)
)
def test_a_formatted_reply_has_nothing_that_starts_a_link_an_image_or_a_tag(text):
    assert not re.search(r"\]\s*\(|\][:\[]|<[a-z]", as_markdown(text) or "")
