"""The MCP server: what each caller is offered, and how a call is held while people decide."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

from aiohttp import web
from mcp import MCPError, types
from mcp.server import Server, ServerRequestContext
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager

from bot.auth.callers import LOOK_UP_SECONDS, STORE_SECONDS, CallerAuth
from bot.gateway import asgi, results
from bot.gateway.schemas import portable
from flows import values
from flows.actions.base import BadCall, Offer, Unavailable
from flows.core.model import routing
from flows.core.model.run import Run
from flows.engine.commands.callers import Asker, Callers, TooManyOpen
from flows.engine.commands.gateway import Gateway, NoSuchTool, Taken
from flows.engine.engine import Engine
from flows.engine.queries.queries import Stored
from flows.loading.flow import GATEWAY_TOOLS, WAIT, WITHDRAW
from flows.store.errors import StoreDown, WrongStore

Context = ServerRequestContext[Any, Any]
_PROGRESS_SECONDS = 14  # Just inside the SDK's own keep-alive, which it then saves.
_MOST_NAMES = 20
_CLOSES_ITS_STREAM_SINCE = "2026-07-28"  # On an earlier protocol, a client that has given up leaves it open.
_SURELY_WAITS_SECONDS = 1
_ONE_REQUEST = {"type": "object", "properties": {"request_id": {"type": "string"}}, "required": ["request_id"]}
_WITH_A_COUNT = {"request_id": {"type": "string"}, "waits": {"type": "integer", "description": "From the last answer."}}
_OWN_TOOLS = [
    types.Tool(
        name=WAIT,
        description="Wait for a call that awaits approval, and get its result. It can take hours: call this again.",
        input_schema=_ONE_REQUEST | {"properties": _WITH_A_COUNT},
        annotations=types.ToolAnnotations(read_only_hint=True),
    ),
    types.Tool(name=WITHDRAW, description="Withdraw a call that has not started yet.", input_schema=_ONE_REQUEST),
]
_INSTRUCTIONS = (
    f"People approve some of these tools' calls. Such a call may answer that it waits: then use {WAIT}. It runs once"
    f" it is approved, even if you have stopped waiting, so use {WITHDRAW} if it is no longer wanted."
)


@dataclass
class Exchange:
    asker: Asker
    args: values.Args  # With their exact numbers.
    answered: Stored | None = None  # The run whose outcome the response has.


_notes: ContextVar[Sequence[str]] = ContextVar("notes", default=())


class _Server(Server[Any]):
    """Its instructions end with those of the servers whose tools this request's caller has."""

    @property
    def instructions(self) -> str | None:
        return "\n\n".join([_INSTRUCTIONS, *_notes.get()])

    @instructions.setter
    def instructions(self, fixed: str | None) -> None:
        """The SDK sets this once."""


class GatewayServer:
    """It keeps no sessions, so any replica can answer any request."""

    def __init__(self, engine: Engine, auth: CallerAuth) -> None:
        self._engine, self._auth, self._gateway, self._callers = engine, auth, Gateway(engine), Callers(engine)
        server = _Server(
            engine.flow.name,
            version=version("teams-approval-bot"),
            on_list_tools=self._list,
            on_call_tool=self._call,
        )
        self._manager, self._is_running = StreamableHTTPSessionManager(server, stateless=True), asyncio.Event()
        self.holder = asyncio.create_task(self._hold())

    async def _hold(self) -> None:
        """The SDK's manager must be entered and left by one task."""
        async with self._manager.run():
            self._is_running.set()
            await asyncio.Future()

    async def answer(self, request: web.Request, asker: Asker, args: values.Args) -> web.StreamResponse:
        await self._is_running.wait()
        _notes.set([note for note, is_up in self._engine.flow.notes_for(asker.caller) if is_up])
        began, protocol = time.monotonic(), request.headers.get("MCP-Protocol-Version", "")
        response, has_arrived = await asgi.relay(self._manager.handle_request, request, each := Exchange(asker, args))
        was_read = protocol >= _CLOSES_ITS_STREAM_SINCE or time.monotonic() - began < _SURELY_WAITS_SECONDS
        if has_arrived and was_read and each.answered:
            with suppress(StoreDown, WrongStore, LookupError):  # A repeat then joins it for longer, which is safe.
                async with self._engine.within(STORE_SECONDS):
                    await self._gateway.note_collected(each.answered)
        return response

    async def _list(self, context: Context, params: object) -> types.ListToolsResult:
        asker, (wait, withdraw) = _exchange(context).asker, _OWN_TOOLS
        try:
            tools = [*map(_described, await self._gateway.offers(asker, await self._auth.tenant()))]
        except Unavailable as error:  # A shorter list might be kept for good.
            raise MCPError(types.INTERNAL_ERROR, f"The tools cannot be listed: {error}.") from None
        # It keeps no sessions, so it cannot announce them later. This is a text that every model reads.
        missing = [note for note, is_up in self._engine.flow.notes_for(asker.caller) if not is_up]
        wait = wait.model_copy(update={"description": " ".join([wait.description or "", *missing])})
        return types.ListToolsResult(tools=[*tools, wait, withdraw])

    async def _call(self, context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        exchange, flow = _exchange(context), self._engine.flow
        end = time.monotonic() + flow.callers[exchange.asker.caller].hold_for
        try:
            async with self._engine.within(LOOK_UP_SECONDS):
                taken = await self._take(params.name, exchange)
        except NoSuchTool:
            raise MCPError(types.INVALID_PARAMS, f"Unknown tool: {params.name[:100]}") from None
        except (BadCall, Unavailable) as error:
            return results.error(f"{error}. Nothing was done.")
        except TooManyOpen:
            return results.error(self._auth.too_many_open)
        except (StoreDown, WrongStore):
            return results.error("The store did not confirm this, so it may or may not have been taken.")
        if params.name == WITHDRAW:
            exchange.answered = taken.stored if taken.stored.run.ended == "cancelled" else None
            return results.withdrawal(taken.stored.run)
        stored = await self._held(context, taken.stored, end, _has_ended if params.name == WAIT else _has_an_answer)
        if not stored.run.ended:
            waits = given if params.name == WAIT and type(given := exchange.args.get("waits")) is int else 0
            return results.waiting(stored.run, await self._reviewers(stored), taken.is_repeat, waits + 1)
        exchange.answered = stored
        return results.outcome(stored.run, taken.is_repeat)

    async def _take(self, name: str, exchange: Exchange) -> Taken:
        """Raises NoSuchTool, BadCall, Unavailable or TooManyOpen."""
        if name not in GATEWAY_TOOLS:
            return await self._gateway.call(exchange.asker, await self._auth.tenant(), name, exchange.args)
        run_id = str(exchange.args.get("request_id")).strip().removesuffix("-1")
        if not (stored := await self._callers.find(exchange.asker, run_id, performed_by="bot")):
            raise BadCall("You have no request with that request_id")
        if name == WITHDRAW:
            await self._callers.cancel(stored)
        return Taken(stored, is_repeat=False)

    async def _held(self, context: Context, stored: Stored, end: float, is_ready: Callable[[Run], bool]) -> Stored:
        waiters, began = self._engine.waiters, time.monotonic()
        with suppress(StoreDown, WrongStore):  # It is stored, so the agent can come back for it.
            while not (is_ready(stored.run) or waiters.is_closed) and (left := end - time.monotonic()) >= 0.01:
                if stored.run.call(1).request or time.monotonic() - began > 1:
                    await context.session.report_progress(time.monotonic() - began, None, results.progress(stored.run))
                stored = await waiters.until(stored, is_ready, min(left, _PROGRESS_SECONDS))
        return stored

    async def _reviewers(self, stored: Stored) -> list[str]:
        run = stored.run
        names = [seat.address for seat in routing.asked(run, run.call(1))[:_MOST_NAMES]]
        with suppress(StoreDown):
            async with self._engine.within(1):
                found = await asyncio.gather(*(self._engine.contacts.find(run.tenant, each) for each in names))
            names = [each.person.name if each else address for address, each in zip(names, found, strict=True)]
        return names


def _described(offer: Offer) -> types.Tool:
    hints = {**offer.annotations, "read_only_hint": False} if offer.may_ask and offer.annotations else offer.annotations
    annotations = types.ToolAnnotations.model_validate(hints, by_name=True) if hints else None
    return types.Tool(
        name=offer.name, description=offer.description, input_schema=portable(offer.schema), annotations=annotations
    )


def _has_ended(run: Run) -> bool:
    return bool(run.ended)


def _has_an_answer(run: Run) -> bool:
    return bool(run.ended) or results.is_scheduled(run)


def _exchange(context: Context) -> Exchange:
    assert context.request
    exchange: Exchange = context.request.scope["exchange"]
    return exchange
