"""A run, told for an operator."""

from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any

from flows import values
from flows.audit.calls import Row, folded
from flows.audit.entries import Entry
from flows.core.model import request as requests
from flows.core.model import routing
from flows.core.model.files import File
from flows.core.model.run import Call, Run, Wait, next_step
from flows.engine.queries.queries import Stored
from flows.messages import actions, cards
from flows.messages.files import described
from flows.messages.shown import subject
from flows.text import moment, one_line

_UNTOLD = (
    "seq", "at", "event", "run", "flow", "request", "tool", "by", "by_id", "prev", "hash", "digest", "waited", "erased",
    "files",
)  # fmt: skip


def _state(run: Run) -> str:
    if run.has_an_unknown_outcome:
        return f"{run.ended or 'open'}, with an unknown outcome"
    if run.ended and run.is_open:
        return f"{run.ended}, with more to follow"
    return run.ended or ("paused" if next_step(run) == Wait() else "working")


def row(run: Run) -> dict[str, Any]:
    return {
        "id": run.id,
        "started": datetime.fromtimestamp(run.started_at, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        "requester": actions.asker(run),
        "status": _state(run),
        "calls": [f"{call.name} ({call.outcome.status if call.outcome else 'open'})" for call in run.calls],
    }


def story(stored: Stored, entries: list[Entry]) -> dict[str, Any]:
    run = stored.run
    waiting = [line for call in run.open_calls() for line in _why_waiting(stored, call)]
    if not run.ended and not waiting:
        waiting = ["The agent is working on it, or no worker has taken it up yet."]
    files = [file.model_dump() for file in run.files]
    return {**row(run), "message": run.quote, "files": files, "entries": entries, "waiting": waiting}


def from_the_audit(entries: list[Entry]) -> dict[str, Any]:
    """For a run that Redis no longer has."""
    calls: dict[str, Row | None] = {}
    for entry in (entry for entry in entries if "request" in entry):
        calls[entry["request"]] = folded(calls.get(entry["request"]), entry)
    first, ended = entries[0], next((entry for entry in entries if entry["event"] == "ended"), {})
    return {
        "id": first["run"],
        "started": first["at"][:19] + "Z",
        "requester": first.get("caller") or first.get("by", ""),
        "status": ended.get("status", "no longer in Redis"),
        "calls": [f"{call['tool']} ({call['status']})" for call in calls.values() if call],
        "message": ended.get("message", ""),
        "files": ended.get("files", []),
        "entries": entries,
        "waiting": [],
    }


def _why_waiting(stored: Stored, call: Call) -> Iterator[str]:
    run = stored.run
    yield f"{run.request_id(call)}: {subject(run, call)}. {actions.holdup(run, call)}".strip()
    if call.follow_up and call.follow_up.failure:
        yield f"  Its last try: {one_line(run.mask(call.follow_up.failure), 600)}"
    if call.delay:
        yield f"  Since {moment(call.delay.since)}: {run.mask(call.delay.cause)}"
    if call.request and call.request.status == "pending":
        yield f"  {cards.waiting(run, call.request, {})}"
        for to in routing.destinations(run, routing.asked(run, call)):
            delivery = stored.delivery(call.number, to)
            if not delivery.copies:
                yield f"  No card has reached {to}: {delivery.problem or 'it is still queued, or being retried'}."
        for timer, at in requests.timers(call.request, run.requester).items():
            yield f"  Due to {timer}: {moment(at)}."


def told(found: dict[str, Any]) -> Iterator[str]:
    yield f"Run {found['id']}: {found['status']}"
    quote = f': "{one_line(found["message"], 1000)}"' if found["message"] else "."
    yield f"{found['requester']} asked{quote}"
    yield from (
        f"File: {described(File(**file))}, SHA-256 {file['sha256']}, kept as {file['key']}" for file in found["files"]
    )
    yield ""
    for entry in found["entries"]:
        subject = f"{entry['tool']} #{entry['request'].rpartition('-')[2]}" if "tool" in entry else ""
        by = f"by {entry['by']}" if "by" in entry else ""
        details = [f"{key}={values.dumps(value)}" for key, value in entry.items() if key not in _UNTOLD]
        rest = one_line(" ".join([subject, by, *details]), 2000)
        yield f"{entry['at'][:19].replace('T', ' ')}  {entry['event']:<15} {rest}"
    if found["waiting"]:
        yield "\nStill waiting:"
        yield from found["waiting"]
