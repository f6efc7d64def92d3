"""What the runner asks of an agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from flows.actions.base import Offer
from flows.agent.transcript import Message
from flows.core.model.evaluation import Action
from flows.core.model.run import ProviderData, Run
from flows.loading.flow import Flow


class AgentFailed(Exception):
    """Its message completes "I could not finish, because ...". `cause` is for the engineer. Neither holds a secret."""

    def __init__(self, message: str, cause: str = "") -> None:
        super().__init__(message)
        self.cause = cause


class Filtered(AgentFailed):
    """The provider's content filter refused the text, and would refuse every later request that held it."""


@dataclass(frozen=True)
class RawCall:
    """A call as the agent wrote it. Nothing about it is checked yet."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Document:
    """A file as a model reads it."""

    text: str = ""
    pictures: Sequence[bytes] = ()  # As JPEG.
    note: str = ""


@dataclass(frozen=True)
class Background:
    """What an agent knows besides its run."""

    history: Sequence[Message] = ()
    documents: Mapping[str, Document] = field(default_factory=dict)  # By their files' keys.


@dataclass(frozen=True)
class Response:
    text: str = ""
    calls: Sequence[RawCall] = ()
    ending: str = "whole"  # "cut_off" at its limit of output, or the provider's reason why it stopped early.
    provider_data: ProviderData | None = None
    missed_pictures: bool = False  # The model takes none.


class Agent(Protocol):
    async def respond(self, flow: Flow, run: Run, offers: Sequence[Offer], background: Background) -> Response:
        """The next turn of the run's top frame. Raises AgentFailed."""

    async def choose(self, flow: Flow, run: Run, action: Action, groups: Mapping[str, str]) -> str:
        """The name of the group that should review an action, given each group's description."""

    async def close(self) -> None: ...
