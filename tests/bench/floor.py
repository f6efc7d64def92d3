"""The least that a cycle can cost: aiohttp, openai and one Redis string.

It checks no token and no reviewer, keeps no audit, and loses or repeats work at the first fault.
"""

import asyncio
import json
import os
import socket
from urllib.parse import quote

import aiohttp
import openai
from aiohttp import web
from redis.asyncio import Redis

from tests.bench.tools import issue_refund

TEXT = {"type": "string"}
TOOLS = [
    {"type": "function", "function": {"name": name, "parameters": {"type": "object", "properties": properties}}}
    for name, properties in [
        ("look_up_order", {"order": TEXT}),
        ("issue_refund", {"order": TEXT, "amount": TEXT, "desk": {"type": "integer"}}),
    ]
]


def card(text, *actions):
    content = {"type": "AdaptiveCard", "body": [{"type": "TextBlock", "text": text}], "actions": actions}
    return {"attachments": [{"contentType": "application/vnd.microsoft.card.adaptive", "content": content}]}


class Floor:
    def __init__(self, session):
        self.session, self.redis, self.chats = session, Redis.from_url(os.environ["REDIS_URL"]), {}
        self.model = openai.AsyncOpenAI(api_key="none", http_client=openai.DefaultAioHttpClient())

    async def take(self, request):
        activity = await request.json()
        self.service_url, chat = activity["serviceUrl"], activity["conversation"]["id"]
        if activity["type"] == "message":
            await self.pause(activity["id"], chat, [{"role": "user", "content": activity["text"]}])
        elif activity["type"] == "invoke":
            await self.resume(activity["value"]["action"]["data"]["request"], chat, activity["replyToId"])
        else:
            self.chats[activity["from"]["name"]] = chat
        return web.json_response({"statusCode": 200})

    async def pause(self, run_id, chat, messages):
        messages.append((await self.think(messages)).model_dump(exclude_none=True))
        await self.redis.set(run_id, json.dumps([chat, messages]))
        await self.send(chat, {"text": "Sent for review."})
        approve = {"type": "Action.Execute", "title": "Approve", "verb": "approve", "data": {"request": run_id}}
        arguments = messages[-1]["tool_calls"][0]["function"]["arguments"]
        await self.send(self.chats[f"Desk {json.loads(arguments)['desk']}"], card(arguments, approve))

    async def resume(self, run_id, reviewer, card_id):
        chat, messages = json.loads(await self.redis.getdel(run_id))
        (call,) = messages[-1]["tool_calls"]
        result = issue_refund(**json.loads(call["function"]["arguments"]))
        reply = await self.think([*messages, {"role": "tool", "tool_call_id": call["id"], "content": str(result)}])
        await self.send(reviewer, card("Approved."), "PUT", f"/{card_id}")
        await self.send(chat, {"text": "It ran."})
        await self.send(chat, {"text": reply.content})

    async def think(self, messages):
        return (await self.model.chat.completions.create(model="m", messages=messages, tools=TOOLS)).choices[0].message

    async def send(self, chat, activity, method="POST", tail=""):
        url = f"{self.service_url}v3/conversations/{quote(chat, safe='')}/activities{tail}"
        async with self.session.request(method, url, json={"type": "message", **activity}) as response:
            response.raise_for_status()
            await response.read()


async def main():
    async with aiohttp.ClientSession() as session:
        app = web.Application()
        app.router.add_post("/api/messages", Floor(session).take)
        runner, listener = web.AppRunner(app, access_log=None), socket.create_server(("127.0.0.1", 0))
        await runner.setup()
        await web.SockSite(runner, listener).start()
        print(json.dumps({"port": listener.getsockname()[1]}), flush=True)
        await asyncio.Event().wait()


if __name__ == "__main__":
    asyncio.run(main())
