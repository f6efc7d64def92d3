"""The tools of an MCP server, over stdio or streamable HTTP."""

import asyncio
import re
import sys
import time
from collections.abc import Collection
from contextlib import AsyncExitStack
from decimal import Decimal
from pathlib import Path
from typing import TYPE_CHECKING, Any

from yarl import URL

from flows import values
from flows.actions.base import BadCall, Context, NoAnswer, Offer, Performer, Unavailable, failed, ran
from flows.actions.http import expand_endpoint
from flows.actions.schemas import Parameters
from flows.core.run import Outcome
from flows.spec.faults import Mistake
from flows.spec.schema import McpSpec
from flows.spec.sources import Sources
from flows.text import nearest, one_line

if TYPE_CHECKING:
    from mcp import Client
    from mcp.types import Tool

SEPARATOR = "__"
_CONNECT_SECONDS = 20
_LIST_KEPT_SECONDS = 30
_MOST_PAGES = 100
_NOT_STARTED = (-32600, -32601, -32602)  # JSON-RPC's codes for a request that the server did not take up.


class McpServer:
    def __init__(self, name: str, spec: McpSpec, folder: Path, sources: Sources) -> None:
        import mcp  # noqa: F401  It takes over a second, which must not be spent while the bot is serving.

        self.name, self.scrub = name, sources.scrub
        self._folder = folder.resolve()
        self._command, self._url = spec.command or [], ""
        self._headers: dict[str, str] = {}
        self._env = {key: sources.expand(value, "env", key) for key, value in spec.env.items()}
        self.place, self.binding = spec.url or " ".join(self._command), ""
        if spec.url:
            self._url, self._headers = expand_endpoint(spec.url, spec.headers, sources)
            self.binding = values.digest(str(URL(self._url).origin()), URL(self._url).path, length=12)
        self._tools: dict[str, Tool] = {}
        self._listed_at = float("-inf")
        self._client: Client | None = None
        self._holder: asyncio.Task[None] | None = None
        self._lock = asyncio.Lock()

    def _offered_name(self, tool: str) -> str:
        """A model takes only 64 letters, digits, _ and - as a name. MCP allows more."""
        room = 64 - len(self.name + SEPARATOR)
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", tool)
        return tool if plain == tool and len(tool) <= room else f"{plain[: room - 7]}_{values.digest(tool, length=6)}"

    def real_name(self, offered: str, named_in_flow: Collection[str]) -> str:
        return next((tool for tool in (*named_in_flow, *self._tools) if self._offered_name(tool) == offered), offered)

    def tool(self, name: str, timeout: float, retry_safe: bool) -> Performer:
        return McpTool(self, name, f"{self.name}{SEPARATOR}{self._offered_name(name)}", timeout, retry_safe)

    async def offers(self) -> list[Offer]:
        """While the server is down, the tools that it last had: a call to one then fails with the cause."""
        if time.monotonic() - self._listed_at > _LIST_KEPT_SECONDS:
            try:
                await self.list_tools()
            except Unavailable:
                self._listed_at = time.monotonic()
        return [
            Offer(f"{self.name}{SEPARATOR}{self._offered_name(name)}", tool.description or "", tool.input_schema)
            for name, tool in self._tools.items()
        ]

    async def list_tools(self) -> dict[str, "Tool"]:
        """Raises Unavailable. Listing changes nothing, so this is also how a dead connection is replaced."""
        async with self._lock:
            while True:
                reused = self._client is not None
                try:
                    async with asyncio.timeout(_CONNECT_SECONDS):
                        self._tools = await _all_pages(self._client or await self._connect())
                except Exception as error:
                    await self.close()
                    if not reused:
                        raise Unavailable(f"the MCP server {self.name} is down ({self.cause(error)})") from None
                else:
                    self._listed_at = time.monotonic()
                    return self._tools

    async def client(self) -> "Client":
        await self.list_tools()
        assert self._client
        return self._client

    async def _connect(self) -> "Client":
        ready: asyncio.Future[Client] = asyncio.get_running_loop().create_future()
        self._holder = asyncio.create_task(self._hold(ready))
        self._client = await ready
        return self._client

    async def _hold(self, ready: "asyncio.Future[Client]") -> None:
        """The SDK's client must be entered and left by one task."""
        import httpx2
        from mcp import Client, StdioServerParameters
        from mcp.client.streamable_http import streamable_http_client

        try:
            async with AsyncExitStack() as stack:
                if self._url:
                    http = httpx2.AsyncClient(headers=self._headers, timeout=httpx2.Timeout(None, connect=10))
                    transport = streamable_http_client(self._url, http_client=await stack.enter_async_context(http))
                    client = Client(transport, validate_tool_results=False)
                else:
                    program, *args = self._command
                    program = sys.executable if program == "python" else program  # The one that has `mcp`.
                    process = StdioServerParameters(command=program, args=args, env=self._env, cwd=self._folder)
                    client = Client(process, validate_tool_results=False)
                ready.set_result(await stack.enter_async_context(client))
                await asyncio.Event().wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(error)

    def cause(self, error: BaseException) -> str:
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        return one_line(self.scrub(str(error) or type(error).__name__), 200)

    async def close(self) -> None:
        holder, self._holder, self._client = self._holder, None, None
        if holder:
            holder.cancel()
            await asyncio.wait([holder])


async def _all_pages(client: "Client") -> dict[str, "Tool"]:
    tools: dict[str, Tool] = {}
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor, cache_mode="refresh")
        tools |= {tool.name: tool for tool in page.tools}
        if not (cursor := page.next_cursor):
            return tools
    raise ValueError(f"its list of tools has more than {_MOST_PAGES} pages")


class McpTool(Performer):
    kind = "mcp"

    def __init__(self, server: McpServer, tool: str, offered: str, timeout: float, retry_safe: bool) -> None:
        self._server, self.remote = server, tool
        self.timeout, self.retry_safe = timeout, retry_safe
        self.offer = Offer(offered, "", {})
        self.label = f"{one_line(tool)} on {server.name}"
        self.target, self.binding = f"{tool} at {server.place}", server.binding

    async def validate(self, args: values.Args) -> values.Args:
        tools = await self._server.list_tools()
        if self.remote not in tools:
            raise BadCall(f'{self._server.name} has no tool "{self.remote}". {nearest(self.remote, tools)}')
        try:
            args = Parameters(tools[self.remote].input_schema).validate(args)
        except Mistake as mistake:
            raise BadCall(f"Its server describes it wrongly: {mistake}") from None
        if any(isinstance(leaf, Decimal) and Decimal(repr(float(leaf))) != leaf for leaf in values.leaves(args)):
            raise BadCall("A number has more digits than MCP can carry")
        self.offer = Offer(self.name, "", tools[self.remote].input_schema)
        return args

    async def perform(self, args: values.Args, context: Context) -> Outcome:
        from mcp import MCPError

        sent = values.map_leaves(args, lambda leaf: float(leaf) if isinstance(leaf, Decimal) else leaf)
        meta: Any = {"idempotency_key": context.idempotency_key}
        try:
            client = await self._server.client()
            result = await client.call_tool(self.remote, sent, meta=meta)
        except Unavailable as error:
            return failed(str(error))
        except Exception as error:
            if isinstance(error, MCPError) and error.code in _NOT_STARTED:
                return failed(self._server.cause(error))
            raise NoAnswer(f"its MCP server gave no result ({self._server.cause(error)})") from None
        parts = (part.text if part.type == "text" else f"({part.type} left out)" for part in result.content)
        text = self._server.scrub("\n".join(parts) or values.dumps(result.structured_content))
        return failed(text) if result.is_error else ran(text)
