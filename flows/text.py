"""Shaping text for people to read."""

import difflib
import unicodedata
from collections.abc import Iterable
from datetime import UTC, datetime

# Letters and marks by their category, which nevertheless draw nothing.
_BLANK = frozenset(
    map(
        chr,
        [
            *(0x034F, 0x115F, 0x1160, 0x17B4, 0x17B5, 0x2800, 0x3164, 0xFFA0),
            *range(0x180B, 0x1810),
            *range(0xFE00, 0xFE10),
            *range(0xE0100, 0xE01F0),
        ],
    )
)
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def visible(text: str) -> str:
    """Spell out every character that would hide itself or reorder its neighbours. Target feeds stay."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(f"<U+{ord(char):04X}>" if _hides(char) else char for char in text)


def _hides(char: str) -> bool:
    return char not in " \n" and (unicodedata.category(char)[0] in "CZ" or char in _BLANK)


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def one_line(text: str, most: int = 300) -> str:
    return clip(visible(" ".join(text.split())), most)


def sentence(text: str) -> str:
    return text if text.endswith((".", "!", "?", "…")) else text + "."


def listed(names: Iterable[str], joint: str = "and", most: int = 8) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) > most:
        unique[most - 1 :] = [f"{len(unique) - most + 1} others"]
    *first, last = unique or [""]
    return f"{', '.join(first)} {joint} {last}" if first else last


def nearest(word: str, choices: Iterable[str]) -> str:
    """The remedy for a name that is not among the choices."""
    choices = list(choices)
    for close in difflib.get_close_matches(word, choices, n=1):
        return f'Did you mean "{close}"?'
    return f"Use {listed(choices, 'or', most=30)}." if choices else "There are none."


def moment(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).strftime("%a %d %b %H:%M UTC")


def span(seconds: float) -> str:
    """A length of time in its largest whole unit, such as 4h."""
    for unit, size in UNITS.items():
        if seconds >= size and (seconds >= 3 * size or seconds % size == 0):
            return f"{int(seconds // size)}{unit}"
    return f"{round(seconds, 1):g}s"
