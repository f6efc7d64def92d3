"""The tools of an MCP server."""

import asyncio
import json
import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any

import structlog
from yarl import URL

from flows import limits, values
from flows.actions.base import BadCall, Context, Kind, NoAnswer, Offer, Performer, Place, Schema, Subject, Unavailable
from flows.actions.errors import NotSent
from flows.actions.http import expand_endpoint
from flows.actions.results import failed, ran
from flows.actions.schemas import Parameters
from flows.actions.tokens import Tokens
from flows.config.errors import Mistake
from flows.config.schema import McpSpec, Performed, exactly_one
from flows.core.model.run import Outcome
from flows.messages.reasons import NO_REASON_GIVEN
from flows.text import clip, nearest, one_line

if TYPE_CHECKING:
    from mcp.types import CallToolResult, ContentBlock, Tool

    from flows.actions.mcp_client import McpConnection

log = structlog.get_logger()
SEPARATOR = "__"
_LIST_SECONDS = 20
_LIST_KEPT_SECONDS = 30
_AT_ONCE_SECONDS = 3  # Of a server's first listing.
_PASSED_ON = re.compile(  # How this machine reaches the network. No key or secret of the bot's is among them.
    r"(https?|all|no)_proxy|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_EXTRA_CA_CERTS", re.IGNORECASE
)


@dataclass(frozen=True)
class Listed:
    """A tool as its server describes it."""

    offer: Offer
    parameters: Parameters


class McpServer(Kind):
    kind, section = "mcp", "mcp"
    can_take_turns = is_a_tool = True

    def __init__(self, name: str, spec: McpSpec, place: Place) -> None:
        # The SDK takes over a second to import, which a flow without servers need not wait for.
        from mcp import StdioServerParameters

        from flows.actions.mcp_client import Remote

        super().__init__(name, spec, place)
        if SEPARATOR in name or name.endswith("_") or len(name) > 32:
            raise Mistake("a server's name has up to 32 characters, no __ and no _ at its end. Rename it.")
        exactly_one(spec, ["command", "url"])
        for unused in sorted(spec.model_fields_set & ({"headers", "auth"} if spec.command else {"env"})):
            raise Mistake("env goes with command, and headers and auth with url. Remove it.", unused)
        folder, references = place.folder, place.references
        self.name, self.loaded_from, self._instructions, self._began_at = name, place, "", 0.0
        self.problems: list[str] = []
        self.place, self.binding = spec.url or " ".join(spec.command or ()), ""
        self._address: Remote | StdioServerParameters
        if spec.command:
            program, *args = spec.command
            program = sys.executable if program == "python" else program  # The one that has `mcp`.
            env = {key: value for key, value in os.environ.items() if _PASSED_ON.fullmatch(key)}
            env |= {key: references.expand(value, "env", key) for key, value in spec.env.items()}
            self._address = StdioServerParameters(command=program, args=args, env=env, cwd=folder.resolve())
        else:
            address, headers = expand_endpoint(self.place, spec.headers, references)
            url = URL(address)
            self.tokens = Tokens(spec.auth, url, headers, references) if spec.auth else None
            self._address = Remote(address, headers, self.tokens)
            self.binding = values.digest(str(url.origin()), url.path, length=12)
        self._overrides = {pattern: _inheriting(own, spec) for pattern, own in spec.tools.items()}
        self._described: dict[str, Tool] | None = None
        self._tools: dict[str, Listed] = {}
        self._listed_at = float("-inf")
        self._listing: asyncio.Task[str] | None = None
        self._connections: list[McpConnection] = []  # The last is the current one.

    def scrub(self, text: str) -> str:
        return self.loaded_from.references.scrub(self.tokens.scrub(text) if self.tokens else text)

    @property
    def is_up(self) -> bool:
        return self._described is not None

    @property
    def note(self) -> str:
        if not self.is_up:
            return (
                f"The tools {self._prefixed('*')} are not listed yet, because their server is not up. List again soon."
            )
        return self._instructions and f"About the tools {self._prefixed('*')}: {self._instructions}"

    def may_have(self, pattern: str) -> bool:
        """Only the server knows what follows its prefix."""
        start, prefix = re.split(r"[*?\[]", pattern)[0], self._prefixed("")
        return start.startswith(prefix) or (start != pattern and prefix.startswith(start))

    def subjects(self) -> list[Subject]:
        own = [
            Subject(self._prefixed(name), settings, None, ("tools", name) if tool.approval or tool.risk else ())
            for (name, tool), settings in zip(self.spec.tools.items(), self._overrides.values(), strict=True)
        ]
        return own if "*" in self._overrides else [*own, Subject(self._prefixed("*"), self.spec, None)]

    def _prefixed(self, name: str) -> str:
        return f"{self.name}{SEPARATOR}{name}"

    def _pattern_for(self, tool: str) -> str:
        """An exact name wins, then the first pattern that matches, then the server's own settings."""
        return (
            tool
            if tool in self._overrides
            else next((each for each in self._overrides if fnmatchcase(tool, each)), "*")
        )

    def _offered_name(self, tool: str) -> str:
        """A model takes only 64 letters, digits, _ and - as a name. MCP allows more."""
        room = 64 - len(self.name + SEPARATOR)
        plain = re.sub(r"[^A-Za-z0-9_-]", "_", tool)
        return tool if plain == tool and len(tool) <= room else f"{plain[: room - 7]}_{values.digest(tool, length=6)}"

    def find(self, name: str, args: values.Args, remote: str = "") -> Performer | None:
        server, _, offered = name.partition(SEPARATOR)
        if server != self.name or not offered:
            return None
        known = (tool for tool in (*self._tools, *self._overrides) if self._offered_name(tool) == offered)
        pattern = self._pattern_for(tool := remote or next(known, offered))
        performer = McpTool(
            self, tool, self._prefixed(self._offered_name(tool)), self._overrides.get(pattern, self.spec)
        )
        performer.subject = self._prefixed(pattern)
        return performer

    async def offers(self) -> list[tuple[str, Offer]]:
        """Only the first list is waited for. While the server is down or busy, these are the tools that it last had."""
        if time.monotonic() - self._listed_at > _LIST_KEPT_SECONDS:
            first, listing = self._listed_at == float("-inf"), self._start_listing()
            if first:
                await asyncio.shield(listing)
        return [(self._prefixed(self._pattern_for(name)), tool.offer) for name, tool in self._tools.items()]

    async def offers_at_once(self) -> list[tuple[str, Offer]]:
        if self._listed_at == float("-inf"):
            listing = self._start_listing()
            if not (await asyncio.wait([listing], timeout=self._began_at + _AT_ONCE_SECONDS - time.monotonic()))[0]:
                return []
        return await self.offers()

    async def listed(self, name: str) -> Listed:
        """Raises BadCall or Unavailable."""
        await self.connection()
        if name not in self._tools and time.monotonic() - self._listed_at > 1:
            await self.list_tools()
        if name not in self._tools:
            raise BadCall(f'{self.name} has no usable tool "{name}". {nearest(name, self._tools)}')
        return self._tools[name]

    async def connection(self) -> "McpConnection":
        """Raises Unavailable."""
        if not (self._connections and self._connections[-1].connected and self._described is not None):
            await self.list_tools()
        if not self._connections[-1].connected:
            raise Unavailable(f"the MCP server {self.name} is down (it closed the connection)")
        return self._connections[-1]

    async def list_tools(self) -> dict[str, Listed]:
        """Raises Unavailable."""
        if cause := await asyncio.shield(self._start_listing()):
            raise Unavailable(f"the MCP server {self.name} is down ({cause})")
        return self._tools

    def _start_listing(self) -> asyncio.Task[str]:
        if not self._listing or self._listing.done():
            self._listing, self._began_at = asyncio.create_task(self._list()), time.monotonic()
        return self._listing

    async def _list(self) -> str:
        """Returns why it failed, if it did. Listing changes nothing, so this is also how a connection is replaced."""
        from flows.actions.mcp_client import McpConnection, cause_of

        while True:
            if not (reused := bool(self._connections and self._connections[-1].usable)):
                open_ones = [each for each in self._connections if not each.holder.done()]
                self._connections = [*open_ones, McpConnection(self._address, self._expire_list)]
            connection = self._connections[-1]
            try:
                async with asyncio.timeout(_LIST_SECONDS):
                    if self.tokens:
                        await self.tokens.header()
                    self._take(await connection.list_tools())
                self._instructions = clip(self.scrub(connection.instructions), limits.RESULT_CHARS)
                return ""
            except Exception as error:
                cause = one_line(self.scrub(cause_of(error)), 200)
                if isinstance(error, TimeoutError) and connection.calls_under_way and not connection.seems_hung:
                    log.warning("MCP server busy", server=self.name)
                    return "it is busy with another call"
                connection.retire()
                if self.place.partition("?")[0].rstrip("/").endswith("/sse"):
                    cause += (
                        ". A url that ends in /sse is usually the old SSE transport: give the one that ends in /mcp"
                    )
                if not reused:
                    connection.holder.cancel()
                    log.error("MCP server down", server=self.name, cause=cause)
                    return cause
            finally:
                self._listed_at = time.monotonic()

    def scrubbed(self, found: object) -> Any:
        return values.map_leaves(found, lambda leaf: self.scrub(leaf) if isinstance(leaf, str) else leaf)

    def _expire_list(self) -> None:
        self._listed_at = time.monotonic() - _LIST_KEPT_SECONDS

    def _take(self, described: dict[str, "Tool"]) -> None:
        if described == self._described:
            return
        self._described, self._tools, self.problems = described, {}, []
        for name, tool in described.items():
            try:
                parameters = Parameters(tool.input_schema, foreign=True)
            except (Mistake, ValueError) as mistake:
                cause = one_line(str(mistake))
                self.problems.append(f'{self.name} describes "{one_line(name)}" wrongly, so it is left out: {cause}')
                continue
            hints = tool.annotations.model_dump(exclude_none=True) if tool.annotations else {}
            description, schema = self.scrub(tool.description or ""), self.scrubbed(tool.input_schema)
            offer = Offer(self._prefixed(self._offered_name(name)), description, schema, hints)
            self._tools[name] = Listed(offer, parameters)
        for pattern in self._overrides:
            if not any(name == pattern or fnmatchcase(name, pattern) for name in described):
                remedy = nearest(pattern, described)
                self.problems.append(f'mcp.{self.name}.tools has "{pattern}", which matches no tool. {remedy}')
        for problem in self.problems:
            log.error("MCP tool problem", server=self.name, cause=problem)

    async def close(self) -> None:
        tasks = [*filter(None, [self._listing]), *(connection.holder for connection in self._connections)]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


def _inheriting(own: Performed, server: McpSpec) -> Performed:
    inherited = Performed.model_fields.keys() - own.model_fields_set
    if own.approval or own.risk:
        inherited -= {"approval", "risk"}
    return own.model_copy(update={key: getattr(server, key) for key in inherited & server.model_fields_set})


class McpTool(Performer):
    kind = "mcp"

    def __init__(self, server: McpServer, tool: str, offered: str, settings: Performed) -> None:
        super().__init__(tool, settings, server.loaded_from)
        self._server, self.remote, self.tokens = server, tool, server.tokens
        self.offer = Offer(offered, "", {})
        self.label = f"{one_line(tool)} on {server.name}"
        self.target, self.binding = f"{tool} at {server.place}", server.binding

    async def schema(self) -> Schema:
        return (await self._server.listed(self.remote)).offer.schema

    async def validate(self, args: values.Args) -> values.Args:
        listed = await self._server.listed(self.remote)
        args = listed.parameters.validate(args)
        if any(isinstance(leaf, Decimal) and Decimal(repr(float(leaf))) != leaf for leaf in values.leaves(args)):
            raise BadCall("A number has more digits than MCP can carry")
        self.offer = listed.offer
        return args

    async def perform(self, args: values.Args, context: Context) -> Outcome:
        return (await self._call(args, context))[0]

    async def relay(self, args: values.Args, context: Context) -> Outcome:
        outcome, result = await self._call(args, context)
        if result:
            parts = {"content", "structured_content", "is_error", "meta"}
            with suppress(ValueError):  # Half a surrogate pair.
                whole = result.model_dump(mode="json", by_alias=True, exclude_none=True, include=parts)
                own = {key: value for key, value in whole.pop("_meta", {}).items() if "modelcontextprotocol" not in key}
                whole |= {"_meta": own} if own else {}
                if len(original := values.dumps(self._server.scrubbed(whole))) <= limits.RELAYED_RESULT_CHARS:
                    return outcome.but(original=original)
        return outcome

    async def _call(self, args: values.Args, context: Context) -> tuple[Outcome, "CallToolResult | None"]:
        from flows.actions.mcp_client import CallRefused, SessionLost

        sent = values.map_leaves(args, lambda leaf: float(leaf) if isinstance(leaf, Decimal) else leaf)
        scrub = self._server.scrub
        for last_try in False, True:
            try:
                if self.tokens:
                    await self.tokens.header()
                connection = await self._server.connection()
            except Unavailable as error:
                raise NotSent(str(error)) from None
            try:
                async with self.in_time():
                    result = await connection.call(self.remote, sent, {"idempotency_key": context.idempotency_key})
                break
            except NoAnswer as error:
                raise NoAnswer(one_line(scrub(str(error)))) from None
            except CallRefused as error:
                if last_try or not isinstance(error, SessionLost):
                    return failed(one_line(scrub(str(error)), 500)), None
                connection.retire()
        found = self._server.scrubbed(_data_in(result))
        return failed(values.spelled(found or NO_REASON_GIVEN)) if result.is_error else ran(found), result


def _data_in(result: "CallToolResult") -> object:
    """Its text, and its structured content unless that only repeats the text."""
    text, data = "\n".join(line for block in result.content for line in _lines(block)), result.structured_content
    if not text:
        return data
    same: list[object] = [None, text]
    with suppress(ValueError, RecursionError):
        same.append(json.loads(text))
    wrapped = next(iter(data.values())) if isinstance(data, dict) and len(data) == 1 else data
    return text if data in same or wrapped in same else {"text": text, "data": data}


def _lines(block: "ContentBlock") -> Iterator[str]:
    if block.type == "text":
        yield block.text
    elif block.type == "resource_link":
        yield " ".join(filter(None, [f"Link to {block.name}: {block.uri}", block.description]))
    elif block.type == "resource":
        yield f"Contents of {block.resource.uri}:"
        yield getattr(block.resource, "text", f"(binary data, {block.resource.mime_type}, left out)")
    else:
        yield f"({block.type}, {block.mime_type}, left out)"
