"""What the engine needs from any kind of call."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from flows import values
from flows.core.calls import Result
from flows.core.judgement import Kind
from flows.text import span

Schema = dict[str, Any]


class BadCall(Exception):
    """No such tool, or arguments that it does not take. The message names the cause and repeats no value."""

    def __init__(self, message: str, fields: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.fields = fields


class Unavailable(Exception):
    """The action has not begun, and will not begin later: its server cannot be reached, or it has no free thread."""


class NoAnswer(Exception):
    """The action may have begun, and its result is not known."""


@dataclass(frozen=True, eq=False)
class Offer:
    """A tool as the model sees it."""

    name: str
    description: str
    schema: Schema


@dataclass(frozen=True)
class Context:
    """What a Python tool can have filled in, by these names."""

    idempotency_key: str
    requester: dict[str, str]
    approvers: list[dict[str, str]]


class Performer:
    kind: Kind
    offer: Offer
    target: str
    binding = ""
    label = ""
    timeout = 60.0
    retry_safe = False
    remote = ""

    @property
    def name(self) -> str:
        return self.offer.name

    async def validate(self, args: values.Args) -> values.Args:
        """The arguments as they will run, with defaults filled in. Raises BadCall or Unavailable."""
        raise NotImplementedError

    def typed(self, args: values.Args) -> values.Args:
        """Validated arguments as a user's Python function gets them."""
        return args

    async def perform(self, args: values.Args, context: Context) -> Result:
        """Ends within `timeout`. Raises Unavailable, or NoAnswer where the action may or may not have happened."""
        raise NotImplementedError

    def timed_out(self) -> NoAnswer:
        return NoAnswer(f"it gave no result within {span(self.timeout)}")

    @asynccontextmanager
    async def in_time(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.timeout):
                yield
        except TimeoutError:
            raise self.timed_out() from None
