"""What the bot says in chat about itself. What it says about an action is in flows.core.sentences."""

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
NOT_A_BUTTON = "That is not a button of a request, so nothing was decided."
STORE_DOWN = "Your answer could not be confirmed, so do not count on it. Try again in a moment."
NOT_LOOKED_UP = "Teams did not tell me your address in time, so nothing was decided. Try again."
COUNTED = "Your answer is counted. The run still waits for another."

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
NOTHING_OPEN = "You have no open requests{here}."
AND_MORE = "… and {count} more."
NOTHING_TO_CANCEL = "You have no paused run{which}."
WHICH_TO_CANCEL = "You have several paused runs. Type cancel and one of these IDs:"
CANCELLED_ELSEWHERE = "Run {run} is cancelled."
ALREADY_ENDED = "Run {run} has already ended."
