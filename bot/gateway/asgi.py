"""Passes one aiohttp request to an ASGI application, which is what the SDK's server is."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from aiohttp import web

Message = MutableMapping[str, Any]
App = Callable[[Message, Callable[[], Awaitable[Message]], Callable[[Message], Awaitable[None]]], Awaitable[None]]


async def relay(app: App, request: web.Request, state: object) -> tuple[web.StreamResponse, bool]:
    """The response, and whether the client was there to its end. A client's leaving shows at the next write."""
    response, over, is_whole = web.StreamResponse(), asyncio.Event(), False
    unread: list[Message] = [{"type": "http.request", "body": await request.read()}]

    async def receive() -> Message:
        if unread:
            return unread.pop()
        await over.wait()
        return {"type": "http.disconnect"}

    async def send(message: Message) -> None:
        nonlocal is_whole
        try:
            if message["type"] == "http.response.start":
                response.set_status(message["status"])
                response.headers.extend((name.decode(), value.decode()) for name, value in message["headers"])
                await response.prepare(request)
            elif message.get("more_body"):
                await response.write(message["body"])
            elif not over.is_set():
                await response.write_eof(message.get("body", b""))
                is_whole = True
                over.set()
        except ConnectionError:
            over.set()

    headers = [(name.lower(), value) for name, value in request.raw_headers]
    scope = {"type": "http", "method": request.method, "path": request.path, "query_string": b"", "headers": headers}
    await app(scope | {"exchange": state}, receive, send)
    return response, is_whole
