"""The stored shape of a run, and which step it is ready for."""

import copy
import math
from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from flows import limits, values
from flows.core.model import facts, masking
from flows.core.model.destinations import Destination
from flows.core.model.display import Locale
from flows.core.model.evaluation import Action, Evaluation, ResolvedRule
from flows.core.model.files import File
from flows.core.model.people import Chat, Person
from flows.core.model.reasons import Reason
from flows.core.model.records import Frozen, Record
from flows.core.model.request import Request
from flows.core.model.timing import FollowUp, Freeze
from flows.text import clip

Ending = Literal["answered", "cancelled", "failed"]
OutcomeStatus = Literal[
    "ran", "failed", "unknown", "invalid", "denied", "rejected",
    "changes", "expired", "cancelled", "skipped", "duplicate", "reviewed",
]  # fmt: skip


class Outcome(Frozen):
    status: OutcomeStatus
    detail: str = ""  # JSON if it ran. Otherwise what a tool, a flow or a reviewer gave as the cause.
    reason: Reason | None = None  # The machines' own cause.
    by: str = ""
    original: str = ""  # An MCP server's own result, for a caller of the gateway.

    @property
    def is_resolved(self) -> bool:
        """An operator recorded it."""
        return bool(self.reason and self.reason.code == "resolved")


class Delay(Frozen):
    """The call has to be evaluated again, as after a look-up that failed. Until then nothing is decided or started."""

    since: float
    cause: str


class Call(Record):
    number: int
    name: str
    model_id: str = ""
    raw: str = ""  # What the model sent, kept only where it did not validate.
    plan: Evaluation | None = None  # Moves into the request, if the call gets one.
    request: Request | None = None
    redraw_at: float = 0  # When its cards are to say that it is approved, unless they can tell its outcome by then.
    granted_by: int | None = None  # The earlier call whose approval covers this one.
    audience: tuple[Destination, ...] = ()  # Everywhere that its card was addressed to.
    state: Literal["ready", "running", "entered"] = "ready"
    tries: int = 0
    last_try: bool = False  # Since it started, the flow has changed to forbid it.
    delay: Delay | None = None
    lock: str = ""  # The key that it holds, or is in the queue for.
    locked_until: float | None = None  # After an unknown outcome.
    counted_at: float | None = None  # Since when its totals' windows run.
    follow_up: FollowUp | None = None
    held: Freeze | None = None  # It would have started, but for this.
    outcome: Outcome | None = None

    @property
    def kind(self) -> Literal["", "scheduled", "undo", "review"]:
        return self.follow_up.kind if self.follow_up else ""

    @property
    def follows(self) -> int:
        """The call that it undoes or reviews. It is 0 for one that was proposed."""
        return self.follow_up.of if self.follow_up else 0

    @property
    def is_waited_for(self) -> bool:
        """Its requester follows it under `status`, and can cancel it."""
        return not self.follows and bool(self.protected or self.follow_up or self.held)

    @property
    def is_cleared(self) -> bool:
        """People have approved it, or an earlier approval covers it."""
        return bool(self.granted_by or (self.request and self.request.status == "approved"))

    @property
    def has_computed_reviewers(self) -> bool:
        """It waits for people whom a function named, and may name differently now."""
        return bool(
            self.request and self.request.status == "pending" and any(v.computed for v in self.request.versions)
        )

    @property
    def evaluated(self) -> Evaluation | None:
        return self.request.current if self.request else self.plan

    @property
    def evaluation(self) -> Evaluation:
        """For a call that is known to have validated."""
        assert self.evaluated
        return self.evaluated

    @property
    def terms(self) -> ResolvedRule:
        return self.request.terms if self.request else self.evaluation.rule

    @property
    def approved_facts(self) -> values.Args:
        """As the last approver's card had them or, with no card, as the rule evaluated them."""
        if self.request and self.request.approved_facts is not None:
            return self.request.approved_facts
        return facts.covered(self.evaluation)

    @property
    def is_draft(self) -> bool:
        return bool(self.evaluated and self.evaluated.action.traits.draft)

    @property
    def protected(self) -> bool:
        return bool(self.request or self.granted_by)

    @property
    def waits_for_all(self) -> bool:
        return any(rule.wait_for_all for rule in (self.request.rules if self.request else [self.terms]))


class ProviderData(Frozen):
    """What a model's provider attached to a response, and wants back with it. Only the agent reads it."""

    source: str
    content: str


class Turn(Frozen):
    text: str = ""
    calls: tuple[int, ...]
    provider_data: ProviderData | None = None


class Frame(Record):
    """One agent at work. A hand-off puts another on top."""

    task: str
    path: tuple[str, ...] = ()  # The hand-offs that lead from the main flow to this one.
    turns: list[Turn] = Field(default_factory=list)


class Caller(Frozen):
    """A program that asks through the approval API or the gateway."""

    name: str
    body_digest: str = ""
    valid_for: float = 0
    callback: bool = False
    signed_in: bool = False  # Entra has vouched for the run's requester.
    asked_again: bool = False  # Its request was approved, and then had to be put to people again.
    repeat_keys: tuple[str, ...] = ()  # Under which the same call, sent to the gateway again, finds this one.


class Run(Record):
    format: int
    id: str
    salt: str  # Keeps a digest on a card from giving away a sensitive argument.
    flow: str  # A digest of the flow that last evaluated it.
    tenant: str
    chat: Chat | None = None
    caller: Caller | None = None
    performed_by: Literal["bot", "caller"] = "bot"  # Who runs the calls.
    requester: Person
    started_at: float
    retain_for: float
    locale: Locale = Locale()
    frames: list[Frame]
    own_words: str | None = None  # Where the message also has what the requester quoted or forwarded.
    files: tuple[File, ...] = ()  # Those of its message, and earlier ones that a call has named.
    unkept_files: tuple[str, ...] = ()  # What the model is told about each that was refused.
    keep_files_for: float | None = None
    calls: list[Call] = Field(default_factory=list)
    secrets: list[str] = Field(default_factory=list)
    untold: list[int] = Field(default_factory=list)  # Calls that have ended, and wait for the next receipt.
    deadline: float | None = None  # For a caller to claim, and then to report.
    stopping: bool = False
    ended: Ending | None = None
    ended_at: float = 0
    reply: str = ""
    reply_data: ProviderData | None = None
    forgotten: bool = False  # It is kept out of the conversation's history.
    collected: bool = False  # The gateway has handed its outcome to the caller.

    @property
    def is_from_the_gateway(self) -> bool:
        return bool(self.caller) and self.performed_by == "bot"

    @property
    def has_a_known_requester(self) -> bool:
        """Teams, Entra or the flow has named them. From a caller of the API with a key, it is only its word."""
        return bool(self.chat or self.is_signed_in or (self.is_from_the_gateway and self.requester.email))

    @property
    def is_signed_in(self) -> bool:
        return bool(self.caller and self.caller.signed_in)

    @property
    def has_no_requester(self) -> bool:
        return bool(self.caller) and not (self.is_signed_in or self.requester.email)

    @property
    def has_an_unmet_requester(self) -> bool:
        """The bot may yet learn more of their addresses."""
        return self.requester.is_unmet or (self.is_signed_in and not self.requester.aliases)

    @property
    def frame(self) -> Frame:
        return self.frames[-1]

    @property
    def conversation(self) -> str:
        return conversation_key(self.chat, self.requester.id) if self.chat else self.id

    @property
    def lane(self) -> str:
        """Of its work. Once the agent has answered, no later message holds up its follow-ups."""
        return self.id if self.ended else self.conversation

    @property
    def owner(self) -> str:
        """Whose requests these are, for limits, duplicates and `status`."""
        if self.caller:
            return caller_key(self.caller.name, self.requester if self.is_signed_in else None)
        return owner_key(self.tenant, self.requester)

    @property
    def quote(self) -> str:
        """The user's message, fit to be shown to others."""
        return clip(masking.mask_card_numbers(self.mask(self.frames[0].task)), 1000)

    @property
    def has_an_unknown_outcome(self) -> bool:
        return any(call.outcome and call.outcome.status == "unknown" for call in self.calls)

    @property
    def is_open(self) -> bool:
        return not self.ended or bool(self.follow_ups())

    @property
    def kept_until(self) -> float:
        """For a run that has ended. It stays while an operator has yet to resolve it, or a repeat could join it."""
        if self.follow_ups() or (self.performed_by == "bot" and self.has_an_unknown_outcome):
            return math.inf
        return max(self.ended_at + self.retain_for, self.takes_repeats_until)

    @property
    def takes_repeats_until(self) -> float:
        """For a run that has ended: until when the same call, sent to the gateway, is taken for a retry of it."""
        if not (self.caller and self.caller.repeat_keys):
            return 0
        is_settled = self.collected and not self.has_an_unknown_outcome
        return self.ended_at + (limits.REPEAT_SECONDS if is_settled else limits.UNCOLLECTED_REPEAT_SECONDS)

    @property
    def own_files(self) -> list[File]:
        return [file for file in self.files if file.key.startswith(self.id)]

    def files_taken(self, action: Action) -> list[File]:
        return [*{next(f for f in self.files if f.described == each): None for each in action.files}]

    def files_shown(self, action: Action) -> list[File]:
        return self.files_taken(action) or self.own_files

    def keeps_until(self, file: File) -> float:
        if not self.ended or self.kept_until == math.inf:
            return math.inf
        is_shown = any(call.request and file in self.files_shown(call.evaluation.action) for call in self.calls)
        return self.ended_at + (self.keep_files_for if is_shown and self.keep_files_for else self.retain_for)

    def may_retry(self, call: Call) -> bool:
        """If its tool is safe to retry."""
        return call.tries < limits.TRIES_OF_A_SAFE_CALL and not (call.last_try or self.stopping)

    def fork(self, calls: list[Call] | None = None) -> "Run":
        """A copy that the machines may alter. What is frozen is shared. `calls` are copies that were made already."""
        calls = calls or [*map(copy.copy, self.calls)]
        frames = [frame.model_copy(update={"turns": [*frame.turns]}) for frame in self.frames]
        lists = {"calls": calls, "frames": frames, "secrets": [*self.secrets], "untold": [*self.untold]}
        return self.model_copy(update=lists)

    def mask(self, text: str) -> str:
        return masking.mask(text, self.secrets)

    def call(self, number: int) -> Call:
        return self.calls[number - 1]

    def request_id(self, call: Call) -> str:
        return f"{self.id}-{call.number}"

    def digest(self, call: Call) -> str:
        """What a decision is bound to: exactly this action, in this request."""
        return values.digest(self.salt, call.number, call.evaluation.action.fingerprint)

    def idempotency_key(self, call: Call) -> str:
        return f"{self.request_id(call)}-{values.digest(self.salt, length=6)}"

    def turn_calls(self, frame: Frame) -> list[Call]:
        calls = map(self.call, frame.turns[-1].calls if frame.turns else ())
        return [call for call in calls if not call.follow_up]

    def follow_ups(self) -> list[Call]:
        """Those that are open."""
        return [call for call in self.calls if call.follow_up and not call.outcome]

    def following(self, call: Call, kind: Literal["undo", "review"]) -> Call | None:
        """The latest."""
        return next((each for each in reversed(self.calls) if each.follows == call.number and each.kind == kind), None)

    def path_of(self, call: Call) -> tuple[str, ...]:
        """The hand-offs that lead to the flow of a call that has no outcome yet."""
        return call.follow_up.path if call.follow_up else self.frame_of(call).path

    def frame_of(self, call: Call) -> Frame:
        """For an open call of a turn."""
        return next(frame for frame in self.frames if frame.turns and call.number in frame.turns[-1].calls)

    def open_calls(self) -> list[Call]:
        in_turns = [call for frame in self.frames for call in self.turn_calls(frame) if not call.outcome]
        return in_turns + self.follow_ups()

    def turn_of(self, call: Call) -> tuple[int, ...]:
        """Empty once a handed-off agent has answered."""
        return next((turn.calls for frame in self.frames for turn in frame.turns if call.number in turn.calls), ())

    def has_run_before(self, call: Call) -> bool:
        """A model that loops asks for a second refund, on a card that looks just like the first."""
        ran = (other for other in self.calls if other.outcome and other.outcome.status == "ran" and other.evaluated)
        fingerprint = call.evaluation.action.fingerprint
        return any(other.evaluation.action.fingerprint == fingerprint for other in ran if other.number != call.follows)

    def may_be_on_a_checklist(self, call: Call) -> bool:
        """Whatever carries a warning is read on a card of its own."""
        request = call.request
        allowed = request and all(rule.batch for rule in request.rules) and not request.changed_facts
        allowed = allowed and request and not request.needs_a_comment
        has_a_warning = call.evaluation.warnings or call.evaluation.has_a_value_from_nowhere
        return bool(allowed) and not has_a_warning and not self.has_run_before(call)

    def approvers(self, call: Call) -> list[Person]:
        request = (self.call(call.granted_by) if call.granted_by else call).request
        return [approval.by for approval in request.approvals] if request else []


def owner_key(tenant: str, person: Person) -> str:
    return f"{tenant}:{person.id}"


def caller_key(name: str, signed_in: Person | None) -> str:
    return f"caller:{name}:{signed_in.id}" if signed_in else f"caller:{name}"


def conversation_key(chat: Chat, person_id: str) -> str:
    """History belongs to one person in one chat."""
    return values.digest(chat.tenant, chat.id, person_id, length=24)


def split_request_id(request_id: str) -> tuple[str, int]:
    run_id, _, number = request_id.rpartition("-")
    return run_id, int(number)


@dataclass(frozen=True)
class Think:
    """Ask the model for the next turn."""


@dataclass(frozen=True)
class Start:
    number: int


@dataclass(frozen=True)
class Recover:
    """The call has started and has no result."""

    number: int


@dataclass(frozen=True)
class Wait:
    """Paused for people, a look-up, a time or the end of a freeze."""


@dataclass(frozen=True)
class Done:
    """Nothing more will happen."""


Step = Think | Start | Recover | Wait | Done


def next_step(run: Run) -> Step:
    """An undo goes first. A scheduled call holds up no turn."""
    step = turn_step(run)
    if isinstance(step, Recover) or not (follow_ups := run.follow_ups()):
        return step
    due = [call for call in follow_ups if _is_due(run, call)]
    for call in (call for call in due if call.state == "running"):
        return Recover(call.number)
    for call in (call for call in due if call.kind == "undo"):
        return Start(call.number)
    if isinstance(step, Start) or (step == Think() and not (run.caller or run.stopping)):
        return step
    return Start(min(due, key=lambda call: not call.lock).number) if due else Wait()


def _is_due(run: Run, call: Call) -> bool:
    assert call.follow_up
    if call.held or call.follow_up.asleep or call.kind == "review":
        return False
    if call.kind == "undo":  # It never overlaps its call.
        return bool(run.call(call.follows).outcome)
    return call.state == "running" or (not call.delay and (call.is_cleared or not call.protected))


def turn_step(run: Run) -> Step:
    if run.ended:
        return Done()
    calls = [call for call in run.turn_calls(run.frame) if not call.outcome]
    for call in calls:
        if call.state == "running":
            return Wait() if call.held else Recover(call.number)
    for call in calls:
        if not call.protected:
            return Wait() if call.delay or (call.held and run.performed_by == "bot") else Start(call.number)
    if not calls:
        return Think()
    if not all(call.is_cleared for call in calls):
        calls = [call for call in calls if call.is_cleared and not call.waits_for_all]
    for call in sorted(calls, key=lambda call: not call.lock):  # One that has a place in a queue keeps it.
        if not ((call.delay or call.held) and run.performed_by == "bot"):
            return Start(call.number)
        if call.waits_for_all:
            break
    return Wait()
