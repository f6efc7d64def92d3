"""Splits text into runs, so that every client shows it as it is.

A TextRun is meant to have no Markdown. But the iPhone's client parses each run as Markdown, both phones decode HTML
entities, and every renderer expands {{DATE()}}. None of them looks across runs, so no run gets a whole construct.
"""

import re
from itertools import pairwise

from flows.text import as_written

_EVERY_CLIENT = r"(?<=\{)(?=\{)"
_PHONES = (
    r"(?<=\])(?=\()",  # A link
    r"(?<=&)(?=(?:amp|quot|lt|gt|nbsp);)",  # An entity
    r"(?<=\\)(?=[^\w ]|_)",  # An escape
)
_ALWAYS, _ON_PHONES = re.compile(_EVERY_CLIENT), re.compile("|".join([_EVERY_CLIENT, *_PHONES]))
_EMPHASIS = re.compile(r"(?=[*_])|(?<=[*_])")
_INSIDE_A_WORD = re.compile(r"(?<=[A-Za-z0-9])_(?=[A-Za-z0-9])")
_LIST_MARK = re.compile(r"(?<![A-Za-z ])(?:[-+*]|[0-9]+\.)(?= )")
_LONG_WORD = re.compile(r"[!-~\u00c0-\u052f]{31,}")  # Wider than a phone.
_PLAIN = re.compile(r"(?![-+] |[0-9]+[.)]( |$))(?!.*(://|www\.))(?:[^\W_]|[ .,:;!?'\"@%/+=()$€£•\u00a0-])+")


def has_a_long_word(text: str) -> bool:
    return bool(_LONG_WORD.search(text))


def is_plain(text: str) -> bool:
    """Whether it is one line in which no Markdown parser finds anything."""
    return bool(_PLAIN.fullmatch(text)) and text == as_written(text).strip()


def pieces(text: str, for_phones: bool = True) -> list[str]:
    if not for_phones:
        return _ALWAYS.split(text)
    text = _LONG_WORD.sub(lambda word: re.sub(r".{15}(?=.)", "\\g<0>\u200b", word[0]), text)  # It may break there.
    parts = (part for each in _ON_PHONES.split(text) for part in _without_emphasis(each))
    return [piece for part in parts for piece in _without_lists(part) if piece] or [""]


def _without_emphasis(text: str) -> list[str]:
    marks = _INSIDE_A_WORD.sub("", text)
    return _EMPHASIS.split(text) if marks.count("*") + marks.count("_") > 1 else [text]


def _without_lists(text: str) -> list[str]:
    cuts = [0, *(mark.end() for mark in _LIST_MARK.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]
