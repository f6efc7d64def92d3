"""Folds the entries of one call into one row. The export, the archive and `replay` all read calls this way."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from datetime import datetime

from flows.audit.entries import Entry
from flows.audit.errors import Gap

Row = Entry
EntriesOf = Callable[[str], Awaitable[list[Entry]]]  # Takes a run's ID.
_GOES_ON = ("edited", "decided", "started", "outcome")
_NOT_REVIEWED, _REVIEWS = "not reviewed", {"reviewed": "reviewed", "rejected": "flagged"}
_SAYING = {"questioned": "asked", "answered": "answered"}
_GROUNDS = ("facts", "rule", "rule_name", "totals", "stages")
_AS_PROPOSED = (
    "seq",
    "request",
    "run",
    "at",
    "tool",
    "subject",
    "email",
    "caller",
    "args",
    "do",
    "flow",
    "revision",
    *_GROUNDS,
)


def seconds_of(at: str) -> float:
    return datetime.fromisoformat(at).timestamp()


def seconds_between(start: str, end: str) -> float:
    return max(round(seconds_of(end) - seconds_of(start), 3), 0)


def folded(row: Row | None, entry: Entry) -> Row | None:
    """The call's row with this entry added, or a new one if the entry begins a call. It leaves `row` as it is."""
    # A call that did not validate has only its outcome.
    if entry["event"] == "proposed" or (entry["event"] == "outcome" and not row and not entry.get("late")):
        row = {name: entry.get(name, "") for name in _AS_PROPOSED} | {
            "requester": entry.get("by", ""),
            "requester_id": entry.get("by_id", ""),
            "proposed_args": entry.get("args", ""),
            "edited": False,
            "asked_at": "",
            "asked": [],
            **_undecided(entry),
        }
    elif row and _happens_again(row, entry):
        row = row | _undecided(entry) | {"seq": entry["seq"]}
    return row and row | _changes(row, entry)


def _undecided(entry: Entry) -> Row:
    return {
        "status": "pending",
        "stage_since": entry["at"],
        **dict.fromkeys(("rejected_by", "detail", "decided_at", "started_at", "ended_at"), ""),
        **{name: [] for name in ("approved_by", "comments", "decisions")},
    }


def _has_ended(row: Row) -> bool:
    return bool(row["ended_at"]) and row["status"] != "unknown"


def _happens_again(row: Row, entry: Entry) -> bool:
    """Redis was restored to before the call ended, and it has gone on from there. That gets a row of its own."""
    if entry["event"] == "outcome":  # The same outcome again is an operator's record of what had happened.
        return _has_ended(row) and not entry.get("late") and entry["status"] != row["status"]
    has_begun = row["started_at"] or row["ended_at"]
    return entry["event"] in _GOES_ON and bool(has_begun)


def _changes(row: Row, entry: Entry) -> Row:
    match entry["event"]:
        case "asked" | "asked_again" | "escalated":
            since = entry["at"] if entry["event"] == "asked" or not row["asked_at"] else row["stage_since"]
            asked = list(dict.fromkeys([*row["asked"], *entry.get("to", [])]))
            void = entry.get("void", ())
            return {
                "asked": asked,
                "asked_at": row["asked_at"] or entry["at"],
                "stage_since": since,
                "approved_by": [
                    each["who"] for each in row["decisions"] if not (each.get("void") or each["id"] in void)
                ],
                "decisions": [each | {"void": True} if each["id"] in void else each for each in row["decisions"]],
                **({"status": "pending", "decided_at": ""} if entry.get("to") else {}),
            }
        case "facts_changed":
            return {"facts": entry.get("facts", "")}
        case "reassigned":
            return {"asked": list(dict.fromkeys([*row["asked"], entry["substitute_id"]]))}
        case "edited":
            return _grounds(entry) | {
                "args": entry.get("args", ""),
                "subject": entry.get("subject", ""),
                "edited": True,
                "approved_by": [],
                "decisions": [each | {"void": True} for each in row["decisions"]],
            }
        case "judged_again":
            return _grounds(entry)
        case "decided":
            return _decided(row, entry)
        case "started":
            approvers = [
                next((each for each in reversed(row["approved_by"]) if each.startswith(who)), who)
                for who in entry.get("approvers", ())
            ]
            started = {"args": entry.get("args", ""), "status": "running", "started_at": entry["at"]}
            return started | {"approved_by": approvers}
        case "scheduled":
            return {"status": "scheduled"}
        case "review_asked" | "review_asked_again" | "review_escalated":
            return {"review": _NOT_REVIEWED, "reviewers": entry.get("to", [])}
        case "review_decided":
            said = [f"{entry['by']}: {entry['comment']}"] if "comment" in entry else []
            reviewed_by = [*row.get("reviewed_by", ()), f"{entry['by']} ({entry['by_id']})"]
            return {"reviewed_by": reviewed_by, "comments": [*row["comments"], *said]}
        case "review_outcome":
            return {"review": _REVIEWS.get(entry["status"], _NOT_REVIEWED), "reviewers": []}
        case "undo_owed":
            return {"undo": "owed"}
        case "undo_outcome":
            return {"undo": "done" if entry["status"] == "ran" else "dropped"}
        case "questioned" | "answered":
            return {
                "comments": [*row["comments"], f"{entry['by']} {_SAYING[entry['event']]}: {entry.get('comment', '')}"]
            }
        case "outcome":
            return {"status": entry["status"], "detail": entry.get("detail", ""), "ended_at": entry["at"]}
        case _:
            return {}


def _grounds(entry: Entry) -> Row:
    return {name: entry.get(name, "") for name in _GROUNDS}


def _decided(row: Row, entry: Entry) -> Row:
    behalf = f" on behalf of {entry['on_behalf_of']}" if "on_behalf_of" in entry else ""
    who = f"{entry['by']} ({entry['by_id']}){behalf}"
    decision = {
        "who": who,
        "id": entry["by_id"],
        "name": entry["by"],
        "verdict": entry["verdict"],
        "stage": entry.get("stage", ""),
        "stage_number": entry.get("stage_number", 1),
        "seconds": seconds_between(row["stage_since"], entry["at"]),
    }
    return {
        **({"approved_by": [*row["approved_by"], who]} if entry["verdict"] == "approve" else {"rejected_by": who}),
        "decisions": [*row["decisions"], decision],
        "comments": [*row["comments"], *([f"{entry['by']}: {entry['comment']}"] if "comment" in entry else [])],
        "decided_flow": entry.get("flow", ""),
        "decided_revision": entry.get("revision", ""),
        "decided_at": "" if entry["status"] == "pending" else entry["at"],
        "status": entry["status"],
    }


def by_stage(row: Row) -> list[tuple[str, list[Row]]]:
    """The decisions that stand, in order. Format 1 did not record a decision's stage, so there they share one."""
    stages: dict[tuple[int, str], list[Row]] = {}
    for decision in (each for each in row["decisions"] if not each.get("void")):
        stages.setdefault((decision["stage_number"], decision["stage"]), []).append(decision)
    return [(name, decisions) for (_, name), decisions in stages.items()]


def was_edited(row: Row) -> bool:
    return bool(row["edited"] or row["args"] != row["proposed_args"])


async def rows(entries: AsyncIterator[Entry], entries_of: EntriesOf) -> AsyncIterator[Row]:
    """In the order that they ended. Only open calls are held, and those with an outcome that may yet become known."""
    held: dict[str, Row] = {}
    async for entry in entries:
        if not (request := entry.get("request")):
            continue
        before = held.pop(request, None)
        if before and (entry["event"] == "proposed" or _happens_again(before, entry)):
            yield before  # A caller has used its key again long after, or Redis was restored.
        elif not before and entry["event"] in _GOES_ON and entry.get("status") != "invalid":
            before = await _row_before(entry, entries_of)
            if before and not _happens_again(before, entry):
                continue
        if row := folded(before, entry):
            if _has_ended(row) and not row.get("reviewers") and row.get("undo") != "owed":
                yield row
            else:
                held[request] = row
    for row in held.values():
        yield row


async def _row_before(entry: Entry, entries_of: EntriesOf) -> Row | None:
    """Of a call that has ended, and so is no longer held."""
    row = None
    with suppress(Gap):  # The export names it at its end.
        for each in await entries_of(entry["run"]):
            if each.get("request") == entry["request"] and each.get("seq", entry["seq"]) < entry["seq"]:
                row = folded(row, each)
    return row
