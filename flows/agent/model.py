"""An OpenAI-compatible Chat Completions endpoint as the agent."""

import asyncio
import re
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import openai
from pydantic import BaseModel, Field, ValidationError

from flows import values
from flows.actions.base import Offer
from flows.agent.base import AgentFailed, Thought, Wish
from flows.core import transcript
from flows.core.judgement import Action
from flows.core.placeholders import as_dict
from flows.core.run import Run
from flows.core.transcript import Message
from flows.spec.flow import Flow
from flows.text import span

_TOO_LONG = re.compile(r"context.{0,12}(length|size|window)|too many tokens|maximum.{0,20}tokens", re.IGNORECASE)
_HOUSE_RULES = (
    "Some tools are reviewed by people before they run. Just call them: the review happens by itself, and the"
    " tool's result says how it ended. Never say that something was done unless its result has the status ran."
    " Write plain text, without Markdown. The user is {user}."
)
Observer = Callable[[float, int, int], None]  # Seconds, tokens in, tokens out.


class _Function(BaseModel):
    name: str | None = None
    arguments: str | dict[str, Any] | None = None


class _ToolCall(BaseModel):
    id: str | int | None = None
    function: _Function


class _Message(BaseModel):
    content: str | None = None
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


class TooLong(AgentFailed):
    pass


class Model:
    def __init__(
        self, api_key: str, base_url: str, default: str, timeout: float, observe: Observer | None = None
    ) -> None:
        self._client = openai.AsyncOpenAI(
            api_key=api_key or "none",  # Local servers take any.
            base_url=base_url or "https://api.openai.com/v1",
            max_retries=4,
            timeout=timeout,
            http_client=openai.DefaultAioHttpClient(),
        )
        self._default, self._timeout, self._observe = default, timeout, observe

    async def think(self, flow: Flow, run: Run, offers: Sequence[Offer], history: Sequence[Message]) -> Thought:
        user = values.dumps(as_dict(run.requester))
        system = {
            "role": "system",
            "content": f"{flow.spec.instructions}\n\n{_HOUSE_RULES.format(user=user)}",
        }
        own = transcript.messages(run, run.frame)
        try:
            return await self.complete(flow, [system, *_with_unique_ids([*history, *own])], offers)
        except TooLong:
            if not history:
                raise
        return await self.complete(flow, [system, *_with_unique_ids(own)], offers)

    async def choose(self, flow: Flow, run: Run, action: Action, groups: Mapping[str, str]) -> str:
        schema = {
            "type": "object",
            "properties": {"group": {"type": "string", "enum": [*groups]}},
            "required": ["group"],
        }
        offer = Offer("choose_reviewers", "Choose the group that reviews this action.", schema)
        messages = [
            {
                "role": "system",
                "content": f"Choose who reviews an action. The groups: {values.dumps(groups)}",
            },
            {
                "role": "user",
                "content": values.dumps({"action": action.called, "arguments": action.shown_args}),
            },
        ]
        thought = await self.complete(flow, messages, [offer], forced=True)
        try:
            return str(values.parse(thought.wishes[0].arguments)["group"])
        except (LookupError, TypeError, ValueError):
            return thought.text.strip()

    async def complete(
        self, flow: Flow, messages: list[Message], offers: Sequence[Offer], forced: bool = False
    ) -> Thought:
        body: dict[str, Any] = {"model": flow.spec.model or self._default, "messages": messages}
        if offers:
            described = (
                {"name": each.name, "description": each.description, "parameters": each.schema} for each in offers
            )
            body["tools"] = [{"type": "function", "function": function} for function in described]
        if forced:
            body["tool_choice"] = "required"
        choice = await self._post(body)
        if choice.finish_reason == "content_filter":
            raise AgentFailed("the model's content filter held back its answer")
        text = choice.message.content or choice.message.refusal or ""
        wishes = [_wish(call) for call in choice.message.tool_calls or ()]
        if not wishes and not text.strip():
            raise AgentFailed("the model gave an empty answer")
        return Thought(text, wishes)

    async def _post(self, body: dict[str, Any]) -> _Choice:
        started = time.monotonic()
        try:
            async with asyncio.timeout(self._timeout):
                # Not chat.completions.create: walking the whole transcript through its types costs more than the rest.
                text = await self._client.post("/chat/completions", content=values.dumps(body).encode(), cast_to=str)
            completion = _Completion.model_validate_json(text)
        except (TimeoutError, openai.APITimeoutError):
            raise AgentFailed(f"the model did not answer within {span(self._timeout)}") from None
        except openai.APIStatusError as error:
            if error.status_code in (400, 413) and _TOO_LONG.search(f"{error.code} {error.message}"):
                raise TooLong("this is more text than the model can read. Try a shorter message") from None
            # Its message can quote the key or the prompt.
            code = f", {error.code}" if re.fullmatch(r"\w{1,40}", str(error.code or "")) else ""
            raise AgentFailed(f"the model's server answered with an error ({error.status_code}{code})") from None
        except openai.APIError:
            raise AgentFailed("the model's server cannot be reached") from None
        except ValidationError:
            raise AgentFailed("the model's server sent something that is not a chat completion") from None
        if self._observe:
            usage = completion.usage or _Usage()
            self._observe(time.monotonic() - started, usage.prompt_tokens or 0, usage.completion_tokens or 0)
        return completion.choices[0]

    async def close(self) -> None:
        await self._client.close()


def _wish(call: _ToolCall) -> Wish:
    arguments = call.function.arguments or "{}"
    text = arguments if isinstance(arguments, str) else values.dumps(arguments)
    return Wish(str(call.id or ""), call.function.name or "", text)


def _with_unique_ids(messages: Sequence[Message]) -> list[Message]:
    """Small models repeat their call IDs or leave them out. A result belongs to its call by position."""
    used: set[str] = set()
    unanswered: list[str] = []
    found = []
    for message in messages:
        if calls := message.get("tool_calls"):
            for call in calls:
                call_id = call["id"]
                while not call_id or call_id in used:
                    call_id = "c" + values.digest(call_id, len(used), length=8)
                used.add(call_id)
                unanswered.append(call_id)
            message = {
                **message,
                "tool_calls": [{**call, "id": new} for call, new in zip(calls, unanswered, strict=True)],
            }
        elif message["role"] == "tool":
            message = {**message, "tool_call_id": unanswered.pop(0)}
        found.append(message)
    return found
