"""What callers cost: those who wait, and a call through the gateway."""

import asyncio
import json
import resource
import statistics
import time

from mcp import Client, StdioServerParameters

from tests.bench.figures import in_turns
from tests.bench.rig import rig, wait
from tests.support.mcp_agents import bare_call, connected, result_in, text_of
from tests.support.npm import reference
from tests.support.servers import in_background

KEY = "the-key-of-the-caller"


def waiters(size):
    """Each waits for a request of its own."""
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)

    def with_a_caller(site):
        site.settings["APPROVAL_BOT_OPEN_REQUESTS"] = size.waiters
        caller = {"key": KEY, "tools": ["issue_refund"], "hold_for": "1h"}
        order = {"type": "object", "properties": {"order": {"type": "string"}, "desk": {"type": "integer"}}}
        external = {"ship": {"callers": ["agent"], "parameters": order, "approval": {"to": "desk0@contoso.com"}}}
        site.edit("tools:\n", f"callers: {json.dumps({'agent': caller})}\nexternal: {json.dumps(external)}\ntools:\n")

    async def long_poll(bench, order):
        request = await bench.api(KEY, "requests", {"action": "ship", "args": {"order": order}})
        while request["status"] == "pending":
            request = await bench.api(KEY, f"requests/{request['id']}?wait=60")

    async def held_call(bench, order):
        body, headers = bare_call(KEY, "issue_refund", {"order": order, "amount": 80, "desk": 0})
        assert result_in((await bench.crowd.post(bench.site.bot, body, "mcp", headers)).text)["isError"]

    async def begin(bench, waiter, order):
        held[order] = asyncio.create_task(waiter(bench, order))
        await bench.crowd.first(bench.desks[0], order)

    async def decided(bench):
        order, task = held.popitem()
        card, started = await bench.crowd.first(bench.desks[0], order), time.perf_counter()
        await bench.send(bench.desks[0].click_activity(card, "Reject"))
        await task
        return (time.perf_counter() - started) * 1000

    async def leave():
        for task in held.values():
            task.cancel()
        await asyncio.wait(held.values())

    for name, waiter in ("long polls", long_poll), ("gateway calls", held_call):
        with rig(with_a_caller) as bench:
            held, seconds = {}, size.idle_seconds * 6  # A whole minute, in which each long poll is made again.
            bench.each(range(size.waiters), lambda number, waiter=waiter: begin(bench, waiter, f"case-{number}"))
            with bench.metered(seconds * 10) as cost:
                time.sleep(seconds)
            assert not any(task.done() for task in held.values())
            (latency,) = in_turns(size, lambda: wait(decided(bench)))
            in_background(leave()).result()
        yield f"{size.waiters:,} waiting {name}", [cost.bot], "% of a core"
        yield "From a click to the answer of one of them", latency, "ms"


def gateway(size):
    """The official Python client reads a file from the reference filesystem server."""

    def in_front_of_it(site):
        site.write("note.txt", "Hello.")
        server = {"files": {"command": [reference("filesystem"), "."], "approval": "allow"}}
        site.edit("tools:\n", f"callers: {{agent: {{key: {KEY}, tools: ['*']}}}}\nmcp: {json.dumps(server)}\ntools:\n")

    async def timed(connection, name):
        seconds = []
        async with connection as client:
            await client.list_tools()
            for _ in range(size.clicks):
                started = time.perf_counter()
                result = await client.call_tool(name, {"path": "note.txt"})
                seconds.append(time.perf_counter() - started)
                assert text_of(result.model_dump()) == "Hello."
        return statistics.median(seconds) * 1000

    with rig(in_front_of_it) as bench:
        server = StdioServerParameters(command=reference("filesystem"), args=["."], cwd=bench.site.folder)
        direct, through = in_turns(
            size,
            lambda: wait(timed(Client(server), "read_text_file")),
            lambda: wait(timed(connected(f"{bench.site.bot.url}/mcp", KEY), "files__read_text_file")),
        )
    yield "An MCP call made directly, over stdio", direct, "ms"
    yield "What the gateway adds to it, if it is allowed", [a - b for a, b in zip(through, direct, strict=True)], "ms"
