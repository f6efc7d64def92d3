"""Where the two machines meet: a click or a timer moves a request, and its call follows."""

from flows import limits
from flows.core import callers, calls, rejudging, routing
from flows.core import request as requests
from flows.core.change import Change
from flows.core.events import Clicked
from flows.core.jobs import Entered, Show
from flows.core.judgement import Judgement
from flows.core.notices import Reminder
from flows.core.people import Person
from flows.core.reasons import Reason, Refused
from flows.core.request import Counted, Decision, Request
from flows.core.run import Call, Outcome, Run
from flows.text import clip


def click(change: Change, event: Clicked) -> Refused | None:
    """Count a reviewer's answer, or say why not."""
    is_current = not event.rejudged or rejudging.apply(change, event.rejudged)
    fire_timers(change)  # A request past its time has expired, whether or not the timer has fired.
    run, answer = change.run, event.click
    call = run.call(answer.call)
    assert call.request
    decision = Decision(
        by=event.by,
        verdict=answer.verdict,
        at=change.now,
        comment=clip(answer.comment.strip(), limits.COMMENT_CHARS),
        remember=answer.remember and call.terms.remember,
    )
    edit = event.edit if isinstance(event.edit, Judgement) else None
    verdict = requests.decide(call.request, run.requester, decision, edit)
    if isinstance(verdict, Counted) and not answer.is_about(run, call):
        verdict = Refused("outdated")
    if isinstance(verdict, Counted) and isinstance(event.edit, Refused):
        verdict = event.edit
    if isinstance(verdict, Counted) and answer.verdict == "approve" and (call.delay or not is_current):
        verdict = Refused("try_again")
    match verdict:
        case Refused(why):
            if why == "emptied":
                _ask_to_confirm(change, call, event, verdict.names)
            elif why != "stranger":
                change.show(call)
            change.record("click_refused", call, event.by, detail=verdict)
            return verdict
        case Counted(request):
            _count(change, call, request, decision, edit)
            return None


def _ask_to_confirm(change: Change, call: Call, event: Clicked, emptied: tuple[str, ...]) -> None:
    run, answer = change.run, event.click
    entered = Entered(
        inputs=dict(answer.inputs or {}),
        emptied=emptied,
        comment=clip(answer.comment, limits.COMMENT_CHARS),
        remember=answer.remember,
        revision=answer.revision,
    )
    seats = [seat for seat in routing.asked(run, call) if event.by.has(seat.address)]
    for to in routing.destinations(run, seats)[:1]:
        change.outbox.append(Show.of(run, call.number, to, also_in=event.chat.id, to_confirm=entered))


def _count(change: Change, call: Call, request: Request, decision: Decision, edit: Judgement | None) -> None:
    run = change.run
    stages_before = _open_stages(run, call)
    call.request = request
    if edit:
        change.record("edited", call, decision.by, args=edit.action, **calls.grounds(edit))
    change.record(
        "decided",
        call,
        decision.by,
        verdict=decision.verdict,
        comment=decision.comment,
        remember=decision.remember or None,
        digest=run.digest(call),
        status=request.status,
        waited=round(change.now - request.opened_at, 3),
    )
    if request.status == "rejected" or request.status == "changes":
        calls.conclude(change, call, Outcome(status=request.status, detail=decision.comment, by=decision.by.name))
    elif request.status == "pending":
        calls.deny_if_nobody_is_left(change, call)
        if not call.outcome and (edit or not _open_stages(run, call) <= stages_before):
            calls.record_asked(change, call, "asked")


def _open_stages(run: Run, call: Call) -> set[tuple[str, int]]:
    assert call.request
    return {(need.rule, need.stage.position) for need in requests.needs(call.request, run.requester)}


def fire_timers(change: Change) -> None:
    """Fire the timers that are due."""
    run = change.run
    if run.deadline and run.deadline <= change.now:
        callers.miss_deadline(change)
    for call in run.open_calls():
        while call.request and (timer := _due(call.request, run.requester, change.now)):
            call.request = requests.fire(call.request, run.requester, timer, change.now)
            match timer:
                case "expire":
                    change.record("expired", call)
                    reason = Reason(code="no_decision", values={"seconds": change.now - call.request.opened_at})
                    calls.conclude(change, call, Outcome(status="expired", reason=reason))
                case "escalate":
                    calls.record_asked(change, call, "escalated")
                case "remind":
                    calls.record_asked(change, call, "reminded")
                    change.outbox += [
                        Reminder(call.number, to) for to in routing.destinations(run, routing.asked(run, call))
                    ]


def _due(request: Request, requester: Person, now: float) -> requests.Timer | None:
    return next((timer for timer, at in requests.timers(request, requester).items() if at <= now), None)


def next_timer(run: Run) -> float | None:
    times = [at for at in (run.deadline, *(call.locked_until for call in run.calls)) if at]
    for call in run.open_calls():
        if call.request:
            times += requests.timers(call.request, run.requester).values()
    return min(times, default=None)


def next_recheck(run: Run, now: float) -> float | None:
    """When the run should be judged again without anyone asking. The longer a look-up has failed, the later."""
    calls = run.open_calls()
    pauses = [min(max((now - call.delay.since) / 4, 1), 60) for call in calls if call.delay]
    pauses += [limits.RECHECK_SECONDS for call in calls if call.has_computed_reviewers]
    return now + min(pauses) if pauses else None
