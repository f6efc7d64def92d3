"""The one way in to the state machines: (run, event, now) -> change."""

from collections.abc import Callable
from typing import TypeVar

from flows.core import external
from flows.core.change import Change
from flows.core.run import Run

T = TypeVar("T")
Event = Callable[[Change], T]


def apply(run: Run, event: Event[T], now: float) -> tuple[Change, T]:
    change = Change(run, now)
    status = external.status(run) if run.caller and run.calls else None
    answer = event(change)
    if run.caller:
        external.settle(change, status)
    change.close()
    return change, answer
