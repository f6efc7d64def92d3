"""Works out a call's times from its values."""

import re
import time
from contextlib import suppress
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from flows import limits, values
from flows.actions.schemas import declared_properties
from flows.core.model import calendar
from flows.core.model.reasons import Reason, ReasonCode
from flows.core.model.timing import Timing, Undo
from flows.loading.flow import Flow, Tool

_DATE = r"[0-9]{4}-[0-9]{2}-[0-9]{2}"


class BadTime(Exception):
    def __init__(self, code: ReasonCode, path: str) -> None:
        self.reason = Reason(code=code, values={"path": path, "name": path.rpartition(".")[2]})


def timing_of(flow: Flow, tool: Tool, scope: values.Args) -> Timing:
    """Raises BadTime."""
    times = tool.policy.times
    found = {key: _moment(flow, path, scope, key == "not_before") for key, path in times.paths.items()}
    for key in (key for key in ("not_after", "undo") if key in found and found[key] <= found.get("not_before", 0)):
        raise BadTime("ends_too_soon", times.paths[key])
    undo = None
    if times.undo and (undoer := flow.undoer(times.undo.tool)):
        undo = Undo(
            tool=times.undo.tool,
            takes=tuple(declared_properties(undoer.performer.offer.schema)),
            at=found.get("undo", 0),
            after=times.undo.after or 0,
            timeout=tool.performer.timeout,
        )
    return Timing(
        not_before=found.get("not_before", 0), wait=times.wait, not_after=found.get("not_after", 0), undo=undo
    )


def _moment(flow: Flow, path: str, scope: values.Args, is_a_start: bool) -> float:
    root, name, *_ = path.split(".")
    value, found = values.at(scope, path), None
    if value is None and is_a_start and (root == "args" or name in scope[root]):
        return 0
    with suppress(ValueError, OverflowError):
        found = _read(flow, value.strip(), is_a_start) if isinstance(value, str) else None
    if found is None:
        raise BadTime("not_a_time", path)
    if found > time.time() + limits.DAYS_AHEAD * 86400:
        raise BadTime("too_far_ahead", path)
    return max(found, 1)


def _read(flow: Flow, text: str, is_a_start: bool) -> float | None:
    """Where the clocks change, a time is read by the clock as it stood before."""
    zone = ZoneInfo(flow.main.spec.time_zone)
    if re.fullmatch(_DATE, text):
        day = date.fromisoformat(text) + timedelta(days=not is_a_start)
        midnight = datetime(day.year, day.month, day.day, tzinfo=zone).timestamp()
        return round(calendar.after(flow.calendar, midnight, 0.001)) if is_a_start else midnight
    if re.match(_DATE + r"[Tt ][0-9]{2}:[0-9]{2}", text):
        moment = datetime.fromisoformat(text.upper())
        return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).timestamp()
    return None
