"""Finds where a value literally stands in a text. Only whole tokens match: 80 is not in 1800, 80.50 or F-80."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from decimal import Decimal
from functools import cached_property

from flows.numerals import AS_KEYBOARDS_TYPE, read_number

Span = tuple[int, int]
_HYPHENS = "\\-\u00ad\u2010-\u2015"
_GAPS = re.compile(rf"[\s{_HYPHENS}]+")
_NUMERAL = re.compile(
    r"(?:(?<![\w.,])[-\u2013](?:(?:[$€£¥]|[A-Z]{3}) ?)?)?"
    r"(?:[0-9]{1,3}(?: [0-9]{3})+(?![0-9])|[0-9]+)(?:[.,'][0-9]+)*"
    r"(?:(?<=[.,][0-9]{2})-(?![\w-]))?"  # Accountants put a credit's sign last.
)
# What ties a token to more of the same word, number, date or time.
_TIED_BEFORE = re.compile(rf"(?:\w|\w[{_HYPHENS}/@]|[0-9][.,:']|(?<![^\W\d])(?<!\.)\.)\Z")
_TIED_TO_AN_ADDRESS = re.compile(r"\w[.+]\Z")
_TIED_AFTER = re.compile(rf"\w|[{_HYPHENS}/@.]\w|(?<=[0-9])[,:'][0-9]")
_CURRENCY_BEFORE, _CURRENCY_AFTER = (re.compile(each.format("(?:EUR|USD|GBP|CHF)")) for each in (r"\b{}\Z", r"{}\b"))
_MONTHS = (
    "jan(?:uary?)?", "feb(?:ruary?)?", "mar(?:ch)?|märz?|mrz", "apr(?:il)?", "may|mai", "jun[ei]?", "jul[yi]?",
    "aug(?:ust)?", "sep(?:t|tember)?", "o[ck]t(?:ober)?", "nov(?:ember)?", "de[cz](?:ember)?",
)  # fmt: skip


class Text:
    def __init__(self, text: str) -> None:
        self._text = text.translate(AS_KEYBOARDS_TYPE)

    def places_of(self, value: object) -> Iterator[Span]:
        """For a number or a text. No other kind of value stands anywhere."""
        if isinstance(value, str):
            yield from self._text_places(value.translate(AS_KEYBOARDS_TYPE))
            yield from self._date_places(value)
        elif isinstance(value, int | Decimal) and not isinstance(value, bool):
            yield from self._numbers.get(value, ())

    def has(self, value: object) -> bool:
        return any(self.places_of(value))

    def _is_whole(self, start: int, end: int) -> bool:
        return not _TIED_BEFORE.search(self._text, max(start - 2, 0), start) and not _TIED_AFTER.match(self._text, end)

    @cached_property
    def _numbers(self) -> dict[int | Decimal, list[Span]]:
        found = defaultdict(list)
        for token in _NUMERAL.finditer(self._text):
            start, end = token.span()
            before = _CURRENCY_BEFORE.search(self._text, max(start - 3, 0), start)
            after = _CURRENCY_AFTER.match(self._text, end)
            digits = re.sub(r"\A[^0-9]+", "-", "-" * token[0].endswith("-") + token[0].removesuffix("-"))
            is_an_id = re.match(r"-?0[0-9]", digits)
            if not is_an_id and self._is_whole(before.start() if before else start, after.end() if after else end):
                with suppress(ValueError):  # Also for one that is ambiguous.
                    found[read_number(digits)].append(token.span())
        return found

    @cached_property
    def _squeezed(self) -> str:
        return _GAPS.sub("", self._text).lower()

    def _text_places(self, value: str) -> Iterator[Span]:
        letters = _GAPS.sub("", value)
        if not letters or letters.lower() not in self._squeezed:
            return
        if "@" in value or _GAPS.match(value := value.strip()):  # In an address or as a sign, a hyphen counts.
            letters, gap = value, ""
        else:  # Digits alone in two columns, or on two lines, are two numbers.
            gap = rf"[ {_HYPHENS}]?" if letters.isdigit() else rf"[\s{_HYPHENS}]*+"
        pattern = re.compile(gap.join(map(re.escape, letters)), re.IGNORECASE)
        for found in pattern.finditer(self._text):
            is_part = "@" in value and _TIED_TO_AN_ADDRESS.search(self._text, max(found.start() - 2, 0), found.start())
            if self._is_whole(*found.span()) and not is_part and not self._is_cut_from_groups(found, value):
                yield found.span()

    def _is_cut_from_groups(self, found: re.Match[str], value: str) -> bool:
        """An IBAN is printed in groups of four. Its first groups alone are not that IBAN."""
        start, end = found.span()
        goes_on = re.match(r" [0-9]", self._text[end : end + 2]) or re.fullmatch(
            r"[0-9] ", self._text[start - 2 : start]
        )
        return bool(goes_on and re.search(r"[0-9] [0-9]", found[0]) and re.fullmatch(r"(\w{1,5} )+\w{1,5}", found[0]))

    def _date_places(self, value: str) -> Iterator[Span]:
        if re.fullmatch(r"[0-9]{4}-[0-9]{2}-[0-9]{2}", value):
            with suppress(ValueError):
                spans = (each.span() for each in _spellings(date.fromisoformat(value)).finditer(self._text))
                yield from (span for span in spans if self._is_whole(*span))


def _spellings(when: date) -> re.Pattern[str]:
    """Not 03/04/2027, which is March in one office and April in the next."""
    day, month, year = f"0?{when.day}", f"0?{when.month}", f"(?:{when.year}|{when.year % 100:02})"
    named, nth = rf"(?:{_MONTHS[when.month - 1]})\.?", rf"{day}(?:st|nd|rd|th|\.)?"
    forms = [
        rf"{day}\. ?{month}\. ?{year}",
        rf"{when.year}[/.]{month}[/.]{day}",
        rf"{nth}[ -]?(?:of )?{named},?[ -]?{when.year}",
        rf"{named} {nth} ?,? ?{when.year}",
    ]
    if when.day > 12 or when.day == when.month:
        forms += [rf"{day}[/-]{month}[/-]{when.year}", rf"{month}[/-]{day}[/-]{when.year}"]
    return re.compile("|".join(forms), re.IGNORECASE)
