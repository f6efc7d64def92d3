"""What happens to open calls when they are evaluated again: after a deploy, at a click, or just before they start."""

from dataclasses import replace

from flows import limits
from flows.core.model import facts, routing
from flows.core.model import request as requests
from flows.core.model.reasons import Reason
from flows.core.model.request import Request
from flows.core.model.run import Call, Delay, Outcome
from flows.core.signals.events import FreshEvaluation, Invalid, Reevaluated
from flows.core.signals.notices import Notice
from flows.core.transitions import calls, revising
from flows.core.transitions.change import Change


def apply(change: Change, event: Reevaluated) -> bool:
    """False, with nothing changed, if the run has meanwhile been edited."""
    run = change.run
    for number, found in event.calls.items():
        request = run.call(number).request
        if isinstance(found, FreshEvaluation) and len(found.versions) != len(request.versions if request else ()):
            return False
    if event.complete:
        run.flow, run.retain_for, run.locale = event.flow, event.retain_for, event.locale or run.locale
    if event.requester and run.has_an_unmet_requester:
        run.requester = event.requester
        change.record("identified", by=run.requester, email=run.requester.email)
    for number, found in event.calls.items():
        call = run.call(number)
        if call.outcome or call.state == "entered" or has_older_facts(call, found):
            continue
        if call.kind == "review":
            _review_evaluated(change, call, found)
        elif call.state == "running":  # That can only rule out another try.
            call.last_try = isinstance(found, Invalid) or found.fresh.rule.do == "deny"
        elif isinstance(found, Invalid):
            _not_evaluated(change, call, found)
        else:
            call.delay = None if event.complete else call.delay
            _evaluated(change, call, found)
    if event.calls and run.is_open:
        calls.send_requests(change)
    return True


def has_older_facts(call: Call, found: FreshEvaluation | Invalid | None) -> bool:
    """Another look-up has been stored since this one began."""
    return isinstance(found, FreshEvaluation) and bool(call.request and call.request.edition != found.edition)


def _review_evaluated(change: Change, call: Call, found: FreshEvaluation | Invalid) -> None:
    """Only its reviewers can change. If the flow no longer names any for it, it stays with those who were asked."""
    if isinstance(found, FreshEvaluation) and all(each.rule.do == "review" for each in (*found.versions, found.fresh)):
        old = call.evaluation
        fresh, *versions = (
            each.as_a_review().but(action=old.action, timing=old.timing) for each in (found.fresh, *found.versions)
        )
        _evaluated(change, call, replace(found, versions=versions, fresh=fresh))


def _not_evaluated(change: Change, call: Call, found: Invalid) -> None:
    """A passing fault delays a call that people were asked about."""
    if call.request and found.emptied:
        call.request = revising.unseated(call.request, change.run.requester, found.emptied)
    was_asked = call.granted_by or call.follow_up or (call.request and call.request.status != "unsent")
    is_free = call.is_cleared or not (call.protected or (call.follow_up and call.follow_up.asleep))
    if not (found.passing and was_asked):
        reason = Reason(code="look_up_failed" if found.passing else found.because)
        outcome = Outcome(status="failed" if found.unavailable else "denied", detail=found.reason, reason=reason)
        calls.conclude(change, call, outcome)
    elif not call.delay:
        call.delay = Delay(since=change.now, cause=found.reason)
        change.record("delayed", call, detail=found.reason)
        change.outbox += [Notice("delay", call.number)] if is_free else []
    elif call.held:
        call.delay = Delay(since=change.now, cause=found.reason)
    elif is_free and (waited := change.now - call.delay.since) >= limits.LOOK_UP_PATIENCE_SECONDS:
        reason = Reason(code="look_ups_failed", values={"seconds": waited})
        calls.conclude(change, call, Outcome(status="skipped", detail=found.reason, reason=reason))
    else:
        call.delay = call.delay.but(cause=found.reason)


def _evaluated(change: Change, call: Call, found: FreshEvaluation) -> None:
    run, fresh = change.run, found.fresh
    old, new = calls.grounds(call.evaluation), calls.grounds(fresh)
    if any(old[key] != new[key] for key in ("rule", "stages", "seats", "concerns", "totals")):
        change.record("judged_again", call, **new, do=fresh.rule.do)
    if not call.request:
        call.plan = fresh
        calls.follow_rule(change, call, run.calls[: min(run.turn_of(call), default=call.number) - 1])
    elif fresh.rule.do == "deny":
        call.request = call.request.but(versions=(*call.request.versions, fresh))  # The card shows what decided it.
        calls.deny(change, call, fresh.rule)
    else:
        before, asked = call.request, requests.asked(call.request, change.requester_before)
        call.request = revising.revised(before, run.requester, found, change.now)
        _record_facts(change, call, before)
        if (before.revision, asked) != (call.request.revision, routing.asked(run, call)):
            calls.record_asked(change, call, "asked_again", before)
        if not call.delay:
            calls.deny_if_nobody_is_left(change, call)


def _record_facts(change: Change, call: Call, before: Request) -> None:
    request = call.request
    assert request
    old, new = before.current.facts, request.current.facts
    if request.edition != before.edition:
        earlier = {name: old.get(name) for name in facts.differing(old, new)}
        change.record("facts_changed", call, facts=new, earlier_facts=earlier)
    if unsteady := [name for name in request.unsteady if name not in before.unsteady]:
        change.record("fact_unsteady", call, names=unsteady)
