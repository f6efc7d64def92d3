"""What the runner asks of an agent."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from flows.actions.base import Offer
from flows.core.judgement import Action
from flows.core.run import Run
from flows.core.transcript import Message
from flows.spec.flow import Flow


class AgentFailed(Exception):
    """Its message completes "I could not finish, because ...", and holds no secret."""


@dataclass(frozen=True)
class Wish:
    """A call as the agent wrote it. Nothing about it is checked yet."""

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Thought:
    text: str = ""
    wishes: Sequence[Wish] = ()


class Agent(Protocol):
    async def think(self, flow: Flow, run: Run, offers: Sequence[Offer], history: Sequence[Message]) -> Thought:
        """The next turn of the run's top frame. Raises AgentFailed."""

    async def choose(self, flow: Flow, run: Run, action: Action, groups: Mapping[str, str]) -> str:
        """The name of the group that should review an action, given each group's description."""

    async def close(self) -> None: ...
