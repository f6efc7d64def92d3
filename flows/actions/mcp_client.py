"""A connection to an MCP server, over stdio or streamable HTTP, and what its errors say about a call."""

import asyncio
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CallToolResult, Tool, ToolListChangedNotification

from flows import values
from flows.actions.base import NoAnswer, Unavailable
from flows.actions.errors import NotSent
from flows.actions.tokens import Tokens

_MOST_PAGES = 100
_MOST_EVENT_BYTES = 32 * 1024 * 1024
_BLOCKS = ("text", "image", "audio", "resource", "resource_link")
_NOT_TAKEN_UP = (-32600, -32601, -32602)  # JSON-RPC's codes for a request that the server did not act on ...
_ABOUT_THE_RESULT = re.compile(r"output (validation|schema)|structured content", re.I)  # ... and a misuse of them.


@dataclass(frozen=True)
class Remote:
    url: str
    headers: dict[str, str]
    tokens: Tokens | None = None

    async def add_token(self, request: httpx2.Request) -> None:
        own = httpx2.URL(self.url)
        if self.tokens and (request.url.scheme, request.url.netloc) == (own.scheme, own.netloc):
            with suppress(Unavailable):  # It would end the whole connection. Without a token, the server refuses.
                request.headers.update(await self.tokens.header())

    async def note_refusal(self, response: httpx2.Response) -> None:
        if self.tokens and response.status_code == 401:
            self.tokens.forget()


class CallRefused(Exception):
    """The server did not act on the call."""


class SessionLost(CallRefused):
    """The server has restarted. The same call can go to a new connection."""


@dataclass
class _HttpAnswer:
    """The SDK hides a call's HTTP status, and makes up a JSON-RPC error in its place."""

    status: int = 0
    is_mcp: bool = True
    had_session: bool = False
    body: str = ""  # Of an error.


_ANSWER: ContextVar[_HttpAnswer | None] = ContextVar("answer", default=None)


async def _note_answer(response: httpx2.Response) -> None:
    if (answer := _ANSWER.get()) and response.request.method == "POST":
        kind = response.headers.get("content-type", "").lower()
        answer.status, answer.had_session = response.status_code, "mcp-session-id" in response.request.headers
        answer.is_mcp = response.status_code == 200 and kind.startswith(("application/json", "text/event-stream"))
        answer.body = (await response.aread())[:2000].decode(errors="replace") if response.is_client_error else ""


class McpConnection:
    """Any number of calls share it. Once it is retired, it stays open until the last of them has ended."""

    def __init__(self, server: Remote | StdioServerParameters, on_tools_changed: Callable[[], None]) -> None:
        self.usable = True
        self.calls_under_way = 0
        self.seems_hung = False  # A call has timed out, and nothing has been answered since.
        self._server, self._on_tools_changed = server, on_tools_changed
        self._client: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._released = asyncio.Event()
        self.holder = asyncio.create_task(self._hold())

    async def _hold(self) -> None:
        """The SDK's client must be entered and left by one task."""
        _ANSWER.set(answer := _HttpAnswer())
        try:
            async with AsyncExitStack() as stack:
                client = Client(self._transport(), validate_tool_results=False, message_handler=self._notice)
                self._client.set_result(await stack.enter_async_context(client))
                await self._released.wait()
        except Exception as error:
            if not self._client.done():
                self._client.set_exception(_meaning(error, answer) if answer.status >= 400 else error)
        finally:
            self.usable = False

    @asynccontextmanager
    async def _streams(self) -> AsyncIterator[Any]:
        if isinstance(self._server, Remote):
            async with (
                httpx2.AsyncClient(
                    headers=self._server.headers,
                    timeout=httpx2.Timeout(None, connect=10),
                    limits=httpx2.Limits(max_connections=None),
                    event_hooks={
                        "request": [self._server.add_token],
                        "response": [_note_answer, self._server.note_refusal],
                    },
                ) as http,
                streamable_http_client(
                    self._server.url,
                    http_client=http,
                    max_sse_event_size=_MOST_EVENT_BYTES,
                    keep_open_on_network_error=True,
                ) as streams,
            ):
                yield streams
        else:
            async with stdio_client(self._server) as streams:
                yield streams

    @asynccontextmanager
    async def _transport(self) -> AsyncIterator[Any]:
        relayed, receiver = anyio.create_memory_object_stream[Any]()

        async def relay(output: Any) -> None:
            """The SDK does not say that a process has ended, and would call a message that it never sent unanswered."""
            with relayed, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
                async for message in output:
                    if isinstance(result := getattr(getattr(message, "message", None), "result", None), dict):
                        with suppress(TypeError, AttributeError):  # Past repair. The SDK says what is wrong.
                            _repair(result)
                    await relayed.send(message)
            self.retire()

        async with self._streams() as (output, writer), anyio.create_task_group() as tasks:
            tasks.start_soon(relay, output)
            with receiver:
                yield receiver, writer
            tasks.cancel_scope.cancel()

    async def _notice(self, message: object) -> None:
        if isinstance(message, ToolListChangedNotification):
            self._on_tools_changed()

    def retire(self) -> None:
        self.usable = False
        if not self.calls_under_way:
            self._released.set()

    async def list_tools(self) -> dict[str, Tool]:
        client = await asyncio.shield(self._client)
        tools: dict[str, Tool] = {}
        cursor, seen = None, set[str]()
        for _ in range(_MOST_PAGES):
            page = await client.list_tools(cursor=cursor, cache_mode="refresh")
            tools |= {tool.name: tool for tool in page.tools}
            if not (cursor := page.next_cursor) or cursor in seen:  # Some servers give one on their last page too.
                self.seems_hung = False
                return tools
            seen.add(cursor)
        raise ValueError(f"its list of tools has more than {_MOST_PAGES} pages")

    @property
    def instructions(self) -> str:
        return self._client.result().instructions or ""

    @property
    def connected(self) -> bool:
        return self.usable and self._client.done()

    async def call(self, tool: str, args: values.Args, meta: Any) -> CallToolResult:
        """Raises CallRefused, NotSent or NoAnswer."""
        answer = _HttpAnswer()
        token = _ANSWER.set(answer)
        self.calls_under_way += 1
        try:
            result = await self._client.result().call_tool(tool, args, meta=meta)
        except asyncio.CancelledError:
            self.seems_hung = True
            raise
        except Exception as error:
            raise _meaning(error, answer) from None
        finally:
            _ANSWER.reset(token)
            self.calls_under_way -= 1
            if not self.usable:
                self.retire()
        self.seems_hung = False
        return result


def _repair(result: dict[str, Any]) -> None:
    """The SDK refuses a whole list of tools for one that is off the specification, and a whole result for one block."""
    for tool in result["tools"] if isinstance(result.get("tools"), list) else ():
        tool["inputSchema"] = {"type": "object", **(tool.get("inputSchema") or {})}
        tool.pop("outputSchema", None)
    if result.keys() & {"content", "structuredContent", "isError"}:
        result["isError"] = bool(result.get("isError"))
        result["content"] = [
            block if block.get("type") in _BLOCKS else {"type": "text", "text": f"({block.get('type')}, left out)"}
            for block in result.get("content") or ()
        ]


def cause_of(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return str(error) or type(error).__name__


def _meaning(error: Exception, answer: _HttpAnswer) -> CallRefused | NotSent | NoAnswer:
    cause = cause_of(error)
    if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout) and not answer.status:
        return NotSent(f"could not connect to its MCP server ({type(error.__cause__).__name__})")
    if not answer.is_mcp:
        said = f"its MCP server answered {answer.status}"
        if not 300 <= answer.status < 500 or answer.status == 303:
            return NoAnswer(f"{said}, with no result")
        lost = answer.had_session and (
            answer.status == 404 or (answer.status == 400 and "session" in answer.body.lower())
        )
        return (SessionLost if lost else CallRefused)(f"{said} {answer.body}")
    if isinstance(error, MCPError) and error.code in _NOT_TAKEN_UP and not _ABOUT_THE_RESULT.search(cause):
        return CallRefused(cause)
    return NoAnswer(f"its MCP server gave no result ({cause})")
