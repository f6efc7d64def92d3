"""What a reviewer is told when a click decides nothing."""

from flows.core.reasons import Refused, Why
from flows.core.run import Call, Run
from flows.messages.actions import ending, names
from flows.text import listed, sentence

NOT_A_BUTTON = "That is not a button of a request, so nothing was decided."
STORE_DOWN = "Your answer could not be confirmed, so do not count on it. Try again in a moment."
NOT_LOOKED_UP = "Teams did not tell me your address in time, so nothing was decided. Try again."
COUNTED = "Your answer is counted. The run still waits for another."
NO_SUCH_REQUEST = "This request is no longer on record, so nothing was decided."

COUNTED_IN_A_CHANNEL = "Your approval is counted. The request still waits for others."

EDIT_DENIED = "With that change it is denied: {cause}"
CANNOT_BE_EMPTY = "{name} cannot be empty"
AMBIGUOUS_NUMBER = "{name}: {typed} is ambiguous. Write {readings}"
NOT_A_NUMBER = "{name}: {typed} is not a number. Write it like 1000 or 1000.50, with no unit"
NOT_A_CHOICE = "{name}: {typed} is not one of {choices}"
NOT_A_DATE = "{name}: {typed} is not a date that can be read only one way. Write it like 2027-01-31"
NOT_A_TIME = "{name}: {typed} is not a date with a time and its zone. Write it like 2027-01-31T14:00+01:00"
NOT_A_LIST = '{name}: {typed} is not a list that can be read only one way. Write it like ["one", "two"] or [1, 2.5]'
NOT_JSON = "{name}: {typed} cannot be read. Write it like {example}"
UNREADABLE = "{name} cannot be read ({cause})"
WOULD_CHANGE = "{name} would be changed to {value}. Enter that if you mean it"

_REFUSALS: dict[Why, str] = {
    "stranger": "You are not a reviewer of this request, so nothing was decided.",
    "own": "You cannot decide your own request. Type cancel to withdraw it.",
    "counted": "You have already approved this request. It still waits for someone else.",
    "not_yet": "This request waits for other reviewers first. You get a card when it is your turn.",
    "outdated": "This request has changed since that card was drawn, so nothing was decided. Type pending to see it.",
    "not_offered": "This request can only be approved or rejected.",
    "bad_edit": "Nothing was decided. {cause}",
    "emptied": "Nothing was decided yet, because you emptied {names}. Confirm that on the card that follows.",
    "nobody_for_edit": "Nothing was decided. With that change, too few people would be left to approve it.",
    "try_again": "This request cannot be checked just now, so nothing was decided. It still waits: try again.",
    "too_slow": "Checking this request took too long, so nothing was decided. Try again.",
}


def refusal(run: Run, call: Call, refused: Refused) -> str:
    if refused.why in _REFUSALS:
        return _REFUSALS[refused.why].format(cause=sentence(run.mask(refused.detail)), names=listed(refused.names))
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
