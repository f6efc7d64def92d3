"""A scripted Chat Completions server. It refuses a transcript that the real API would refuse."""

import json
import re
from collections import defaultdict

from aiohttp import web

from tests.support.servers import Server

LAST_WORD = "That is all."


def call(tool, /, **args):
    return raw_call(tool, json.dumps(args))


def raw_call(tool, arguments, call_id=None):
    return {"id": call_id, "type": "function", "function": {"name": tool, "arguments": arguments}}


def completion(turn, finish_reason=None):
    """A turn is text, a call, or a list of calls."""
    message = {"role": "assistant", "content": turn}
    if not isinstance(turn, str):
        calls = enumerate(turn if isinstance(turn, list) else [turn])
        numbered = [{**each, "id": f"call_{n}" if each["id"] is None else each["id"]} for n, each in calls]
        message = {"role": "assistant", "content": None, "tool_calls": numbered}
    reason = finish_reason or ("stop" if isinstance(turn, str) else "tool_calls")
    choices = [{"index": 0, "message": message, "finish_reason": reason}]
    usage = {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110}
    return web.json_response({"id": "c", "object": "chat.completion", "choices": choices, "usage": usage})


def _fault_in(body):
    names = [tool["function"]["name"] for tool in body.get("tools", ())]
    if len(set(names)) < len(names) or body.get("tools") == []:
        return "tools is empty, or has a name twice"
    unanswered, seen = [], set()
    for message in [*body["messages"], {"role": "user", "content": ""}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return "a result has no call"
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            return "a call has no result straight after it"
        if not isinstance(message.get("content"), str) and not message.get("tool_calls"):
            return "a message has no content"
        for each in message.get("tool_calls", ()):
            if not each["id"] or each["id"] in seen:
                return "a call ID is empty or repeated"
            seen.add(each["id"])
            unanswered.append(each["id"])
            names.append(each["function"]["name"])
    return next(
        (f"{name} is not a tool's name" for name in names if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name)), ""
    )


class Model(Server):
    """The script is chosen by the last user message. A turn can also be an async function of the request's body."""

    def __init__(self):
        super().__init__()
        self.scripts, self.bodies, self.refused, self.headers = {}, defaultdict(list), [], {}

    def routes(self):
        return [web.post("/{base:.*}/chat/completions", self._complete)]

    def script(self, text, *turns):
        self.scripts[text] = turns
        return text

    async def _complete(self, request):
        body, self.headers = await request.json(), request.headers
        if fault := _fault_in(body):
            self.refused.append(fault)
            return web.json_response({"error": {"message": fault}}, status=400)
        messages = body["messages"]
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        taken = sum(message["role"] == "assistant" for message in messages[asked:])
        return await self.answer(messages[asked]["content"], taken, body)

    async def answer(self, text, taken, body):
        self.bodies[text].append(body)
        turns = self.scripts.get(text, ())
        turn = turns[taken] if taken < len(turns) else LAST_WORD
        return await turn(body) if callable(turn) else completion(turn)

    def results(self, text):
        """The tool results that the model last read in answer to this message."""
        messages = self.bodies[text][-1]["messages"]
        asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
        return [json.loads(message["content"]) for message in messages[asked:] if message["role"] == "tool"]
