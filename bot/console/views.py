"""Calls and their timelines, as the page shows them. What a reader may not see is left out here, on the server."""

from collections.abc import Mapping, Sequence
from typing import Any

from flows import values
from flows.actions.draft import SUBMIT
from flows.audit.calls import Row, folded
from flows.audit.entries import Entry, timestamp
from flows.audit.search import key_of
from flows.audit.steps import step_title
from flows.core.model.people import Person
from flows.core.model.run import Call, Run
from flows.messages import actions
from flows.messages.shown import readable, subject
from flows.text import as_written, one_line

_GROUNDS = {
    "rule": "Rule",
    "rule_name": "Rule's name",
    "condition": "Condition",
    "revision": "Policy revision",
    "rows": "Table row",
    "concerns": "Concerns",
    "stages": "Stages",
    "detail": "Detail",
}


def listed(row: Row) -> dict[str, str]:
    return _heading(row) | {"key": str(key_of(row))}


def _heading(row: Row) -> dict[str, str]:
    undo = {"owed": "to be undone", "done": "undone"}.get(row.get("undo", ""))
    notes = [*(each["name"] for each in row["decisions"]), row.get("review"), undo]
    return {
        "id": row["request"],
        "at": row["at"],
        "subject": one_line(row["subject"] or readable(row["tool"])),
        "from": one_line(row["caller"] or row["requester"]),
        "status": row["status"],
        "note": one_line(", ".join(dict.fromkeys(filter(None, notes)))),
    }


def open_request(run: Run, call: Call, note: str) -> dict[str, str]:
    due = call.follow_up.at if call.follow_up else 0
    return {
        "id": run.request_id(run.call(call.follows or call.number)),
        "at": timestamp(due or (call.request.opened_at if call.request else run.started_at)),
        "subject": subject(run, call),
        "from": actions.asker(run),
        "status": "scheduled" if due else call.request.status if call.request else "pending",
        "note": note,
    }


def of_one_request(entries: Sequence[Entry], request_id: str) -> tuple[Row | None, list[Entry]]:
    row, own = None, list[Entry]()
    for entry in (entry for entry in entries if entry.get("request") == request_id):
        row, own = folded(row, entry), [entry] if entry["event"] == "proposed" else [*own, entry]
    return row, own


def reviews(row: Row, person: Person) -> bool:
    """An address can pass to someone else, so having been asked counts only while the request is open."""
    is_asked = not row["ended_at"] and any(map(person.has, row["asked"]))
    has_reviewed = any(each.endswith(f"({person.id})") for each in row.get("reviewed_by", ()))
    is_asked = is_asked or has_reviewed or any(map(person.has, row.get("reviewers", ())))
    return is_asked or any(each["id"] == person.id for each in row["decisions"])


def timeline(row: Row, entries: Sequence[Entry], reader: Person | None, names: Mapping[str, str]) -> dict[str, Any]:
    """`reader` is None for an auditor. Only they see facts, rules and results. A requester never sees a draft."""
    is_hidden = row["tool"] == SUBMIT and reader and not reviews(row, reader)
    steps = []
    for entry in entries:
        if not (title := step_title(entry, names, for_auditors=not reader)):
            continue
        shown = entry.get("args", {}) if entry["event"] in ("proposed", "edited") and not is_hidden else {}
        details = [(readable(name), value) for name, value in shown.items()]
        if not reader:
            details += [
                (label, entry[name])
                for name, label in _GROUNDS.items()
                if name in entry and (name != "revision" or "rule" in entry or "verdict" in entry)
            ]
            for root in "facts", "totals", "sources":
                details += [(f"{root}.{name}", value) for name, value in entry.get(root, {}).items()]
        steps.append(
            {
                "at": entry["at"],
                "title": title,
                "comment": "" if is_hidden else as_written(entry.get("comment", "")),
                "details": [[as_written(name), as_written(values.spelled(value))] for name, value in details],
                "erased": "erased" in entry,
            }
        )
    return _heading(row) | {"steps": steps}
