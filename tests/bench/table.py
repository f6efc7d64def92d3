"""`make bench`: prints what the bot costs, as a Markdown table of medians with their ranges."""

import argparse
import gc
import statistics
from dataclasses import replace

from tests.bench.callers import gateway, waiters
from tests.bench.crowds import crowds
from tests.bench.documents import documents
from tests.bench.fairness import callbacks, reminders, starts
from tests.bench.figures import Size
from tests.bench.measures import (
    backlog,
    burst,
    click,
    connection,
    cycle,
    growth,
    idle,
    memory,
    reviewers,
    scheduled,
    totals,
)
from tests.bench.record import archive

_COSTS = cycle, click, memory, idle, connection, gateway, growth, reviewers, crowds, totals, backlog, scheduled
MEASURES = {each.__name__: each for each in (*_COSTS, reminders, callbacks, starts, waiters, burst, archive, documents)}
FULL = Size(
    rounds=5, cycles=320, clicks=200, paused=500, backlog=100_000, idle_seconds=10, burst=1000, crowd=256,
    waiters=2500, entries=1_000_000, group=5000,
)  # fmt: skip


def rows(size, names):
    gc.set_threshold(100_000)  # A collection in the driver would pass for a slow click.
    for name in names:
        for label, figures, unit in MEASURES[name](size):
            spread = f" ({min(figures):.3g} to {max(figures):.3g})" if len(figures) > 1 else ""
            yield f"| {label} | {statistics.median(figures):.3g} {unit}".rstrip() + f"{spread} |"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    parser.add_argument("--rounds", type=int, default=FULL.rounds)
    args = parser.parse_args()
    print("| Measure | Median (range) |\n|---|---|")
    for row in rows(replace(FULL, rounds=args.rounds), args.only):
        print(row, flush=True)


if __name__ == "__main__":
    main()
