"""Keeps the values of `sensitive` arguments out of what people and the audit see."""

import bisect
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

from flows import values

DOTS = "••••"
_UNMISTAKABLE = 8  # Characters. A shorter secret can be the same as another value by chance.
_SHORTEST_CUT = 3  # Of a secret's start, where a limit of length has cut it off.
_CUT = "…"
_GAPS = re.compile(r"[\s-]")
_CARD_NUMBER = re.compile(r"(?<!\d)\d(?:[ -]?\d){12,18}(?!\d)")
_JSON_TOKEN = re.compile(
    r'"((?:[^"\\]++|\\.)*+)"?(\s*:)?|([0-9][0-9.]*)'
)  # Possessive, or each character costs memory.


def _masked(secret: object) -> str:
    """A long number keeps its last four digits, as on a till receipt."""
    digits = _GAPS.sub("", values.spelled(secret))
    return DOTS + digits[-4:] if digits.isdigit() and len(digits) >= 12 else DOTS


def mask_named(args: values.Args, sensitive: Collection[str]) -> values.Args:
    return {name: _masked(value) if name in sensitive else value for name, value in args.items()}


def secrets_in(args: values.Args, sensitive: Iterable[str]) -> list[str]:
    return [bare for name in sensitive for text in _texts(args.get(name)) if (bare := _GAPS.sub("", text))]


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, dict):  # A key such as `expiry` names a field. A name or a number is data.
        yield from (key for key in value if not re.fullmatch(r"[a-z_][A-Za-z_]*", key))
        value = list(value.values())
    if isinstance(value, list):
        yield from (text for item in value for text in _texts(item))
    elif value is not None and not isinstance(value, bool):
        yield values.spelled(value)


def secrets_in_broken(arguments: str, sensitive: Collection[str]) -> list[str]:
    """From JSON that does not parse, or that has a sensitive argument at the wrong depth."""
    found, key = [], ""
    for text, colon, number in _JSON_TOKEN.findall(arguments):
        if colon:
            key = text
        elif key in sensitive and (bare := _GAPS.sub("", text or number)):
            found.append(bare)
    return found


def _folded(text: str) -> str:
    """In lower case and without gaps. Each other character stays one character."""
    return _GAPS.sub("", text).replace("İ", "i").lower().replace("ς", "σ")  # noqa: RUF001


class _Secrets:
    """Finds any of them in one pass, so that the cost grows with the text and not with their number."""

    def __init__(self, secrets: Iterable[str]) -> None:
        self._by_folded = {_folded(secret): secret for secret in secrets}
        self._sorted = sorted(self._by_folded)
        self._longest = max(map(len, self._sorted), default=0)
        self._short_lengths = {len(each) for each in self._sorted if len(each) < _UNMISTAKABLE}
        self._lengths: dict[str, set[int]] = defaultdict(set)  # Of the others, by how they start.
        for each in self._sorted:
            if len(each) >= _UNMISTAKABLE:
                self._lengths[each[:_UNMISTAKABLE]].add(len(each))

    def find(self, text: str) -> list[tuple[int, int, str]]:
        """Where each starts and ends, and which it is. The last is empty for one that was cut."""
        folded = _folded(text)
        if len(self._sorted) <= 16 and _CUT not in folded and not any(each in folded for each in self._sorted):
            return []
        places = [index for index, char in enumerate(text) if not (char.isspace() or char == "-")]
        found = []
        for start, place in enumerate(places):
            lengths = [*self._lengths.get(folded[start : start + _UNMISTAKABLE], ())]
            if not text[max(place - 1, 0) : place].isalnum():  # A security code must not eat part of an order number.
                lengths += self._short_lengths
            for length in lengths:
                if start + length <= len(folded) and (secret := self._by_folded.get(folded[start : start + length])):
                    end = places[start + length - 1] + 1
                    if length >= _UNMISTAKABLE or not text[end : end + 1].isalnum():
                        found.append((place, end, secret))
        return found + [(places[start], places[end - 1] + 1, "") for start, end in self._cut_short(folded)]

    def _cut_short(self, folded: str) -> Iterator[tuple[int, int]]:
        after = 0
        for cut in re.finditer(_CUT, folded):
            for start in range(max(after, cut.start() - self._longest + 1), cut.start() - _SHORTEST_CUT + 1):
                if self._starts_one(folded[start : start + _SHORTEST_CUT]) and self._starts_one(
                    folded[start : cut.start()]
                ):
                    yield start, cut.start()
                    break
            after = cut.end()

    def _starts_one(self, part: str) -> bool:
        place = bisect.bisect_left(self._sorted, part)
        return place < len(self._sorted) and self._sorted[place].startswith(part)

    def mask(self, text: str) -> str:
        parts, done = [], 0
        for start, end, secret in sorted(self.find(text), key=lambda each: (each[0], -each[1])):
            if end > done:
                parts += [text[done:start], _masked(secret)]
                done = end
        return "".join([*parts, text[done:]])

    def mask_deep(self, value: Any) -> Any:
        if isinstance(value, list):
            return [self.mask_deep(item) for item in value]
        if isinstance(value, dict):
            found: values.Args = {}
            for number, (key, item) in enumerate(value.items(), start=1):
                masked = self.mask(key)
                found[f"{masked} ({number})" if masked in found else masked] = self.mask_deep(item)
            return found
        if value is None or isinstance(value, bool):
            return value
        text = values.spelled(value)
        return masked if (masked := self.mask(text)) != text else value


_prepared = functools.lru_cache(maxsize=16)(_Secrets)


def mask(text: str, secrets: Collection[str]) -> str:
    """Hide each secret, also in another case, with spaces and hyphens, or cut off before an ellipsis."""
    return _prepared(tuple(secrets)).mask(text) if secrets else text


def mask_deep(value: Any, secrets: Collection[str]) -> Any:
    return _prepared(tuple(secrets)).mask_deep(value) if secrets else value


def mask_copies(args: values.Args, secrets: Iterable[str]) -> values.Args:
    """For arguments that are not themselves sensitive."""
    masked: values.Args = mask_deep(args, [secret for secret in secrets if len(secret) >= _UNMISTAKABLE])
    return masked


def found_in(texts: Iterable[str], secrets: Collection[str]) -> list[str]:
    """Also inside JSON, where an escape such as \\n would pass for part of a word."""
    text = re.sub(r"\\[nrt]", " ", "\0".join(texts)) if secrets else ""
    return list({secret: None for _, _, secret in _prepared(tuple(secrets)).find(text) if secret})


def mask_card_numbers(text: str) -> str:
    """For a message that is quoted before the model has put its card number into a call."""
    return _CARD_NUMBER.sub(lambda found: _masked(found[0]) if _passes_luhn(found[0]) else found[0], text)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(_GAPS.sub("", number))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
