"""The Bot Connector routes that the bot calls, answered as Teams would."""

import re
from typing import Any

from aiohttp import web

from bot.dev.playground import people
from bot.dev.playground.chats import Chats
from flows.config.scalars import is_address
from flows.engine.engine import Engine

PATH = "/playground/connector"


class LoopbackConnector:
    def __init__(self, engine: Engine, chats: Chats) -> None:
        self.engine, self.chats = engine, chats

    def routes(self) -> list[web.RouteDef]:
        base = f"{PATH}/v3/conversations"
        return [
            web.post(base, self._create),
            web.post(base + "/{chat}/activities", self._send),
            web.put(base + "/{chat}/activities/{id}", self._update),
            web.get(base + "/{chat}/members/{who}", self._member),
            web.get(base + "/{chat}/pagedmembers", self._members),
        ]

    async def _put(self, chat: str, message_id: str, activity: dict[str, Any]) -> web.Response:
        card = activity["attachments"][0]["content"] if activity.get("attachments") else None
        text, is_markdown = activity.get("text", ""), activity.get("textFormat") == "markdown"
        if not is_markdown:
            text = re.sub(r"\n+", lambda found: " " if found[0] == "\n" else "\n", text)  # As in Teams.
        message = {"id": message_id, "chat": chat, "text": text, "card": card, "markdown": is_markdown}
        await self.chats.put(message | {"ai": "AIGeneratedContent" in str(activity.get("entities"))})
        return web.json_response({"id": message_id})

    async def _create(self, request: web.Request) -> web.Response:
        body = await request.json()
        if not body.get("isGroup"):
            return web.json_response({"id": people.chat_of(self._address(body["members"][0]["id"]))})
        root = self.chats.new_id()
        thread = f"{body['channelData']['channel']['id']};messageid={root}"
        await self._put(thread, root, body["activity"])
        return web.json_response({"id": thread, "activityId": root})

    async def _send(self, request: web.Request) -> web.Response:
        activity, chat = await request.json(), request.match_info["chat"]
        if activity["type"] == "typing":
            self.chats.start_typing(chat)
            return web.json_response({})
        return await self._put(chat, self.chats.new_id(), activity)

    async def _update(self, request: web.Request) -> web.Response:
        if not await self.chats.get(request.match_info["id"]):
            raise web.HTTPNotFound
        return await self._put(request.match_info["chat"], request.match_info["id"], await request.json())

    def _address(self, who: str) -> str:
        if not is_address(address := people.address_of(self.engine.flow, who)):
            raise web.HTTPNotFound
        return address

    async def _member(self, request: web.Request) -> web.Response:
        return web.json_response(people.member(self._address(request.match_info["who"])))

    async def _members(self, request: web.Request) -> web.Response:
        return web.json_response({"members": [people.member(address) for address in people.cast(self.engine.flow)]})
