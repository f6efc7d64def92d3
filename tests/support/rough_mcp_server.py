"""An MCP server written by hand, with the schemas, results and HTTP answers that real ones have.

As a script it serves stdio, one request at a time. It speaks the protocol of 2025-11-25, with sessions.
"""

import json
import os
import sys
import time
from pathlib import Path

SCHEMAS = {
    "anything": {"type": "object"},
    "null_default": {"type": "object", "properties": {"project": {"type": "string", "default": None}}},
    "letters": {"type": "object", "properties": {"name": {"type": "string", "pattern": "^\\p{L}+$"}}},
    "either": {
        "type": "object",
        "anyOf": [
            {"properties": {"url": {"type": "string"}}, "required": ["url"]},
            {"properties": {"text": {"type": "string"}}, "required": ["text"]},
        ],
    },
    "rows": {
        "type": "object",
        "properties": {
            "rows": {"type": "array", "items": {"type": "array"}},
            "pair": {"type": "array", "items": [{"type": "string"}, {"type": "number"}]},
        },
    },
    "bare": {},
    "wide": {
        "properties": {
            "size": {"type": "number", "maximum": 1.7976931348623157e308},
            "at": {"type": "string", "format": "time"},
            "names": {"type": "object", "patternProperties": {"^\\p{L}+$": {}}, "additionalProperties": False},
        },
        "anyOf": [{"allOf": [{"properties": {"deep": {"type": "string"}}}]}],
    },
    "misdescribed": {"type": "object", "properties": {"a": {"type": "str"}}},
    "wait_for": {"type": "object", "properties": {"gate": {"type": "string"}}},
}


def answer(message):
    params = message.get("params", {})
    match message["method"]:
        case "initialize":
            info = {"name": "rough", "version": "1"}
            result = {"protocolVersion": "2025-11-25", "capabilities": {"tools": {}}, "serverInfo": info}
            result["instructions"] = (
                f"Mind the gap. Proxy: {os.environ.get('https_proxy')}. Key: {os.environ.get('KEY')}."
            )
        case "tools/list":
            result = {"tools": [{"name": name, "inputSchema": schema} for name, schema in SCHEMAS.items()]}
            result |= {"nextCursor": "8"}
            for tool in result["tools"]:
                tool["annotations"] = {"readOnlyHint": True, "title": "A title"}
        case "tools/call":
            if gate := params["arguments"].get("gate"):
                Path(f"{gate}.reached").touch()
                while not Path(gate).exists():
                    time.sleep(0.02)
            result = {"content": [{"type": "text", "text": "Done."}], "structuredContent": params["arguments"]}
            result = params["arguments"].get("result", result)
        case _:
            return {"jsonrpc": "2.0", "id": message["id"], "error": {"code": -32601, "message": "Method not found"}}
    return {"jsonrpc": "2.0", "id": message["id"], "result": result}


if __name__ == "__main__":
    while sys.argv[1:] and not Path(sys.argv[1]).exists():  # It starts slowly.
        time.sleep(0.05)
    for line in sys.stdin:
        if "id" in (request := json.loads(line)):
            print(json.dumps(answer(request)), flush=True)
