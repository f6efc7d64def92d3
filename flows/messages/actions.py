"""What people are told about an action. It comes from stored facts, never from the model's prose."""

from collections.abc import Iterator, Sequence

from flows import values
from flows.config.placeholders import PLACEHOLDER
from flows.core.model.people import Person
from flows.core.model.request import Decision, Request
from flows.core.model.run import Call, OutcomeStatus, Run
from flows.core.signals.jobs import Tone
from flows.core.transitions import questions
from flows.messages import reasons, times
from flows.messages.changes import edited_parts
from flows.messages.language import Plural, Sentence, listed, quoted
from flows.messages.shown import InASentence, Values, subject
from flows.text import one_line, sentence

_DONE, _NOT_DONE, _FAILED = Sentence("Done"), Sentence("Not done"), Sentence("Failed")
_UNKNOWN, _ANSWERED, _SENT, _NOT_SENT = (
    Sentence("Outcome unknown"),
    Sentence("Answered"),
    Sentence("Sent"),
    Sentence("Not sent"),
)
_HEADS: dict[OutcomeStatus, Sentence] = {"ran": _DONE, "failed": _FAILED, "unknown": _UNKNOWN}
_SCHEDULED, _UNDONE, _NOT_UNDONE = Sentence("Scheduled"), Sentence("Undone"), Sentence("Not undone")
_REVIEW_HEADS = {"reviewed": Sentence("Reviewed"), "rejected": Sentence("Flagged")}
_NOT_REVIEWED, _FLAGGED_BY = Sentence("Not reviewed"), Sentence("{names} flagged it")
_TO_BE_REVIEWED, _ASKED_BY = Sentence("It ran without approval, and may be reviewed."), Sentence("{name} asked for it.")
_ONLY_ANSWERED = Sentence("Only the receipts of the other agent's own actions say what it did.")
_CHECK_FIRST = Sentence(
    "It may or may not have happened, and I will not try again. Check before you repeat it (reference {id})."
)
_CANCELLED = Sentence("{name} cancelled it.")
_RECORDED = {
    True: Sentence("{name} recorded that it was done: {note}"),
    False: Sentence("{name} recorded that it was not done: {note}"),
}
_REPORTED = Sentence("{name} reports: {summary}")
_APPROVED, _REJECTED = Plural("{names} approved", "{names} approved"), Sentence("{names} rejected it")
_WANTS_CHANGES = Sentence("{names} asked for changes")
_EDITED = Plural("{names} changed {changes}", "{names} changed {changes}")
_EDITED_AND_APPROVED = Sentence("{names} changed {changes}, and approved")
_CHANGE, _CHANGE_FROM = Sentence("the {label:lower} from {old} to {new}"), Sentence("the {label:lower} from {old}")
_BY_A_RULE, _COVERED = Sentence("A rule approved it."), Sentence("An earlier approval by {names} covered it.")

_UNDER_WAY, _HANDED_OVER = Sentence("It is under way."), Sentence("The other agent is working on it.")
_IN_LINE = Sentence("It waits for others like it, which are done one at a time.")
_DELAYED = Sentence("It waits, because its details cannot be looked up just now. I keep trying.")
_QUESTIONED = Sentence("It waits for an answer to the question of {names}.")
_FOR_THE_CALLER = Sentence("Approved. {name} can now carry it out.")
_FOR_THE_REST = Sentence("Approved. It is carried out once the requests that came with it are answered.")
_NEXT, _CLEARED = Sentence("It is next."), Sentence("Approved. It is being carried out.")
_REMINDER = Sentence("Reminder: {subject}, from {name}, still waits for you. Type pending to see it.")
_UNANSWERED = Sentence(
    "Reminder: {subject} waits for your answer to the question of {names}. Use that question's card."
)
_THROUGH = Sentence("{name}, through {caller}")
_ON_BEHALF_OF = Sentence("{name} (on behalf of {absent})")
STILL_WAITING = Plural("Reminder: {count} request still waits for you", "Reminder: {count} requests still wait for you")
STUCK_LOOK_UP, STUCK_UNREACHED = Sentence("A look-up keeps failing."), Sentence("Too few reviewers can be reached.")
STUCK_UNDO, STUCK_UNANSWERED = Sentence("Its undo keeps failing."), Sentence("{name} has yet to answer a question.")
STUCK_AWAY = Sentence("Its reviewers are away, and nobody may stand in.")
STUCK_LONG = Sentence("It has waited for the same people for over {days} days.")
_YOU_APPROVED = Sentence("You approved this for {name}.")
_NOW_KNOWN = Sentence("Its outcome is now known.")
_ANSWER = Sentence("{subject}: {reviewer} asked {question} {requester} answers: {answer}")


def tone(call: Call) -> Tone:
    if not call.outcome:
        return "later"
    if call.outcome.status == "ran" and _is_handoff(call):  # It has answered, whatever became of its actions.
        return "neutral"
    return "done" if call.outcome.status == "ran" else "unknown" if call.outcome.status == "unknown" else "not_done"


def head(call: Call) -> str:
    """The outcome in a word or two."""
    assert call.outcome
    status = call.outcome.status
    if call.kind == "review":
        return _REVIEW_HEADS.get(status, _NOT_REVIEWED)()
    if call.kind == "undo":
        return _UNDONE() if status == "ran" else _NOT_UNDONE()
    if call.is_draft:
        return _SENT() if status == "ran" else _NOT_SENT()
    return _ANSWERED() if status == "ran" and _is_handoff(call) else _HEADS.get(status, _NOT_DONE)()


def _is_handoff(call: Call) -> bool:
    return bool(call.evaluated and call.evaluated.action.traits.wording == "handoff")


def why(run: Run, call: Call) -> str:
    """What there is to say about the outcome, besides what the reviewers did."""
    outcome = call.outcome
    assert outcome
    done = outcome.status == "ran"
    if outcome.is_resolved:
        note = run.mask(values.loads(outcome.detail) if done else outcome.detail)
        return _RECORDED[done](name=one_line(outcome.by), note=quoted(note))
    if done and run.performed_by == "caller" and (summary := values.loads(outcome.detail)):
        return _REPORTED(name=asker(run), summary=quoted(run.mask(summary)))
    if done or outcome.status in ("rejected", "changes", "reviewed"):
        return _ONLY_ANSWERED() if done and _is_handoff(call) else ""
    if outcome.status == "cancelled":
        return _CANCELLED(name=one_line(outcome.by))
    cause = one_line(run.mask(reasons.plainly(outcome)), 600)
    check = _CHECK_FIRST(id=run.request_id(call)) if outcome.status == "unknown" else ""
    starts_with_a_word = cause.partition(" ")[0].isalpha()
    return _joined(cause and sentence(cause[0].upper() + cause[1:] if starts_with_a_word else cause), check)


def ending(run: Run, call: Call) -> str:
    return _joined(f"{head(call)}.", why(run, call), times.about_its_undo(run, call))


def is_told(call: Call) -> bool:
    """Whether the requester gets a receipt for it."""
    assert call.outcome
    status = call.outcome.status
    if not call.evaluated:
        return status == "failed"
    if call.kind == "review":
        return status == "rejected"
    if status == "ran":
        is_logged = call.terms.do in ("log", "review") and not call.is_draft
        has_times = bool(call.follow_up or call.evaluation.timing.undo)
        return call.terms.notify_requester and (call.protected or is_logged or has_times)
    return True


def receipt(run: Run, call: Call) -> str:
    """One line."""
    undo = times.about_its_undo(run, run.call(call.follows) if call.kind == "review" else call)
    return _joined(f"{head(call)}: {subject(run, call)}.", *_account(run, call), why(run, call), undo)


def scheduled(run: Run, call: Call) -> str:
    return _joined(f"{_SCHEDULED()}: {subject(run, call)}.", *_account(run, call), times.holdup(call))


def flagged(run: Run, review: Call) -> str:
    """For an auditor."""
    return _joined(receipt(run, review), _ASKED_BY(name=asker(run)), f"({run.request_id(run.call(review.follows))})")


def _account(run: Run, call: Call) -> Iterator[str]:
    """Who decided, and what they changed and said."""
    request = call.request
    if call.granted_by:
        yield _COVERED(names=names(run.approvers(call)))
    elif request and request.status in ("rejected", "changes"):
        last = request.decisions[-1]
        did = _FLAGGED_BY if call.kind == "review" else _REJECTED if last.verdict == "reject" else _WANTS_CHANGES
        yield _commented(run, call, did(names=deciders([last])), last)
    elif request and request.status == "approved":
        yield from approvals(run, call, request.approvals)
    elif call.evaluated and call.terms.do == "log" and call.tries:
        yield _BY_A_RULE()
    elif call.evaluated and call.terms.do == "review" and call.tries:
        yield _TO_BE_REVIEWED()


def approvals(run: Run, call: Call, given: list[Decision]) -> Iterator[str]:
    assert call.request
    changes = _changes(run, call, in_title=True)
    if changes and len(given) == 1 and _editors(call.request) == [given[0].by]:
        yield _commented(run, call, _EDITED_AND_APPROVED(names=deciders(given), changes=changes), given[0])
        return
    yield edits(run, call)
    spoke = [each for each in given if each.comment][-5:]
    if silent := [each for each in given if each not in spoke]:
        yield _APPROVED(len(silent), names=deciders(silent)) + "."
    yield from (_commented(run, call, _APPROVED(1, names=deciders([each])), each) for each in spoke)


def _commented(run: Run, call: Call, did: str, decision: Decision) -> str:
    """A comment on a draft could quote it."""
    return f"{did}: {quoted(run.mask(decision.comment))}" if decision.comment and not call.is_draft else f"{did}."


def edits(run: Run, call: Call) -> str:
    assert call.request
    changes, editors = _changes(run, call), _editors(call.request)
    return _EDITED(len(editors), names=names(editors), changes=changes) + "." if changes and editors else ""


def _editors(request: Request) -> list[Person]:
    return list(dict.fromkeys(decision.by for decision in request.decisions if decision.edited))


def _changes(run: Run, call: Call, in_title: bool = False) -> str:
    """With `in_title`, a new value that the title has is not repeated."""
    assert call.request
    if call.is_draft or len(call.request.versions) == 1:
        return ""
    first, last = Values(run, call.request.versions[0]), Values(run, call.request.current)
    labels, titled = last.labels("args", {**first.args, **last.args}), PLACEHOLDER.findall(call.terms.title)

    def change(name: str) -> str:
        path, before, now = f"args.{name}", first.args.get(name), last.args.get(name)
        old, new = run.mask(first.flat(path, before)), run.mask(last.flat(path, now))
        is_titled = in_title and path in titled and new == last.short(path, now, 60)
        old, new = edited_parts(old, new)
        return (_CHANGE_FROM if is_titled else _CHANGE)(label=InASentence(one_line(labels[name], 60)), old=old, new=new)

    return listed(change(name) for name in labels if first.args.get(name) != last.args.get(name))


def holdup(run: Run, call: Call) -> str:
    """Why a call has no outcome yet. Empty if it only waits for its reviewers."""
    if why_later := times.holdup(call):
        return why_later
    if call.state != "ready":
        return _UNDER_WAY() if call.state == "running" else _HANDED_OVER()
    if call.delay:
        return _DELAYED()
    if call.request and call.request.status == "pending":
        asking = [each.by for each in questions.awaited(call.request, run.requester)]
        return _QUESTIONED(names=names(asking)) if asking else ""
    return _IN_LINE() if call.lock else approved(run, call) if call.is_cleared else _NEXT()


def approved(run: Run, call: Call) -> str:
    if why_later := times.holdup(call):
        return why_later
    if run.performed_by == "caller":
        return _FOR_THE_CALLER(name=asker(run))
    others = (run.call(number) for number in run.turn_of(call))
    waits = call.waits_for_all and any(not each.outcome and not each.is_cleared for each in others)
    return _FOR_THE_REST() if waits else _CLEARED()


def reminder(run: Run, call: Call) -> str:
    return _REMINDER(subject=subject(run, call), name=asker(run))


def unanswered(run: Run, call: Call) -> str:
    assert call.request
    asking = [each.by for each in questions.awaited(call.request, run.requester)]
    return _UNANSWERED(subject=subject(run, call), names=names(asking))


def for_approvers(run: Run, call: Call) -> str:
    return f"{head(call)}: {subject(run, call)}. {_YOU_APPROVED(name=asker(run))} {why(run, call)}"


def late_result(run: Run, call: Call) -> str:
    return _joined(f"{head(call)}: {subject(run, call)}.", _NOW_KNOWN(), why(run, call))


def resolved(run: Run, call: Call) -> str:
    return f"{head(call)}: {subject(run, call)}. {why(run, call)}"


def delayed(run: Run, call: Call) -> str:
    return f"{subject(run, call)}: {_DELAYED() if call.delay else times.holdup(call)}"


def explained(run: Run, call: Call, number: int) -> str:
    assert call.request
    question = call.request.questions[number - 1]
    return _ANSWER(
        subject=subject(run, call),
        reviewer=names([question.by]),
        question=quoted(run.mask(question.text)),
        requester=names([run.requester]),
        answer=quoted(run.mask(question.answer)),
    )


def asker(run: Run) -> str:
    if run.caller and run.is_signed_in:
        return _THROUGH(name=one_line(run.requester.name), caller=run.caller.name)
    return one_line(run.caller.name if run.caller else run.requester.name)


def names(people: list[Person]) -> str:
    return listed(one_line(person.name, 80) for person in people)


def deciders(decisions: Sequence[Decision]) -> str:
    return listed(
        _ON_BEHALF_OF(name=names([each.by]), absent=names([each.on_behalf_of]))
        if each.on_behalf_of
        else names([each.by])
        for each in decisions
    )


def _joined(*parts: str) -> str:
    return " ".join(filter(None, parts))
