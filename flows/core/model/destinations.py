"""Where a card goes. Each kind is stored as the string that `str` gives."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import PlainSerializer, PlainValidator


@dataclass(frozen=True)
class Private:
    """A reviewer's private chat."""

    address: str

    def __str__(self) -> str:
        return self.address


@dataclass(frozen=True)
class Channel:
    id: str

    def __str__(self) -> str:
        return f"channel:{self.id}"


@dataclass(frozen=True)
class SameChat:
    """The requester's own chat, whose one user stands in for every reviewer."""

    def __str__(self) -> str:
        return "chat"


@dataclass(frozen=True)
class Requester:
    """The requester's chat, for the reviewers' questions. For a gateway's run it is their private one."""

    def __str__(self) -> str:
        return "requester"


_Kind = Private | Channel | SameChat | Requester


def _read(value: str | _Kind) -> _Kind:
    if not isinstance(value, str):
        return value
    if value.startswith("channel:"):
        return Channel(value.removeprefix("channel:"))
    return SameChat() if value == "chat" else Requester() if value == "requester" else Private(value)


Destination = Annotated[_Kind, PlainValidator(_read), PlainSerializer(str, return_type=str)]
