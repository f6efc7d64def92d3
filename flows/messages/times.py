"""What people are told about a call's times, its undo, its review afterwards, and a freeze."""

from collections.abc import Iterator

from flows.core.model.run import Call, Run
from flows.core.model.timing import EVERYTHING, Freeze, Timing
from flows.core.signals.jobs import TakeBack
from flows.messages.language import Plural, Sentence, moment, quoted, span
from flows.text import one_line

TAKE_BACK: dict[TakeBack, Sentence] = {"stop": Sentence("Stop it"), "undo": Sentence("Undo now")}
REVIEW_BUTTONS = {"approve": Sentence("Looks right"), "reject": Sentence("Flag")}
AFTERWARDS = Sentence("This was not held for approval. Check it afterwards.")
TO_REVIEW = Sentence("To review: {name}")
LOOKS_RIGHT, FLAGGED_IT = Sentence("{name} found it right, {at}"), Sentence("{name} flagged it, {at}")
ONLY_FOR_YOU = Sentence("Only you get this, from {subject}:")
NOT_IN_THE_RESULT = Sentence("{subject}: its result did not have what was meant for you, so I have kept none of it.")
_GIVEN_UP = Sentence("It was not undone, and I have stopped trying.")
STOPPED, BEING_UNDONE = Sentence("It is stopped, and will not run."), Sentence("It is being undone.")
NOT_YOURS = Sentence("Only its requester and its approvers can do that.")
NOTHING_TO_UNDO = Sentence("There is nothing left to undo.")
FROZEN_NOW = Sentence("Frozen: {action}. Nothing of it starts until you type unfreeze.")
UNDER_WAY = Plural("{count} call had already started:", "{count} calls had already started:")
UNFROZEN, NOT_FROZEN = Sentence("No longer frozen: {action}."), Sentence("There is no such freeze, so nothing changed.")
NO_SUCH_ACTION = Sentence("Nothing is frozen: there is no action {action}. There are {actions}.")
NOT_CHECKED = Sentence("I cannot check just now whether you are an operator, so nothing changed. Try again.")
_RUNS_AT, _RUNS_AFTER = Sentence("It runs on {at}."), Sentence("It runs {wait} after it is approved.")
_NOT_AFTER = Sentence("It does not start after {at}.")
_UNDONE_AT, _UNDONE_AFTER = Sentence("It will be undone on {at}."), Sentence("It will be undone after {wait}.")
_UNDONE, _UNDO_FAILS = Sentence("It has been undone."), Sentence("Undoing it has failed so far. I keep trying.")
_FROZEN, _EVERYTHING = Sentence("{name} has frozen {action}"), Sentence("everything")
_HELD = Sentence("It waits. {freeze}")


def planned(timing: Timing, since: float) -> Iterator[str]:
    """What an approval would lead to."""
    if timing.not_before > since:
        yield _RUNS_AT(at=moment(timing.not_before))
    if timing.wait:
        yield _RUNS_AFTER(wait=span(timing.wait))
    if timing.not_after:
        yield _NOT_AFTER(at=moment(timing.not_after))
    if undo := timing.undo:
        yield _UNDONE_AT(at=moment(undo.at)) if undo.at else _UNDONE_AFTER(wait=span(undo.after))


def holdup(call: Call) -> str:
    """Why it waits, if that is for a time or a freeze."""
    if call.held:
        return _HELD(freeze=frozen(call.held))
    if call.follow_up and call.follow_up.failure:
        return _UNDO_FAILS()
    if call.follow_up and call.follow_up.asleep:
        return (_UNDONE_AT if call.kind == "undo" else _RUNS_AT)(at=moment(call.follow_up.at))
    return BEING_UNDONE() if call.kind == "undo" else ""


def about_its_undo(run: Run, call: Call) -> str:
    if not (undo := run.following(call, "undo")):
        return ""
    if not undo.outcome:
        return holdup(undo)
    return _UNDONE() if undo.outcome.status == "ran" else _GIVEN_UP() if undo.outcome.is_resolved else ""


def way_back(run: Run, call: Call) -> TakeBack | None:
    """The button that its requester and its approvers have now."""
    if call.kind == "scheduled" and not call.outcome and call.state == "ready":
        return "stop" if call.is_cleared or not call.protected else None
    undo = run.following(call, "undo")
    return "undo" if undo and not undo.outcome and call.outcome else None


def action_name(action: str) -> str:
    return _EVERYTHING() if action == EVERYTHING else action


def frozen(freeze: Freeze) -> str:
    did = _FROZEN(name=one_line(freeze.by), action=action_name(freeze.action))
    return f"{did}: {quoted(freeze.reason)}" if freeze.reason else f"{did}."
