"""What the clock does to a run: reminders, escalation, expiry, and the end of an absence."""

from flows import limits
from flows.core.model import request as requests
from flows.core.model import routing
from flows.core.model.people import Person
from flows.core.model.reasons import Reason
from flows.core.model.request import Request
from flows.core.model.run import Call, Outcome, Run
from flows.core.signals.notices import Notice
from flows.core.transitions import callers, calls, decisions
from flows.core.transitions.change import Change


def fire_timers(change: Change) -> None:
    """Fire the timers that are due."""
    run = change.run
    if run.deadline and run.deadline <= change.now:
        callers.miss_deadline(change)
    for call in run.open_calls():
        if 0 < call.redraw_at <= change.now:
            change.show(call)
        if call.follow_up and call.follow_up.asleep and call.follow_up.at <= change.now:
            call.follow_up = call.follow_up.but(asleep=False)
        if 0 < _latest(call) <= change.now:
            change.record("expired", call)
            calls.conclude(change, call, Outcome(status="expired", reason=Reason(code="too_late")))
            calls.send_requests(change)
        while call.request and (timer := _due(call.request, run.requester, change.now)):
            before, call.request = call.request, _fire(call.request, run.requester, timer, change.now)
            match timer:
                case "expire":
                    change.record("expired", call)
                    reason = Reason(code="no_decision", values={"seconds": change.now - call.request.opened_at})
                    calls.conclude(change, call, Outcome(status="expired", reason=reason))
                case "return":
                    calls.record_asked(change, call, "asked_again")
                case "escalate":
                    calls.record_asked(change, call, "escalated", before)
                case "remind" if call.request.resting_since:
                    change.record("requester_reminded", call)
                    change.outbox.append(Notice("unanswered", call.number))
                case "remind":
                    calls.record_asked(change, call, "reminded")
                    change.outbox += [
                        Notice("reminder", call.number, to)
                        for to in routing.destinations(run, routing.asked(run, call))
                    ]


def _latest(call: Call) -> float:
    return call.evaluation.timing.latest if call.state == "ready" and not call.follows else 0


def _due(request: Request, requester: Person, now: float) -> requests.Timer | None:
    return next((timer for timer, at in requests.timers(request, requester).items() if at <= now), None)


def next_timer(run: Run) -> float | None:
    times = [at for at in (run.deadline, *(call.locked_until for call in run.calls)) if at]
    for call in run.open_calls():
        times += filter(None, [_latest(call), call.follow_up.at if call.follow_up and call.follow_up.asleep else 0])
        times += filter(None, [call.redraw_at])
        if call.request:
            times += requests.timers(call.request, run.requester).values()
    return min(times, default=None)


def next_recheck(run: Run, now: float) -> float | None:
    """When the run should be evaluated again without anyone asking. The longer a look-up has failed, the later."""
    calls = run.open_calls()
    pauses = [min(max((now - call.delay.since) / 4, 1), 60) for call in calls if call.delay]
    pauses += [limits.RECHECK_SECONDS for call in calls if call.has_computed_reviewers]
    return now + min(pauses) if pauses else None


def _fire(request: Request, requester: Person, timer: requests.Timer, now: float) -> Request:
    match timer:
        case "expire":
            return request.but(status="expired")
        case "return":
            rules = (each.rule for each in request.versions)
            still = (rule.but(absences=tuple(a for a in rule.absences if a.until > now)) for rule in rules)
            return request.but(versions=tuple(v.but(rule=r) for v, r in zip(request.versions, still, strict=True)))
        case "escalate":
            due = [wait for wait, at in requests.escalations(request, requester).items() if at <= now]
            waits = tuple(wait.but(escalated=True) if wait in due else wait for wait in request.waits)
            return decisions.settled_without_a_click(request, request.but(waits=waits), requester, now)
        case "remind":
            return request.but(reminded_at=now)  # From now, so that an outage costs one reminder.
