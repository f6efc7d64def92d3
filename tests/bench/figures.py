"""How much a measure does, and how its figures are compared."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    rounds: int
    cycles: int
    clicks: int
    paused: int
    backlog: int
    idle_seconds: float
    burst: int
    crowd: int  # Reminders that are due, or runs that wait for the model.
    waiters: int
    entries: int
    group: int


def ratios(figures, base):
    return [figure / other for figure, other in zip(figures, base, strict=True)]


def in_turns(size, *measures):
    """After a round of warming up, the figures of each measure."""
    rounds = [[measure() for measure in measures] for _ in range(size.rounds + 1)]
    return [list(figures) for figures in zip(*rounds[1:], strict=True)]
