"""When a job is tried again, and how its handler asks for that. A tool is tried again in `runner`."""

import random
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any

from flows.core.signals.jobs import Job

MOST_FAILURES, MOST_WAITS = 8, 300  # The second is about a day, at the longest pause.


def pause_after(waits: int) -> float:
    return min(0.25 * 2.0 ** min(waits, 12), 300) * random.uniform(0.5, 1)


class Later(Exception):
    """Try this job again after `seconds`, or longer if it keeps failing. Its lane waits for it."""

    def __init__(self, cause: str, seconds: float = 0, failed: bool = True) -> None:
        super().__init__(cause)
        self.seconds, self.failed = seconds, failed


class GiveUp(Exception):
    """Dead-letter this job at once: only an operator can put right what stops it."""


@dataclass(frozen=True)
class Attempt:
    waits: int  # How often this job has raised Later.


Handlers = Mapping[type[Job], Callable[[Any, Attempt], Awaitable[None]]]
