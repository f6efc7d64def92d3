"""How a call's values become its times."""

from datetime import UTC, datetime

import pytest

from flows.config.errors import Faults


def in_utc(at):
    return datetime.fromtimestamp(at, UTC).strftime("%m-%d %H:%M")


@pytest.fixture
def timing(evaluated):
    top = "time_zone: Europe/Berlin\nworking_hours: {hours: '08:00-18:00'}\n"
    return lambda written, keys="not_before: args.payee,": evaluated("log", 5, keys, top=top, payee=written).timing


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-01-09", "01-09 07:00"),
        ("2026-01-10", "01-12 07:00"),  # A Saturday.
        ("2026-07-01 14:00", "07-01 12:00"),
        ("2026-07-01t14:00:00z", "07-01 14:00"),
        ("2026-03-29T02:30", "03-29 01:30"),  # The clocks skip it.
        ("2026-10-25T02:30", "10-25 00:30"),  # It comes twice.
    ],
)
def test_a_start_is_read_in_the_flows_zone(timing, written, meant):
    assert in_utc(timing(written).not_before) == meant


def test_a_date_ends_at_its_end(timing):
    assert in_utc(timing("2026-01-09", "not_before: args.later, not_after: args.payee,").not_after) == "01-09 23:00"


def test_an_absent_fact_denies(evaluated):
    assert "facts.due must be a date" in evaluated("log", 5, "not_before: facts.due,").rule.reason


@pytest.mark.parametrize(
    ("approval", "keys", "said"),
    [
        ("log", "not_before: args.amount,", "cannot be a time"),
        ("log", "not_before: tomorrow,", "does not name a value"),
        ("log", "undo: {tool: refund, after: 1h},", "needs retry_safe"),
        ("log", "undo: {tool: refnd, after: 1h},", "no tool"),
        ("log", "undo: {tool: refund},", "either at: or after:"),
        ("{to: leads, sample: 0.5}", "", "sample has no effect"),
        ("{do: review, to: leads, editable: [amount]}", "", "editable has no effect"),
        ("{do: review, stages: [{to: leads}, {to: boss}]}", "", "one stage"),
    ],
)
def test_a_mistake_is_refused_when_the_flow_loads(evaluated, approval, keys, said):
    with pytest.raises(Faults, match=said):
        evaluated(approval, 5, keys)
