"""Volume, time to decide, and the rules to loosen. Calls are counted by day, so reading costs the same at any size."""

import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from flows.audit.calls import Row, by_stage, was_edited

Count = tuple[str, str, str, int]  # The day, its kind, its name and its bucket.
TIMES = (60, 900, 3600, 4 * 3600, 86400)  # Where one bucket of seconds ends and the next begins.
QUICK_SECONDS = 30
FEWEST_REQUESTS = 5
_QUICK, _SLOW, _NOT_AS_PROPOSED = range(3)


def counts_of(row: Row) -> Iterator[Count]:
    """A call counts once it has ended, on the day that it was proposed."""
    if not row["ended_at"]:
        return
    day = row["at"][:10]
    yield day, "volume", _ending(row), 0
    yield from _reviews_of(row)
    for stage, decisions in by_stage(row):
        yield day, "stage", f"{row['tool']}\t{stage}", bisect.bisect(TIMES, decisions[-1]["seconds"])
    if row["decisions"]:
        as_proposed = not row["rejected_by"] and not was_edited(row) and row["status"] not in ("expired", "cancelled")
        speed = _QUICK if all(each["seconds"] <= QUICK_SECONDS for each in row["decisions"]) else _SLOW
        yield (
            day,
            "rule",
            f"{row['tool']}\t{row['rule_name'] or row['rule']}",
            speed if as_proposed else _NOT_AS_PROPOSED,
        )


def _reviews_of(row: Row) -> Iterator[Count]:
    if row.get("review") in ("reviewed", "flagged"):
        is_right = row["review"] == "reviewed"
        yield row["at"][:10], "review", f"{row['tool']}\t{row['rule_name'] or row['rule']}", int(not is_right)


def _ending(row: Row) -> str:
    if row["started_at"]:
        return "approved" if row["approved_by"] else "unasked"
    return "rejected" if row["rejected_by"] else "denied" if row["status"] == "denied" else "other"


def summary(counts: Iterable[tuple[Count, int]]) -> dict[str, Any]:
    days: dict[str, Counter[str]] = defaultdict(Counter)
    buckets: dict[tuple[str, str], Counter[int]] = defaultdict(Counter)
    for (day, kind, name, bucket), calls in counts:
        if kind == "volume":
            days[day][name] += calls
        else:
            buckets[kind, name][bucket] += calls
    stages, rules = [], []
    for (kind, name), calls_in in sorted(buckets.items(), key=lambda each: -each[1].total()):
        tool, _, part = name.partition("\t")
        count = calls_in.total()
        if kind == "stage":
            stages.append({"tool": tool, "stage": part, "calls": [calls_in[n] for n in range(len(TIMES) + 1)]})
        elif kind == "review":
            if count >= FEWEST_REQUESTS and not calls_in[1]:
                rules.append({"tool": tool, "rule": part, "requests": count, "quick": 0, "try": "log"})
        elif count >= FEWEST_REQUESTS and not calls_in[_NOT_AS_PROPOSED] and calls_in[_QUICK] >= 0.9 * count:
            rules.append({"tool": tool, "rule": part, "requests": count, "quick": calls_in[_QUICK], "try": "review"})
    return {"days": {day: dict(each) for day, each in days.items()}, "stages": stages, "rules": rules}
