"""All that can happen to a run, as values. `machine.apply` says what each one does."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from flows.core.model.display import Locale
from flows.core.model.evaluation import Evaluation, Stage, Substitution
from flows.core.model.files import File
from flows.core.model.people import Chat, Person
from flows.core.model.reasons import ReasonCode, Refused
from flows.core.model.request import Verdict
from flows.core.model.run import Call, Outcome, ProviderData, Run
from flows.core.model.timing import Freeze
from flows.core.signals.jobs import Job

LISTED_DIGEST = 12


@dataclass(frozen=True)
class Invalid:
    reason: str
    unavailable: bool = False  # Nothing is known to be wrong with the call: its server cannot be reached.
    passing: bool = False  # The same question may get an answer later.
    because: ReasonCode = "flow_changed"  # Unless it is passing.
    emptied: Stage | None = None  # One of its groups has nobody in it now. These people are left.


@dataclass(frozen=True)
class FreshEvaluation:
    """What the flow says now about each version of a request on its own facts, and about the call on today's."""

    versions: Sequence[Evaluation]
    fresh: Evaluation
    edition: int = 0  # Of the facts that the request had when this was worked out.
    unsteady: Sequence[str] = ()  # Facts that differed between two look-ups in a row.


@dataclass(frozen=True)
class Proposal:
    name: str
    model_id: str
    raw: str
    evaluated: Evaluation | Invalid
    secrets: Sequence[str] = ()


@dataclass(frozen=True)
class Enter:
    """A result that sets another agent to work."""

    handoff: str
    task: str


@dataclass(frozen=True)
class Reply:
    """A result that is the agent's answer."""

    text: str
    outcome: Outcome


Result = Outcome | Enter | Reply


@dataclass(frozen=True)
class Click:
    """What a reviewer's button says. It does not say who clicked."""

    run: str
    call: int
    digest: str
    verdict: Verdict | Literal["ask"]
    comment: str = ""
    remember: bool = False
    inputs: Mapping[str, str] | None = None  # None where there was no form, as in a terminal.
    played: str = ""  # The reviewer whom the Emulator's user plays.
    revision: int = 0
    confirmed: tuple[str, ...] = ()  # The arguments that its card said would be emptied.
    listed: bool = False  # It was made on a checklist, which has room for only the start of a digest.

    edition: int = 0
    saw_drift: bool = False  # Its card marked the numbers that had changed.

    def outdated(self, run: Run, call: Call) -> Refused | None:
        """Why it does not count, if its card did not show the request as it is now."""
        request = call.request
        assert request
        digest = run.digest(call)[:LISTED_DIGEST] if self.listed else run.digest(call)
        causes = request.causes_since(self.revision or request.first_revision) - {"progress"}
        if self.digest == digest and causes == {"facts"}:
            return Refused("facts_changed") if self.verdict == "approve" else None
        if self.digest != digest or causes or (self.listed and not run.may_be_on_a_checklist(call)):
            return Refused("outdated")
        return None


@dataclass(frozen=True)
class Received:
    """A message has started the run. `first` is work that its answer depends on."""

    first: Sequence[Job] = ()


@dataclass(frozen=True)
class Identified:
    """The requester's addresses are known."""

    requester: Person


@dataclass(frozen=True)
class Attached:
    """The files of the run's message have been fetched."""

    files: Sequence[File]
    unkept: Sequence[str]  # For the model and the audit.
    replies: Sequence[Job]


@dataclass(frozen=True)
class Proposed:
    """The agent, or a caller, wants these calls."""

    proposals: Sequence[Proposal]
    flow: str = ""  # The one that evaluated them.
    is_provisional: bool = False  # That flow is not in force, so nothing follows from what it said.
    room: int = 0  # How many more requests the owner may open.
    waiting: Collection[str] = ()  # The fingerprints of the owner's open requests.
    text: str = ""
    secrets: Sequence[str] = ()  # From earlier runs of the conversation.
    files: Sequence[File] = ()  # Likewise.
    provider_data: ProviderData | None = None


@dataclass(frozen=True)
class Answered:
    """The agent on top has finished, or has failed."""

    text: str
    failed: bool = False
    forget: bool = False
    secrets: Sequence[str] = ()
    provider_data: ProviderData | None = None


@dataclass(frozen=True)
class Reevaluated:
    """What a flow says now about some calls, by their numbers."""

    flow: str
    retain_for: float
    calls: Mapping[int, FreshEvaluation | Invalid]
    complete: bool = True  # False if it skipped look-ups that the run is due.
    locale: Locale | None = None
    requester: Person | None = None  # Whom the caller's address for them has turned out to mean.


@dataclass(frozen=True)
class Clicked:
    click: Click
    by: Person
    chat: Chat
    edit: Evaluation | Refused | None = None  # The call as they changed it, or why their approval cannot count.
    reevaluated: Reevaluated | None = None
    redraft: str = ""  # The draft as they changed it, if they ask for changes.


@dataclass(frozen=True)
class ClickedAll:
    """All that one click on a checklist says about this run."""

    clicks: Sequence[Clicked]
    reevaluated: Reevaluated | None = None


@dataclass(frozen=True)
class QuestionAnswered:
    call: int
    question: int
    by: Person
    text: str


@dataclass(frozen=True)
class Reassigned:
    call: int
    by: Person  # The seat's holder, or an operator.
    substitution: Substitution
    reevaluated: Reevaluated | None = None


@dataclass(frozen=True)
class Started:
    """The bot is about to run a call, or a caller has claimed it."""

    call: int
    reevaluated: Reevaluated


@dataclass(frozen=True)
class Interrupted:
    """A call has started and has no result. The event is refused unless the call is to be tried again."""

    call: int
    retry_safe: bool
    cause: str = ""  # Without one, its worker stopped.
    flow: str = ""  # The one that says that it is safe to retry.


@dataclass(frozen=True)
class Finished:
    call: int
    result: Result
    tries: int = 0  # Which try it is the result of, if not the last.
    private: Sequence[Job] = ()  # These take its sensitive fields to the requester.


@dataclass(frozen=True)
class Held:
    """A freeze has kept this call from starting."""

    call: int
    freeze: Freeze


@dataclass(frozen=True)
class Released:
    """The freeze of this action has ended."""

    action: str


@dataclass(frozen=True)
class UndoWanted:
    """Someone wants this call undone now."""

    call: int
    by: Person


@dataclass(frozen=True)
class Reported:
    """A caller says how its call ended."""

    outcome: Outcome


@dataclass(frozen=True)
class TimePassed:
    pass


@dataclass(frozen=True)
class Cancelled:
    by: Person
    call: int | None = None  # Without one, the whole run.


@dataclass(frozen=True)
class Withdrawn:
    """A caller no longer wants its call."""

    by: Person


@dataclass(frozen=True)
class Forgotten:
    """The requester has reset the conversation."""


@dataclass(frozen=True)
class Collected:
    """The gateway has handed this outcome to its caller."""

    outcome: Outcome | None


@dataclass(frozen=True)
class Resolved:
    """An operator says what really happened to a call."""

    call: int
    by: Person
    done: bool
    note: str


@dataclass(frozen=True)
class Abandoned:
    """The bot cannot go on with the run."""

    reply: str


Event = (
    Received | Identified | Proposed | Answered | Reevaluated | Clicked | ClickedAll | QuestionAnswered | Started
    | Interrupted | Finished | Reported | TimePassed | Cancelled | Withdrawn | Forgotten | Resolved | Abandoned
    | Reassigned | Collected | Attached | Held | Released | UndoWanted
)  # fmt: skip


def flow_behind(event: Event, run: Run) -> str:
    """The flow that an event rests on, if it rests on one. The event is stored only while that flow is in force."""
    match event:
        case Proposed():
            return "" if event.is_provisional else event.flow
        case Reevaluated() | Interrupted():
            return event.flow
        case Started():
            return event.reevaluated.flow
        case Clicked() | ClickedAll() | Reassigned() if run.is_open:
            return event.reevaluated.flow if event.reevaluated else run.flow
    return ""
