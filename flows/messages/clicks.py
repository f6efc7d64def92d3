"""What a reviewer is told when a click decides nothing."""

from flows.core.reasons import Refused, Why
from flows.core.run import Call, Run
from flows.messages.actions import ending, names
from flows.text import sentence

NOT_A_BUTTON = "That is not a button of a request, so nothing was decided."
STORE_DOWN = "Your answer could not be confirmed, so do not count on it. Try again in a moment."
NOT_LOOKED_UP = "Teams did not tell me your address in time, so nothing was decided. Try again."
COUNTED = "Your answer is counted. The run still waits for another."
NO_SUCH_REQUEST = "This request is no longer on record, so nothing was decided."

EDIT_DENIED = "With that change it is denied: {cause}"
CANNOT_BE_EMPTY = "{name} cannot be empty"
AMBIGUOUS_NUMBER = "{name}: {typed} is ambiguous. Write it like 1000 or 1000.50"
NOT_A_NUMBER = "{name}: {typed} is not a number. Write it like 1000 or 1000.50"
UNREADABLE = "{name}: {typed} cannot be read ({cause})"

_REFUSALS: dict[Why, str] = {
    "stranger": "You are not a reviewer of this request, so nothing was decided.",
    "own": "You cannot decide your own request. Type cancel to withdraw it.",
    "counted": "You have already approved this request. It still waits for someone else.",
    "not_yet": "This request waits for other reviewers first. You get a card when it is your turn.",
    "outdated": "This request has changed since that card was drawn, so nothing was decided. Read it again.",
    "not_offered": "This request can only be approved or rejected.",
    "bad_edit": "Nothing was decided. {cause}",
    "too_slow": "Checking this request took too long, so nothing was decided. Try again.",
}


def refusal(run: Run, call: Call, refused: Refused) -> str:
    if refused.why in _REFUSALS:
        return _REFUSALS[refused.why].format(cause=sentence(run.mask(refused.detail)))
    request = call.request
    assert request
    end = f" {ending(run, call)}" if call.outcome else ""
    match request.status:
        case "approved":
            return f"Already approved by {names(run.approvers(call))}.{end}"
        case "rejected":
            return f"Already rejected by {names([request.decisions[-1].by])}.{end}"
        case "changes":
            return f"Already answered: {names([request.decisions[-1].by])} asked for changes."
        case _:
            return f"This request is already closed.{end}"
