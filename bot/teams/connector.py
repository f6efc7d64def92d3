"""The Bot Connector's REST API, over one pool of connections and within Teams' rate limits."""

import asyncio
import json
import random
import re
import secrets
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

import aiohttp
from pydantic import ValidationError
from yarl import URL

from bot.teams.activity import Member
from bot.teams.auth import Credentials, NoToken
from cards.elements import Card
from flows import values
from flows.core.model.deliveries import Route
from flows.engine.engine import Engine
from flows.engine.worker.retry import Later
from flows.messages.markdown import as_markdown, with_its_lines
from flows.text import one_line

Activity = dict[str, Any]
_SLACK = 0.05  # Requests can arrive closer together than they were sent.
_PER_CHAT = [(most, seconds + _SLACK) for most, seconds in ((7, 1), (8, 2), (60, 30), (1800, 3600))]
_SHARE_FOR_CARDS = 0.92  # The rest is kept for people who are waiting in a chat.
_LONGEST_NAP = 1.2
_AI_GENERATED = {
    "type": "https://schema.org/Message",
    "@type": "Message",
    "@context": "https://schema.org",
    "additionalType": ["AIGeneratedContent"],
}
_ABOUT_THE_TENANT = re.compile(rb"BotDisabledByAdmin|InvalidBotApiHost|NotEnoughPermissions")


class TeamsError(Exception):
    """Teams said no, and would again."""

    def __init__(self, status: int, code: str) -> None:
        super().__init__(f"Teams answered {status} {code}".strip())
        self.status = status


@dataclass(frozen=True)
class Target:
    """The tenant that a request is for. An urgent one answers someone who is waiting."""

    tenant: str
    urgent: bool = True


def text_activity(text: str) -> Activity:
    return {"type": "message", "text": with_its_lines(text), "textFormat": "plain"}


def reply_activity(text: str, formatted: bool, by_a_model: bool) -> Activity:
    markdown = as_markdown(text) if formatted else None
    activity = {"type": "message", "text": markdown, "textFormat": "markdown"} if markdown else text_activity(text)
    return {**activity, "entities": [_AI_GENERATED]} if by_a_model else activity


def card_activity(card: Card, summary: str) -> Activity:
    """A card goes alone: with text beside it, Teams splits the message and gives no ID."""
    attachment = {"contentType": "application/vnd.microsoft.card.adaptive", "content": card}
    return {"type": "message", "summary": summary, "attachments": [attachment]}


class Connector:
    """Every method raises TeamsError, or Later for what may pass."""

    def __init__(
        self, session: aiohttp.ClientSession, engine: Engine, credentials: Credentials | None, rate: int
    ) -> None:
        self._session, self._engine, self._credentials, self._rate = session, engine, credentials, rate

    async def send(self, target: Target, chat: str, activity: Activity) -> str:
        route = await self._ready(target, chat, patient=activity["type"] != "typing")
        sent = await self._call(route, "POST", [chat, "activities"], _addressed(activity, route, chat))
        return str(sent.get("id") or "")

    async def update(self, target: Target, chat: str, activity_id: str, activity: Activity) -> None:
        route = await self._ready(target, chat)
        body = _addressed({**activity, "id": activity_id}, route, chat)
        await self._call(route, "PUT", [chat, "activities", activity_id], body)

    async def open_chat(self, target: Target, member: str) -> str:
        route = await self._ready(target)
        body = {"bot": {"id": route.bot}, "members": [{"id": member}], "channelData": {"tenant": {"id": target.tenant}}}
        return _id_in(await self._call(route, "POST", [], body))

    async def post_to_channel(self, target: Target, channel: str, activity: Activity) -> tuple[str, str]:
        """The new thread, and the activity in it."""
        route = await self._ready(target, channel)
        where = {"tenant": {"id": target.tenant}, "channel": {"id": channel}}
        body = {"isGroup": True, "bot": {"id": route.bot}, "channelData": where, "activity": activity}
        thread = await self._call(route, "POST", [], body)
        return _id_in(thread), str(thread.get("activityId") or "")

    async def member(self, target: Target, chat: str, who: str) -> Member:
        found = await self._call(await self._ready(target), "GET", [_without_thread(chat), "members", who])
        try:
            return Member.model_validate(found)
        except ValidationError:
            raise TeamsError(404, "with no such member") from None

    async def members(self, target: Target, chat: str, page: str) -> tuple[list[Member], str]:
        path, query = [_without_thread(chat), "pagedmembers"], {"continuationToken": page} if page else {}
        found = await self._call(await self._ready(target), "GET", path, query=query)
        members = []
        for member in found.get("members") or ():
            with suppress(ValidationError):
                members.append(Member.model_validate(member))
        return members, str(found.get("continuationToken") or "")

    async def _ready(self, target: Target, chat: str = "", patient: bool = True) -> Route:
        if not (route := await self._engine.contacts.route(target.tenant)):
            raise Later("nobody in this tenant has installed the app yet")
        if self._rate:
            most = self._rate if target.urgent and patient else max(int(self._rate * _SHARE_FOR_CARDS), 1)
            windows = {f"tenant:{target.tenant}": [(most, 1 + _SLACK)]}
            if chat:
                windows[f"chat:{_without_thread(chat)}"] = _PER_CHAT
            event = secrets.token_hex(4)
            while wait := await self._engine.pace(event, windows):
                if wait > _LONGEST_NAP or not patient:
                    raise Later("Teams' rate limit", wait, failed=False)
                await asyncio.sleep(wait + (0 if target.urgent else random.uniform(0, 0.05)))
        return route

    async def _call(
        self, route: Route, method: str, path: list[str], body: object = None, query: dict[str, str] | None = None
    ) -> dict[str, Any]:
        base = str(URL(route.service_url)).rstrip("/")
        url = URL("/".join([base, "v3/conversations", *(quote(part, safe="") for part in path)]), encoded=True)
        headers = {"Content-Type": "application/json; charset=utf-8"}
        data = None if body is None else values.dumps(body).encode()
        try:
            if self._credentials:
                headers["Authorization"] = f"Bearer {await self._credentials.token()}"
            async with self._session.request(
                method, url, params=query, data=data, headers=headers, allow_redirects=False
            ) as response:
                raw = await response.read()
        except NoToken as error:
            raise Later(f"the bot has no token: {error}") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Later(f"Teams cannot be reached ({type(error).__name__})") from None
        answer = _object_in(raw)
        if response.status < 300:
            return answer
        if response.status == 429:
            raise Later("Teams answered 429", _seconds(response.headers.get("Retry-After", "")))
        if response.status in (408, 412) or response.status >= 500:
            raise Later(f"Teams answered {response.status}", 2 if response.status == 500 else 0)
        if response.status == 403 and (code := _ABOUT_THE_TENANT.search(raw)):  # Not about this person or channel.
            raise Later(f"Teams answered 403 {code[0].decode()}", 2)
        detail = answer.get("error")
        raise TeamsError(
            response.status,
            one_line(str(detail.get("code", "") if isinstance(detail, dict) else answer.get("errorCode", "")), 60),
        )


def _addressed(activity: Activity, route: Route, chat: str) -> Activity:
    return {**activity, "from": {"id": route.bot}, "conversation": {"id": chat}}


def _without_thread(chat: str) -> str:
    return chat.partition(";messageid=")[0]


def _object_in(raw: bytes) -> dict[str, Any]:
    with suppress(ValueError):
        if isinstance(found := json.loads(raw), dict):
            return found
    return {}


def _id_in(answer: dict[str, Any]) -> str:
    if not answer.get("id"):
        raise Later("Teams named no conversation")
    return str(answer["id"])


def _seconds(retry_after: str) -> float:
    return min(int(retry_after), 3600) if retry_after.isdecimal() else 1
