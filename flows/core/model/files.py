"""Files that people send, and where the values of a call stand."""

from collections.abc import Collection
from typing import Any, Literal

from flows import values
from flows.core.model.records import Frozen

Source = Literal["message", "document", "tool", "reviewer"]
UNREAD = "application/octet-stream"  # The type of every kind of file that the bot does not read.


class Attachment(Frozen):
    """A file that has yet to be fetched."""

    name: str = ""
    url: str = ""
    tenant: str = ""  # Whose SharePoint has it.


class File(Frozen):
    name: str
    type: str
    size: int
    pages: int = 0
    sha256: str
    key: str  # Its object's name: the ID of the run that it came with, and a digest.

    @property
    def described(self) -> values.Args:
        """As conditions, titles and the audit see it."""
        return {"name": self.name, "type": self.type, "size": self.size, "pages": self.pages, "sha256": self.sha256}


class Trace(Frozen):
    """Where an argument's value literally stands."""

    sources: tuple[Source, ...] = ()
    file: str = ""  # The first file that has it.
    pages: tuple[int, ...] = ()
    unchecked: Literal["", "scan", "partly"] = ""  # Why the documents may have it all the same.


def listed(value: object) -> list[values.Args]:
    """The files in an argument that takes one, several or none."""
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict)]


def by_name(args: values.Args, file_args: Collection[str]) -> values.Args:
    """As an agent writes them: each file by its name."""

    def name(value: Any) -> Any:
        return [*map(name, value)] if isinstance(value, list) else value.get("name") if listed(value) else value

    return {key: name(value) if key in file_args else value for key, value in args.items()}
