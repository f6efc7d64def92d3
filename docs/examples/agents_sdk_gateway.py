"""An OpenAI Agents SDK agent whose tools come through the gateway. It knows nothing about approvals.

python agents_sdk_gateway.py "Save my notes as notes.txt"
"""

import asyncio
import os
import sys

from agents import Agent, Runner, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp


async def main(message: str) -> None:
    set_tracing_disabled(True)
    model = os.environ.get("OPENAI_MODEL", "gpt-6.1-terra")
    url, key = os.environ.get("APPROVAL_BOT_URL", "http://127.0.0.1:3978"), os.environ["COPILOT_KEY"]
    params = {"url": f"{url}/mcp", "headers": {"Authorization": f"Bearer {key}"}}
    async with MCPServerStreamableHttp(params, client_session_timeout_seconds=60) as approvals:
        result = await Runner.run(Agent("Files", model=model, mcp_servers=[approvals]), message)
    print(result.final_output)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
