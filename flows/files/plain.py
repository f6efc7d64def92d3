"""A file of text, such as CSV or XML, and one of a kind that is not read."""

import re
from collections.abc import Sequence
from itertools import pairwise

from flows import limits
from flows.files.answers import Drawing, Finding, Reading
from flows.files.kinds import OTHER
from flows.matching import Text

_QUOTED_OR_COMMA = {
    "text/csv": re.compile(r'(?:^|(?<=,))"(?:[^"]|"")*+"|,', re.MULTILINE),
    "application/json": re.compile(r'"(?:[^"\\]|\\.)*+"|,'),
}


def _with_cells_apart(kind: str, text: str) -> str:
    """In a CSV or in JSON, 2,100 is two values. Only quotes, or semicolons between the cells, keep a comma in one."""
    lines = text.splitlines()
    has_other_separator = kind == "text/csv" and 2 * sum(";" in line or "\t" in line for line in lines) > len(lines)
    if has_other_separator or kind not in _QUOTED_OR_COMMA:
        return text
    return _QUOTED_OR_COMMA[kind].sub(lambda found: "|" if found[0] == "," else found[0], text)


class Plain:
    def __init__(self, kind: str, content: bytes) -> None:
        try:
            whole = "" if kind == OTHER else content.decode("utf-8-sig")
        except UnicodeDecodeError:
            whole = "\0"
        is_not_utf8, is_cut = "\0" in whole, len(whole) > limits.DOCUMENT_CHARS
        text = whole[: limits.DOCUMENT_CHARS].rpartition("\n")[0] if is_cut else whole  # Half a number is another.
        self._reading = Reading(OTHER, is_not_utf8=True) if is_not_utf8 else Reading(kind, text=text, is_cut=is_cut)
        self._text = Text(_with_cells_apart(kind, self._reading.text))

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
