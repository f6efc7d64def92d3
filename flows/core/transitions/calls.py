"""The run machine. It knows the agent: turns, calls, and waiting for all. Every kind of call is alike here."""

from collections.abc import Sequence
from typing import Any

from flows.core.model import facts, masking, routing
from flows.core.model import request as requests
from flows.core.model.destinations import Destination, SameChat
from flows.core.model.evaluation import Action, Evaluation, ResolvedRule, Seat, Stage
from flows.core.model.people import Person
from flows.core.model.reasons import WRONG_STATE, Reason, ReasonCode, Refused
from flows.core.model.request import Request
from flows.core.model.run import (
    Call,
    Delay,
    Ending,
    Frame,
    Outcome,
    OutcomeStatus,
    Run,
    Start,
    Think,
    Turn,
    next_step,
    turn_step,
)
from flows.core.model.timing import Freeze
from flows.core.signals import events
from flows.core.signals.events import Enter, FreshEvaluation, Invalid, Reply, Result
from flows.core.signals.notices import Notice
from flows.core.transitions import decisions
from flows.core.transitions.change import Change
from flows.values import digest, dumps


def attach(change: Change, event: events.Attached) -> None:
    run = change.run
    if not (run.ended or run.files or run.unkept_files):
        run.files, run.unkept_files = tuple(event.files), tuple(event.unkept)
        change.outbox += event.replies
        for note in event.unkept:
            change.record("file_refused", by=run.requester, message=note)


def propose(change: Change, event: events.Proposed) -> None:
    """Add a turn."""
    run = change.run
    if turn_step(run) != Think():
        return
    _keep_secret(run, [*event.secrets, *(secret for proposal in event.proposals for secret in proposal.secrets)])
    earlier, waiting, room = list(run.calls), set(event.waiting), event.room
    run.flow = event.flow or run.flow
    turns = run.frame.turns
    turns.append(Turn(text=event.text, calls=(), provider_data=event.provider_data))
    for proposal in event.proposals:
        call = Call(number=len(run.calls) + 1, name=proposal.name, model_id=proposal.model_id)
        run.calls.append(call)
        turns[-1] = turns[-1].but(calls=(*turns[-1].calls, call.number))
        if isinstance(proposal.evaluated, Invalid):
            call.raw = proposal.raw
            status: OutcomeStatus = "failed" if proposal.evaluated.unavailable else "invalid"
            conclude(change, call, Outcome(status=status, detail=proposal.evaluated.reason))
            continue
        call.plan = proposal.evaluated
        named = (file for file in event.files if file.described in call.evaluation.action.files)
        run.files += tuple(file for file in named if file not in run.files)
        _record_proposal(change, call)
        if repeated := _final_answer(earlier, call.plan):
            conclude(change, call, repeated, tell=False)
        elif call.plan.may_wait and call.plan.action.fingerprint in waiting:
            conclude(change, call, Outcome(status="duplicate", reason=Reason(code="duplicate")))
        elif call.plan.rule.stages and (copies := _with_a_secret(run, call.plan.action)):
            conclude(
                change, call, Outcome(status="invalid", reason=Reason(code="holds_a_secret", values={"names": copies}))
            )
        elif event.is_provisional:
            call.plan = call.plan.but(totals={}, total_entries={}, lock=None)
            call.delay = Delay(since=change.now, cause="The flow in force has yet to evaluate it")
        else:
            follow_rule(change, call, earlier)
        if not call.outcome and call.evaluation.may_wait and not call.granted_by:
            waiting.add(call.evaluation.action.fingerprint)
            if (room := room - 1) < 0:
                conclude(change, call, Outcome(status="denied", reason=Reason(code="too_many_open")))
    send_requests(change)


def _keep_secret(run: Run, secrets: Sequence[str]) -> None:
    run.secrets = list(dict.fromkeys([*run.secrets, *secrets]))


def _with_a_secret(run: Run, action: Action) -> list[str]:
    """The other arguments that hold a sensitive value. A card could neither show nor hide them."""
    args = action.shown_args
    return [
        name
        for name, masked in zip(args, masking.mask_copies(args, run.secrets).items(), strict=True)
        if masked != (name, args[name])
    ]


def _record_proposal(change: Change, call: Call) -> None:
    run, evaluated = change.run, call.evaluation
    change.record(
        "proposed",
        call,
        run.requester,
        email=run.requester.email,
        caller=run.caller and run.caller.name,
        path=list(run.frame.path),
        remote=evaluated.action.remote,
        target=evaluated.action.target,
        args=evaluated.action,
        files=run.files_shown(evaluated.action),
        **grounds(evaluated),
        do=evaluated.rule.do,
    )


def grounds(evaluated: Evaluation) -> dict[str, Any]:
    """What a verdict rests on, for the record."""
    rule = evaluated.rule
    return {
        "facts": evaluated.facts or None,
        "totals": evaluated.totals or None,
        "sources": evaluated.sources or None,
        "rule": rule.path,
        "rule_name": rule.name,
        "condition": rule.condition,
        "stages": [stage.label for stage in rule.stages],
        "seats": [stage_on_record(stage) for stage in rule.stages],
        "rows": [row for stage in rule.stages for row in stage.rows],
        "instead_of": [stage.instead_of for stage in rule.stages if stage.instead_of],
        "concerns": [person.email or person.id for person in evaluated.concerns],
        "warnings": [each.text if each.checked else f"? {each.text}" for each in evaluated.warnings],
    }


def stage_on_record(stage: Stage) -> str:
    """Its quorum, and a digest of its people, who can be thousands."""
    people = ([*sorted(seat.address for seat in seats)] for seats in (stage.seats, stage.escalate_to))
    return f"{stage.quorum} of {digest(*people, length=6)}"


def _final_answer(earlier: Sequence[Call], evaluated: Evaluation) -> Outcome | None:
    """People have said no to this very call, or it may already have happened."""
    fingerprint = evaluated.action.fingerprint
    for call in (call for call in earlier if not call.follows):
        if call.outcome and call.outcome.status in ("rejected", "changes", "expired", "cancelled", "unknown"):
            versions = call.request.versions if call.request else [call.evaluation]
            if any(version.action.fingerprint == fingerprint for version in versions):
                return call.outcome
    return None


def follow_rule(change: Change, call: Call, earlier: Sequence[Call]) -> None:
    """For a call that has no request: it is denied, is covered by a grant, gets a request, or is free."""
    evaluated, run = call.evaluation, change.run
    call.granted_by = None
    if evaluated.rule.do == "deny":
        deny(change, call, evaluated.rule)
    elif 0 < evaluated.timing.latest <= change.now:
        conclude(change, call, Outcome(status="denied", reason=Reason(code="too_late")))
    elif evaluated.rule.do == "review":
        if reason := requests.shortfall(Request(versions=(evaluated.as_a_review(),)), run.requester):
            conclude(change, call, Outcome(status="denied", reason=reason))
    elif evaluated.rule.do == "ask":
        call.granted_by = next((each.number for each in earlier if _covers(run, each, evaluated)), None)
        if not call.granted_by:
            call.plan, call.request = None, Request(versions=(evaluated,))
            deny_if_nobody_is_left(change, call)


def _covers(run: Run, earlier: Call, evaluated: Evaluation) -> bool:
    if evaluated.warnings or not (evaluated.rule.remember and earlier.request and requests.grants(earlier.request)):
        return False
    granted = earlier.evaluation
    return (
        (granted.action.tool, granted.rule.path) == (evaluated.action.tool, evaluated.rule.path)
        # The approvers must be the right ones for this call too, and still be reviewers.
        and {stage.position for stage in evaluated.rule.stages} <= {stage.position for stage in granted.rule.stages}
        and not requests.chain(earlier.request, evaluated.rule, run.requester).need()
        and not facts.binding_changes(granted, evaluated)
        and granted.action.files == evaluated.action.files
        and not (earlier.follows or (earlier.outcome and earlier.outcome.status == "cancelled"))
        and not any(_may_concern(approval, evaluated) for approval in earlier.request.approvals)
    )


def _may_concern(approval: requests.Decision, evaluated: Evaluation) -> bool:
    people = [approval.by, *filter(None, [approval.on_behalf_of])]
    return any(one.same_as(other) or one.may_be(other) for one in people for other in evaluated.concerns)


def deny_if_nobody_is_left(change: Change, call: Call) -> None:
    assert call.request
    if reason := requests.shortfall(call.request, change.run.requester):
        conclude(change, call, Outcome(status="denied", reason=reason))


def send_requests(change: Change) -> None:
    """Cards go out once the turn's unprotected calls have run."""
    run = change.run
    calls = [call for call in run.turn_calls(run.frame) if not call.outcome]
    for call in (*(calls if all(call.protected for call in calls) else ()), *run.follow_ups()):
        if call.request and call.request.status == "unsent":
            call.request = decisions.send(call.request, run.requester, change.now)
            record_asked(change, call, "asked")


def record_asked(change: Change, call: Call, event: str, before: Request | None = None) -> None:
    """With the request as it was `before`, it also says why cards were replaced, and whose approvals are void."""
    request = call.request
    assert request
    standing = {each.by.id for each in request.approvals if not any(map(each.by.same_as, request.concerned))}
    change.record(
        event,
        call,
        to=[seat.address for seat in requests.asked(request, change.run.requester)],
        digest=change.run.digest(call),
        because=sorted(request.causes_since(before.revision)) if before else None,
        void=[*{each.by.id: None for each in request.decisions if each.by.id not in standing}] if before else None,
    )


def start(change: Change, number: int, found: FreshEvaluation | Invalid | None) -> Refused | None:
    """Store the intent to run a call, if it is the one whose turn has come."""
    if next_step(change.run) != Start(number):
        return WRONG_STATE
    call = change.run.call(number)
    if call.delay:
        return Refused("try_again")
    if isinstance(found, FreshEvaluation) and found.fresh.lock and call.lock != found.fresh.lock.key:
        call.lock = found.fresh.lock.key  # Its facts were not looked up under this key, so it joins that queue first.
        return Refused("try_again")
    _begin_try(change, call)
    return None


def hold(change: Change, call: Call, freeze: Freeze) -> Refused:
    timing = call.evaluation.timing
    if call.state == "running" and (timing.undo or timing.latest):  # Waiting for its next try would hold up its undo.
        finish(change, call.number, Outcome(status="unknown", reason=Reason(code="interrupted")))
    elif not call.outcome and call.held != freeze:
        call.held = freeze
        change.record("held", call, comment=freeze.reason)
        change.outbox.append(Notice("delay", call.number))
        change.show(call)
    return Refused("frozen", freeze.reason)


def release(change: Change, action: str) -> None:
    for call in change.run.open_calls():
        if call.held and call.held.action == action:
            call.held = None
            change.show(call)


def recover(change: Change, event: events.Interrupted) -> Refused | None:
    call = change.run.call(event.call)
    if call.outcome or call.state != "running":
        return WRONG_STATE
    if event.retry_safe and change.run.may_retry(call) and not 0 < call.evaluation.timing.latest <= change.now:
        _begin_try(change, call)
        return None
    reason = None if event.cause else Reason(code="interrupted")
    finish(change, call.number, Outcome(status="unknown", detail=event.cause, reason=reason))
    return WRONG_STATE


def _begin_try(change: Change, call: Call) -> None:
    run = change.run
    call.state, call.held = "running", None
    call.tries += 1
    change.record(
        "started" if call.tries == 1 else "retried",
        call,
        args=call.evaluation.action,
        digest=run.digest(call),
        idempotency_key=run.idempotency_key(call) if run.performed_by == "bot" else None,
        approvers=[f"{person.name} ({person.id})" for person in run.approvers(call)],
        approved_by_rule=call.terms.path if call.terms.do in ("log", "review") else None,
        granted_by=call.granted_by and run.request_id(run.call(call.granted_by)),
    )


def is_overtaken(call: Call, tries: int, result: Result) -> bool:
    """A later try has begun. Only a success still counts, and not even that while the later try needs its key."""
    has_run = isinstance(result, Outcome) and result.status == "ran"
    return 0 < tries < call.tries and (bool(call.lock) or not has_run)


def finish(change: Change, number: int, result: Result) -> None:
    run = change.run
    call = run.call(number)
    if call.outcome or call.state != "running":
        _note_late_result(change, call, result)
        return
    match result:
        case Enter() if not run.stopping:
            call.state = "entered"
            run.frames.append(Frame(task=result.task, path=(*run.frame.path, result.handoff)))
            change.record("handed_off", call)
        case Reply() if not run.stopping:
            conclude(change, call, result.outcome)
            _skip(change, run.turn_calls(run.frame), "already_answered")
            answer(change, events.Answered(result.text))
        case Enter() | Reply():
            _skip(change, [call], "run_cancelled")
        case Outcome(status="failed" | "skipped") if call.tries > 1:
            # That this try failed says nothing about the one before it.
            finish(change, number, result.but(status="unknown", reason=Reason(code="second_try_failed")))
        case Outcome():
            conclude(change, call, result)
            if result.status == "unknown":
                change.outbox += [Notice("unknown", number, to) for to in _approvers_chats(run, call)]
                _skip(change, () if call.follow_up else run.turn_calls(run.frame), "after_unknown")
    _go_on(change)


def _go_on(change: Change) -> None:
    run = change.run
    if run.stopping and not any(call.state == "running" and not call.follows for call in run.open_calls()):
        end(change, "cancelled")
    elif not run.ended:
        send_requests(change)


def _approvers_chats(run: Run, call: Call) -> list[Destination]:
    return routing.destinations(run, (Seat(address=person.id) for person in run.approvers(call)))


def resolve(change: Change, event: events.Resolved) -> Refused | None:
    run, call = change.run, change.run.call(event.call)
    if not can_be_resolved(call):
        return WRONG_STATE
    change.record("resolved", call, event.by, status="done" if event.done else "not-done", comment=event.note)
    outcome = Outcome(status="failed", detail=event.note, reason=Reason(code="resolved"), by=event.by.name)
    conclude(change, call, outcome.but(status="ran", detail=dumps(event.note)) if event.done else outcome, tell=False)
    change.outbox += [
        Notice("resolved", call.number, to) for to in (None, *_approvers_chats(run, call)) if to != SameChat()
    ]
    _go_on(change)
    return None


def can_be_resolved(call: Call) -> bool:
    """Its outcome is unknown, or it is open, as after a restore from a backup."""
    return call.outcome.status == "unknown" if call.outcome else call.state != "entered" and call.kind != "review"


def _note_late_result(change: Change, call: Call, result: Result) -> None:
    """A worker that was given up for dead, or a slow caller, knows what happened after all."""
    before = call.outcome
    if not before or not isinstance(result, Outcome) or result.status in ("unknown", before.status) or call.tries != 1:
        return
    if before.status == "unknown" or before.is_resolved:
        call.outcome = result
        change.record("outcome", call, status=result.status, detail=result, late=True)
        change.outbox.append(Notice("late_result", call.number))


def _skip(change: Change, calls: Sequence[Call], because: ReasonCode) -> None:
    for call in calls:
        if not call.outcome:
            conclude(change, call, Outcome(status="skipped", reason=Reason(code=because)))


def deny(change: Change, call: Call, rule: ResolvedRule) -> None:
    conclude(change, call, Outcome(status="denied", detail=rule.reason, reason=rule.because))


def conclude(change: Change, call: Call, outcome: Outcome, tell: bool = True) -> None:
    call.outcome, call.delay, call.held = outcome, None, None
    if call.request and call.request.status in ("unsent", "pending"):
        call.request = call.request.but(status="withdrawn")
    change.record("outcome", call, status=outcome.status, detail=outcome)
    if tell and change.run.has_a_known_requester:
        change.run.untold.append(call.number)


def answer(change: Change, event: events.Answered) -> None:
    """The agent on top has finished: its answer goes to the agent below, or to the requester."""
    run, text, failed = change.run, event.text, event.failed
    if run.ended:
        return
    _keep_secret(run, event.secrets)
    if len(run.frames) == 1:
        run.reply_data, run.forgotten = event.provider_data, run.forgotten or event.forget
        end(change, "failed" if failed else "answered", text)
        return
    _skip(change, run.turn_calls(run.frame), "agent_stopped")
    run.frames.pop()
    entered = next(call for call in run.open_calls() if call.state == "entered" and run.frame_of(call) is run.frame)
    conclude(
        change, entered, Outcome(status="failed", detail=text) if failed else Outcome(status="ran", detail=dumps(text))
    )
    send_requests(change)


def cancel(change: Change, by: Person) -> Refused | None:
    """Withdraw all that has not started. A call that is running finishes first."""
    run = change.run
    ready = [call for call in run.open_calls() if call.state == "ready" and not call.follows]
    if (run.ended or run.stopping) and not ready:
        return WRONG_STATE
    change.record("cancelled", by=by)
    for call in ready:
        conclude(change, call, Outcome(status="cancelled", by=by.name))
    run.stopping |= not run.ended
    _go_on(change)
    return None


def cancel_one(change: Change, by: Person, number: int) -> Refused | None:
    """The rest of its turn goes on without it."""
    call = change.run.call(number)
    if call.outcome or call.state != "ready" or call.follows:
        return WRONG_STATE
    change.record("cancelled", call, by)
    conclude(change, call, Outcome(status="cancelled", by=by.name))
    _go_on(change)
    return None


def cut_short(change: Change, call: Call) -> None:
    match call.state:
        case "running":
            conclude(change, call, Outcome(status="unknown", reason=Reason(code="interrupted")))
        case "entered":
            conclude(change, call, Outcome(status="failed", reason=Reason(code="ended_before_answer")))
        case "ready":
            _skip(change, [call], "run_ended")


def end(change: Change, ending: Ending, reply: str = "") -> None:
    run = change.run
    if run.ended:
        return
    for call in (call for call in run.open_calls() if not call.follow_up):
        cut_short(change, call)
    run.ended, run.ended_at, run.reply, run.deadline = ending, change.now, reply, None
    # Only now is every sensitive value in the message known, and so masked.
    change.record("ended", by=run.requester, status=ending, message=run.quote, files=run.own_files)
    change.outbox.append(Notice("reply"))
