"""An MCP server whose tools write to LEDGER. With a port it serves streamable HTTP. It lists one tool a page."""

import json
import os
import sys
from pathlib import Path

from mcp.server import MCPServer


class Paged(MCPServer):
    async def _handle_list_tools(self, ctx, params):
        page = await super()._handle_list_tools(ctx, params)
        first = int(params.cursor) if params and params.cursor else 0
        following = str(first + 1) if first + 1 < len(page.tools) else None
        return page.model_copy(update={"tools": page.tools[first : first + 1], "next_cursor": following})


server = Paged("files", log_level="CRITICAL")


def _note(tool, path):
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(json.dumps({"tool": tool, "what": path, "requester": path}) + "\n")


@server.tool()
def read_file(path: str) -> str:
    _note("read_file", path)
    return "Its contents."


@server.tool()
def delete_file(path: str, force: bool = False) -> str:
    _note("delete_file", path)
    return "Deleted."


@server.tool(name="files.move")
def move_file(path: str) -> str:
    _note("move_file", path)
    return "Moved."


@server.tool()
def crash(path: str) -> str:
    _note("crash", path)
    os._exit(1)


if __name__ == "__main__":
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1])) if sys.argv[1:] else server.run()
