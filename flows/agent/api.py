"""What the two model APIs have in common: the request that they encode, and the result that they decode."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol

from flows.actions.base import Offer
from flows.agent.base import RawCall
from flows.agent.transcript import Message

ApiName = Literal["responses", "chat"]
Body = dict[str, Any]


@dataclass(frozen=True)
class Prompt:
    """One request to a model. The last three fields change when a provider refuses it: see `quirks.repaired`."""

    instructions: str
    messages: Sequence[Message]
    offers: Sequence[Offer] = ()
    must_call: bool = False
    history: Sequence[Message] = ()
    send_provider_data: bool = True
    waive_signatures: bool = False
    ask_for_reasoning: bool = True


@dataclass(frozen=True)
class Completion:
    text: str
    calls: Sequence[RawCall]
    ending: Literal["whole", "cut_off", "filtered"]
    to_send_back: object  # JSON, which `encode` finds again in the message's provider data. Empty if there is none.
    tokens_in: int
    tokens_out: int


class ModelApi(Protocol):
    """The modules `chat` and `responses`."""

    PATH: str

    def encode(self, prompt: Prompt, messages: Sequence[Message]) -> Body:
        """`messages` have unique call IDs, and only the provider data that this API and host gave."""

    def decode(self, body: Body) -> Completion:
        """Raises ValidationError."""
