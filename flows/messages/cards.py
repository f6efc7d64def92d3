"""The words on a request's card."""

from collections.abc import Iterator

from flows.core import request as requests
from flows.core.request import Decision, Request, Verdict
from flows.core.run import Run
from flows.text import listed, moment, one_line

BUTTONS: dict[Verdict, str] = {"approve": "Approve", "changes": "Request changes", "reject": "Reject"}
SUMMARY = "Approval needed: {name}"
CLOSED = "This card is closed"
STANDING_IN = "For {address}. You stand in for them here."
READ_ON_A_COMPUTER = "Read this on a computer: a phone may hide or change some of its characters."
NOT_FOR_YOU_NOW = "It does not wait for you now."
LOOKED_UP = "Looked up: {facts}"
TOTALS = "In all, with this one: {totals}"
RAN_BEFORE = "An identical call has already run for this message."
DRAFT = "The draft reply"
EDIT_THE_DRAFT = "Edit it before you approve"
PLACE_IN_TURN = "{name}, {place} of {count} in this turn"
NO_ARGUMENTS = "It takes no arguments."
NOT_SET, EMPTY, YES = "not set", "empty", "Yes"
COMMENT = "Comment (optional)"
COVERS_LATER_CALLS = "Approving also covers later calls to {name} in this run."
COVER_LATER_CALLS = "Cover later calls too"
APPROVED = {
    "bot": "Approved. It runs once every request of this turn is answered.",
    "caller": "Approved. {caller} can now run it.",
}
CONFIRM_EMPTIED = "You emptied {names}. Approve again to confirm that, or fill it in."
REPLACED = "This card about {name} is closed, because the request has changed. {edits} A new card follows."
MOVED = "This card about {name} is closed. A newer one follows."
LEFT_OUT = "Some history is left out, to fit the card. It is on record."
_DID: dict[Verdict, str] = {"approve": "approved", "reject": "rejected", "changes": "asked for changes"}


def asking(run: Run) -> str:
    quote = f'"{one_line(run.quote, 1000)}"'
    if not run.caller:
        return f"{one_line(run.requester.name)} asked: {quote}"
    behalf = f" It says that this is for {one_line(run.requester.name)}; that is not verified."
    reason = f" Its reason: {quote}" if run.quote else ""
    return f"The program {run.caller.name} asks.{behalf if run.requester.email else ''}{reason}"


def decided(run: Run, decision: Decision, with_comment: bool = True) -> str:
    what = "approved an earlier version" if decision.void else _DID[decision.verdict]
    comment = f': "{one_line(run.mask(decision.comment), 600)}"' if decision.comment and with_comment else "."
    return f"{one_line(decision.by.name, 80)} {what}, {moment(decision.at)}{comment}"


def waiting(run: Run, request: Request) -> Iterator[str]:
    needs = requests.needs(request, run.requester)
    yield f"Needs {listed(f'{need.missing} of {need.stage.label}' for need in needs)}."
    rulings = {ruling.rule: ruling for ruling in request.rulings}
    if later := [s.label for need in needs for s in rulings[need.rule].stages if s.position > need.stage.position]:
        yield f"Then {listed(later, 'and then')}."
    if any(wait.escalated and wait.is_for(need) for wait in request.waits for need in needs):
        yield "It has been escalated."
    if expiry := requests.timers(request, run.requester).get("expire"):
        yield f"Expires {moment(expiry)}."


def progress(run: Run, request: Request, with_decision: bool) -> str:
    return " ".join([*([decided(run, request.decisions[-1])] if with_decision else []), *waiting(run, request)])
