"""The ways in which a call can come to nothing."""

from collections.abc import Awaitable, Callable

from flows.core.model.run import Outcome


class BadCall(Exception):
    """No such tool, or arguments that it does not take. The message names the cause and repeats no value."""

    def __init__(self, message: str, fields: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.fields = fields


class Unavailable(Exception):
    """The action has not begun, and will not begin later: its server cannot be reached, or it has no free thread."""


class NotSent(Exception):
    """No connection to its server could be made, so nothing was sent."""


class NoAnswer(Exception):
    """The action may have begun, and its result is not known."""

    def __init__(self, cause: str, late: Callable[[], Awaitable[Outcome]] | None = None) -> None:
        super().__init__(cause)
        self.late = late  # Waits for the result, if one can still come.
