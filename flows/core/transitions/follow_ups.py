"""Calls that outlive their turn: one that is scheduled, an undo that is owed, and a review afterwards."""

from flows import limits, values
from flows.core.model.evaluation import Action, Evaluation, ResolvedRule
from flows.core.model.people import Person
from flows.core.model.reasons import WRONG_STATE, Reason, Refused
from flows.core.model.request import Request
from flows.core.model.run import Call, Outcome, Run, Start, turn_step
from flows.core.model.timing import FollowUp
from flows.core.signals.notices import Notice
from flows.core.transitions import calls
from flows.core.transitions.change import Change


def settle(change: Change) -> None:
    """Adds what follows from the change so far."""
    for record in [*change.records]:
        if (call := record.call) and record.event == "started" and not call.follows:
            _owe_an_undo(change, call)
            _open_a_review(change, call)
        elif call and record.event == "outcome" and call.evaluated:
            _after_an_outcome(change, call)
    for call in change.run.follow_ups():
        if call.kind == "review" and call.is_cleared:
            calls.conclude(change, call, Outcome(status="reviewed"), tell=False)
    schedule(change)


def schedule(change: Change) -> None:
    """A call leaves its turn once it could start, but for its time."""
    run = change.run
    for call in (call for call in run.follow_ups() if call.kind == "scheduled" and call.state == "ready"):
        assert call.follow_up
        if call.protected and not call.is_cleared:  # It is asked about again, so its wait will start again.
            call.follow_up = FollowUp(kind="scheduled", path=call.follow_up.path)
        elif call.follow_up.timing != call.evaluation.timing:
            _put_off(change, call)
    while isinstance(step := turn_step(run), Start) and _due(change, run.call(step.number)) > change.now:
        _put_off(change, run.call(step.number))
        calls.send_requests(change)


def _due(change: Change, call: Call) -> float:
    timing = call.evaluation.timing
    return max(timing.not_before, change.now + timing.wait)


def _put_off(change: Change, call: Call) -> None:
    at, path, timing = _due(change, call), change.run.path_of(call), call.evaluation.timing
    if 0 < timing.latest <= at:
        calls.conclude(
            change, call, Outcome(status="expired", reason=Reason(code="ends_too_soon", values={"path": "Its end"}))
        )
        return
    call.follow_up = FollowUp(kind="scheduled", path=path, at=at, asleep=at > change.now, timing=timing)
    if at > change.now:
        change.record("scheduled", call, due=at)
        change.outbox.append(Notice("scheduled", call.number))
        change.show(call)


def _add(run: Run, name: str, follow_up: FollowUp) -> Call:
    run.calls.append(Call(number=len(run.calls) + 1, name=name, follow_up=follow_up))
    return run.calls[-1]


def _owe_an_undo(change: Change, call: Call, earlier: FollowUp | None = None) -> None:
    run, action = change.run, call.evaluation.action
    if undo := call.evaluation.timing.undo:
        at = earlier.at if earlier else undo.at or change.now + undo.after
        path = earlier.path if earlier else run.path_of(call)
        owed = _add(run, undo.tool, FollowUp(kind="undo", of=call.number, path=path, at=at, asleep=True))
        args = {name: value for name, value in action.args.items() if name in undo.takes}
        undoing = Action(name=undo.tool, target=undo.tool, args=args, sensitive=action.sensitive)
        owed.plan = Evaluation(action=undoing, rule=ResolvedRule(path="undo", do="allow"))
        change.record("owed", owed, due=at)


def _open_a_review(change: Change, call: Call) -> None:
    """The run's salt draws the sample. Neither the requester nor the model ever sees it."""
    run, rule = change.run, call.terms
    if rule.do == "review" and int(values.digest(run.salt, "sample", call.number, length=8), 16) < rule.sample * 16**8:
        review = _add(run, call.name, FollowUp(kind="review", of=call.number, path=run.path_of(call)))
        review.request = Request(versions=(call.evaluation.as_a_review(),))
        calls.send_requests(change)


def _after_an_outcome(change: Change, call: Call) -> None:
    run, outcome = change.run, call.outcome
    assert outcome
    if call.follows:
        change.show(followed := run.call(call.follows))
        if call.kind == "review" and outcome.status == "rejected":
            change.outbox.append(Notice("flagged", call.number))
            bring_forward(change, followed, Person(id="review", name=outcome.by))
        return
    undo, review = run.following(call, "undo"), run.following(call, "review")
    if outcome.status == "skipped" or (outcome.is_resolved and outcome.status != "ran"):  # It never happened.
        for each in (each for each in (undo, review) if each and not each.outcome and each.state == "ready"):
            calls.conclude(change, each, Outcome(status="skipped", reason=Reason(code="not_needed")), tell=False)
    elif not (undo and undo.follow_up):
        if outcome.is_resolved:  # After a restore, its start may be lost.
            _owe_an_undo(change, call)
    elif (outcome.status == "unknown" or call.tries > 1) and (timing := call.evaluation.timing.undo):
        earliest = change.now + timing.timeout
        undo.follow_up = undo.follow_up.but(at=max(undo.follow_up.at, earliest), earliest=earliest, asleep=True)


def note_end_of_a_try(change: Change, call: Call) -> None:
    """A try that ends after its undo has begun may have had its effect since."""
    if (undo := change.run.following(call, "undo")) and (undo.outcome or undo.state == "running"):
        _owe_an_undo(change, call, undo.follow_up)


def bring_forward(change: Change, call: Call, by: Person) -> Refused | None:
    """Makes the undo of this call due now."""
    undo = change.run.following(call, "undo")
    if not (undo and undo.follow_up) or undo.outcome:
        return WRONG_STATE
    if undo.follow_up.at > (at := max(change.now, undo.follow_up.earliest)):
        undo.follow_up = undo.follow_up.but(at=at, asleep=at > change.now)
        change.record("wanted", undo, by)
    return None


def finish_undo(change: Change, undo: Call, outcome: Outcome, cause: str) -> None:
    """Only a success ends it."""
    assert undo.follow_up
    if undo.outcome:
        return
    if outcome.status == "ran":
        calls.conclude(change, undo, outcome)
    elif undo.state == "running":
        pause = min(2.0 ** min(undo.tries - 1, 20), limits.LONGEST_UNDO_PAUSE_SECONDS)
        undo.state = "ready"
        undo.follow_up = undo.follow_up.but(at=change.now + pause, asleep=True, failure=cause)
        change.record("failed", undo, detail=cause)
        if undo.tries == 1:
            change.outbox.append(Notice("delay", undo.number))
            change.show(change.run.call(undo.follows))


def abandon(change: Change) -> None:
    """The run's job keeps failing. Its undos stay owed, and their timers queue it again."""
    for call in change.run.follow_ups():
        assert call.follow_up
        if call.kind == "undo":
            at = max(call.follow_up.at, change.now + limits.LONGEST_UNDO_PAUSE_SECONDS)
            call.state, call.follow_up = "ready", call.follow_up.but(at=at, asleep=True)
        elif call.kind == "scheduled":
            calls.cut_short(change, call)
