"""Entries, folded into calls."""

from functools import reduce

from bot.console.views import timeline
from flows.audit.calls import by_stage, folded, was_edited

PROPOSED = {"event": "proposed", "request": "a-1", "tool": "refund"}
APPROVED = {"event": "decided", "by": "Megan", "by_id": "m", "verdict": "approve", "stage": "leads"}


def entries_of(*entries):
    return [entry | {"at": f"2026-12-01T10:00:0{second}.000Z"} for second, entry in enumerate(entries)]


def row_of(*entries):
    return reduce(folded, entries_of(*entries), None)


def test_stages_of_one_name_stay_apart_and_only_the_last_decides_the_call():
    first, second = (
        APPROVED | {"stage_number": 1, "status": "pending"},
        APPROVED | {"stage_number": 2, "status": "approved"},
    )
    assert row_of(PROPOSED, first)["decided_at"] == ""
    row = row_of(PROPOSED, first, second)
    assert ([name for name, _ in by_stage(row)], row["decided_at"]) == (["leads"] * 2, "2026-12-01T10:00:02.000Z")


def test_an_edit_is_known_after_its_arguments_are_erased():
    assert (was_edited(row_of(PROPOSED)), was_edited(row_of(PROPOSED, {"event": "edited"}))) == (False, True)


def test_a_call_has_a_timeline_before_its_entries_are_sealed():
    assert len(timeline(row_of(PROPOSED), entries_of(PROPOSED), None, {}, {})["steps"]) == 1
