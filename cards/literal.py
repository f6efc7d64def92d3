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
_WORD = re.compile(r"[!-~\u00a0-\u052f€]{8,}")
_WIDE, _NARROW = re.compile(r"[A-HJ-Zmw@%&\u00c0-\u00de]"), re.compile(r"[fijlrtI.,:;!'/()\[\]\u00a0]")
PHONE_WIDTH = 35  # In average letters.
_PLAIN = re.compile(r"(?![-+] |[0-9]+[.)]( |$))(?!.*(://|(?i:www)\.))(?:[^\W_]|[ .,:;!?'\"@%/+=()$€£•\u00a0-])+")


def width(text: str) -> float:
    return len(text) + 0.6 * len(_WIDE.findall(text)) - 0.4 * len(_NARROW.findall(text))


def widest_word(text: str) -> float:
    return max(map(width, _WORD.findall(text)), default=0)


def is_plain(text: str) -> bool:
    """Whether it is one line in which no Markdown parser finds anything."""
    return bool(_PLAIN.fullmatch(text)) and text == as_written(text).strip()


def pieces(text: str, for_phones: bool = True) -> list[str]:
    if not for_phones:
        return _ALWAYS.split(text)
    text = _WORD.sub(_breakable, text)
    parts = (part for each in _ON_PHONES.split(text) for part in _without_emphasis(each))
    return [piece for part in parts for piece in _without_lists(part) if piece] or [""]


def _breakable(word: re.Match[str]) -> str:
    return re.sub(r".{15}(?=.)", "\\g<0>\u200b", word[0]) if width(word[0]) > PHONE_WIDTH else word[0]


def _without_emphasis(text: str) -> list[str]:
    marks = _INSIDE_A_WORD.sub("", text)
    return _EMPHASIS.split(text) if marks.count("*") + marks.count("_") > 1 else [text]


def _without_lists(text: str) -> list[str]:
    cuts = [0, *(mark.end() for mark in _LIST_MARK.finditer(text)), len(text)]
    return [text[start:end] for start, end in pairwise(cuts)]
