"""What the bot reads in a file or a message, without a process around it."""

import io
from decimal import Decimal

import pytest
from PIL import Image

from flows.files.kinds import kind_of
from flows.files.pictures import Picture
from flows.files.plain import Plain


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        ("text/csv", 'item,count,price\nMonitor 27",2,100.00'),
        ("text/csv", "Order of May\nitem,count,price\nMonitor,2,100.00"),
        ("application/json", "[2,100.00]"),
    ],
)
def test_two_cells_are_not_one_number(kind, text):
    assert Plain(kind, text.encode()).find([2100, 100]).pages == [None, 0]


@pytest.mark.parametrize("text", ['item,price\nDesk,"2,100.50"', "item;price\nDesk;2.100,50"])
def test_a_comma_within_a_cell_stays(text):
    assert Plain("text/csv", text.encode()).find([Decimal("2100.5")]).pages == [0]


def test_a_scan_with_16_bits_keeps_its_greys():
    Image.new("I;16", (20, 20), 20_000).save(out := io.BytesIO(), "PNG")
    assert 70 < Image.open(io.BytesIO(Picture(out.getvalue()).read().pictures[0])).getpixel((5, 5))[0] < 86


def test_a_text_may_speak_of_pdfs():
    assert kind_of("notes.txt", b"Every such file starts with %PDF-1.7") == "text/plain"
