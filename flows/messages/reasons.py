"""Why a call did not run, or may not have."""

from flows.core.reasons import Reason, ReasonCode
from flows.core.run import Outcome
from flows.text import listed, span

_REASONS: dict[ReasonCode, str] = {
    "duplicate": "the same call is already waiting",
    "holds_a_secret": "There is a sensitive value in {names}, which a reviewer must see whole. Leave it out",
    "too_many_open": "Too many of your requests are open. Wait for answers, or cancel some",
    "only_the_requester": (
        "The requester is the only reviewer, and may not approve their own request without allow_self"
    ),
    "too_few_reviewers": (
        "It needs {missing} more of {label}, and {left} can be asked: nobody counts twice, and the requester does not"
        " count without allow_self"
    ),
    "already_answered": "the agent had already given its answer",
    "run_cancelled": "the run was cancelled",
    "run_ended": "the run has ended",
    "agent_stopped": "its agent has stopped",
    "ended_before_answer": "the run ended before it answered",
    "interrupted": "the bot stopped while it was running",
    "second_try_failed": "a second try failed ({detail})",
    "after_unknown": "an earlier call in the same turn has an unknown outcome",
    "look_ups_failed": "it could not be checked for {seconds} ({detail})",
    "resolved": "{detail}",
    "no_decision": "no decision after {seconds}",
    "no_result": "{caller} reported no result in {seconds}",
    "not_claimed": "it was not claimed within {seconds}",
}

# What the judge says when it denies a call.
NOT_ALLOWED = "The flow does not allow it"
TOO_BIG = "It is too big to be shown whole on a card, and nobody can approve what they cannot read"
FLOW_CHANGED = "The flow has changed. {cause}"
ACTION_GONE = "{name} is no longer part of the flow"
FACTS_NOT_A_DICT = "Its facts could not be looked up: {function} did not return a dict"
UNDECIDABLE = 'The condition "{condition}" could not be evaluated: {cause}'
NO_VALUE = "{path} has no value, and a limit depends on it"
NOT_AN_AMOUNT = "{path} is not a number, and a limit depends on it"
NO_REQUESTER = "The rule asks the requester, and the caller named none"
CHOICE_FAILED = "No reviewers could be chosen, because {cause}"
NO_CHOICE = "No reviewers were chosen from among {groups}"
EMPTY_GROUP = "The group {group} has nobody in it for this request: {function} named no one"
NOT_ADDRESSES = "{function} must return e-mail addresses or object IDs"
LOOK_UP_TIMED_OUT = "The look-up {function} gave no answer within {seconds}s"
LOOK_UP_FAILED = "The look-up {function} failed: {cause}"
NO_REASON_GIVEN = "no reason given"


def worded(reason: Reason, detail: str = "") -> str:
    values = {name: listed(value) if isinstance(value, list) else value for name, value in reason.values.items()}
    if "seconds" in values:
        values["seconds"] = span(float(values["seconds"]))
    return _REASONS[reason.code].format(detail=detail, **values)


def cause(outcome: Outcome) -> str:
    """For a call that ran, this is its result as JSON."""
    return worded(outcome.reason, outcome.detail) if outcome.reason else outcome.detail
