"""A scripted model, on both of OpenAI's APIs. It refuses what real providers refuse."""

import json
import secrets
from collections import defaultdict

from aiohttp import web
from openai.types.responses import Response

from tests.support import provider_rules as rules
from tests.support.servers import Server

LAST_WORD = "That is all."


def call(tool, /, **args):
    return raw_call(tool, json.dumps(args))


def raw_call(tool, arguments, call_id=None):
    return {"id": call_id, "type": "function", "function": {"name": tool, "arguments": arguments}}


def _message(turn):
    """A turn is text, a call, a list of calls, or a whole message."""
    if isinstance(turn, str):
        return {"role": "assistant", "content": turn}
    if "role" in turn:
        return turn
    calls = enumerate(turn if isinstance(turn, list) else [turn])
    numbered = [{**each, "id": f"call_{n}" if each["id"] is None else each["id"]} for n, each in calls]
    return {"role": "assistant", "content": None, "tool_calls": numbered}


def completion(turn, finish_reason=None):
    message = _message(turn)
    reason = finish_reason or ("tool_calls" if message.get("tool_calls") else "stop")
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return web.json_response({"id": "c", "object": "chat.completion", "choices": choices, "usage": usage})


def response(turn, resource="here", incomplete=None):
    """As a reasoning model answers. Without a `resource`, its reasoning has no content."""
    message, key = _message(turn), secrets.token_hex(4)
    output = [
        {"type": "reasoning", "id": f"rs_{key}", "summary": [], "encrypted_content": resource and f"{resource}{key}"}
    ]
    if message["content"]:
        content = [{"type": "output_text", "text": message["content"], "annotations": []}]
        phase = "commentary" if message.get("tool_calls") else "final_answer"
        fields = {"role": "assistant", "status": "completed", "content": content, "phase": phase}
        output.append({"type": "message", "id": f"msg_{key}", **fields})
    for number, each in enumerate(message.get("tool_calls", ())):
        output.append({"type": "function_call", "id": f"fc_{key}{number}", "call_id": each["id"], **each["function"]})
    body = {
        "id": f"resp_{key}",
        "object": "response",
        "created_at": 0,
        "model": "m",
        "output": output,
        "error": None,
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "status": "incomplete" if incomplete else "completed",
        "incomplete_details": incomplete and {"reason": incomplete},
    }
    Response.model_validate(body)
    return web.json_response(body)


def _text(content):
    return content if isinstance(content, str) else content[0]["text"]


def _content(item):
    if item["role"] != "user" or isinstance(item["content"], str):
        return _text(item["content"])
    return [
        {"type": "text", "text": part["text"]}
        if part["type"] == "input_text"
        else {"type": "image_url", "image_url": {"url": part["image_url"]}}
        for part in item["content"]
    ]


def _as_chat(body):
    """So that a test reads what the model was sent in one form, whichever API carried it."""
    messages = [{"role": "system", "content": body.get("instructions", "")}]
    for item in body["input"]:
        if item.get("type", "message") == "message":
            messages.append({"role": item["role"], "content": _content(item)})
        elif item["type"] == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            messages[-1].setdefault("tool_calls", []).append(raw_call(item["name"], item["arguments"], item["call_id"]))
        elif item["type"] == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": _text(item["output"])})
    return {**body, "messages": messages, "tools": [{"function": tool} for tool in body.get("tools", ())]}


class Model(Server):
    """The script is chosen by the last user message. A turn can also be an async function of the request's body."""

    def __init__(self):
        super().__init__()
        self.scripts, self.bodies, self.refused, self.headers = {}, defaultdict(list), [], {}
        self.resource = "here"  # Whose key encrypts its reasoning.
        self.attaches = ()  # The fields that it adds to a chat message. With `extra_content`, it is Gemini.
        self.has_responses, self.shutdown_date, self.serves_the_bot = True, None, True

    def routes(self):
        return [
            web.post("/{base:.*}/chat/completions", self._complete),
            web.post("/{base:.*}/responses", self._complete),
            web.get("/{base:.*}/models/{id}", self._describe),
        ]

    def script(self, text, *turns):
        self.scripts[text] = turns
        return text

    async def _describe(self, request):
        fields = {"object": "model", "created": 0, "owned_by": "system", "shutdown_date": self.shutdown_date}
        return web.json_response({"id": request.match_info["id"], **fields})

    async def _complete(self, request):
        body, self.headers = await request.json(), request.headers
        try:
            rules.check_model(body["model"])
            if request.path.endswith("/responses"):
                if not self.has_responses:
                    return web.json_response({"error": {"code": "404", "message": "Resource not found"}}, status=404)
                rules.check_responses(body, self.resource or "")
                if self.serves_the_bot:
                    rules.check_the_bots_own(body)
                body = _as_chat(body)
                rules.check_calls(body["messages"], longest_id=64)
            else:
                rules.check_chat(body, self.attaches)
                if "extra_content" in self.attaches:
                    rules.check_signatures(body["messages"])
        except rules.Refusal as refusal:
            self.refused.append(json.dumps(refusal.body))
            return web.json_response(refusal.body, status=refusal.status)
        messages = body["messages"]
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        taken = sum(message["role"] == "assistant" for message in messages[asked:])
        return await self.answer(_text(messages[asked]["content"]).partition("\n(The bot has told")[0], taken, body)

    async def answer(self, text, taken, body):
        self.bodies[text].append(body)
        turns = self.scripts.get(text, ())
        turn = turns[taken] if taken < len(turns) else LAST_WORD
        if callable(turn):
            return await turn(body)
        return response(turn, self.resource) if "input" in body else completion(turn)

    def results(self, text):
        """The tool results that the model last read in answer to this message."""
        messages = self.bodies[text][-1]["messages"]
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        return [json.loads(message["content"]) for message in messages[asked:] if message["role"] == "tool"]

    def offered(self, text):
        return {tool["function"]["name"]: tool["function"] for tool in self.bodies[text][-1].get("tools", ())}

    def expect_refusals(self):
        """Returns them. A site fails its test over any that are left."""
        refused, self.refused = self.refused, []
        return " ".join(refused)
