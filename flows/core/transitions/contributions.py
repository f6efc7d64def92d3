"""What a call adds to totals, and its place in a key's queue. Both follow from its state."""

from dataclasses import dataclass

from flows.core.model.evaluation import TotalEntry
from flows.core.model.run import Call, Recover, Run, Start, Step


@dataclass(frozen=True)
class Contribution:
    """An entry counts while its call is open, and for its total's window after `ended_at`."""

    call: int
    entry: TotalEntry
    ended_at: float | None


def to_totals(run: Run) -> set[Contribution]:
    return {
        Contribution(call.number, entry, call.counted_at)
        for call in run.calls
        if (evaluated := call.evaluated) and evaluated.total_entries and (not call.outcome or call.counted_at)
        if not call.follows
        for entry in evaluated.total_entries.values()
    }


def places(run: Run) -> set[tuple[str, int]]:
    """Each key that a call holds or waits for, with the call's number."""
    return {(call.lock, call.number) for call in run.calls if call.lock}


def settle(run: Run, step: Step, now: float) -> None:
    for call in run.calls:
        if (evaluated := call.evaluated) and (evaluated.total_entries or evaluated.lock or call.lock):
            call.counted_at = (call.counted_at or now) if evaluated.total_entries and _may_have_happened(call) else None
            _settle_lock(call, step if run.performed_by == "bot" else None, now)


def _may_have_happened(call: Call) -> bool:
    outcome = call.outcome
    if outcome and call.state == "entered":  # However it ended, the other agent was set to work.
        return True
    return bool(outcome and outcome.status in ("ran", "unknown") and (call.tries or outcome.is_resolved))


def _settle_lock(call: Call, step: Step | None, now: float) -> None:
    """A call joins the queue when its turn comes. It holds no key while it waits for people or for a look-up."""
    wanted = call.evaluation.lock
    if step == Start(call.number):
        call.lock = call.lock or (wanted.key if wanted else "")
    elif call.lock and call.outcome and call.outcome.status == "unknown":  # Its tool may still be at work.
        call.locked_until = call.locked_until or now + (wanted.timeout if wanted else 0)
        if call.locked_until <= now:
            call.lock, call.locked_until = "", None
    elif step != Recover(call.number) and not call.held:
        call.lock, call.locked_until = "", None
