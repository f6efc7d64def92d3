"""A caller's request: a run with one call. Through the API the caller performs it, and through the gateway the bot."""

from typing import Literal

from flows.core.model.people import Person
from flows.core.model.reasons import WRONG_STATE, Reason, Refused
from flows.core.model.run import Outcome, Run, Start, turn_step
from flows.core.signals.jobs import SendCallback
from flows.core.transitions import calls
from flows.core.transitions.change import Change

Status = Literal[
    "pending", "approved", "rejected", "denied", "expired", "cancelled", "claimed", "done", "failed", "unknown"
]  # fmt: skip


def status(run: Run) -> Status:
    call = run.call(1)
    if not call.outcome:
        return "claimed" if call.state == "running" else "approved" if turn_step(run) == Start(1) else "pending"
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
    if run.is_from_the_gateway:
        if run.ended and status(run) != before:  # What was unknown is known now, and its caller has yet to hear.
            run.collected, run.ended_at = False, change.now
        return calls.end(change, "answered") if run.call(1).outcome else None
    if (now := status(run)) == before:
        if run.call(1).held:
            run.deadline = None
        elif now == "approved" and (run.call(1).delay or not run.deadline):  # The caller could not claim it.
            run.deadline = change.now + run.caller.valid_for
        return None
    if (before, now) == ("approved", "pending"):
        run.caller = run.caller.but(asked_again=True)
    run.deadline = change.now + run.caller.valid_for if now in ("approved", "claimed") else None
    if run.call(1).outcome:
        calls.end(change, "answered")
    if run.caller.callback and now != "pending":
        change.outbox.append(SendCallback(run=run.id, caller=run.caller.name, status=now, at=change.now))


def note_collected(run: Run, outcome: Outcome | None) -> None:
    assert run.caller
    if (call := run.call(1)).outcome != outcome:
        return
    run.collected = True
    if outcome and not run.caller.repeat_keys and not call.request:
        call.outcome = outcome.but(original="")  # Nothing repeats an allowed call, so it need not take up memory.


def miss_deadline(change: Change) -> None:
    run = change.run
    assert run.caller
    run.deadline, values = None, {"caller": run.caller.name, "seconds": run.caller.valid_for}
    if status(run) == "claimed":
        calls.finish(change, 1, Outcome(status="unknown", reason=Reason(code="no_result", values=values)))
    else:
        change.record("expired", run.call(1))
        calls.conclude(change, run.call(1), Outcome(status="expired", reason=Reason(code="not_claimed", values=values)))


def report(change: Change, outcome: Outcome) -> Refused | None:
    """The same result again is no error, so that a caller can resend it."""
    if status(change.run) in ("claimed", "unknown"):
        calls.finish(change, 1, outcome)
    return None if change.run.call(1).outcome == outcome else WRONG_STATE


def withdraw(change: Change, by: Person) -> Refused | None:
    """One that the bot has started cannot be called back, but it is not tried again."""
    is_under_way = change.run.performed_by == "bot" and not change.run.call(1).outcome
    if status(change.run) in ("pending", "approved") or is_under_way:
        calls.cancel(change, by)
    return None if status(change.run) == "cancelled" else WRONG_STATE
