"""What a reviewer types, read as an argument."""

from decimal import Decimal

import pytest

from flows.policy import inputs

NUMBER, TEXT, DATE = {"type": "number"}, {"type": "string"}, {"type": "string", "format": "date"}
MOMENT, WORDS = {"type": "string", "format": "date-time"}, {"type": "array", "items": {"type": "string"}}
NUMBERS, SIZES = {"type": "array", "items": {"type": "number"}}, {"enum": ["38", "40", "XL", 0.19]}


def read(schema, text, before=None, required=True):
    root = {"properties": {"a": schema}, "required": ["a"] * required}
    return inputs.read({"a": before}, {"a": text}, root, {"a": "a"}).get("a", "left out")


@pytest.mark.parametrize(
    ("schema", "text", "value"),
    [
        *(
            (NUMBER, text, Decimal("1234.50"))
            for text in ("1234,50", "1.234,50", "1,234.50", "1\u202f234,50", "1'234.50")
        ),
        (NUMBER, "1.234.567", 1234567),
        (NUMBER, "0.500", Decimal("0.5")),
        (NUMBER, "1234.500", Decimal("1234.5")),
        (NUMBER, "\u22125", -5),
        (NUMBER, ",5", Decimal("0.5")),
        (SIZES, "40", "40"),
        (SIZES, "0.19", Decimal("0.19")),
        *((DATE, text, "2027-01-15") for text in ("2027-01-15", "15.1.2027", "15 Jan 2027", "January 15, 2027")),
        (MOMENT, "2027-01-15 10:00+01:00", "2027-01-15T10:00:00+01:00"),
        *(
            (WORDS, text, ["kettle", "mug"])
            for text in ("kettle, mug", "kettle\nmug\n", "[\u201ckettle\u201d, \u201cmug\u201d]")
        ),
        (NUMBERS, "1, 2.5", [1, Decimal("2.5")]),
        (TEXT, "007", "007"),
    ],
)
def test_it_is_read_as_it_was_meant(schema, text, value):
    assert read(schema, text) == value


@pytest.mark.parametrize(
    ("schema", "text", "before", "example"),
    [
        *(
            (each, "1.500", 1, "write 1500. If not, write 1.50")
            for each in (NUMBER, {}, {"type": ["number", "string"]})
        ),
        (NUMBER, "1,125", 1, "write 1125. If not, write 1.13"),
        (NUMBER, "1,125", Decimal("1.005"), "If not, write 1.1250"),
        *((NUMBER, text, 1, "like 1000 or") for text in ("80 EUR", "1e3", "1,23,456", "1.234.5", "8 0", "-", "٨٠")),
        (SIZES, "39", "38", "38, 40, XL or 0.19"),
        *((DATE, text, None, "like 2027-01-31") for text in ("03/04/2027", "1700000000", "15.1.27")),
        (MOMENT, "2027-01-15T10:00", "2027-01-15T09:00:00Z", "+01:00"),
        (WORDS, "Swope, Dana", ["Haddad, Omar"], '["one", "two"]'),
        (NUMBERS, "1,5", [1], "[1, 2.5]"),
        ({"type": "object"}, "city: Oslo", {"city": "Bern"}, '{"city":"Bern"}'),
    ],
)
def test_or_refused_with_an_example(schema, text, before, example):
    with pytest.raises(inputs.BadEdit) as refusal:
        read(schema, text, before)
    assert example in str(refusal.value)


def test_an_emptied_value_never_becomes_its_default():
    nullable = {"anyOf": [TEXT, {"type": "null"}], "default": "boss"}
    optional = [nullable, TEXT, TEXT | {"default": "Goodwill"}, WORDS | {"default": ["a"]}]
    assert [read(schema, "", required=False) for schema in optional] == [None, "left out", "", []]
    for schema, required in (TEXT, True), (NUMBER | {"default": 5}, False):
        with pytest.raises(inputs.BadEdit, match="a cannot be empty"):
            read(schema, "", required=required)


def test_a_number_that_validation_would_round_is_refused():
    with pytest.raises(inputs.BadEdit, match="would be changed to 10"):
        inputs.check_kept({"a": Decimal("9.99")}, {"a": 10}, {"a": "a"})
