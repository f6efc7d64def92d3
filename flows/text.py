"""Shaping text for people to read."""

import difflib
import re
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
_EMOJI = "[\u00a9\u00ae\u203c\u2049\u2122\u2139\u2194-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
_JOINING = "[\u0620-\u06ff\u0900-\u0dff]"  # Arabic and Indic scripts spell with joiners.
_ORDINARY = re.compile(
    f"([\t\u00a0\u202f\u3000]|(?<={_EMOJI})\ufe0f?\u200d(?={_EMOJI})|(?<={_EMOJI})\ufe0f|(?<=[0-9#*])\ufe0f(?=\u20e3)"
    f"|(?<={_JOINING})[\u200c\u200d](?={_JOINING}))"
)
UNITS = {"d": 86400, "h": 3600, "m": 60, "s": 1}


def visible(text: str) -> str:
    """Spell out every character that would hide itself or reorder its neighbours. Line feeds stay."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(f"<U+{ord(char):04X}>" if _hides(char) else char for char in text)


def as_written(text: str) -> str:
    """Like `visible`, but what ordinary writing has stays: tabs, no-break spaces, and the parts of an emoji."""
    if text.isascii() and text.isprintable():
        return text
    return "".join(part if index % 2 else visible(part) for index, part in enumerate(_ORDINARY.split(text)))


def without_invisibles(text: str) -> str:
    """Gaps stay, since a reader sees them."""
    return "".join(char for char in text if char.isspace() or not _hides(char))


def folded(text: str) -> str:
    """For comparing: without its case, surrounding spaces and invisible characters."""
    plain = text if text.isascii() and text.isprintable() else unicodedata.normalize("NFKC", without_invisibles(text))
    return plain.strip().casefold()


def _hides(char: str) -> bool:
    return char not in " \n" and (unicodedata.category(char)[0] in "CZ" or char in _BLANK)


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def one_line(text: str, most: int = 300) -> str:
    return clip(as_written(re.sub(r"[^\S\u00a0\u202f]+", " ", text).strip()), most)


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
