"""A validated action, and what the flow says about it."""

from decimal import Decimal
from typing import Any, Literal

from pydantic import Field

from flows import values
from flows.core.model import files
from flows.core.model.calendar import Calendar
from flows.core.model.display import CardWarning, Display
from flows.core.model.files import Source, Trace
from flows.core.model.masking import mask_named
from flows.core.model.people import Person
from flows.core.model.reasons import Reason
from flows.core.model.records import Exact, Frozen
from flows.core.model.timing import Timing

ANYONE = "anyone"
Do = Literal["allow", "log", "review", "ask", "deny"]


class Traits(Frozen):
    """How a kind of action differs from a plain call. Each kind sets its own, and nothing tests the kind itself."""

    wording: Literal["call", "handoff", "reply"] = "call"  # Which set of sentences speaks of it.
    shows_target: bool = False
    relays_message: bool = False  # Its arguments repeat the user's words, in which nothing is marked sensitive yet.
    draft: str = ""  # The argument that is the agent's own reply. Until it is approved, only reviewers may read it.


class Action(Frozen):
    name: str
    kind: str = "python"
    traits: Traits = Traits()
    label: str = ""  # What `check` calls it, where that is not its name.
    remote: str = ""  # Its name on its MCP server, which `name` may only abbreviate.
    target: str  # The function, URL or server, with no secret in it.
    binding: str = ""  # A digest of the part of the target that cannot be shown.
    args: Exact
    sensitive: tuple[str, ...] = ()
    file_args: tuple[str, ...] = ()

    @property
    def files(self) -> list[values.Args]:
        return [file for name in self.file_args for file in files.listed(self.args.get(name))]

    @property
    def called(self) -> str:
        return self.label or self.name

    @property
    def tool(self) -> tuple[str, str, str]:
        return self.name, self.target, self.binding

    @property
    def fingerprint(self) -> str:
        """The same for identical calls, in which 80 and 80.00 are one amount."""
        return values.digest(self.tool, alike(self.args), length=24)

    @property
    def shown_args(self) -> values.Args:
        return mask_named(self.args, self.sensitive)


def alike(args: values.Args) -> object:
    """Equal for arguments that differ only in how their numbers are written."""
    return values.map_leaves(args, _without_trailing_zeros)


def _without_trailing_zeros(leaf: Any) -> Any:
    return leaf if leaf is None or isinstance(leaf, str | bool) else leaf.as_integer_ratio()


class Seat(Frozen):
    address: str
    channel: str = ""  # Where the card goes, if not to a private chat.
    on_behalf_of: Person | None = None


class Substitution(Frozen):
    """Someone who is to sit in another's seat: while they are away or, without `until`, in their place."""

    absent: Person
    by: Person
    until: float = 0
    comment: str = ""


class Stage(Frozen):
    label: str
    seats: tuple[Seat, ...]
    position: int = 0  # In its rule, from 0.
    quorum: int | Literal["all"] = 1
    allow_self: bool = False
    counts_earlier: bool = False  # An earlier stage's approval can fill one of its seats.
    escalate_after: float | None = None
    escalate_to: tuple[Seat, ...] = ()
    basis: str = ""  # A digest of what chose its people, if that is a table's row or someone's manager.
    went_by: str = ""  # With `otherwise`: a digest of the call's values that its tables go by.
    rows: tuple[str, ...] = ()  # Those rows, each as FILE:LINE.
    instead_of: str = ""  # The label of the people whom `otherwise` has replaced.
    because: Literal["", "nobody", "excluded"] = ""  # Why it has.

    @property
    def names(self) -> list[str]:
        """The groups and people in its label."""
        return self.label.replace(" or ", ", ").split(", ")


class Editable(Frozen):
    """An argument that a reviewer may change, and the kind of input that fits it."""

    name: str
    type: Literal["text", "number", "integer", "boolean", "date", "choice", "json"]
    choices: tuple[str, ...] = ()
    may_be_unset: bool = False


class ResolvedRule(Frozen):
    """The rule that a call meets, with its groups replaced by their people."""

    path: str = Field(alias="rule")  # Where it stands in the flow.
    name: str = ""
    condition: str = ""
    do: Do = "ask"
    reason: str = ""
    because: Reason | None = None  # Set where the reason is the bot's own, and so written for an engineer.
    stages: tuple[Stage, ...] = ()
    title: str = ""
    description: str = ""
    template: tuple[dict[str, Any], ...] = ()
    notify_requester: bool = True
    instructions: str = ""
    remember: bool = False
    require_comment: bool = False
    batch: bool = False
    wait_for_all: bool = True
    revisable: bool = False
    editable: tuple[Editable, ...] = ()
    remind_every: float | None = None
    expires_after: float | None = None
    calendar: Calendar | None = None  # With it, these times and those of the stages are working time.
    substitutes: tuple[str, ...] = ()  # Addresses, or ANYONE.
    absences: tuple[Substitution, ...] = ()
    sample: float = 1  # The share of its calls that is reviewed.
    auditors: tuple[str, ...] = ()  # They are told if a review flags a call.

    @property
    def key(self) -> str:
        """The same rule with another row of a table is another rule to satisfy."""
        return " ".join([self.path, *(stage.basis for stage in self.stages if stage.basis)])

    def allows(self, substitute: Person) -> bool:
        return any(address in self.substitutes for address in (ANYONE, *substitute.addresses))


class TotalEntry(Frozen):
    """What a call adds to one total."""

    total: str  # The ID of its definition.
    key: str
    also: tuple[str, ...] = ()  # Keys that count in the same total: the requester's, from before the bot met them.
    amount: str
    within: float

    def is_same(self, other: "TotalEntry | None") -> bool:
        return other is not None and (self.key, Decimal(self.amount)) == (other.key, Decimal(other.amount))


class Lock(Frozen):
    """Calls with the same key run one at a time."""

    key: str
    timeout: float


class Evaluation(Frozen):
    action: Action
    rule: ResolvedRule = Field(alias="ruling")
    facts: Exact = Field(default_factory=dict)
    totals: Exact = Field(default_factory=dict)  # With this call, and those before it.
    total_entries: dict[str, TotalEntry] = Field(default_factory=dict, alias="shares")
    concerns: tuple[Person, ...] = ()
    traces: dict[str, Trace] = Field(default_factory=dict)
    lock: Lock | None = None
    timing: Timing = Timing()
    private_results: tuple[str, ...] = ()  # The fields of its result that only the requester gets.
    display: Display = Field(default=Display(), alias="looks")
    warnings: tuple[CardWarning, ...] = ()
    computed: bool = False  # Some of the reviewers are looked up, and may be others next time.
    chosen: str = ""  # The group that the model chose for `to: auto`.

    @property
    def sources(self) -> dict[str, list[Source]]:
        return {name: [*trace.sources] for name, trace in self.traces.items()}

    @property
    def has_a_value_from_nowhere(self) -> bool:
        return any(not t.sources and not values.is_empty(self.action.args.get(n)) for n, t in self.traces.items())

    @property
    def may_wait(self) -> bool:
        """For people, or for its time."""
        return self.rule.do == "ask" or (self.rule.do != "deny" and bool(self.timing.not_before or self.timing.wait))

    def as_a_review(self) -> "Evaluation":
        """A review is a request like any other, which leads to nothing being run."""
        return self.but(rule=self.rule.but(do="ask", notify_requester=False, editable=(), revisable=False))

    def denied(self, reason: str, because: Reason) -> "Evaluation":
        rule = ResolvedRule(path=self.rule.path, do="deny", reason=reason, because=because, title=self.rule.title)
        return self.but(rule=rule)
