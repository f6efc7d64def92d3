"""Where a value stands in a text, and where it only seems to."""

from decimal import Decimal

import pytest

from flows.matching import Text

STANDS = [
    (1190, ["1190", "€1,190.00", "1.190,00 €", "1 190,00", "1'190.00", "EUR1190", "1190EUR", "Total: 1190.", "(1190)"]),
    (1190, ["Total......1,190.00", "- € 1,190.00", "1.190,00 - thanks"]),
    (-1190, ["1,190.00-", "-€ 1,190.00"]),
    ("471120", ["4711 20", "4711-20"]),
    (Decimal("80.5"), ["80.50", "80,5", "Rs.80.50", "1\t80.50"]),
    (-80, ["-80", "a credit of \u221280.00", "-€80"]),
    ("F-100", ["F-100", "f100", "No. F 100.", "#F\u2011100,"]),
    ("DE02120300000000202051", ["IBAN: DE02 1203 0000 0000 2020 51\nBIC", "de02120300000000202051"]),
    ("dana@contoso.com", ["<Dana@Contoso.com>", "Write to dana@contoso.com."]),
    ("2027-01-15", ["2027-01-15", "15.1.2027", "15.01.27", "15 Jan 2027", "January 15th, 2027", "01/15/2027"]),
    ("2027-03-04", ["4. März 2027", "04.03.2027"]),
]
SEEMS_TO = [
    (80, ["1800", "80.50", "0.80", ".80", "F-80", "80-1", "-80", "080", "14:80", "1,80", "80a", "2027/80"]),
    (1190, ["1.190", "1,190", "11,90", "1\t190", "11190", "1190.5"]),
    (Decimal("1.19"), ["1.190", "1,190"]),
    (1190, ["1,190.00-", "-€ 1,190.00"]),
    ("471120", ["4711\t20", "Order 4711\n20 chairs"]),
    ("ab@x.com", ["a-b@x.com"]),
    ("-500", ["500"]),
    (190, ["1 190,00"]),
    ("F-100", ["F-1000", "XF-100", "F-100-2", "F-100/2", "F-100.5"]),
    ("80", ["1800", "80.50", "1,80"]),
    ("DE021203000000002020", ["DE02 1203 0000 0000 2020 51"]),
    ("dana@contoso.com", ["xdana@contoso.com", "dana@contoso.com.evil.io", "not.dana@contoso.com"]),
    ("2027-03-04", ["03/04/2027", "04/03/2027", "14.03.2027"]),
    ("", ["", " "]),
    (" - ", [" - "]),
    (True, ["true", "1"]),
]


@pytest.mark.parametrize(("value", "texts"), STANDS)
def test_a_value_stands_in_each_of_its_spellings(value, texts):
    assert [text for text in texts if not Text(text).has(value)] == []


@pytest.mark.parametrize(("value", "texts"), SEEMS_TO)
def test_part_of_a_token_and_an_ambiguous_one_are_not_the_value(value, texts):
    assert [text for text in texts if Text(text).has(value)] == []
