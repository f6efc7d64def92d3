"""Where the two machines meet: a click or a clock moves a request, and its call follows."""

from flows.core import calls, external, sentences
from flows.core import request as requests
from flows.core.change import Change
from flows.core.judgement import Judgement
from flows.core.people import Person
from flows.core.request import Counted, Decision, Refused, Request
from flows.core.run import Call, Outcome, Run
from flows.text import span


def decide(change: Change, number: int, digest: str, decision: Decision, edit: Judgement | None = None) -> str | None:
    """Count a reviewer's answer, or say why not."""
    run = change.run
    call = run.call(number)
    assert call.request
    tick(change)  # A request past its time has expired, whether or not the clock has struck yet.
    verdict = requests.decide(call.request, run.requester, decision, edit)
    if isinstance(verdict, Counted) and digest != run.digest(call):
        verdict = Refused("outdated")
    match verdict:
        case Refused(why):
            if why != "stranger":
                change.show(call)
            return refuse(change, call, decision.by, sentences.refusal(run, call, why))
        case Counted(request):
            _count(change, call, request, decision, edit)
            return None


def refuse(change: Change, call: Call, by: Person, message: str) -> str:
    change.record("click_refused", call, by, detail=message)
    return message


def _count(change: Change, call: Call, request: Request, decision: Decision, edit: Judgement | None) -> None:
    run = change.run
    call.request = request
    if edit:
        change.record(
            "edited",
            call,
            decision.by,
            args=edit.action.shown_args,
            facts=edit.facts or None,
            rule=edit.ruling.rule,
        )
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


def tick(change: Change) -> None:
    """Strike every clock that is due."""
    run = change.run
    if run.deadline and run.deadline <= change.now:
        external.miss_deadline(change)
    for call in run.open_calls():
        while call.request and (clock := _due(call.request, run.requester, change.now)):
            call.request = requests.strike(call.request, run.requester, clock, change.now)
            match clock:
                case "expire":
                    change.record("expired", call)
                    waited = span(change.now - call.request.opened_at)
                    calls.conclude(change, call, Outcome(status="expired", detail=f"no decision after {waited}"))
                case "escalate":
                    calls.record_asked(change, call, "escalated")
                case "remind":
                    calls.record_asked(change, call, "reminded")
                    change.nudge(call, requests.asked(call.request, run.requester), sentences.reminder(run, call))


def _due(request: Request, requester: Person, now: float) -> requests.Clock | None:
    return next((clock for clock, at in requests.clocks(request, requester).items() if at <= now), None)


def next_tick(run: Run) -> float | None:
    times = [run.deadline] if run.deadline else []
    for call in run.open_calls():
        if call.request:
            times += requests.clocks(call.request, run.requester).values()
    return min(times, default=None)
