"""What a change has to tell people. The engine puts each into words, and turns it into jobs."""

from dataclasses import dataclass

from flows.core.destinations import Destination


@dataclass(frozen=True)
class Receipt:
    """For the requester: these calls have their outcomes."""

    calls: tuple[int, ...]


@dataclass(frozen=True)
class LateResult:
    """For the requester: an outcome that was unknown is now known."""

    call: int


@dataclass(frozen=True)
class RunEnded:
    """For the requester: the reply."""


@dataclass(frozen=True)
class Reminder:
    call: int
    to: Destination


@dataclass(frozen=True)
class OutcomeUnknown:
    """For someone who approved the call."""

    call: int
    to: Destination


@dataclass(frozen=True)
class Delayed:
    """For the requester: an approved call waits for a look-up."""

    call: int


@dataclass(frozen=True)
class Progress:
    """For a channel, whose card is left alone while it is open."""

    call: int
    to: Destination
    decided: bool


@dataclass(frozen=True)
class Explained:
    """For a reviewer: the requester has answered a question."""

    call: int
    to: Destination
    question: int


@dataclass(frozen=True)
class Resolved:
    """An operator has recorded what happened. For someone who approved the call or, without `to`, the requester."""

    call: int
    to: Destination | None = None


Notice = Receipt | LateResult | RunEnded | Reminder | OutcomeUnknown | Delayed | Progress | Explained | Resolved
