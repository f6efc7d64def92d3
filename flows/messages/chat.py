"""What the bot says in chat about itself, about a run, and in answer to commands."""

from flows.core.people import Chat, Person
from flows.core.run import Run
from flows.messages.actions import described, holdup
from flows.text import moment, one_line

COMMANDS = {
    "pending": "What waits for you, with live buttons",
    "status": "Your own open requests",
    "cancel": "Withdraw a paused run",
    "reset": "Forget this conversation",
    "whoami": "The IDs to put in a flow",
    "help": "What this bot can do",
}
WELCOME = "Tell me what you need. Anything protected goes to a reviewer first, and I tell you how it ended."
WELCOME_NO_AGENT = "Programs ask for approval through me. When one needs you, its card arrives here."
WELCOME_NO_MODEL = "There is no model, so I take typed calls, one on each line. Try one of these, or your own."
ALSO = "You can also type {commands}."
NOT_IDENTIFIED = "Teams did not say who you are, so I cannot act for you. Sign in with a work account."
TOO_MANY_MESSAGES = "That is more than {most} messages in a minute, so I have dropped this one. Wait {wait}."
NO_TEXT = "I can only read text."
ATTACHMENTS_UNREAD = "I can only read text, so I have not seen the picture or file that came with your message."
USE_THE_CARD = "Nothing was decided: a typed answer does not count. Use the buttons on the request's card."
APP_DESCRIPTION = "Asks a person before it does anything that matters."
TEST_TITLE, TEST_CARD = "A test from {name}", "Cards reach you. There is nothing to approve."

CANCELLED = "The run was cancelled."
BROKEN = "Something went wrong on my side, and I have stopped working on your message. Run {run} is on record."
MODEL_FAILED = "I could not finish, because {cause}. Nothing more will run for this message."
OUT_OF_TURNS = "I stopped after {turns} turns without reaching an answer. Nothing more will run for this message."
CUT_OFF = "{text}…\n\n(The model's answer was cut off here.)"
FLOW_GONE = "That agent is no longer part of this bot."
WITHHELD = "No reply was approved after {attempts} attempts, so I am not sending one."
NOT_APPROVED = "This reply was not approved by a reviewer:\n\n{draft}"
NOT_A_REQUESTER = "You are not among the people who may use this bot. Type whoami for the IDs that its owner needs."

# These complete MODEL_FAILED.
MODEL_TIMED_OUT = "the model did not answer within {time}"
MODEL_UNREACHABLE = "the model's server cannot be reached"
MODEL_SIGN_IN_FAILED = "I cannot sign in to the model's server"
MODEL_ERROR = "the model's server answered with an error ({status})"
MODEL_NONSENSE = "the model's server sent something that is not a model's answer"
MODEL_EMPTY = "the model gave an empty answer"
MODEL_OUT_OF_ROOM = "the model ran out of room before it answered"
MESSAGE_TOO_LONG = "this is more text than the model can read. Try a shorter message"
MESSAGE_FILTERED = "the model's content filter refused the message"
ANSWER_FILTERED = "the model's content filter held back its answer"
TOO_MANY_CALLS = "more than {most} calls were proposed at once"

THE_CHANNEL, A_REVIEWER, YOU, THE_REQUESTER = "the reviewers' channel", "a reviewer", "you", "the requester"
SEVERAL_CALLS = "{name} ({count} calls)"
SENT = "Sent to {people} for review: {calls}."
NEEDS_REVIEW = "{calls} must be reviewed by {people}."
UNREACHABLE = "I cannot reach {who} about {call}: {why}. The request waits, and the card goes out as soon as I can."
NOT_MET = "they have not installed this app, or have never written to me"
REMOVED = "they have removed this app"
BLOCKED = "they have not installed this app, or have blocked it"
NOT_IN_TEAM = "this app is not in the team of that channel"

FORGOTTEN = "I have forgotten this conversation. Requests that are waiting stay open."
NOTHING_PENDING = "Nothing waits for you."
PENDING = "{count} waiting for you"
PENDING_PAGE = "Here are {first} to {last}, oldest first."
PENDING_IN_PRIVATE = "I have answered in our private chat."
PENDING_NEEDS_PRIVATE = "Type pending in a private chat with me: others here must not see your requests."
NOTHING_OPEN, NOTHING_OPEN_HERE = "You have no open requests.", "You have no open requests from this chat."
AND_MORE = "… and {count} more."
NOTHING_TO_CANCEL = "You have no paused run{which}."
WHICH_TO_CANCEL = "You have several paused runs. Type cancel and one of these IDs:"
CANCELLED_ELSEWHERE = "Run {run} is cancelled."


def reply(run: Run) -> str:
    """The last word of a run that has ended."""
    return run.reply or (CANCELLED if run.ended == "cancelled" else "")


def open_requests(run: Run) -> list[str]:
    return [
        f"{run.id}: {described(run, call)} {holdup(run, call)}, asked {moment(run.started_at)}."
        for call in run.open_calls()
        if call.protected
    ]


def whoami(chat: Chat, person: Person) -> str:
    known = {
        "Name": person.name,
        "Addresses": ", ".join(person.aliases) or "not known",
        "Object ID": person.id,
        "Tenant": chat.tenant,
    }
    if chat.is_channel:
        known["Channel"] = chat.id.partition(";")[0]
    return "\n".join(f"{label}: {one_line(value)}" for label, value in known.items())
