"""Reviewers from a table, however it was saved."""

from decimal import Decimal

import pytest

from flows.config.errors import Faults
from flows.config.table_file import read_table

CLEAN = "cost_centre,over,up_to,approver\noffice,,5000.50,m@x.io\noffice,5000.50,,n@x.io\n*,,,treasury\n"


def table(text, keys=("cost_centre",)):
    return read_table("t.csv", text, keys, True, ["treasury"])


def approver(found, key, amount):
    return found.row_for((key,), Decimal(amount)).approvers[0]


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", ";").replace("5000.50", "5.000,50"),
        CLEAN.replace(",", "\t").replace("5000.50", "5 000,50 €"),
        CLEAN.replace("5000.50", '"5,000.50"').replace("\n", "\r\n,,,\r\n"),
        "Delegation of authority, 2027\n\n" + CLEAN.upper().replace("COST_CENTRE", "Cost Centre"),
        CLEAN.replace("m@x.io", "Megan <M@x.io>").replace("office,", " Office ,"),
    ],
)
def test_a_table_as_people_save_it_names_the_same_people(text):
    calls = [("office", "0"), ("office", "5000.50"), ("office", "5000.51"), ("lab", "7")]
    assert [approver(table(text), *each) for each in calls] == ["m@x.io", "m@x.io", "n@x.io", "treasury"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        (",5000.50,m", ",5.000,m", 't.csv:2: up_to: "5.000" is ambiguous. Write 5000 or'),
        ("office,5000.50,", "office,4000,", "lines 2 and 3 can both fit"),
        ("treasury", "tresury", 't.csv:4: approver: "tresury"'),
        ("5000.50,m", "1 MIO,m", "is not a number"),
        ("m@x.io", "M <m@x.io> / L <l@x.io>", "t.csv:2: approver"),
        ("m@x.io", ";", "t.csv:2: approver is empty"),
        ("m@x.io", "", "t.csv:2: approver is empty"),
        ("up_to", "limit", "there is no column up_to"),
        (",5000.50,m", ",5000,50,m", "t.csv:2: this row has more cells"),
    ],
)
def test_what_is_doubtful_is_refused_with_its_line(old, new, said):
    with pytest.raises(Faults) as refused:
        table(CLEAN.replace(old, new))
    assert said in str(refused.value)


def test_stars_in_different_columns_tie_unless_a_closer_row_settles_it():
    crossing = "a,b,over,up_to,approver\nx,*,,,m@x.io\n*,y,,,n@x.io\n"
    with pytest.raises(Faults, match="lines 2 and 3"):
        table(crossing, "ab")
    assert table(crossing + "x,y,,,o@x.io", "ab").row_for(("x", "y"), Decimal(1)).line == 4


def test_a_gap_is_found():
    gaps = table(CLEAN.replace("office,5000.50", "office,6000")).gaps()
    assert [gap[1:] for gap in gaps] == [(Decimal("5000.50"), 6000)]


def test_a_look_up_among_10000_rows_compares_few_of_them():
    class Counted(Decimal):
        compared = 0

        def __gt__(self, other):
            Counted.compared += 1
            return Decimal(self) > other

    rows = "".join(f"office,{n},{n + 1},p{n}@x.io\n" for n in range(10_000))
    assert table("cost_centre,over,up_to,approver\n" + rows).row_for(("office",), Counted("7000.5")).line == 7002
    assert 0 < Counted.compared < 20
