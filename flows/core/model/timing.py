"""When a call may run, and what can follow it: an undo, or a review."""

from typing import Literal

from flows.core.model.records import Frozen

EVERYTHING = "*"  # In place of an action, in a freeze.


class Undo(Frozen):
    tool: str
    takes: tuple[str, ...] = ()  # The arguments that it gets from its call.
    at: float = 0
    after: float = 0  # From the start of its call.
    timeout: float = 0  # Of its call, which may be at work for that long after an unknown outcome.


class Timing(Frozen):
    not_before: float = 0
    wait: float = 0  # From its approval.
    not_after: float = 0
    undo: Undo | None = None

    @property
    def latest(self) -> float:
        """It does not start after this, unless this is 0."""
        return min(filter(None, [self.not_after, self.undo.at]), default=0) if self.undo else self.not_after

    @property
    def as_shown(self) -> tuple[object, ...]:
        return self.not_before, self.wait, self.not_after, self.undo and (self.undo.tool, self.undo.at, self.undo.after)


class FollowUp(Frozen):
    """Marks a call that belongs to no turn. It keeps its run open, also after the agent's last word."""

    kind: Literal["scheduled", "undo", "review"]
    of: int = 0  # The call that it undoes or reviews.
    path: tuple[str, ...] = ()  # The hand-offs that lead to its flow.
    at: float = 0  # When it is due.
    asleep: bool = False  # That time has yet to come.
    timing: Timing | None = None  # What a scheduled call's time was worked out from.
    earliest: float = 0  # An undo cannot be brought forward to before this.
    failure: str = ""  # Of an undo's last try.


class Freeze(Frozen):
    action: str
    reason: str = ""
    by: str = ""
    at: float = 0
