"""Working time. The clocks of a flow with `working_hours` count nothing else."""

import functools
from collections.abc import Container, Iterator
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from flows.core.model.records import Frozen


class Calendar(Frozen):
    zone: str
    days: tuple[int, ...]  # Monday is 0.
    opens: int  # In minutes after midnight, on the wall's clock.
    closes: int
    region: str = ""  # Whose public holidays count, such as DE-BY.
    dates: tuple[date, ...] = ()

    @property
    def day_seconds(self) -> int:
        return (self.closes - self.opens) * 60


@functools.cache
def public_holidays(region: str) -> Container[date]:
    """Raises NotImplementedError for a region that is not known."""
    import holidays  # It is slow to import.

    country, _, part = region.partition("-")
    return holidays.country_holidays(country, subdiv=part or None)


def _periods(calendar: Calendar, start: float) -> Iterator[tuple[float, float]]:
    """Each stretch of working time from `start` on."""
    zone = ZoneInfo(calendar.zone)
    day = datetime.fromtimestamp(start, zone).date()
    while True:
        is_free = day in calendar.dates or (calendar.region and day in public_holidays(calendar.region))
        if day.weekday() in calendar.days and not is_free:
            midnight = datetime(day.year, day.month, day.day, tzinfo=zone)
            opens, closes = ((midnight + timedelta(minutes=at)).timestamp() for at in (calendar.opens, calendar.closes))
            if closes > (opens := max(opens, start)):
                yield opens, closes
        day += timedelta(days=1)


@functools.lru_cache(maxsize=1024)
def after(calendar: Calendar | None, start: float, seconds: float) -> float:
    """When that much working time has passed."""
    if not calendar or seconds <= 0:
        return start + seconds
    for opens, closes in _periods(calendar, start):
        if seconds <= closes - opens:
            break
        seconds -= closes - opens
    return opens + seconds


def between(calendar: Calendar | None, start: float, end: float) -> float:
    if not calendar:
        return end - start
    seconds = 0.0
    for opens, closes in _periods(calendar, start):
        if opens >= end:
            break
        seconds += min(closes, end) - opens
    return seconds
