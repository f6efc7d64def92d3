"""A request from the approval API: a run with one call, which its caller starts and finishes."""

from typing import Literal

from flows.core import calls
from flows.core.change import Change
from flows.core.jobs import Callback
from flows.core.run import Outcome, Run, Start, next_step
from flows.text import span

Status = Literal[
    "pending", "approved", "rejected", "denied", "expired", "cancelled", "claimed", "done", "failed", "unknown"
]  # fmt: skip


def status(run: Run) -> Status:
    call = run.call(1)
    if not call.outcome:
        return "claimed" if call.state == "running" else "approved" if next_step(run) == Start(1) else "pending"
    match call.outcome.status:
        case "ran":
            return "done"
        case "failed" | "unknown" | "rejected" | "expired" | "cancelled":
            return call.outcome.status
        case _:
            return "denied"


def settle(change: Change, before: Status | None) -> None:
    """Set the caller's deadline, and tell it, when the status has changed."""
    run = change.run
    assert run.caller
    if (now := status(run)) == before:
        return
    run.deadline = change.now + run.caller.valid_for if now in ("approved", "claimed") else None
    if run.call(1).outcome:
        calls.end(change, "answered")
    if run.caller.callback and now != "pending":
        change.jobs.append(Callback(run=run.id, caller=run.caller.name, status=now, at=change.now))


def miss_deadline(change: Change) -> None:
    run = change.run
    assert run.caller
    run.deadline, within = None, span(run.caller.valid_for)
    if status(run) == "claimed":
        calls.finish(change, 1, Outcome(status="unknown", detail=f"{run.caller.name} reported no result in {within}"))
    else:
        change.record("expired", run.call(1))
        calls.conclude(change, run.call(1), Outcome(status="expired", detail=f"it was not claimed within {within}"))
