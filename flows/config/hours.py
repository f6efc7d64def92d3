"""Reads the values of `working_hours`."""

import re
from contextlib import suppress
from datetime import date

from flows.core.model.calendar import public_holidays

_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_DASH = r"\s*[-\u2013]\s*"
_TIME = r"([01]?[0-9]|2[0-4])(?::([0-5][0-9]))?"


def days_in(value: object) -> tuple[int, ...]:
    found: set[int] = set()
    for part in (value if isinstance(value, list) else str(value).split(",")) or [""]:
        ends = re.split(_DASH, str(part).strip().lower())
        numbers = [n for end in ends for n, day in enumerate(_DAYS) if len(end) >= 3 and day.startswith(end)]
        if len(numbers) != len(ends) or len(ends) > 2:
            raise ValueError(f'"{part}" is not a day or a range of days. Write it like mon-fri, sat or [mon, wed].')
        found |= {(numbers[0] + step) % 7 for step in range((numbers[-1] - numbers[0]) % 7 + 1)}
    return tuple(sorted(found))


def minutes_in(value: object) -> tuple[int, int]:
    if found := re.fullmatch(f"{_TIME}{_DASH}{_TIME}", str(value).strip()):
        opens, closes = (int(found[at]) * 60 + int(found[at + 1] or 0) for at in (1, 3))
        if opens < closes <= 24 * 60:
            return opens, closes
    raise ValueError(f'"{value}" is not a stretch of one day. Write it like "08:00-18:00".')


def holidays_in(value: object) -> tuple[str, tuple[date, ...]]:
    """A region, and further dates."""
    regions, dates = [], set()
    for typed in value if isinstance(value, list) else [value]:
        part = "-".join(
            each if len(each) > 3 else each.upper() for each in str(typed).strip().split("-")
        )  # DE-Augsburg
        with suppress(ValueError):
            dates.add(date.fromisoformat(part))
            continue
        try:
            public_holidays(part)
        except NotImplementedError:
            raise ValueError(f'"{part}" is not a region or a date. Write it like DE, DE-BY or [2027-12-24].') from None
        regions.append(part)
    if len(regions) > 1:
        raise ValueError("it names several regions. Keep one, and list the other days as dates.")
    return "".join(regions), tuple(sorted(dates))
