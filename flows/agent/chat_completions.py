"""The Chat Completions API's wire format."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from flows import values
from flows.agent import quirks
from flows.agent.api import Body, Completion, Prompt
from flows.agent.base import RawCall
from flows.agent.transcript import Message

PATH = "/chat/completions"
_NOT_SENT_BACK = ("role", "type", "index", "annotations", "audio", "function_call")


class _Open(BaseModel):
    model_config = ConfigDict(extra="allow")

    @property
    def attached(self) -> Body:
        """The fields that this provider has added."""
        return {key: value for key, value in (self.model_extra or {}).items() if value and key not in _NOT_SENT_BACK}


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _ToolCall(_Open):
    id: str | int | None = None
    function: _Function


class _Message(_Open):
    content: str | list[str | Body] | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Choice(BaseModel):
    message: _Message = Field(default_factory=_Message)
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None


def encode(prompt: Prompt, messages: Sequence[Message]) -> Body:
    encoded = [each for message in messages for each in _encoded(message, prompt)]
    body: Body = {"messages": [{"role": "system", "content": prompt.instructions}, *encoded]}
    if prompt.offers:
        body["tools"] = [{"type": "function", "function": quirks.function(offer)} for offer in prompt.offers]
    return body


def _part(kind: str, text: str) -> Body:
    return {"type": "text", "text": text} if kind == "text" else {"type": "image_url", "image_url": {"url": text}}


def _encoded(message: Message, prompt: Prompt) -> Iterator[Body]:
    data = values.loads(message.provider_data.content) if message.provider_data else {}
    encoded: Body = {"role": message.role, "content": message.text or None, **data.get("message", {})}
    if message.files:
        encoded["content"] = [_part(*each) for each in prompt.parts(message)]
    if message.calls:
        attached = iter(data.get("calls", ()))
        encoded["tool_calls"] = []
        for call in message.calls:
            own = {**(quirks.WAIVED_SIGNATURE if prompt.waive_signatures else {}), **next(attached, {})}
            function = {"name": call.name, "arguments": own.pop("arguments", call.arguments)}
            encoded["tool_calls"].append({**own, "id": call.id, "type": "function", "function": function})
    yield encoded
    for call in message.calls:
        yield {"role": "tool", "tool_call_id": call.id, "content": call.result}


def decode(body: Body) -> Completion:
    completion = _Completion.model_validate(body)
    choice, usage = completion.choices[0], completion.usage or _Usage()
    message, tool_calls = choice.message, choice.message.tool_calls or []
    text = quirks.answer_in(message.content) or message.refusal or ""
    calls = [
        RawCall(str(call.id or ""), call.function.name or "", quirks.arguments_text(call.function.arguments))
        for call in tool_calls
    ]
    own = message.attached
    if calls and message.content and message.content != text:  # It holds thinking, which the next turn builds on.
        own["content"] = message.content
    to_send_back = {}
    if own or any(call.attached for call in tool_calls) or not all(quirks.is_portable(c.id) for c in calls if c.id):
        each_call = zip(tool_calls, calls, strict=True)
        attached = [{**wire.attached, "arguments": quirks.replayable(call.arguments)} for wire, call in each_call]
        to_send_back = {"message": own, "calls": attached}
    ending = quirks.ending(choice.finish_reason)
    return Completion(text, calls, ending, to_send_back, usage.prompt_tokens or 0, usage.completion_tokens or 0)
