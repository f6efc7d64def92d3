"""A Bot Connector on loopback, which is as strict as Teams is documented to be."""

import itertools
import json
import time
from collections import defaultdict

from aiohttp import web

from tests.support.messages import Message
from tests.support.servers import Server

_PAGE = 3


def refusal(status, code="Refused", **headers):
    return web.json_response({"error": {"code": code}}, status=status, headers=headers)


class Teams(Server):
    def __init__(self):
        super().__init__()
        self.service_url = f"{self.url}/emea/"
        self.token = None  # If set, every call must carry it.
        self.members, self.rosters = {}, defaultdict(list)
        self.chats, self.typing, self.calls = defaultdict(list), set(), []
        self.fault = None  # An async function of the request and its body. It returns a response, or None.
        self.on_message = lambda message: None
        self.attachments = {}  # Each is bytes, or an async function of the request.
        self._ids, self._by_id = itertools.count(1), {}

    def routes(self):
        base = "/{region}/v3/conversations"
        handlers = [
            ("POST", base, self._create),
            ("POST", base + "/{chat}/activities", self._send),
            ("PUT", base + "/{chat}/activities/{id}", self._update),
            ("GET", base + "/{chat}/members/{who}", self._member),
            ("GET", base + "/{chat}/pagedmembers", self._members),
        ]
        download = web.get("/{region}/v3/attachments/{id}/views/original", self._download)
        return [download, *(web.route(method, path, self._guarded(handler)) for method, path, handler in handlers)]

    def attachment(self, name, content):
        """As a pasted picture or a file from the Emulator comes."""
        self.attachments[key := str(next(self._ids))] = content
        url = f"{self.service_url}v3/attachments/{key}/views/original"
        return {"contentType": "application/octet-stream" if name else "image/*", "name": name, "contentUrl": url}

    async def _download(self, request):
        if request.headers.get("Authorization") != (self.token and f"Bearer {self.token}"):
            return refusal(401)
        content = self.attachments[request.match_info["id"]]
        return await content(request) if callable(content) else web.Response(body=content)

    def _guarded(self, handler):
        async def guarded(request):
            text = await request.text()
            body = json.loads(text) if text else {}
            self.calls.append((time.monotonic(), request.method, request.path))
            if self.token and request.headers.get("Authorization") != f"Bearer {self.token}":
                return refusal(401, "BotNotRegistered")
            if len(text.encode("utf-16")) > 80_000:
                return refusal(413, "MessageSizeTooBig")
            if self.fault and (response := await self.fault(request, body)) is not None:
                return response
            return handler(request, body)

        return guarded

    def post(self, chat, activity):
        if activity.get("text") and activity.get("attachments"):
            raise web.HTTPBadRequest(text="Teams would split this, and give no ID.")
        message = Message(chat, str(next(self._ids)), activity)
        self._by_id[message.id] = message
        self.chats[chat.partition(";")[0]].append(message)
        self.on_message(message)
        return message

    def _create(self, request, body):
        if body.get("isGroup"):
            channel = body["channelData"]["channel"]["id"]
            if not self.rosters[channel]:
                return refusal(403, "BotNotInConversationRoster")
            root = self.post(channel, body["activity"])
            root.chat = f"{channel};messageid={root.id}"
            return web.json_response({"id": root.chat, "activityId": root.id}, status=201)
        who = body["members"][0]["id"]
        user = self.members.get(who)
        if "@" in who or not body["channelData"]["tenant"]["id"]:
            return refusal(400, "BadArgument")
        if not user or not (user.has_app or (who == user.member_id and user.in_a_team)):
            return refusal(403, "ForbiddenOperationException")
        return web.json_response({"id": user.chat}, status=201)

    def _send(self, request, body):
        chat = request.match_info["chat"]
        if chat in self.members and self.members[chat].blocks:
            return web.json_response({"errorCode": 209, "message": "MessageWritesBlocked"}, status=403)
        if body["type"] == "typing":
            self.typing.add(chat)
            return web.json_response({})
        return web.json_response({"id": self.post(chat, body).id}, status=201)

    def _update(self, request, body):
        message = self._by_id.get(request.match_info["id"])
        if not message or message.chat != request.match_info["chat"]:
            return refusal(404, "ActivityNotFoundInConversation")
        message.activity = body
        self.on_message(message)
        return web.json_response({"id": message.id})

    def delete(self, message):
        self.chats[message.chat.partition(";")[0]].remove(self._by_id.pop(message.id))

    def _member(self, request, body):
        for user in self.rosters[request.match_info["chat"]]:
            if request.match_info["who"] in (user.member_id, user.object_id, user.upn):
                return web.json_response(user.member)
        return refusal(404, "MemberNotFoundInConversation")

    def _members(self, request, body):
        first, roster = int(request.query.get("continuationToken", 0)), self.rosters[request.match_info["chat"]]
        more = {"continuationToken": str(first + _PAGE)} if first + _PAGE < len(roster) else {}
        return web.json_response({"members": [user.member for user in roster[first : first + _PAGE]], **more})
