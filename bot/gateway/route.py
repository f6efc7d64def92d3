"""The route /mcp. It checks the caller, the origin and the limits before the SDK sees a request."""

import asyncio
import math
import secrets
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING, Any

from aiohttp import web

from bot.auth.callers import STORE_SECONDS, CallerAuth, NotLetIn
from flows import values
from flows.engine.engine import Engine
from flows.loading.flow import GATEWAY_TOOLS
from flows.store.errors import StoreDown, WrongStore

if TYPE_CHECKING:
    from bot.gateway.server import GatewayServer

_NOT_JSON, _REFUSED = -32700, -31000  # JSON-RPC's own code, and one outside the range that it and MCP reserve.


class GatewayRoute:
    def __init__(self, engine: Engine, auth: CallerAuth) -> None:
        self._engine, self._auth = engine, auth
        self._server: GatewayServer | None = None

    def add_to(self, app: web.Application) -> None:
        app.router.add_route("*", "/mcp{slash:/?}", self._answer)
        app.cleanup_ctx.append(self._running)

    async def _running(self, app: web.Application) -> AsyncIterator[None]:
        if self._engine.flow.has_gateway:
            self._started()
        yield
        if self._server:
            self._server.holder.cancel()
            await asyncio.wait([self._server.holder])

    def _started(self) -> "GatewayServer":
        """The SDK takes over a second to import, which a flow without a gateway need not wait for."""
        from bot.gateway.server import GatewayServer

        self._server = self._server or GatewayServer(self._engine, self._auth)
        return self._server

    async def _answer(self, request: web.Request) -> web.StreamResponse:
        if not self._engine.flow.has_gateway:
            raise web.HTTPNotFound(text="No caller in this flow has tools.")
        if request.headers.get("Origin", "") not in ("", f"https://{request.host}", f"http://{request.host}"):
            return _refusal(403, "A page of another site may not call this.")
        try:
            asker = await self._auth.asker(request)
        except NotLetIn as error:
            return _refusal(error.status, str(error), headers=error.headers)
        if request.method != "POST":
            return _refusal(405, "This server keeps no sessions, and takes only POST.", headers={"Allow": "POST"})
        try:  # The SDK would round the arguments' numbers.
            message = values.parse((await request.read()).decode())
        except ValueError as error:
            return _refusal(400, f"The body is not usable JSON: {error}.", code=_NOT_JSON)
        params = _part(message, "params")
        if _part(message, "method") == "tools/call" and _part(params, "name") not in GATEWAY_TOOLS:
            try:
                async with self._engine.within(STORE_SECONDS):
                    wait = await self._auth.count(asker, secrets.token_hex(6))
            except (StoreDown, WrongStore):
                return _refusal(503, "The store does not answer. Nothing was done.", message, {"Retry-After": "2"})
            if wait:
                return _refusal(429, self._auth.too_fast, message, {"Retry-After": str(math.ceil(wait))})
        return await self._started().answer(request, asker, _part(params, "arguments") or {})


def _part(message: object, name: str) -> Any:
    return message.get(name) if isinstance(message, dict) else None


def _refusal(
    status: int, text: str, to: object = None, headers: dict[str, str] | None = None, code: int = _REFUSED
) -> web.Response:
    body = {"jsonrpc": "2.0", "id": _part(to, "id"), "error": {"code": code, "message": text}}
    return web.json_response(text=values.dumps(body), status=status, headers=headers)
