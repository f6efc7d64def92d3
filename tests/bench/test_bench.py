"""The short form of `make bench`. Each measure checks its own work, and nothing here asserts on time."""

import re

import pytest

from tests.bench.figures import Size
from tests.bench.table import MEASURES, rows

SHORT = Size(
    rounds=1, cycles=32, clicks=5, paused=40, backlog=1000, idle_seconds=0.1, burst=100, crowd=20, waiters=20,
    entries=500, group=250,
)  # fmt: skip


@pytest.mark.parametrize("name", MEASURES)
def test_each_measure_gives_its_figures(name):
    table = list(rows(SHORT, [name]))
    assert len(table) >= 2
    assert all(re.fullmatch(r"\| [^|]+ \| -?\d[^|]* \|", row) for row in table), table
