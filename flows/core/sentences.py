"""What people are told about an action. It comes from stored facts, never from the model's prose."""

from flows import values
from flows.core.people import Person
from flows.core.request import Need, Request, Why, needs
from flows.core.run import Call, Outcome, Run
from flows.text import listed, one_line, sentence

NOT_RUN = "It did not run."
CANCELLED = "The run was cancelled."
INTERRUPTED = "the bot stopped while it was running"
AFTER_UNKNOWN = "an earlier call in the same turn has an unknown outcome"
BROKEN = "Something went wrong on my side, and I have stopped working on your message. Run {run} is on record."
MODEL_FAILED = "I could not finish, because {cause}. Nothing more will run for this message."
OUT_OF_TURNS = "I stopped after {turns} turns without reaching an answer. Nothing more will run for this message."
CUT_OFF = "{text}…\n\n(The model's answer was cut off here, at its limit of length.)"
FLOW_GONE = "That agent is no longer part of this bot."
WITHHELD = "No reply was approved after {attempts} attempts, so I am not sending one."
NOT_APPROVED = "This reply was not approved by a reviewer:\n\n{draft}"
NOT_A_REQUESTER = "You are not among the people who may use this bot. Type whoami for the IDs that its owner needs."
HOLDS_A_SECRET = "There is a sensitive value in {names}, which a reviewer must see whole. Leave it out"
BAD_EDIT = "Nothing was decided. {cause}"
TOO_SLOW = "Checking this request took too long, so nothing was decided. Try again."
NO_SUCH_REQUEST = "This request is no longer on record, so nothing was decided."


def receipt(run: Run, call: Call) -> str:
    """What the requester reads when a call has its outcome. Empty where there is nothing to tell."""
    outcome = call.outcome
    assert outcome
    if not call.judged:
        return ending(run, outcome, subject=call.name) if outcome.status == "failed" else ""
    ordinary = outcome.status == "ran"
    if ordinary and not (call.terms.notify_requester and (call.protected or call.terms.do == "log")):
        return ""
    if call.judgement.action.kind == "draft":
        return _draft_receipt(run, call, outcome)
    return "\n".join(filter(None, [_account(run, call, outcome), brief(run, call)]))


def _account(run: Run, call: Call, outcome: Outcome) -> str:
    name = call.judgement.action.called
    detail = one_line(run.mask(outcome.detail), 600)
    match outcome.status:
        case "ran" | "failed" | "unknown":
            if approval := _approval(run, call):
                return f"{approval} {ending(run, outcome)}"
            return ending(run, outcome, subject=name)
        case "rejected" | "changes":
            reason = f': "{detail}"' if detail else ""
            return f"{one_line(outcome.by)} rejected {name}{reason}. {NOT_RUN}"
        case "expired":
            return f"The request for {name} expired: {detail}. {NOT_RUN}"
        case "cancelled":
            return f"{one_line(outcome.by)} cancelled {name}. {NOT_RUN}"
        case "duplicate":
            return f"The same {name} is already waiting for review, so nobody was asked again."
        case "denied" | "invalid":
            return f"{name} was denied: {sentence(detail)} {NOT_RUN}"
        case "skipped":
            return f"{name} was skipped, because {detail}. {NOT_RUN}"


def _draft_receipt(run: Run, call: Call, outcome: Outcome) -> str:
    """Without the draft, and without a comment, which could quote it."""
    match outcome.status:
        case "ran":
            return f"{names(run.approvers(call))} approved the reply." if call.protected else ""
        case "changes":
            return f"{one_line(outcome.by)} asked for changes to the reply."
        case "rejected":
            return f"{one_line(outcome.by)} rejected the reply."
        case _:
            return _account(run, call, outcome).replace(NOT_RUN, "It was not sent.")


def _approval(run: Run, call: Call) -> str:
    name = call.judgement.action.called
    if call.granted_by:
        return f"An earlier approval by {names(run.approvers(call))} covered {name}."
    if call.request:
        return f"{names(run.approvers(call))} approved {name}. {run.mask(edits(call.request))}".strip()
    return f"A rule approved {name}." if call.terms.do == "log" else ""


def edits(request: Request) -> str:
    first, last = request.versions[0].action.shown_args, request.current.action.shown_args
    if not (changed := [name for name in last if first.get(name) != last[name]]):
        return ""
    editors = names([decision.by for decision in request.decisions if decision.edited])
    changes = (f"{name} from {_short(first.get(name))} to {_short(last[name])}" for name in changed)
    return f"{editors} changed {listed(changes)}."


def ending(run: Run, outcome: Outcome, subject: str = "It") -> str:
    """How an action ended, in the same words for the requester and on the card."""
    detail = one_line(run.mask(outcome.detail), 600)
    match outcome.status:
        case "ran":
            return f"{subject} ran."
        case "failed":
            return f"{subject} failed: {sentence(detail)}"
        case "unknown":
            return (
                f"{subject} started, but the outcome is unknown: {detail}. It may or may not have happened,"
                f" and it will not be tried again. Check before you repeat it (run {run.id})."
            )
        case "rejected" | "changes":
            return NOT_RUN
        case "cancelled":
            return f"Cancelled by {one_line(outcome.by)}. {NOT_RUN}"
        case "expired":
            return f"Expired: {detail}. {NOT_RUN}"
        case "denied" | "invalid" | "duplicate":
            return f"Denied: {sentence(detail)} {NOT_RUN}"
        case "skipped":
            return f"Skipped, because {detail}. {NOT_RUN}"


def brief(run: Run, call: Call) -> str:
    """Enough of the arguments to tell two calls of one tool apart."""
    action = call.judgement.action
    if action.kind == "draft":
        return ""
    pairs = (f"{name}: {_short(run.mask(values.spelled(value)))}" for name, value in action.shown_args.items())
    return one_line(", ".join(pairs), 200)


def described(run: Run, call: Call) -> str:
    details = brief(run, call)
    return call.judgement.action.called + (f" ({details})" if details else "")


def holdup(run: Run, call: Call) -> str:
    """Why a call has no outcome yet."""
    if call.state != "ready":
        return "is running" if call.state == "running" else "waits for the agent that it handed off to"
    if call.request and call.request.status == "pending":
        wanted = (
            f"{need.missing} of {listed((seat.address for seat in need.seats), 'or')}"
            for need in needs(call.request, run.requester)
        )
        return f"waits for {listed(wanted)}"
    if run.caller:
        return f"waits for {run.caller.name} to claim it"
    return "is approved, and waits for the rest of its turn" if run.approvers(call) else "waits for its turn"


def reminder(run: Run, call: Call) -> str:
    return f"Reminder: {described(run, call)} from {asker(run)} still waits for you. Type pending to see it."


def unknown_for_approvers(run: Run, call: Call) -> str:
    assert call.outcome
    return f"You approved {described(run, call)} for {asker(run)}. {ending(run, call.outcome)}"


def late_result(run: Run, call: Call, outcome: Outcome) -> str:
    return f"The outcome of {described(run, call)} is now known. {ending(run, outcome)}"


def asker(run: Run) -> str:
    return one_line(run.caller.name if run.caller else run.requester.name)


def nobody_left(need: Need, requester: Person) -> str:
    stage = need.stage
    if not stage.allow_self and all(requester.has(seat.address) for seat in stage.seats):
        return "The requester is the only reviewer, and may not approve their own request without allow_self"
    return (
        f"It needs {need.missing} more of {stage.label}, and {len(need.seats)} can be asked: nobody counts"
        " twice, and the requester does not count without allow_self"
    )


def refusal(run: Run, call: Call, why: Why) -> str:
    match why:
        case "stranger":
            return "You are not a reviewer of this request, so nothing was decided."
        case "own":
            return "You cannot decide your own request. Type cancel to withdraw it."
        case "counted":
            return "You have already approved this request. It still waits for someone else."
        case "not_yet":
            return "This request waits for other reviewers first. You get a card when it is your turn."
        case "outdated":
            return "This request has changed since that card was drawn, so nothing was decided. Read it again."
        case "not_offered":
            return "This request can only be approved or rejected."
        case "closed":
            return _already(run, call)


def _already(run: Run, call: Call) -> str:
    request = call.request
    assert request
    end = f" {ending(run, call.outcome)}" if call.outcome else ""
    match request.status:
        case "approved":
            return f"Already approved by {names(run.approvers(call))}.{end}"
        case "rejected":
            return f"Already rejected by {names([request.decisions[-1].by])}.{end}"
        case "changes":
            return f"Already answered: {names([request.decisions[-1].by])} asked for changes."
        case _:
            return f"This request is already closed.{end}"


def names(people: list[Person]) -> str:
    return listed(one_line(person.name, 80) for person in people)


def _short(value: object) -> str:
    return one_line(values.spelled(value), 60)
