"""What the loader and the engine need from any kind of action."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar

from flows import values
from flows.actions.errors import BadCall, NoAnswer, Unavailable
from flows.actions.file_args import Form, as_rules_see
from flows.actions.schemas import Parameters, Schema, argument_types
from flows.actions.tokens import Tokens
from flows.config.errors import Where
from flows.config.references import References
from flows.config.schema import FlowSpec, Governed, Performed, Terms
from flows.core.model.evaluation import Action, Do, Traits
from flows.core.model.run import Outcome, Run
from flows.core.signals.events import Result
from flows.text import span

__all__ = ["BadCall", "Context", "Kind", "NoAnswer", "Offer", "Performer", "Place", "Schema", "Subject", "Unavailable"]


@dataclass(frozen=True, eq=False)
class Offer:
    """A tool as the model sees it."""

    name: str
    description: str
    schema: Schema
    annotations: Mapping[str, object] = field(default_factory=dict)  # An MCP server's hints about it.
    may_ask: bool = False  # Only the gateway needs to know.


@dataclass(frozen=True)
class Context:
    """What an action gets besides its arguments. A Python tool can take each of the first four, by its name."""

    idempotency_key: str
    requester: dict[str, str]
    approvers: list[dict[str, str]]
    approved_facts: values.Args
    contents: Mapping[str, bytes]  # Of its files, by their digests.
    is_an_undo: bool = False


@dataclass(frozen=True)
class Place:
    """The flow file that an action is loaded from."""

    flow: FlowSpec
    folder: Path
    references: References
    load_agent: Callable[[str, str], str]  # Loads the flow of a hand-off, by name and file. Returns the file's label.


@dataclass(frozen=True)
class Subject:
    """Something that a flow writes rules for."""

    name: str  # As `check` lists it.
    governed: Governed
    parameters: Mapping[str, Sequence[str]] | None  # With their types. None where only a server knows them.
    where: Where = ()  # Inside its entry in the flow file.
    default: Do | None = None  # This and `terms` go before the flow's own defaults.
    terms: Terms | None = None
    schema: Schema | None = None  # Of its arguments, where that is known.
    stands_alone: tuple[str, ...] = ()  # The terms that have no effect on it.
    takes_facts: bool = False  # It is given the facts that were approved.
    file_args: Sequence[str] = ()


class Kind:
    """One entry in a flow file. A subclass is a kind of action, and `kinds.KINDS` registers it."""

    kind: ClassVar[str]
    section: ClassVar[str]  # The flow's key that holds such entries.
    selector: ClassVar[str] = ""  # The key that tells it from the other kinds of its section.
    for_callers: ClassVar[bool] = False  # Callers of the API ask for it, and the agent cannot.
    can_take_turns: ClassVar[bool] = False  # `one_at_a_time` applies: the bot runs it, and it waits for nobody.
    is_a_tool: ClassVar[bool] = False  # It needs no agent of ours, so the gateway can offer it.
    tokens: Tokens | None = None  # With `auth`.
    problems: Sequence[str] = ()  # What has turned out to be wrong since it was loaded.

    def __init__(self, key: str, spec: Any, place: Place) -> None:
        """Raises Mistake."""
        self.key, self.spec = key, spec

    def subjects(self) -> list[Subject]:
        raise NotImplementedError

    def find(self, name: str, args: values.Args, remote: str = "") -> "Performer | None":
        """What performs this call, if the call is for this entry. Raises BadCall."""
        raise NotImplementedError

    async def offers(self) -> list[tuple[str, Offer]]:
        """Each with the name of the subject whose rules govern it."""
        raise NotImplementedError

    async def offers_at_once(self) -> list[tuple[str, Offer]]:
        return await self.offers()

    @classmethod
    def combine(cls, offers: list[Offer]) -> list[Offer]:
        """What the model is shown, given the offers of all entries of this kind."""
        return offers

    async def close(self) -> None:
        """Most kinds hold nothing open."""


class Performer(Kind):
    """An entry that is a single action."""

    traits: ClassVar[Traits] = Traits()
    offer: Offer
    parameters: Parameters
    target: str
    binding = ""
    label = ""
    remote = ""
    timeout = 60.0
    retry_safe = takes_facts = False
    file_args: Mapping[str, Form] = MappingProxyType({})

    def __init__(self, key: str, spec: Any, place: Place) -> None:
        super().__init__(key, spec, place)
        self.subject = key
        if isinstance(spec, Performed):
            self.timeout, self.retry_safe = spec.timeout, spec.retry_safe

    @property
    def name(self) -> str:
        return self.offer.name

    def subjects(self) -> list[Subject]:
        schema, alone = as_rules_see(self.offer.schema, self.file_args), ("wait_for_all",) if self.for_callers else ()
        subject = Subject(self.subject, self.spec, argument_types(schema), schema=schema, stands_alone=alone)
        return [replace(subject, takes_facts=self.takes_facts, file_args=[*self.file_args])]

    def find(self, name: str, args: values.Args, remote: str = "") -> "Performer | None":
        return self if name == self.name else None

    async def offers(self) -> list[tuple[str, Offer]]:
        return [(self.subject, self.offer)]

    def sample_args(self, args: values.Args) -> values.Args:
        """Those of the call that `check --call KEY` stands for."""
        return args

    def prepare(self, args: values.Args, secrets: Sequence[str]) -> values.Args:
        """A proposed call's arguments, before they are validated."""
        return args

    async def schema(self) -> Schema:
        """Raises BadCall or Unavailable, if only a server knows it."""
        return self.offer.schema

    async def validate(self, args: values.Args) -> values.Args:
        """The arguments as they will run, with defaults filled in. Raises BadCall or Unavailable."""
        return self.parameters.validate(args)

    def typed(self, args: values.Args) -> values.Args:
        """Validated arguments as a user's Python function gets them."""
        return args

    def action(self, args: values.Args, run: Run, sensitive: tuple[str, ...]) -> Action:
        return Action(
            name=self.name,
            kind=self.kind,
            traits=self.traits,
            label=self.label,
            remote=self.remote,
            target=self.target,
            binding=self.binding,
            args=args,
            sensitive=sensitive,
            file_args=tuple(self.file_args),
        )

    async def perform(self, args: values.Args, context: Context) -> Result:
        """Ends within `timeout`. Raises Unavailable, NotSent, or NoAnswer where it may or may not have happened."""
        raise NotImplementedError

    async def relay(self, args: values.Args, context: Context) -> Result:
        """Performs it for a caller of the gateway, which can take more of a result than a model."""
        return await self.perform(args, context)

    def timed_out(self, late: Callable[[], Awaitable[Outcome]] | None = None) -> NoAnswer:
        return NoAnswer(f"it gave no result within {span(self.timeout)}", late)

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.timeout):
                yield
        except TimeoutError:
            raise self.timed_out() from None
