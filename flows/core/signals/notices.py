"""What a change has to tell people. The machines know no language, so the engine words each, and makes it a job."""

from dataclasses import dataclass
from typing import Literal

from flows.core.model.destinations import Destination

ForTheRequester = Literal["receipt", "late_result", "reply", "delay", "scheduled", "unanswered"]
ForAReviewer = Literal["reminder", "unknown", "answer"]
ForAChannel = Literal["decision", "progress"]  # Its card is left alone, so these go into the card's thread.


@dataclass(frozen=True)
class Notice:
    kind: ForTheRequester | ForAReviewer | ForAChannel | Literal["resolved", "flagged"]
    call: int = 0
    to: Destination | None = None  # Without one, it is for the requester.
    question: int = 0  # Which one has been answered.
    calls: tuple[int, ...] = ()  # Those on a receipt.
