"""Why a call could not be evaluated."""

from flows.core.model.evaluation import Stage


class Denied(Exception):
    """Doubt means no."""


class NoValue(Denied):
    """A `sum` or a `per` has nothing to go by."""


class LookUpFailed(Exception):
    """No result could be reached now. One may be later."""

    def __init__(self, cause: str = "", said: str = "", emptied: Stage | None = None) -> None:
        super().__init__(cause)
        self.said = said  # Fit for the requester: a function's own message, or a plain one.
        self.emptied = emptied  # A stage that needs a group which has nobody in it, with the people who are left.


class FileChanged(LookUpFailed):
    """A file's bytes are not those that were sent. This one does not pass."""


class DirectoryError(Exception):
    """The directory cannot say, or not now. The message is for the engineer."""
