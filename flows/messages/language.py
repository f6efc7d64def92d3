"""The reader's language and time zone, and sentences, money and times in them."""

import decimal
import functools
import gettext
import io
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal
from pathlib import Path
from zoneinfo import ZoneInfo

import babel
from babel import dates, numbers

from flows import text
from flows.core.model.display import Locale

TRANSLATIONS = Path(__file__).with_name("translations")
_HALF_A_YEAR = 182 * 86400
EXACT = decimal.Context(prec=200)  # Babel would round at 28 digits.
_locale = ContextVar("locale", default=Locale())  # noqa: B039


@contextmanager
def speaking(locale: Locale, zone: str = "") -> Iterator[None]:
    """`zone` is the reader's own."""
    token = _locale.set(locale.but(zone=zone) if zone else locale)
    try:
        yield
    finally:
        _locale.reset(token)


def zone() -> str:
    return _locale.get().zone


@functools.cache
def _babel(code: str) -> babel.Locale:
    return babel.Locale.parse(code, sep="-")


@functools.cache
def _catalogue(code: str) -> gettext.NullTranslations:
    """A language with no file gets English words, with its own way to write money and dates."""
    for name in str(_babel(code)), _babel(code).language:
        if (path := TRANSLATIONS / f"{name}.po").is_file():
            from babel.messages import mofile, pofile

            mofile.write_mo(compiled := io.BytesIO(), pofile.read_po(io.BytesIO(path.read_bytes())))
            return gettext.GNUTranslations(io.BytesIO(compiled.getvalue()))
    return gettext.NullTranslations()


@dataclass(frozen=True)
class Sentence:
    """Call it with its values to get it in the reader's language."""

    english: str

    def __call__(self, **values: object) -> str:
        return self.unfilled.format(**values)

    @property
    def unfilled(self) -> str:
        return _catalogue(_locale.get().code).gettext(self.english)


@dataclass(frozen=True)
class Plural:
    one: str
    many: str

    def __call__(self, count: int, **values: object) -> str:
        found = _catalogue(_locale.get().code).ngettext(self.one, self.many, count)
        return found.format(count=count if count < 1000 else number(count), **values)


_AND, _OR = Sentence("{first} and {last}"), Sentence("{first} or {last}")
_OTHERS = Plural("{count} other", "{count} others")


def listed(names: Iterable[str], any_one: bool = False, most: int = 8) -> str:
    unique = list(dict.fromkeys(names))
    if len(unique) > most:
        unique[most - 1 :] = [_OTHERS(len(unique) - most + 1)]
    *first, last = unique or [""]
    return (_OR if any_one else _AND)(first=", ".join(first), last=last) if first else last


@functools.cache
def _currencies() -> set[str]:
    return numbers.list_currencies()


def is_currency(code: str) -> bool:
    return code in _currencies()


def decimal_mark() -> str:
    """Of the two that an input can be read with."""
    return "," if numbers.get_decimal_symbol(_babel(_locale.get().code)) == "," else "."


def number(value: int | Decimal) -> str:
    """With every digit, trailing zeros too."""
    places = max(-int(Decimal(value).as_tuple().exponent), 0)
    locale = _babel(_locale.get().code)
    pattern = locale.decimal_formats[None].pattern.partition(".")[0] + ("." + "0" * places if places else "")
    with decimal.localcontext(EXACT):
        return numbers.format_decimal(value, pattern, locale)


def money(amount: int | Decimal, currency: str) -> str:
    """Never rounded: it has as many places as it needs."""
    with decimal.localcontext(EXACT):
        return numbers.format_currency(amount, currency, locale=_babel(_locale.get().code), decimal_quantization=False)


def moment(at: float) -> str:
    return _moment(int(at // 60), abs(at - time.time()) > _HALF_A_YEAR, _locale.get())


@functools.lru_cache(maxsize=256)
def _moment(minute: int, with_year: bool, locale: Locale) -> str:
    local, rules = datetime.fromtimestamp(minute * 60, ZoneInfo(locale.zone)), _babel(locale.code)
    day = dates.format_skeleton("yMMMEd" if with_year else "MMMEd", local, local.tzinfo, locale=rules)
    zone = local.tzname() or ""
    return f"{day}, {dates.format_time(local.time(), 'short', locale=rules)} {zone if zone.isalpha() else f'UTC{zone}'}"


def span(seconds: float) -> str:
    return dates.format_timedelta(timedelta(seconds=seconds), threshold=2, locale=_babel(_locale.get().code))


def quoted(words: str, most: int = 600) -> str:
    return _QUOTED(words=text.one_line(words, most))


_QUOTED = Sentence('"{words}"')
