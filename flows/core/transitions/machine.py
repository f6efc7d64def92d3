"""The one way in to the machines: a run, an event and the time give a change."""

from flows.core.model.reasons import WRONG_STATE, Refused
from flows.core.model.run import Call, Outcome, Run
from flows.core.signals import events
from flows.core.signals.events import Event
from flows.core.signals.jobs import AdvanceRun
from flows.core.transitions import callers, calls, clicks, follow_ups, reevaluation, timers
from flows.core.transitions.change import Change


def apply(run: Run, event: Event, now: float) -> Change:
    change = Change(run, now)
    status = callers.status(run) if run.caller and run.calls else None
    was_unsettled = run.ended and (run.is_open or run.has_an_unknown_outcome)
    change.refused = _dispatch(change, event)
    follow_ups.settle(change)
    if was_unsettled and not (run.is_open or run.has_an_unknown_outcome):  # Only now does its time to be kept begin.
        run.ended_at = now
    if run.caller:
        callers.settle(change, status)
    change.close()
    return change


def _dispatch(change: Change, event: Event) -> Refused | None:
    run = change.run
    match event:
        case events.Received(first):
            assert run.chat
            change.record("received", by=run.requester)
            change.outbox += [*first, AdvanceRun(run=run.id, conversation=run.conversation)]
        case events.Identified(requester):
            run.requester = requester
        case events.Attached():
            calls.attach(change, event)
        case events.Proposed():
            calls.propose(change, event)
        case events.Answered():
            calls.answer(change, event)
        case events.Reevaluated():
            reevaluation.apply(change, event)
        case events.Clicked():
            return clicks.click(change, event)
        case events.ClickedAll():
            return clicks.click_all(change, event)
        case events.QuestionAnswered():
            return clicks.answer_question(change, event)
        case events.Reassigned():
            return clicks.reassign(change, event)
        case events.Started(number, reevaluated):
            if run.deadline or run.call(number).evaluation.timing.latest:  # It may be too late before a timer fires.
                timers.fire_timers(change)
            is_stale = reevaluation.has_older_facts(run.call(number), reevaluated.calls.get(number))
            if is_stale or not reevaluation.apply(change, reevaluated):
                return Refused("outdated")
            follow_ups.schedule(change)
            return calls.start(change, number, reevaluated.calls.get(number))
        case events.Interrupted() if run.call(event.call).kind == "undo":
            follow_ups.finish_undo(change, run.call(event.call), Outcome(status="unknown"), "it was interrupted")
            return WRONG_STATE
        case events.Interrupted():
            return calls.recover(change, event)
        case events.Finished():
            _finish(change, run.call(event.call), event)
        case events.Held(number, freeze):
            return calls.hold(change, run.call(number), freeze)
        case events.Released(action):
            calls.release(change, action)
        case events.UndoWanted(number, by):
            return follow_ups.bring_forward(change, run.call(number), by)
        case events.Reported(outcome):
            return callers.report(change, outcome)
        case events.TimePassed():
            timers.fire_timers(change)
        case events.Cancelled(by, number):
            return calls.cancel_one(change, by, number) if number else calls.cancel(change, by)
        case events.Withdrawn(by):
            return callers.withdraw(change, by)
        case events.Collected(outcome):
            callers.note_collected(run, outcome)
        case events.Forgotten():
            run.forgotten = True
        case events.Resolved():
            return calls.resolve(change, event)
        case events.Abandoned(reply):
            follow_ups.abandon(change)
            calls.end(change, "failed", reply)
    return None


def _finish(change: Change, call: Call, event: events.Finished) -> None:
    result = event.result
    if not (isinstance(result, Outcome) and result.status == "skipped"):
        follow_ups.note_end_of_a_try(change, call)
    if calls.is_overtaken(call, event.tries, result):
        return
    if call.kind == "undo" and isinstance(result, Outcome):
        follow_ups.finish_undo(change, call, result, result.detail or "it never began")
    else:
        calls.finish(change, call.number, result)
        change.outbox += event.private
