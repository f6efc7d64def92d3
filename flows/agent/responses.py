"""The Responses API's wire format. Nothing is stored at the provider, so each request holds the whole transcript."""

from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import BaseModel

from flows import values
from flows.agent import quirks
from flows.agent.api import Body, Completion, Prompt
from flows.agent.base import RawCall
from flows.agent.transcript import Message, ToolUse

PATH = "/responses"


class _Item(BaseModel):
    type: str
    content: str | list[str | Body] | None = None
    phase: str | None = None
    call_id: str | int | None = None
    name: str | None = None
    arguments: Any = None


class _Incomplete(BaseModel):
    reason: str | None = None


class _Usage(BaseModel):
    input_tokens: int | None = None
    output_tokens: int | None = None


class _Response(BaseModel):
    output: list[_Item]
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    usage: _Usage | None = None


def encode(prompt: Prompt, messages: Sequence[Message]) -> Body:
    items = [item for message in messages for item in _items(message, prompt)]
    body: Body = {"instructions": prompt.instructions, "input": items, "store": False}
    if prompt.ask_for_reasoning:
        body["include"] = ["reasoning.encrypted_content"]
    if prompt.offers:  # A strict tool would have no optional arguments.
        body["tools"] = [{"type": "function", **quirks.function(offer), "strict": False} for offer in prompt.offers]
    return body


def _part(kind: str, text: str) -> Body:
    if kind == "text":
        return {"type": "input_text", "text": text}
    return {"type": "input_image", "image_url": text, "detail": "auto"}


def _items(message: Message, prompt: Prompt) -> Iterator[Body]:
    calls = iter(message.calls)
    if message.provider_data:
        for item in values.loads(message.provider_data.content):
            if item["type"] == "function_call":
                item = {**_call_item(call := next(calls)), **item, "call_id": call.id, "name": call.name}
            yield item
    elif message.files:
        yield {"type": "message", "role": message.role, "content": [_part(*each) for each in prompt.parts(message)]}
    elif message.text:
        yield {"type": "message", "role": message.role, "content": message.text}
    yield from map(_call_item, calls)
    for call in message.calls:
        yield {"type": "function_call_output", "call_id": call.id, "output": call.result}


def _call_item(call: ToolUse) -> Body:
    return {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments}


def decode(body: Body) -> Completion:
    response = _Response.model_validate(body)
    usage, incomplete = response.usage or _Usage(), response.incomplete_details or _Incomplete()
    messages = [item for item in response.output if item.type == "message"]
    answers = [item for item in messages if item.phase != "commentary"] or messages
    text = "\n\n".join(filter(None, (quirks.answer_in(item.content) for item in answers)))
    calls = [
        RawCall(str(item.call_id or ""), item.name or "", quirks.arguments_text(item.arguments))
        for item in response.output
        if item.type == "function_call"
    ]
    is_whole = not incomplete.reason and response.status in (None, "completed")
    ending = "whole" if is_whole else quirks.ending(incomplete.reason, otherwise=incomplete.reason or response.status)
    return Completion(text, calls, ending, _as_input(body["output"]), usage.input_tokens or 0, usage.output_tokens or 0)


def _as_input(output: list[Body]) -> list[Body]:
    """The provider refuses reasoning that has only an ID, and other items' IDs without their reasoning."""
    items = [{key: value for key, value in item.items() if value is not None} for item in output]
    for item in items:
        if item["type"] == "function_call":
            item["arguments"] = quirks.replayable(quirks.arguments_text(item.get("arguments")))
    while items and items[-1]["type"] == "reasoning":  # Reasoning must be followed by what it led to.
        items.pop()
    hollow = any(i["type"] == "reasoning" and not (i.get("encrypted_content") or i.get("content")) for i in items)
    return [_without_id(item) for item in items if item["type"] != "reasoning"] if hollow else items


def _without_id(item: Body) -> Body:
    if item["type"] == "message":
        phase = {"phase": item["phase"]} if "phase" in item else {}
        return {"type": "message", "role": "assistant", "content": quirks.answer_in(item.get("content")), **phase}
    return {key: value for key, value in item.items() if key != "id"}
