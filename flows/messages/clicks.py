"""What someone is told in answer to a click."""

from flows import limits
from flows.core.model.reasons import Refused, Why
from flows.core.model.run import Call, Run
from flows.messages import changes
from flows.messages.actions import deciders, ending
from flows.messages.language import Plural, Sentence, listed
from flows.messages.shown import Values
from flows.text import sentence

NOT_A_BUTTON = Sentence("That is not a button of a request, so nothing was decided.")
STORE_DOWN = Sentence("Your answer could not be confirmed, so do not count on it. Try again in a moment.")
NOT_LOOKED_UP = Sentence("Teams did not tell me your address in time, so nothing was decided. Try again.")
COUNTED = Sentence("Your answer is counted. Another is still needed.")
NO_SUCH_REQUEST = Sentence("This request is no longer on record, so nothing was decided.")
COUNTED_IN_A_CHANNEL = Sentence("Your approval is counted. The request still waits for others.")
QUESTION_SENT = Sentence("I have asked {name}, and will tell you the answer. Nothing is decided yet.")
REASSIGNED = Sentence("It now waits for {name} in your place.")
REASSIGN_TO_WHOM = Sentence("Enter the e-mail address of whoever is to take over, and press the button again.")
ANSWER_SENT = Sentence("I have passed your answer on.")

NOTHING_SELECTED = Sentence("Nothing is ticked, so nothing was decided.")
SOME_TICKED = Sentence(
    "Nothing was decided, because you ticked {ticked} of {count}. Press Approve selected to approve only those."
    " To approve all, remove the ticks first."
)
APPROVED = Plural("You approved {count} request.", "You approved {count} requests.")
REJECTED = Plural("You rejected {count} request.", "You rejected {count} requests.")
NOT_COUNTED = Plural("{count} did not count:", "{count} did not count:")

EDIT_DENIED = Sentence("With that change it is denied: {cause}")
CANNOT_BE_EMPTY = Sentence("{name} cannot be empty")
AMBIGUOUS_NUMBER = Sentence(
    "{name}: {typed} can be read in two ways. For thousands, write {whole}. If not, write {part}"
)
ONE_LINE = Sentence("{name} must stay on one line")
NOT_A_NUMBER = Sentence("{name}: {typed} is not a number. Write it like 1000 or 1000.50, with no unit")
NOT_A_CHOICE = Sentence("{name}: {typed} is not one of {choices}")
NOT_A_DATE = Sentence("{name}: {typed} is not a date that can be read only one way. Write it like 2027-01-31")
NOT_A_TIME = Sentence("{name}: {typed} is not a date with a time and its zone. Write it like 2027-01-31T14:00+01:00")
NOT_A_LIST = Sentence(
    '{name}: {typed} is not a list that can be read only one way. Write it like ["one", "two"] or [1, 2.5]'
)
NOT_JSON = Sentence("{name}: {typed} cannot be read. Write it like {example}")
UNREADABLE = Sentence("{name} cannot be read ({cause})")
WOULD_CHANGE = Sentence("{name} would be changed to {value}. Enter that if you mean it")

_REFUSALS: dict[Why, Sentence] = {
    "stranger": Sentence("You are not a reviewer of this request, so nothing was decided."),
    "own": Sentence("You cannot decide your own request. Type cancel to withdraw it."),
    "concerned": Sentence("This request is about you, so you cannot decide it."),
    "concerns_the_editor": Sentence("Nothing was decided. With that change, it would be about you."),
    "no_comment": Sentence("Nothing was decided yet. Write why you approve in the comment box, and approve again."),
    "counted": Sentence("You have already approved this request. It still waits for someone else."),
    "not_yet": Sentence("This request waits for other reviewers first. You get a card when it is your turn."),
    "outdated": Sentence(
        "This request has changed since that card was drawn, so nothing was decided. Type pending to see it."
    ),
    "facts_changed": Sentence(
        "Nothing was decided, because a fact has changed. {cause}"
        " It is asked again on a new card, without what you typed."
    ),
    "drifted": Sentence("Nothing was decided yet, because something has changed. {cause} Check the card that follows."),
    "unidentified": Sentence(
        "I could not learn your e-mail address, so I cannot tell whether this request is your own. Nothing was decided."
    ),
    "not_offered": Sentence("This request can only be approved or rejected."),
    "bad_edit": Sentence("Nothing was decided. {cause}"),
    "emptied": Sentence("Nothing was decided yet, because you emptied {names}. Confirm that on the card that follows."),
    "nobody_for_edit": Sentence("Nothing was decided. With that change, too few people would be left to approve it."),
    "try_again": Sentence(
        "This request cannot be checked just now, so nothing was decided. It still waits: try again."
    ),
    "too_slow": Sentence("Checking this request took too long, so nothing was decided. Try again."),
    "too_long": Sentence(
        "That was not sent, because it is longer than {most} characters. Shorten it, and press again."
    ),
    "no_question": Sentence("Write your question in the comment box, and press the button again."),
    "too_many_questions": Sentence("This request has had as many questions as it can take. Approve or reject it."),
    "no_answer": Sentence("Write your answer first, and press the button again."),
    "answered": Sentence("You have already answered this question."),
    "not_the_requester": Sentence("This question is for the person who made the request."),
    "represented": Sentence("Your substitute has already approved this for you. It still waits for someone else."),
    "reassigned": Sentence("Your part in this request has been reassigned, so nothing was decided."),
    "not_their_seat": Sentence("You stand in for someone here, and cannot pass that on."),
    "not_a_substitute": Sentence("Nothing was changed: the rules do not let {name} stand in for this request."),
    "cannot_substitute": Sentence(
        "Nothing was changed: {name} made this request, or has a part in it already, and nobody counts twice."
    ),
}
_ALREADY = {
    "approved": Sentence("Already approved by {names}."),
    "rejected": Sentence("Already rejected by {names}."),
    "changes": Sentence("Already answered: {names} asked for changes."),
}
_CLOSED = Sentence("This request is already closed.")


def refusal(run: Run, call: Call, refused: Refused) -> str:
    if refused.why in ("facts_changed", "drifted"):
        assert call.request
        drifted = {name: [value] for name, value in refused.earlier.items()}
        told = changes.in_a_line(run, call, drifted if refused.why == "drifted" else call.request.changed_facts)
        return " ".join(_REFUSALS[refused.why](cause=told and sentence(told)).split())
    if refused.why in _REFUSALS:
        labels = Values(run, call.evaluation).labels("args", refused.names).values()
        return _REFUSALS[refused.why](
            cause=sentence(run.mask(refused.detail)),
            name=refused.detail,
            names=listed(labels),
            most=limits.COMMENT_CHARS,
        )
    request = call.request
    assert request
    decisions = request.approvals if request.status == "approved" else request.decisions[-1:]
    already = (_CLOSED if call.kind == "review" else _ALREADY.get(request.status, _CLOSED))(names=deciders(decisions))
    return f"{already} {ending(run, call)}" if call.outcome and request.status != "changes" else already
