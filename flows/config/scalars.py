"""Single values as people write them in a flow: addresses, lengths of time, names, locales and time zones."""

import difflib
import re
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, PlainValidator

from flows.text import UNITS

_ADDRESS = re.compile(r"[\w.!#$%&'*+/=?^`{|}~-]+(?<![.])@[\w-]+(\.[\w-]+)*|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12,}")
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?([dhms]) ?")
_LONGEST = 3650 * UNITS["d"]


def is_address(text: str) -> bool:
    return bool(_ADDRESS.fullmatch(text.lower()))


def _address(text: str) -> str:
    if not is_address(text):
        raise ValueError(f'"{text}" is not an e-mail address, a UPN or an object ID. Write several as [a, b].')
    return text.lower()


def seconds_in(value: object) -> float:
    text = value.lower() if isinstance(value, str) else ""
    seconds = sum(float(number) * UNITS[unit] for number, unit in _SPAN.findall(text))
    if _SPAN.sub("", text) or not 0 < seconds <= _LONGEST:
        raise ValueError(f'"{value}" is not a length of time. Write it like 30s, 15m, 4h or 3d, above zero.')
    return seconds


class WaitTime(float):
    """Seconds, of which `days` were written as days. With working hours, a day is not 24 hours."""

    days = 0.0

    def in_working_time(self, day_seconds: float) -> float:
        return self + self.days * (day_seconds - UNITS["d"])


def _wait(value: object) -> WaitTime:
    wait = WaitTime(seconds_in(value))
    wait.days = sum(float(number) for number, unit in _SPAN.findall(str(value).lower()) if unit == "d")
    return wait


def _group_id(text: str) -> str:
    if "@" in text or not is_address(text := text.strip().lower()):
        raise ValueError(f'"{text}" is not an object ID. Copy it from its Overview page in Entra.')
    return text


def _name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", text):
        raise ValueError(f'"{text}" cannot be a name. Use up to 64 letters, digits, _ and -.')
    return text


def _quorum(value: object) -> object:
    if value != "all" and not (type(value) is int and value > 0):
        raise ValueError(f'"{value}" is not a quorum. Use a whole number from 1, or all.')
    return value


def _total_name(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,63}", text):
        raise ValueError(f'"{text}" cannot be read in a condition. Use letters, digits and _, starting with a letter.')
    return text


def _locale(text: str) -> str:
    from babel import Locale, UnknownLocaleError

    try:
        return str(Locale.parse(text.replace("-", "_"))).replace("_", "-")
    except (ValueError, UnknownLocaleError):
        raise ValueError(f'"{text}" is not a locale. Write it like en-GB or de-DE.') from None


def is_time_zone(text: str) -> bool:
    try:
        return bool(ZoneInfo(text))
    except (KeyError, ValueError, OSError):
        return False


def _time_zone(text: str) -> str:
    if not is_time_zone(text):
        close = difflib.get_close_matches(text, available_timezones(), n=1)
        raise ValueError(f'"{text}" is not a time zone. Write it like {[*close, "Europe/Berlin"][0]}.')
    return text


Text = Annotated[str, Field(min_length=1)]
Label = Annotated[str, Field(min_length=1, max_length=80)]
Name = Annotated[str, AfterValidator(_name)]
Address = Annotated[str, AfterValidator(_address)]
Span = Annotated[float, BeforeValidator(seconds_in, json_schema_input_type=str)]
Clock = Annotated[WaitTime, PlainValidator(_wait, json_schema_input_type=str)]
Quorum = Annotated[int | Literal["all"], BeforeValidator(_quorum)]
GroupId = Annotated[str, AfterValidator(_group_id)]
TotalName = Annotated[str, AfterValidator(_total_name)]
LocaleName = Annotated[str, AfterValidator(_locale)]
ZoneName = Annotated[str, AfterValidator(_time_zone)]
