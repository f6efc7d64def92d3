"""The playground's page. What a person does there goes to /api/messages, as the activity that Teams would send."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import aiohttp
from aiohttp import web
from pydantic import BaseModel, Field, ValidationError

from bot.dev.playground import people, renderer
from bot.dev.playground.chats import Chats
from bot.dev.playground.connector import PATH, LoopbackConnector
from bot.dev.playground.examples import Examples
from bot.dev.playground.trail import trail
from bot.dev.playground.uploads import Uploads
from bot.dev.reload import Reloader
from bot.settings import Settings
from flows import values
from flows.agent.typed import as_typed
from flows.engine.engine import Engine

_STATIC = Path(__file__).with_name("static")
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'self'; script-src 'self' {renderer.CDN}; style-src 'self' 'unsafe-inline';"
        " img-src 'self' data: https:; frame-ancestors 'none'"
    ),
    "Cache-Control": "no-cache",
}


class Attached(BaseModel):
    name: str
    upload: Annotated[str, Field(pattern=r"^[0-9a-f]*$")] = ""


class Act(BaseModel):
    """With nothing but `by`, that person installs the app."""

    by: Annotated[str, Field(pattern=r"^\S{3,254}$")]
    text: str = ""
    message: str = ""  # The card whose button was clicked.
    verb: str = ""
    zone: str = ""
    data: dict[str, Any] | None = None
    files: list[Attached] = []


class Playground:
    def __init__(
        self,
        engine: Engine,
        chats: Chats,
        session: aiohttp.ClientSession,
        url: str,
        settings: Settings,
        reloader: Reloader,
        examples: Examples,
    ) -> None:
        self.engine, self.session, self.url, self.settings, self.reloader = engine, session, url, settings, reloader
        self.chats, self._examples = chats, examples
        self._renderer: asyncio.Task[bytes | None] | None = None
        self._closing = False
        self._uploads = Uploads(url, lambda: engine.flow.samples if engine.flow.spec.attachments else None)

    def add_to(self, app: web.Application) -> None:
        app.add_routes(LoopbackConnector(self.engine, self.chats).routes())
        app.add_routes([*self._uploads.routes(), *self._examples.routes()])
        app.router.add_get("/", self._page)
        app.router.add_get("/playground/renderer.js", self._script)
        app.router.add_get("/playground/events", self._events)
        app.router.add_post("/playground/act", self._act)
        app.router.add_static("/playground/static", _STATIC)
        app.on_shutdown.append(self._close)

    async def _close(self, app: web.Application) -> None:
        self._closing = True
        self.chats.changed.set()

    async def _page(self, request: web.Request) -> web.Response:
        page = (_STATIC / "index.html").read_text(encoding="utf-8").replace("{integrity}", renderer.INTEGRITY)
        return web.Response(text=page, content_type="text/html", headers=_HEADERS)

    async def _script(self, request: web.Request) -> web.Response:
        self._renderer = self._renderer or asyncio.create_task(asyncio.to_thread(renderer.cached_renderer))
        if not (script := await self._renderer):
            raise web.HTTPFound(renderer.CDN_URL)
        return web.Response(body=script, content_type="text/javascript", charset="utf-8")

    async def _events(self, request: web.Request) -> web.StreamResponse:
        stream = web.StreamResponse(headers={"Content-Type": "text/event-stream", **_HEADERS})
        await stream.prepare(request)
        shown = ""
        with suppress(ConnectionError):
            while request.transport and not self._closing:
                changed = self.chats.changed
                if (snapshot := values.dumps(await self._snapshot())) != shown:
                    await stream.write(f"retry: 500\ndata: {snapshot}\n\n".encode())
                    shown = snapshot
                with suppress(TimeoutError):
                    await asyncio.wait_for(changed.wait(), 0.7)
        return stream

    async def _snapshot(self) -> dict[str, Any]:
        flow, messages = self.engine.flow, await self.chats.all()
        chatting = [message["chat"].removeprefix("a:") for message in messages if message["chat"].startswith("a:")]
        everyone = dict.fromkeys([*people.cast(flow), *chatting])
        return {
            "flow": flow.name,
            "examples": self._examples.offered,
            "model": (flow.spec.model or self.settings.openai_model) if self.settings.has_model else "",
            "samples": [*self._uploads.samples()] if flow.spec.attachments else None,
            "error": self.reloader.error or "\n".join(flow.problems()),
            "people": [{"address": address, "name": people.name_of(address)} for address in everyone],
            "first_reviewers": flow.people(flow.spec.human_in_the_loop.to or [])[:2],
            "channels": {
                group.channel: {"name": name, "members": group.members}
                for each in flow.family()
                for name, group in each.groups.items()
                if group.channel
            },
            "messages": [message for message in messages if message["chat"] != people.TEAM],
            "typing": self.chats.typing(),
            "audit": await trail(self.engine),
        }

    async def _act(self, request: web.Request) -> web.Response:
        try:
            act = Act.model_validate_json(await request.read())
        except ValidationError:
            raise web.HTTPBadRequest(text="That is not something the playground does.") from None
        clicked = await self.chats.get(act.message)
        chat = clicked["chat"] if clicked else people.chat_of(act.by)
        if act.verb:
            action = {"type": "Action.Execute", "verb": act.verb, "data": act.data}
            value = {"action": action, "trigger": "manual"}
            answer = await self._send(
                act.by, chat, type="invoke", name="adaptiveCard/action", replyToId=act.message, value=value
            )
            said = answer["value"] if isinstance(answer["value"], str) else answer["value"].get("message", "")
            return web.json_response({"said": said})  # The bot also updates the card, which is what the page draws.
        if act.data and "msteams" in act.data:
            return web.json_response(
                await self._send(act.by, chat, type="invoke", name="task/fetch", value={"data": act.data})
            )
        if act.text or act.data or act.files:
            shown = act.text or str((act.data or {}).get("say", ""))
            typed = as_typed(self.engine.flow, shown)
            named = [Attached(name=name) for name in self._uploads.samples() if act.data and name in typed]
            files = [self._uploads.attachment(each.name, each.upload) for each in act.files or named]
            message = {"id": self.chats.new_id(), "chat": chat, "text": shown, "by": act.by}
            await self.chats.put(message | {"files": [each["name"] for each in files]})
            await self._send(
                act.by, chat, type="message", text=act.text, value=act.data, attachments=files, localTimezone=act.zone
            )
        else:
            await self._send(act.by, people.TEAM, type="installationUpdate", action="add")
            if not any(message["chat"] == chat for message in await self.chats.all()):
                await self._send(act.by, chat, type="installationUpdate", action="add")
        return web.json_response({})

    async def _send(self, by: str, chat: str, **fields: object) -> Mapping[str, Any]:
        member = people.member(by)
        activity = {
            "id": self.chats.new_id(),
            "channelId": "msteams",
            "serviceUrl": f"{self.url}{PATH}/",
            "from": {key: member[key] for key in ("id", "name", "aadObjectId")},
            "recipient": {"id": people.BOT, "name": self.engine.flow.name},
            "conversation": {"id": chat, "conversationType": "personal" if chat.startswith("a:") else "channel"},
            "channelData": {"tenant": {"id": people.TENANT}},
            **fields,
        }
        async with self.session.post(f"{self.url}/api/messages", json=activity) as response:
            if response.status >= 300:
                raise web.HTTPBadGateway(text=await response.text())
            return await response.json(content_type=None) or {}
