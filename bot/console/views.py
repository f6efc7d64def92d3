"""Calls and their timelines, as the page shows them. What a reader may not see is left out here, on the server."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from flows import values
from flows.actions.draft import SUBMIT
from flows.audit.calls import Row, folded
from flows.audit.entries import Entry, timestamp
from flows.audit.search import key_of
from flows.audit.steps import step_title
from flows.core.model.display import Shown
from flows.core.model.people import Person
from flows.core.model.run import Call, Run
from flows.messages import actions
from flows.messages import console as said
from flows.messages.shown import Formats, readable, subject
from flows.text import as_written, one_line


def listed(row: Row) -> dict[str, str]:
    return _heading(row) | {"key": str(key_of(row))}


def _heading(row: Row) -> dict[str, str]:
    later = filter(None, [said.REVIEW.get(row.get("review", "")), said.UNDO.get(row.get("undo", ""))])
    notes = [*(each["name"] for each in row["decisions"]), *(each() for each in later)]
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
        "at": timestamp(call.request.opened_at if call.request else run.started_at),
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


def timeline(
    row: Row, entries: Sequence[Entry], reader: Person | None, names: Mapping[str, str], show: Mapping[str, Shown]
) -> dict[str, Any]:
    """`reader` is None for an auditor. Only they see facts, rules and results. A requester never sees a draft."""
    is_hidden = row["tool"] == SUBMIT and reader and not reviews(row, reader)
    steps = []
    for entry in entries:
        if not (title := step_title(entry, names, for_auditors=not reader)):
            continue
        has_args = entry["event"] in ("proposed", "edited") and not is_hidden
        formats = Formats(show, {"args": row["args"], "facts": row["facts"], **entry})
        details = _named(formats, "args", entry.get("args", {}) if has_args else {})
        grounds = [] if reader else _grounds(formats, entry)
        steps.append(
            {
                "at": entry["at"],
                "title": title,
                "comment": "" if is_hidden else as_written(entry.get("comment", "")),
                "details": details if "rule" in entry else [*details, *grounds],
                "grounds": grounds if "rule" in entry else [],
                "erased": "erased" in entry,
            }
        )
    return _heading(row) | {"steps": steps}


def _named(formats: Formats, root: str, named: values.Args) -> list[tuple[str, object]]:
    labels = formats.labels(root, named).items()
    return [(as_written(label), _value(formats, f"{root}.{name}", named[name], named)) for name, label in labels]


def _value(formats: Formats, path: str, value: object, beside: values.Args) -> object:
    """A text, or a table for a list of objects."""
    if not (value and isinstance(value, list) and all(isinstance(item, dict) and item for item in value)):
        return as_written(formats.flat(path, value, beside))
    heads = formats.labels(path, dict.fromkeys(name for item in value for name in item))
    rows = [[as_written(formats.flat(f"{path}.{name}", item.get(name), item)) for name in heads] for item in value]
    return {"heads": [*map(as_written, heads.values())], "rows": rows}


def _grounds(formats: Formats, entry: Entry) -> list[tuple[str, object]]:
    found = [*_named(formats, "facts", entry.get("facts", {})), *_named(formats, "totals", entry.get("totals", {}))]
    sources = {
        name: places for name, places in entry.get("sources", {}).items() if formats.at(f"args.{name}") is not None
    }
    for name, label in formats.labels("args", sources).items():
        found.append((said.SOURCE_OF(name=as_written(label)), formats.flat("sources", sources[name])))
    grounds = {name: entry[name] for name in said.GROUNDS if name in entry}
    if "rule" not in entry and "verdict" not in entry:
        grounds.pop("revision", None)
    if entry.get("status") == "ran" and "detail" in grounds:
        with suppress(ValueError):  # It was cut short, or erased.
            grounds["detail"] = values.parse(grounds["detail"])
    return [*found, *((said.GROUNDS[name](), _value(formats, name, value, {})) for name, value in grounds.items())]
