"""Working time, held against a count of quarter hours on the wall's clock."""

from datetime import datetime
from zoneinfo import ZoneInfo

import holidays
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from flows.config.hours import days_in, holidays_in, minutes_in
from flows.core.model.calendar import Calendar, after, between

QUARTER = 900
BAVARIA = holidays.country_holidays("DE", subdiv="BY")
ZONES = ["Europe/Berlin", "America/New_York", "Australia/Lord_Howe", "Asia/Kathmandu"]
CHANGES = [
    datetime.fromisoformat(f"2027-{day}T00:00Z").timestamp() for day in ("03-12", "03-25", "04-01", "10-29", "12-22")
]


@given(
    zone=st.sampled_from(ZONES),
    days=st.sets(st.integers(0, 6), min_size=2),
    hours=st.sampled_from([(0, 1440), (480, 1080), (0, 360), (555, 1440)]),
    start=st.builds(lambda day, quarters: day + quarters * QUARTER, st.sampled_from(CHANGES), st.integers(0, 400)),
    quarters=st.integers(1, 150),
)
@example(zone="Europe/Berlin", days={5, 6}, hours=(0, 360), start=CHANGES[3], quarters=50)
def test_a_clock_counts_working_time_only(zone, days, hours, start, quarters):
    calendar = Calendar(zone=zone, days=tuple(days), opens=hours[0], closes=hours[1], region="DE-BY")
    now, left = start, quarters
    while left:
        wall = datetime.fromtimestamp(now, ZoneInfo(zone))
        left -= (
            wall.weekday() in days
            and wall.date() not in BAVARIA
            and hours[0] <= wall.hour * 60 + wall.minute < hours[1]
        )
        now += QUARTER
    assert after(calendar, start, quarters * QUARTER) == now
    assert between(calendar, start, now) == quarters * QUARTER


def test_days_and_hours_as_people_write_them():
    assert [days_in(each) for each in ("Mon\u2013Fri", "sun-thu", "sat", ["mon", "Wednesday"])] == [
        (0, 1, 2, 3, 4),
        (0, 1, 2, 3, 6),
        (5,),
        (0, 2),
    ]
    assert (minutes_in("8:30 - 17"), holidays_in("de-by")) == ((510, 1020), ("DE-BY", ()))


@pytest.mark.parametrize(
    ("read", "value"),
    [(days_in, []), (days_in, "mo-fr"), (minutes_in, "18:00-08:00"), (holidays_in, "DE-XX"), (holidays_in, "24.12.")],
)
def test_anything_else_is_refused_with_an_example(read, value):
    with pytest.raises(ValueError, match="Write it like"):
        read(value)
