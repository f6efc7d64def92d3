"""A file of text, such as CSV or XML, and one of a kind that is not read."""

from collections.abc import Sequence
from itertools import pairwise

from flows import limits
from flows.files.answers import Drawing, Finding, Reading
from flows.files.kinds import OTHER
from flows.matching import Text


class Plain:
    def __init__(self, kind: str, content: bytes) -> None:
        try:
            whole = "" if kind == OTHER else content.decode("utf-8-sig")
        except UnicodeDecodeError:
            whole = "\0"
        is_not_utf8, is_cut = "\0" in whole, len(whole) > limits.DOCUMENT_CHARS
        text = whole[: limits.DOCUMENT_CHARS].rpartition("\n")[0] if is_cut else whole  # Half a number is another.
        self._reading = Reading(OTHER, is_not_utf8=True) if is_not_utf8 else Reading(kind, text=text, is_cut=is_cut)
        # In a CSV, "2,100" is more likely two cells than one number. Only quotes keep a comma in its cell.
        cells = (part if n % 2 else part.replace(",", "|") for n, part in enumerate(self._reading.text.split('"')))
        has_commas = kind == "text/csv" and "," in (header := text.partition("\n")[0]) and ";" not in header
        self._text = Text('"'.join(cells) if has_commas else self._reading.text)

    def read(self) -> Reading:
        return self._reading

    def find(self, wanted: Sequence[object]) -> Finding:
        is_whole = self._reading.type != OTHER and not self._reading.is_cut
        return Finding([0 if self._text.has(value) else None for value in wanted], "" if is_whole else "partly")

    def draw(self, page: int, marked: Sequence[object]) -> Drawing:
        cuts, text = [0], self._reading.text
        for span in sorted(span for value in marked for span in self._text.places_of(value)):
            cuts += span if span[0] >= cuts[-1] else ()
        return Drawing(pieces=[text[start:end] for start, end in pairwise([*cuts, len(text)])])
