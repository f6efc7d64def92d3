"""What the child process that opens a file says about it."""

from typing import Literal

from msgspec import Struct

Problem = Literal["empty", "too_big", "misnamed", "web_page", "encrypted", "damaged", "bomb", "too_slow"]
Unchecked = Literal["", "scan", "partly"]  # Why a value that is not found may still be there.


class Unreadable(Exception):
    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.problem: Problem = problem


class Reading(Struct):
    type: str
    pages: int = 0
    text: str = ""
    pictures: list[bytes] = []  # As JPEG: the file itself, or its pages that have no text.
    is_cut: bool = False
    is_not_utf8: bool = False


class Finding(Struct):
    pages: list[int | None]  # For each value, the first page that shows it. A file without pages has only page 0.
    unchecked: Unchecked = ""


class Drawing(Struct):
    picture: bytes = b""
    pieces: list[str] = []  # A text, cut so that every second piece is marked.
