"""Why a call did not run, or may not have: in English for the audit, the API and the model, and plainly for people."""

import re

from flows import limits
from flows.core.model.reasons import Reason, ReasonCode
from flows.core.model.run import Outcome
from flows.messages import language
from flows.messages.language import Sentence
from flows.text import listed, span

_NOT_NEEDED = Sentence("The agent had stopped before it came to this.")
_NO_RESULT = Sentence("It was started, but no result came.")
SAID_FILE_CHANGED = Sentence("A file is no longer the one that was sent.")
_REASONS: dict[ReasonCode, tuple[str, Sentence]] = {
    "file_changed": ("{detail}", SAID_FILE_CHANGED),
    "duplicate": ("the same call is already waiting", Sentence("The same request is already waiting.")),
    "holds_a_secret": (
        "There is a sensitive value in {names}, which a reviewer must see whole. Leave it out",
        Sentence("A confidential value was in a place where a reviewer would have to see it."),
    ),
    "too_many_open": (
        "Too many of your requests are open. Wait for answers, or cancel some",
        Sentence("Too many of your requests are open. Wait for answers, or cancel some."),
    ),
    "only_the_requester": (
        "The requester is the only reviewer, and may not approve their own request without allow_self",
        Sentence("The only reviewer is the person who asked, and nobody may approve their own request."),
    ),
    "too_few_reviewers": (
        "It needs {missing} more of {label}, and {left} can be asked: nobody counts twice, and the requester does not"
        " count without allow_self",
        Sentence("Too few people can approve it: nobody counts twice, or for their own request."),
    ),
    "nobody_to_ask": ("There is nobody in {label} for this call", Sentence("There is nobody who could approve it.")),
    "concerns_a_reviewer": (
        "It concerns someone in {label}, and too few others are left. Give that stage an otherwise",
        Sentence("Too few people can approve it, because nobody decides about themselves."),
    ),
    "not_a_requester": ("{detail}", Sentence("The person who asked may not ask for this.")),
    "not_a_time": (
        "{path} must be a date like 2027-01-31, or a time like 2027-01-31T14:00",
        Sentence("Its {name} is not a date or a time."),
    ),
    "too_far_ahead": (
        f"{{path}} is more than {limits.DAYS_AHEAD} days ahead",
        Sentence("Its {name} is more than a year ahead."),
    ),
    "ends_too_soon": ("{path} is not after its start", Sentence("It would end before it begins.")),
    "too_late": (
        "the time by which it had to start has passed",
        Sentence("The time by which it had to start has passed."),
    ),
    "no_private_chat": (
        "Its result goes to the requester's private chat with the bot, and they have none",
        Sentence("Its result is only for you. Write to me in a private chat first, and ask again."),
    ),
    "not_needed": ("its call never happened", Sentence("It is not needed, because nothing was done.")),
    "already_answered": ("the agent had already given its answer", _NOT_NEEDED),
    "run_cancelled": ("the run was cancelled", Sentence("It was cancelled.")),
    "run_ended": ("the run has ended", _NOT_NEEDED),
    "agent_stopped": ("its agent has stopped", _NOT_NEEDED),
    "ended_before_answer": ("the run ended before it answered", Sentence("It was stopped before it had an answer.")),
    "interrupted": ("the bot stopped while it was running", Sentence("I was stopped while it was under way.")),
    "never_began": (
        "it never began, because the bot lost touch with its store",
        Sentence("It never began, because I lost my connection just then."),
    ),
    "unsteady": (
        "{names} is pinned, and differed between two look-ups in a row. Make it steady, or set pin: false",
        Sentence("One of its details keeps changing, so nobody could say what was approved."),
    ),
    "second_try_failed": ("a second try failed ({detail})", _NO_RESULT),
    "after_unknown": (
        "an earlier call in the same turn has an unknown outcome",
        Sentence("It was held back, because the outcome of an earlier step is unknown."),
    ),
    "look_ups_failed": (
        "it could not be checked for {seconds} ({detail})",
        Sentence("Its details could not be looked up for {seconds}."),
    ),
    "resolved": ("{detail}", Sentence("{detail}")),
    "raised": ("{detail}", Sentence("{said}")),
    "no_decision": ("no decision after {seconds}", Sentence("It expired: nobody decided within {seconds}.")),
    "no_result": ("{caller} reported no result in {seconds}", Sentence("{caller} reported no result in {seconds}.")),
    "not_claimed": (
        "it was not claimed within {seconds}",
        Sentence("It expired: {caller} did not use the approval within {seconds}."),
    ),
    "not_allowed": ("{detail}", Sentence("The rules do not allow it.")),
    "too_big": ("{detail}", Sentence("It is too big to be shown whole, and nobody can approve what they cannot read.")),
    "flow_changed": ("{detail}", Sentence("This bot has been changed, and can no longer do it.")),
    "look_up_failed": ("{detail}", Sentence("Its details or its reviewers could not be looked up. {said}")),
    "undecidable": ("{detail}", Sentence("The rules could not be checked: a value that they need is missing or odd.")),
}
_EXCEPTION = re.compile(r"\b[A-Z]\w*(?:Error|Exception|Exit)\b(?:: |$)")

# What the evaluator says when it denies a call.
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
DIRECTORY_FAILED = "The group {group} could not be looked up: {cause}"
NO_MANAGER = "The group {group} has nobody in it: Entra names no manager who has an active account"
NO_MEMBERS = "The group {group} has nobody in it: it has no members in Entra, other than guests and disabled accounts"
TOO_MANY_PEOPLE = "It would ask {count:,} people from Entra, and {most} is the most. Give the group a channel"
FILE_STORE_FAILED = "A file could not be read from the file store: {cause}"
FILE_CHANGED = "A file in the file store no longer has the digest that it came with"
NOT_A_REQUESTER = "The requester is not among this action's requesters"
NOT_PEOPLE = "{path} must be an e-mail address or an object ID, or a list of up to {most}"
NOT_IN_ENTRA = "{path} names someone whom Entra does not know"
NOT_FOR_A_TABLE = "{path} must be {kind}, because the table {file} goes by it"
NO_ROW = "The group {group} has nobody in it for this request: no row of {file} fits"
NO_REASON_GIVEN = "no reason given"
SAID_NO_MANAGER = Sentence("The directory names no manager who could approve it.")


def worded(reason: Reason, detail: str = "") -> str:
    values = {name: listed(value) if isinstance(value, list) else value for name, value in reason.values.items()}
    if "seconds" in values:
        values["seconds"] = span(float(values["seconds"]))
    return _REASONS[reason.code][0].format(detail=detail, **values)


def cause(outcome: Outcome) -> str:
    """For a call that ran, this is its result as JSON."""
    return worded(outcome.reason, outcome.detail) if outcome.reason else outcome.detail


def plainly(outcome: Outcome) -> str:
    """With no file, flow key or exception's class in it."""
    if not outcome.reason:
        return _NO_RESULT() if outcome.status == "unknown" else _EXCEPTION.sub("", outcome.detail)
    values = {"detail": outcome.detail, **outcome.reason.values}
    values.setdefault("said", "")
    if isinstance(seconds := values.get("seconds"), int | float):
        values["seconds"] = language.span(seconds)
    return _REASONS[outcome.reason.code][1](**values).strip()
