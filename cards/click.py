"""From the data of a click back to a typed answer. Whatever else it carries is ignored."""

import re
from dataclasses import dataclass
from itertools import accumulate

from flows import limits, values
from flows.core.signals.events import Click
from flows.core.signals.jobs import TakeBack

_REQUEST = re.compile(r"([0-9a-f]{16})-([1-9][0-9]{0,5})")
_ROW = re.compile(rf"{_REQUEST.pattern}\.([0-9a-f]+)\.([0-9]{{1,9}})(?:\.([0-9]{{1,9}}))?")


@dataclass(frozen=True)
class Ticked:
    """A click on a checklist."""

    clicks: list[Click]
    ticked: int  # Fewer than its clicks, if they ticked some and then pressed Approve all.


@dataclass(frozen=True)
class Answer:
    """From the requester, to a reviewer's question."""

    run: str
    call: int
    question: int
    text: str


@dataclass(frozen=True)
class Reassign:
    run: str
    call: int
    to: str
    comment: str
    played: str


@dataclass(frozen=True)
class OpenFile:
    run: str
    call: int
    index: int  # Its place on the card, from 1.


@dataclass(frozen=True)
class TakenBack:
    run: str
    call: int
    how: TakeBack


Pressed = Click | Ticked | Answer | Reassign | OpenFile | TakenBack


def suggestion(data: object) -> str:
    """The message that a suggestion's button stands for, if that is what was clicked."""
    text = data.get("say") if isinstance(data, dict) and "request" not in data else None
    if text == "away" and isinstance(data, dict) and "form" in data:
        return f"away until {data.get('until', '')} to {data.get('to', '')}"
    return text if isinstance(text, str) else ""


def read_click(data: object, verb: object = None) -> Pressed | None:
    """None if this is not one of a request's buttons."""
    if not isinstance(data, dict):
        return None
    given = {key: values.spelled(value) for key, value in data.items() if value is not None}
    if (verb := verb or given.get("verb")) in ("approve_all", "approve_selected", "reject_selected"):
        return _ticked(given, str(verb))
    if not (request := _REQUEST.fullmatch(given.get("request", ""))):
        return None
    if verb == "answer":
        return Answer(request[1], int(request[2]), _number(given.get("question", "")), given.get("answer", ""))
    if verb in ("stop", "undo"):
        return TakenBack(request[1], int(request[2]), "stop" if verb == "stop" else "undo")
    if verb == "open":
        return OpenFile(request[1], int(request[2]), _number(given.get("file", "")))
    if verb == "reassign":
        return Reassign(request[1], int(request[2]), *(given.get(key, "").strip() for key in ("to", "comment", "for")))
    if verb not in ("approve", "reject", "changes", "ask"):
        return None
    inputs = {key.removeprefix("arg."): text for key, text in given.items() if key.startswith("arg.") or key == "draft"}
    return Click(
        run=request[1],
        call=int(request[2]),
        digest=given.get("digest", ""),
        verdict=verb,
        comment=given.get("comment", ""),
        remember=given.get("remember") == "true",
        inputs=inputs,
        played=given.get("for", ""),
        revision=_number(given.get("revision", "")),
        edition=_number(given.get("edition", "")),
        saw_drift="saw_drift" in given,
        confirmed=tuple(key.removeprefix("emptied.") for key in given if key.startswith("emptied.")),
    )


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0


def _ticked(given: dict[str, str], verb: str) -> Ticked | None:
    picked = [key.removeprefix("pick.") for key, value in given.items() if key.startswith("pick.") and value == "true"]
    every = accumulate(given.get("rows", "").split(), lambda last, key: last[:16] + key if key[0] == "-" else key)
    rows = [_ROW.fullmatch(key) for key in (every if verb == "approve_all" else picked)]
    if not all(rows) or len(rows) > limits.CHECKLIST_ROWS:
        return None
    clicks = {
        (row[1], row[2]): Click(
            run=row[1],
            call=int(row[2]),
            digest=row[3],
            verdict="reject" if verb == "reject_selected" else "approve",
            comment=given.get("comment", ""),
            played=given.get("for", ""),
            revision=int(row[4]),
            edition=int(row[5] or 0),
            listed=True,
        )
        for row in filter(None, rows)
    }
    return Ticked(list(clicks.values()), len(picked))
