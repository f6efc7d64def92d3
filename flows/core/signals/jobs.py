"""Work that a commit leaves for later. The jobs of one lane are done one at a time, in order."""

from typing import Any, Literal, Self

from pydantic import Field

from flows import limits
from flows.core.model.destinations import Destination, Requester, SameChat
from flows.core.model.files import Attachment
from flows.core.model.people import Chat, Person
from flows.core.model.records import Exact, Frozen
from flows.core.model.run import Run

# Each queue has its own capacity: a slow model delays no card, and a burst of cards delays no reply.
Queue = Literal["work", "replies", "cards", "callbacks"]
QUEUES: tuple[Queue, ...] = ("work", "replies", "cards", "callbacks")


class Job(Frozen):
    """Stored under its name in `KINDS`."""

    @property
    def lane(self) -> tuple[Queue, str]:
        raise NotImplementedError


class AdvanceRun(Job):
    run: str
    conversation: str

    @property
    def lane(self) -> tuple[Queue, str]:
        return "work", self.conversation


class FetchFiles(Job):
    """It comes just before its run's first AdvanceRun."""

    run: str
    conversation: str
    service_url: str
    attachments: tuple[Attachment, ...]

    @property
    def lane(self) -> tuple[Queue, str]:
        return "work", self.conversation


class Forget(Job):
    """Drop a conversation's history. Only format 1 queued these."""

    conversation: str

    @property
    def lane(self) -> tuple[Queue, str]:
        return "work", self.conversation


class Sweep(Job):
    """Only format 1 queued these. Rechecks have taken their place."""

    flow: str
    cursor: str = "0"

    @property
    def lane(self) -> tuple[Queue, str]:
        return "work", f"sweep:{self.flow}"


class ToChat(Job):
    chat: Chat

    @property
    def lane(self) -> tuple[Queue, str]:
        return "replies", self.chat.id


Tone = Literal["done", "not_done", "unknown", "later", "neutral"]
TakeBack = Literal["stop", "undo"]


class SendReply(ToChat):
    text: str
    run: str = ""
    receipt: tuple[Tone, ...] = ()  # One for each line, if it is a receipt.
    button: tuple[TakeBack, str] | None = None  # Under a receipt, with its request's ID.
    by_the_agent: bool = False
    formatted: bool = False  # It may have Markdown.


def say(chat: Chat, text: str, run: str = "") -> list[SendReply]:
    """A long text goes as several messages, cut at a line end or a space where there is one."""
    parts: list[SendReply] = []
    while text:
        part = text[: limits.MESSAGE_CHARS]
        if len(part) < len(text):
            half = len(part) // 2
            part = part[: part.rfind("\n", half) + 1 or part.rfind(" ", half) + 1 or len(part)]
        parts.append(SendReply(chat=chat, text=part, run=run))
        text = text[len(part) :]
    return parts


class SendTyping(ToChat):
    pass


class AnswerCommand(ToChat):
    """Answer a chat command, or send the welcome."""

    by: Person
    name: str
    argument: str = ""


class SayWhoIsAsked(ToChat):
    """Tell the requester who was asked."""

    run: str
    calls: tuple[int, ...]
    # Each of these has one item for each call.
    audiences: tuple[tuple[Destination, ...], ...]
    missing: tuple[int, ...] = ()  # How many of them must approve.
    after: tuple[int, ...] = ()  # Which decision has led to this, from 1. Without one it is 0.


class ToReviewer(Job):
    run: str
    call: int
    to: Destination
    chat: Chat | None = None  # For SameChat and Requester.

    @classmethod
    def of(cls, run: Run, call: int, to: Destination, **more: Any) -> Self:
        return cls(run=run.id, call=call, to=to, chat=run.chat if to in (SameChat(), Requester()) else None, **more)

    @property
    def lane(self) -> tuple[Queue, str]:
        if self.chat:
            return "replies", self.chat.id
        return "cards", f"{self.to}:{self.run}" if self.to == Requester() else str(self.to)


class TypedInput(Frozen):
    """What a reviewer had typed into a card, for the card on which they confirm it."""

    inputs: dict[str, str]
    emptied: tuple[str, ...]
    comment: str = ""
    remember: bool = False
    revision: int = 0
    has_no_inputs: bool = False  # They clicked on a checklist.
    earlier_facts: Exact = Field(default_factory=dict)  # Those that have drifted, as their card had them.
    saw_drift: bool = False  # Their next click counts, whatever those facts do.


class Listing(Frozen):
    """The requests that one `pending` puts on checklists."""

    requests: tuple[str, ...]
    reader: str


class SyncCards(ToReviewer):
    """Bring the card at one destination up to date with its request."""

    also_in: str = ""  # A chat that gets one more copy, because someone there typed `pending`.
    to_confirm: TypedInput | None = None  # That copy asks them to confirm this.
    listing: Listing | None = None  # That copy is a row among these.


class NotifyReviewer(ToReviewer):
    text: str
    while_open: bool = False  # It is dropped once they can no longer decide.
    reminder: bool = False  # It is gathered with their others.


class NotifyPerson(Job):
    """A message to someone's private chat, which goes with no card."""

    tenant: str
    person: str
    text: str

    @property
    def lane(self) -> tuple[Queue, str]:
        return "cards", self.person


class LookUpMembers(Job):
    """Learn who someone is or, without a `member`, who is in a team or group chat."""

    chat: Chat
    member: str = ""
    person: Person | None = None  # What the member's own activity said about them.
    before: str = ""  # The conversation whose next run needs the answer.
    page: str = ""

    @property
    def lane(self) -> tuple[Queue, str]:
        return ("work", self.before) if self.before else ("cards", f"members:{self.chat.id}")


class SendCallback(Job):
    """Tell a caller that its request has a new status."""

    run: str
    caller: str
    status: str
    at: float

    @property
    def lane(self) -> tuple[Queue, str]:
        return "callbacks", self.run


KINDS: dict[str, type[Job]] = {
    "Advance": AdvanceRun, "Forget": Forget, "Sweep": Sweep, "Say": SendReply, "Typing": SendTyping,
    "Command": AnswerCommand, "Announce": SayWhoIsAsked, "Show": SyncCards, "Nudge": NotifyReviewer,
    "Tell": NotifyPerson, "Meet": LookUpMembers, "Callback": SendCallback, "FetchFiles": FetchFiles,
}  # fmt: skip
STORED_AS = {kind: name for name, kind in KINDS.items()}
