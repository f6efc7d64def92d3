"""What the bot says in chat about itself, about a run, and in answer to commands."""

from flows.core.model.people import Chat, Person
from flows.core.model.run import Run
from flows.messages.command_words import translated
from flows.messages.language import Plural, Sentence
from flows.text import one_line

COMMANDS = {
    "pending": Sentence("What waits for you, with live buttons"),
    "status": Sentence("Your own open requests"),
    "cancel": Sentence("Withdraw a request"),
    "reset": Sentence("Forget this conversation"),
    "whoami": Sentence("The IDs that this bot's owner may ask you for"),
    "help": Sentence("What this bot can do"),
}
AWAY_COMMANDS = {"away": Sentence("Name someone who stands in for you"), "back": Sentence("End your absence")}
WELCOME = Sentence("Tell me what you need. Anything protected goes to a reviewer first, and I tell you how it ended.")
WELCOME_NO_AGENT = Sentence("Programs ask for approval through me. When one needs you, its card arrives here.")
WELCOME_NO_MODEL = Sentence("Pick something to ask for. With no model, I understand only these and typed calls.")
ALSO = Sentence("You can also type {commands}.")
NOT_IDENTIFIED = Sentence("Teams did not say who you are, so I cannot act for you. Sign in with a work account.")
TOO_MANY_MESSAGES = Sentence("That is more than {most} messages in a minute, so I have dropped this one. Wait {wait}.")
NO_TEXT = Sentence("I can only read text.")
ATTACHMENTS_UNREAD = Sentence(
    "I can only read text, so I have not seen the picture or file that came with your message."
)
EDIT_CHANGES_NOTHING = Sentence(
    "Editing or deleting a message changes nothing that it has started. I still have it as {quote}."
)
HOW_TO_WITHDRAW = Sentence("To withdraw it, type cancel {id}. Then send a new message.")
USE_THE_CARD = Sentence("Nothing was decided: a typed answer does not count. Use the buttons on the request's card.")
APP_DESCRIPTION = Sentence("Asks a person before it does anything that matters.")
TEST_TITLE, TEST_CARD = Sentence("A test from {name}"), Sentence("Cards reach you. There is nothing to approve.")

CANCELLED = Sentence("Cancelled. I will do nothing more for that message.")
BROKEN = Sentence("Something went wrong on my side, and I have stopped working on your message (reference {run}).")
MODEL_FAILED = Sentence("I could not finish, because {cause}. I will do nothing more for this message.")
OUT_OF_TURNS = Sentence("I stopped after {turns} steps without an answer. I will do nothing more for this message.")
CUT_OFF = Sentence("{text}…\n\n(The model's answer was cut off here.)")
STOPPED_EARLY = Sentence("{text}…\n\n(The model stopped here, before it had finished: {reason}.)")
FLOW_GONE = Sentence("That agent is no longer part of this bot.")
WITHHELD = Plural(
    "No reply was approved after {count} attempt, so I am not sending one.",
    "No reply was approved after {count} attempts, so I am not sending one.",
)
NOT_APPROVED = Sentence("This reply was not approved by a reviewer:\n\n{draft}")
REQUESTER_NOT_CHECKED = Sentence("I cannot check just now whether you may use this bot, so I did nothing. Try again.")
NOT_A_REQUESTER = Sentence(
    "You are not among the people who may use this bot. Type whoami for the IDs that its owner needs."
)

# Translators: these complete "I could not finish, because".
MODEL_TIMED_OUT = Sentence("the model did not answer within {time}")
MODEL_UNREACHABLE = Sentence("the model's server cannot be reached")
MODEL_SIGN_IN_FAILED = Sentence("I cannot sign in to the model's server")
MODEL_ERROR = Sentence("the model's server answered with an error ({status})")
MODEL_NONSENSE = Sentence("the model's server sent something that is not a model's answer")
MODEL_TOO_LONG = Sentence("the model's answer was longer than {most} MB")
MODEL_EMPTY = Sentence("the model gave an empty answer")
MODEL_OUT_OF_ROOM = Sentence("the model ran out of room before it answered")
MODEL_STOPPED = Sentence("the model stopped before it answered ({reason})")
AGAINST_A_POLICY = Sentence("the model's provider refused it under one of its policies ({code})")
MESSAGE_TOO_LONG = Sentence("this is more text than the model can read. Try a shorter message")
MESSAGE_FILTERED = Sentence("the model's content filter refused the message")
ANSWER_FILTERED = Sentence("the model's content filter held back its answer")
TOO_MANY_CALLS = Sentence("more than {most} actions were proposed at once")

THE_CHANNEL, A_REVIEWER, YOU = Sentence("the reviewers' channel"), Sentence("a reviewer"), Sentence("you")
WAITING, NOW_WAITING = Sentence("Waiting for {who}:"), Sentence("Now waiting for {who}:")
SOME_OF = Sentence("{count} of {who}")
UNREACHABLE = Sentence(
    "I cannot reach {who} about {subject}: {why}. The request waits, and the card goes out as soon as I can."
)
MAYBE_OTHERS = Sentence("Type status to see whether others are missing too.")
NOT_REACHED = Plural("I cannot reach {count} reviewer.", "I cannot reach {count} reviewers.")
# These are stored, and recorded, in English.
NOT_MET = Sentence("they have not installed this app, or have never written to me")
REMOVED = Sentence("they have removed this app")
BLOCKED = Sentence("they have not installed this app, or have blocked it")
NOT_IN_TEAM = Sentence("this app is not in that channel's team, or has yet to be added to a private or shared channel")

FORGOTTEN = Sentence("I have forgotten this conversation. Requests that are waiting stay open.")
NOTHING_PENDING = Sentence("Nothing waits for you.")
NOT_PENDING = Sentence("No request with that ID waits for you.")
PENDING = Sentence("{count} waiting for you")
PENDING_FIRST = Plural("Here is the oldest.", "Here are the oldest {count}.")
PENDING_NEXT = Plural("Here is the next one.", "Here are the next {count}.")
PENDING_IN_PRIVATE = Sentence("I have answered in our private chat.")
PENDING_NEEDS_PRIVATE = Sentence("Type pending in a private chat with me: others here must not see your requests.")
NOTHING_OPEN = Sentence("You have no open requests.")
NOTHING_OPEN_HERE = Sentence("You have no open requests from this chat.")
OPEN = Plural("{count} open request", "{count} open requests")
ASKED_AT, CANCEL = Sentence("Asked {at}"), Sentence("Cancel")
NOTHING_TO_CANCEL = Sentence("You have nothing open to cancel.")
NO_SUCH_ID = Sentence("None of your open requests has the ID {id}. Type status to see them.")
ALREADY_CLOSED = Sentence("That request is no longer open, so there is nothing to cancel.")
TOO_LATE = Sentence("That is already under way, and cannot be cancelled.")
WHICH_TO_CANCEL = Sentence("Which one should I cancel?")
CANCELLED_FOR_AN_AGENT = Sentence("Cancelled. Your agent is told when it next asks.")
CANCELLED_ELSEWHERE = Sentence("Cancelled. The receipt is in the chat where you asked.")

_NAME, _ADDRESSES, _NOT_KNOWN = Sentence("Name"), Sentence("Addresses"), Sentence("not known")
_OBJECT_ID, _TENANT, _CHANNEL = Sentence("Object ID"), Sentence("Tenant"), Sentence("Channel")


def commands(with_substitutes: bool) -> dict[str, Sentence]:
    """By their names in the reader's language."""
    offered = COMMANDS | AWAY_COMMANDS if with_substitutes else COMMANDS
    return {translated(name): about for name, about in offered.items()}


def reply(run: Run) -> str:
    """The last word of a run that has ended."""
    return run.reply or (CANCELLED() if run.ended == "cancelled" else "")


def problem(stored: str) -> str:
    """Why someone cannot be reached, in the reader's language where it is one of the bot's own sentences."""
    return next((each() for each in (NOT_MET, REMOVED, BLOCKED, NOT_IN_TEAM) if each.english == stored), stored)


def whoami(chat: Chat, person: Person) -> str:
    known = {
        _NAME: person.name,
        _ADDRESSES: ", ".join(person.aliases) or _NOT_KNOWN(),
        _OBJECT_ID: person.id,
        _TENANT: chat.tenant,
    }
    if chat.is_channel:
        known[_CHANNEL] = chat.id.partition(";")[0]
    return "\n".join(f"{label()}: {one_line(value)}" for label, value in known.items())
