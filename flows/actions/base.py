"""What the engine needs from any kind of call."""

from dataclasses import dataclass
from typing import Any

from flows import limits, values
from flows.core.calls import Result
from flows.core.judgement import Kind
from flows.core.run import Outcome

Schema = dict[str, Any]


class BadCall(Exception):
    """No such tool, or arguments that it does not take. The message names the cause and repeats no value."""

    def __init__(self, message: str, fields: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.fields = fields


class Unavailable(Exception):
    """The tool's server cannot be reached, and nothing was sent to it."""


class NoAnswer(Exception):
    """The action may have begun, and its result is not known."""


@dataclass(frozen=True)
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
        """Raises NoAnswer where the action may or may not have happened."""
        raise NotImplementedError


def ran(result: object) -> Outcome:
    """The action has happened, so nothing about its result may turn it into a failure."""
    try:
        text = values.dumps(values.plain(result))
    except Exception:
        text = values.dumps(f"(The result, a {type(result).__name__}, cannot be written as JSON.)")
    if len(text) > limits.RESULT_CHARS:
        note = f"The result was cut to {limits.RESULT_CHARS:,} of its {len(text):,} characters."
        text = values.dumps({"note": note, "start": text[: limits.RESULT_CHARS]})
    return Outcome(status="ran", detail=text)


def failed(reason: str) -> Outcome:
    return Outcome(status="failed", detail=reason[:2000].encode(errors="replace").decode())
