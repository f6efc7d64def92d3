"""What people are told about an action. It comes from stored facts, never from the model's prose."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from flows import values
from flows.core.people import Person
from flows.core.request import Request, needs
from flows.core.run import Call, Outcome, OutcomeStatus, Run
from flows.messages import reasons
from flows.text import listed, one_line, sentence


@dataclass(frozen=True)
class Wording:
    """The sentences that differ by kind of action. A kind chooses its set in its traits."""

    name: str = "{name}"
    title: str = "Approve {name}?"
    target: str = "{target}"
    ran: str = "{subject} ran."
    not_run: str = "It did not run."
    quotes_arguments: bool = True
    receipts: Mapping[OutcomeStatus, str] = field(default_factory=dict)  # In place of the usual ones.


_WORDINGS = {
    "call": Wording(),
    "handoff": Wording(  # That the other agent has answered says nothing about what it did.
        name="the hand-off to {name}",
        target="Hands off to {target}",
        ran="The other agent has answered. Only the receipts of its own actions say what it did.",
    ),
    "reply": Wording(  # Without the draft, and without a comment, which could quote it.
        title="Review this reply",
        ran="{subject} was sent.",
        not_run="It was not sent.",
        quotes_arguments=False,
        receipts={
            "ran": "{approvers} approved the reply.",
            "changes": "{by} asked for changes to the reply.",
            "rejected": "{by} rejected the reply.",
        },
    ),
}
_RECEIPTS: dict[OutcomeStatus, str] = {
    "rejected": "{by} rejected {name}{comment}. {not_run}",
    "expired": "The request for {name} expired: {cause}. {not_run}",
    "cancelled": "{by} cancelled {name}. {not_run}",
    "duplicate": "The same {name} is already waiting for review, so nobody was asked again.",
    "denied": "{name} was denied: {sentence} {not_run}",
    "invalid": "{name} was denied: {sentence} {not_run}",
    "skipped": "{name} was skipped, because {cause}. {not_run}",
}
_ENDINGS: dict[OutcomeStatus, str] = {
    "failed": "{subject} failed: {sentence}",
    "unknown": (
        "{subject} started, but the outcome is unknown: {cause}. It may or may not have happened, and it will not be"
        " tried again. Check before you repeat it (run {run})."
    ),
    "rejected": "{not_run}",
    "changes": "{not_run}",
    "cancelled": "Cancelled by {by}. {not_run}",
    "expired": "Expired: {cause}. {not_run}",
    "denied": "Denied: {sentence} {not_run}",
    "invalid": "Denied: {sentence} {not_run}",
    "duplicate": "Denied: {sentence} {not_run}",
    "skipped": "Skipped, because {cause}. {not_run}",
}


def wording(call: Call) -> Wording:
    return _WORDINGS[call.judged.action.traits.wording if call.judged else "call"]


def called(call: Call) -> str:
    return wording(call).name.format(name=call.judged.action.called if call.judged else call.name)


def _filled(template: str, run: Run, call: Call, outcome: Outcome, subject: str = "It") -> str:
    cause = "" if outcome.status == "ran" else one_line(run.mask(reasons.cause(outcome)), 600)
    return template.format(
        name=called(call),
        subject=subject,
        by=one_line(outcome.by),
        approvers=names(run.approvers(call)),
        cause=cause,
        sentence=sentence(cause),
        comment=f': "{cause}"' if cause else "",
        not_run=wording(call).not_run,
        run=run.id,
    )


def receipt(run: Run, call: Call) -> str:
    """What the requester reads when a call has its outcome. Empty where there is nothing to tell."""
    outcome = call.outcome
    assert outcome
    if not call.judged:
        return ending(run, call, subject=call.name) if outcome.status == "failed" else ""
    if outcome.status == "ran" and not (call.terms.notify_requester and (call.protected or call.terms.do == "log")):
        return ""
    if own := wording(call).receipts.get(outcome.status):
        return _filled(own, run, call, outcome) if call.protected else ""
    if outcome.status in _RECEIPTS:
        account = _filled(_RECEIPTS[outcome.status], run, call, outcome)
    elif approval := _approval(run, call):
        account = f"{approval} {ending(run, call)}"
    else:
        account = ending(run, call, subject=called(call))
    return "\n".join(filter(None, [account, brief(run, call)]))


def _approval(run: Run, call: Call) -> str:
    name = called(call)
    if call.granted_by:
        return f"An earlier approval by {names(run.approvers(call))} covered {name}."
    if call.request:
        return f"{names(run.approvers(call))} approved {name}. {run.mask(edits(call.request))}".strip()
    return f"A rule approved {name}." if call.terms.do == "log" else ""


def edits(request: Request) -> str:
    first, last = request.versions[0].action.shown_args, request.current.action.shown_args
    if not (changed := [name for name in {**first, **last} if first.get(name) != last.get(name)]):
        return ""
    editors = names([decision.by for decision in request.decisions if decision.edited])
    changes = (f"{name} from {_short(first.get(name))} to {_short(last.get(name))}" for name in changed)
    return f"{editors} changed {listed(changes)}."


def ending(run: Run, call: Call, subject: str = "It") -> str:
    """How an action ended, in the same words for the requester and on the card."""
    assert call.outcome
    if call.outcome.is_resolved:
        done = call.outcome.status == "ran"
        note = one_line(run.mask(values.loads(call.outcome.detail) if done else call.outcome.detail), 600)
        return f'{one_line(call.outcome.by)} recorded that it was {"done" if done else "not done"}: "{note}".'
    return _filled(_ENDINGS.get(call.outcome.status, wording(call).ran), run, call, call.outcome, subject)


def brief(run: Run, call: Call) -> str:
    """Enough of the arguments to tell two calls of one tool apart."""
    args = call.judgement.action.shown_args if wording(call).quotes_arguments else {}
    return one_line(
        ", ".join(f"{name}: {_short(run.mask(values.spelled(value)))}" for name, value in args.items()), 200
    )


def described(run: Run, call: Call) -> str:
    details = brief(run, call)
    return called(call) + (f" ({details})" if details else "")


def holdup(run: Run, call: Call) -> str:
    """Why a call has no outcome yet."""
    if call.state != "ready":
        return "is running" if call.state == "running" else "waits for the agent that it handed off to"
    if call.lock:
        return "waits for the calls ahead of it, which run one at a time"
    if call.delay:
        return f"waits until it can be checked again ({one_line(run.mask(call.delay.cause))})"
    if call.request and call.request.status == "pending":
        wanted = (
            f"{need.missing} of {listed((seat.address for seat in need.seats), 'or')}"
            for need in needs(call.request, run.requester)
        )
        return f"waits for {listed(wanted)}"
    if run.performed_by == "caller":
        return f"waits for {asker(run)} to claim it"
    return "is approved, and waits for the rest of its turn" if run.approvers(call) else "waits for its turn"


def reminder(run: Run, call: Call) -> str:
    return f"Reminder: {described(run, call)} from {asker(run)} still waits for you. Type pending to see it."


def unknown_for_approvers(run: Run, call: Call) -> str:
    return f"You approved {described(run, call)} for {asker(run)}. {ending(run, call)}"


def late_result(run: Run, call: Call) -> str:
    return f"The outcome of {described(run, call)} is now known. {ending(run, call)}"


def delayed(run: Run, call: Call) -> str:
    return f"{described(run, call)} is approved, but cannot be checked just now. It has not started, and I keep trying."


def resolved(run: Run, call: Call) -> str:
    return f"About {described(run, call)} for {asker(run)}: {ending(run, call)}"


def asker(run: Run) -> str:
    return one_line(run.caller.name if run.caller else run.requester.name)


def names(people: list[Person]) -> str:
    return listed(one_line(person.name, 80) for person in people)


def _short(value: object) -> str:
    return "nothing" if value in (None, "") else one_line(values.spelled(value), 60)
