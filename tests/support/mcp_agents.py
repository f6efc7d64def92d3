"""Someone else's agent: the official MCP clients, and the bare requests that they send."""

import asyncio
import json
import subprocess
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from tests.support.npm import installed
from tests.support.servers import in_background

CURRENT, PREVIOUS = "2026-07-28", "2025-11-25"


def text_of(result):
    return "\n".join(block.get("text", "") for block in result["content"])


@asynccontextmanager
async def connected(url, key, version=CURRENT):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {key}"}, timeout=60, trust_env=False) as http,
        Client(
            streamable_http_client(url, http_client=http), mode="auto" if version == CURRENT else "legacy"
        ) as client,
    ):
        assert client.protocol_version == version
        yield client


class PythonAgent:
    def __init__(self, site, key, version=CURRENT):
        self.site, self.key, self.version, self.progress = site, key, version, []

    def _with_client(self, work, via=None):
        async def run():
            async with connected(f"{(via or self.site.bot).url}/mcp", self.key, self.version) as client:
                (found,) = await asyncio.gather(work(client), return_exceptions=True)
            return found

        if isinstance(found := in_background(run()).result(), Exception):
            raise found
        return found.model_dump(mode="json", by_alias=True, exclude_none=True)

    def tools(self):
        return {tool["name"]: tool for tool in self._with_client(lambda client: client.list_tools())["tools"]}

    def call(self, name, via=None, **args):
        async def note(progress, total, message):
            self.progress.append(message)

        return self._with_client(lambda client: client.call_tool(name, args, progress_callback=note), via)

    def wait(self, waiting, via=None):
        """As the waiting result tells it to."""
        while waiting.get("structuredContent", {}).get("status") == "waiting":
            waiting = self.call("wait_for_approval", via, request_id=waiting["structuredContent"]["request_id"])
        return waiting


class TypeScriptAgent(PythonAgent):
    def call(self, name, via=None, **args):
        script, url = Path(__file__).with_name("mcp_agent.mjs"), f"{(via or self.site.bot).url}/mcp"
        folder = installed("@modelcontextprotocol/client@2.6.0")
        command = ["node", script, folder, url, self.key, self.version, name, json.dumps(args)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=90)
        assert done.returncode == 0, done.stderr
        told = json.loads(done.stdout)
        assert told["version"] == self.version
        self.progress += told["progress"]
        return told["result"]


def bare_call(key, name, args):
    """The body and the headers."""
    meta = {"io.modelcontextprotocol/protocolVersion": CURRENT, "io.modelcontextprotocol/clientCapabilities": {}}
    params = {"name": name, "arguments": args, "_meta": meta | {"progressToken": 1}}
    headers = {
        "Authorization": f"Bearer {key}",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": CURRENT,
        "Mcp-Method": "tools/call",
        "Mcp-Name": name,
    }
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, headers


def result_in(text):
    """From JSON, or from the last event of a stream."""
    return json.loads(text.rpartition("\ndata: ")[2])["result"]
