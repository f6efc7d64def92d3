"""Calls and their timelines, as the page shows them. What a reader may not see is left out here, on the server."""

from collections.abc import Mapping, Sequence
from typing import Any

from flows import values
from flows.actions.draft import SUBMIT
from flows.audit.calls import Row, folded
from flows.audit.entries import Entry, timestamp
from flows.audit.search import key_of
from flows.core.model.people import Person
from flows.core.model.run import Call, Run
from flows.messages import actions
from flows.messages.shown import readable, subject
from flows.text import as_written, one_line

STATUSES = {
    "pending": "Waiting", "approved": "Approved", "running": "Under way", "ran": "Done", "failed": "Failed",
    "unknown": "Outcome unknown", "rejected": "Rejected", "changes": "Changes asked", "denied": "Denied",
    "expired": "Expired", "cancelled": "Cancelled", "skipped": "Skipped", "duplicate": "Duplicate",
    "invalid": "Invalid",
}  # fmt: skip
_STEPS = {
    "proposed": "Proposed for {by}",
    "asked": "Sent to {to}",
    "asked_again": "Sent again, to {to}",
    "escalated": "Escalated, and now with {to}",
    "approve": "{by} approved",
    "reject": "{by} rejected it",
    "changes": "{by} asked for changes",
    "edited": "{by} changed it",
    "questioned": "{by} asked a question",
    "answered": "{by} answered",
    "reassigned": "{by} reassigned it from {person} to {substitute}",
    "delayed": "Delayed, because a look-up failed",
    "facts_changed": "Its facts changed",
    "expired": "Its time ran out",
    "cancelled": "{by} cancelled it",
    "started": "Started",
    "resolved": "{by} recorded what happened",
    "outcome": "{status}",
}
_FOR_AUDITORS = {
    "judged_again": "Evaluated again",
    "fact_unsteady": "A fact keeps changing",
    "reminded": "Reminded {to}",
    "delivered": "Card delivered to {to}",
    "delivery_failed": "No card reached {to}",
    "click_refused": "A click by {by} did not count",
    "opened": "{by} opened {file}",
    "retried": "Tried again",
    "handed_off": "Handed over",
}
_GROUNDS = {
    "rule": "Rule",
    "rule_name": "Rule's name",
    "condition": "Condition",
    "stages": "Stages",
    "detail": "Detail",
}


def listed(row: Row) -> dict[str, str]:
    return _heading(row) | {"key": str(key_of(row))}


def _heading(row: Row) -> dict[str, str]:
    return {
        "id": row["request"],
        "at": row["at"],
        "subject": one_line(row["subject"] or readable(row["tool"])),
        "from": one_line(row["caller"] or row["requester"]),
        "status": row["status"],
        "note": one_line(", ".join(dict.fromkeys(each["name"] for each in row["decisions"]))),
    }


def open_request(run: Run, call: Call, note: str) -> dict[str, str]:
    assert call.request
    return {
        "id": run.request_id(call),
        "at": timestamp(call.request.opened_at),
        "subject": subject(run, call),
        "from": actions.asker(run),
        "status": call.request.status,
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
    return is_asked or any(each["id"] == person.id for each in row["decisions"])


def timeline(row: Row, entries: Sequence[Entry], reader: Person | None, names: Mapping[str, str]) -> dict[str, Any]:
    """`reader` is None for an auditor. Only they see facts, rules and results. A requester never sees a draft."""
    titles = _STEPS if reader else _STEPS | _FOR_AUDITORS
    is_hidden = row["tool"] == SUBMIT and reader and not reviews(row, reader)
    steps = []
    for entry in (entry for entry in entries if (entry.get("verdict") or entry["event"]) in titles):
        to = [entry["to"]] if isinstance(entry.get("to"), str) else entry.get("to", [])
        behalf = f" on behalf of {entry['on_behalf_of']}" if "on_behalf_of" in entry else ""
        parts = {name: entry.get(name, "") for name in ("person", "substitute")} | {
            "by": entry.get("caller") or entry.get("by", "") + behalf,
            "to": ", ".join(names.get(address, address) for address in to) or "nobody",
            "file": entry.get("file", {}).get("name", "a file"),
            "status": STATUSES.get(entry.get("status", ""), ""),
        }
        shown = entry.get("args", {}) if entry["event"] in ("proposed", "edited") and not is_hidden else {}
        details = [(readable(name), value) for name, value in shown.items()]
        if not reader:
            details += [(label, entry[name]) for name, label in _GROUNDS.items() if name in entry]
            for root in "facts", "totals", "sources":
                details += [(f"{root}.{name}", value) for name, value in entry.get(root, {}).items()]
        steps.append(
            {
                "at": entry["at"],
                "title": one_line(titles[(entry.get("verdict") or entry["event"])].format(**parts), 2000),
                "comment": "" if is_hidden else as_written(entry.get("comment", "")),
                "details": [[as_written(name), as_written(values.spelled(value))] for name, value in details],
                "erased": "erased" in entry,
            }
        )
    return _heading(row) | {"steps": steps}
