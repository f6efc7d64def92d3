"""What a click does: it moves a request, and the call follows."""

from flows import limits
from flows.core.model import facts, masking, routing
from flows.core.model import request as requests
from flows.core.model.destinations import Requester
from flows.core.model.evaluation import Evaluation
from flows.core.model.reasons import Refused
from flows.core.model.request import Decision, Question, Request
from flows.core.model.run import Call, Outcome
from flows.core.signals.events import Click, Clicked, ClickedAll, QuestionAnswered, Reassigned, Reevaluated
from flows.core.signals.jobs import SyncCards, TypedInput
from flows.core.signals.notices import Notice
from flows.core.transitions import calls, decisions, questions, reevaluation, substitutes, timers
from flows.core.transitions.change import Card, Change
from flows.core.transitions.decisions import Counted
from flows.text import without_invisibles

_NOT_OFFERED, _TOO_LONG = Refused("not_offered"), Refused("too_long")


def click(change: Change, event: Clicked) -> Refused | None:
    """Count a reviewer's answer, or say why not."""
    is_current = _catch_up(change, event.reevaluated)
    return _decide(change, event, is_current)


def click_all(change: Change, event: ClickedAll) -> Refused | None:
    is_current = _catch_up(change, event.reevaluated)
    refusals = {each.click.call: refused for each in event.clicks if (refused := _decide(change, each, is_current))}
    return Refused("some", by_call=refusals) if refusals else None


def _catch_up(change: Change, reevaluated: Reevaluated | None) -> bool:
    """False if the evaluation is out of date."""
    is_current = not reevaluated or reevaluation.apply(change, reevaluated)
    timers.fire_timers(change)  # A request past its time has expired, whether or not the timer has fired.
    return is_current


def _decide(change: Change, event: Clicked, is_current: bool) -> Refused | None:
    run, answer = change.run, event.click
    call, comment = run.call(answer.call), answer.comment.strip()
    assert call.request
    if len(comment) > limits.COMMENT_CHARS:
        return _TOO_LONG
    if answer.verdict == "ask":
        return _ask(change, call, Question(by=event.by, text=comment))
    # Their card was left alone, so their question may still be in its input.
    was_a_question = any((each.by.id, each.text) == (event.by.id, comment) for each in call.request.questions)
    decision = Decision(
        by=event.by,
        verdict=answer.verdict,
        at=change.now,
        comment="" if was_a_question else comment,
        remember=answer.remember and call.terms.remember,
        draft=event.redraft,
    )
    edit = event.edit if isinstance(event.edit, Evaluation) else None
    verdict = decisions.decide(call.request, run.requester, decision, edit)
    if isinstance(verdict, Counted) or verdict.why == "not_yet":
        verdict = answer.outdated(run, call) or verdict
    if isinstance(verdict, Counted) and isinstance(event.edit, Refused):
        verdict = event.edit
    if isinstance(verdict, Counted) and answer.verdict == "approve" and (call.delay or not is_current):
        verdict = Refused("try_again")
    is_silent = answer.verdict == "approve" and not without_invisibles(decision.comment).strip()
    if isinstance(verdict, Counted) and is_silent and verdict.request.needs_a_comment:
        verdict = Refused("no_comment")
    if isinstance(verdict, Counted) and answer.verdict == "approve":
        verdict = _on_the_cards_facts(call.request, answer, verdict)
    match verdict:
        case Refused(why):
            if why in ("emptied", "drifted"):
                _ask_to_confirm(change, call, event, verdict.names if why == "emptied" else answer.confirmed)
            elif why != "stranger":
                change.show(call)
            change.record("click_refused", call, event.by, detail=verdict)
            return verdict
        case Counted(request):
            _count(change, call, request, decision, edit, answer)
            return None


def _on_the_cards_facts(before: Request, answer: Click, counted: Counted) -> Counted | Refused:
    """An approval counts for the facts that its card showed. Numbers that have drifted since are shown once."""
    shown, after = before.facts_of(answer.edition), counted.request
    if not answer.saw_drift and (shown is None or facts.drifted(shown, before.current)):
        return Refused("drifted", earlier=facts.drifted(shown or {}, before.current))
    if after.status == "approved" and answer.edition != before.edition and after.versions == before.versions:
        return Counted(after.but(approved_facts=facts.covered(after.current) | (shown or {})))
    return counted


def _ask(change: Change, call: Call, question: Question) -> Refused | None:
    assert call.request
    run = change.run
    verdict = questions.ask(call.request, run.requester, question) if routing.may_ask(run, call) else _NOT_OFFERED
    if isinstance(verdict, Refused):
        change.record("click_refused", call, question.by, detail=verdict)
        return verdict
    if verdict.request != call.request:
        call.request = verdict.request
        call.audience += () if Requester() in call.audience else (Requester(),)
        change.record("questioned", call, question.by, comment=question.text)
    return None


def reassign(change: Change, event: Reassigned) -> Refused | None:
    is_current, run = _catch_up(change, event.reevaluated), change.run
    call, substitution = run.call(event.call), event.substitution
    assert call.request
    if len(substitution.comment) > limits.COMMENT_CHARS:
        return _TOO_LONG
    verdict = substitutes.reassign(call.request, run.requester, substitution)
    if (
        event.by.same_as(substitution.absent) and substitution not in call.request.reassigned
    ):  # It is no longer theirs to move.
        verdict = requests.refusal(call.request, run.requester, event.by) or verdict
    if isinstance(verdict, Counted) and (call.delay or not is_current):
        verdict = Refused("try_again")
    if isinstance(verdict, Refused):
        change.record("click_refused", call, event.by, detail=verdict)
        return verdict
    if verdict.request != call.request:
        call.request = verdict.request
        change.record(
            "reassigned",
            call,
            event.by,
            person=substitution.absent,
            substitute=substitution.by,
            comment=substitution.comment,
        )
    return None


def answer_question(change: Change, event: QuestionAnswered) -> Refused | None:
    timers.fire_timers(change)
    run, text = change.run, masking.mask_card_numbers(event.text.strip())
    call = run.call(event.call)
    assert call.request
    if not event.by.same_as(run.requester):
        return Refused("not_the_requester")
    if len(text) > limits.COMMENT_CHARS:
        return _TOO_LONG
    if isinstance(verdict := questions.answer(call.request, event.question, text), Refused):
        return verdict
    if verdict.request != call.request:
        call.request = verdict.request
        change.record("answered", call, event.by, comment=text, question=event.question)
        reviewers = routing.destinations(run, routing.asked(run, call))
        change.outbox += [Notice("answer", call.number, to, event.question) for to in reviewers]
    return None


def _ask_to_confirm(change: Change, call: Call, event: Clicked, emptied: tuple[str, ...]) -> None:
    run, answer = change.run, event.click
    assert call.request
    shown = call.request.facts_of(answer.edition)
    entered = TypedInput(
        inputs=dict(answer.inputs or {}),
        emptied=emptied,
        comment=answer.comment.strip(),
        remember=answer.remember,
        revision=call.request.revision,
        has_no_inputs=answer.inputs is None,
        earlier_facts=facts.drifted(shown or {}, call.evaluation),
        saw_drift=answer.saw_drift or answer.edition != call.request.edition,
    )
    seats = [seat for seat in routing.asked(run, call) if event.by.has(seat.address)]
    for to in routing.destinations(run, seats)[:1]:
        change.outbox.append(SyncCards.of(run, call.number, to, also_in=event.chat.id, to_confirm=entered))


def _count(
    change: Change, call: Call, request: Request, decision: Decision, edit: Evaluation | None, answer: Click
) -> None:
    run = change.run
    assert call.request
    needs = requests.needs(call.request, run.requester)
    stages_before = {(need.rule, need.stage.position) for need in needs}
    stage = next(need.stage for need in needs if any(decision.by.has(seat.address) for seat in need.seats))
    before, call.request = call.request, request
    if edit:
        change.record("edited", call, decision.by, args=edit.action, **calls.grounds(edit))
    change.record(
        "decided",
        call,
        decision.by,
        verdict=decision.verdict,
        stage=stage.label,
        stage_number=stage.position + 1,
        on_behalf_of=request.decisions[-1].on_behalf_of,
        comment=decision.comment,
        draft=decision.draft,
        remember=decision.remember or None,
        checklist=answer.listed or None,
        shown=Card(before, before.facts_of(answer.edition) or {}),
        digest=run.digest(call),
        status=request.status,
        waited=round(change.now - request.opened_at, 3),
    )
    if request.status == "rejected" or request.status == "changes":
        calls.conclude(change, call, Outcome(status=request.status, detail=decision.comment, by=decision.by.name))
    elif request.status == "pending":
        calls.deny_if_nobody_is_left(change, call)
        if not call.outcome and (edit or not requests.open_stages(request, run.requester) <= stages_before):
            calls.record_asked(change, call, "asked", before)
