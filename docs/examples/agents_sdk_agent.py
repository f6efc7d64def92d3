"""An OpenAI Agents SDK agent that pauses with `needs_approval` and has its wires approved in Teams.

python agents_sdk_agent.py THREAD "Wire 250 to DE02120300000000202051"    runs until it pauses
python agents_sdk_agent.py THREAD                                         waits for the decisions, and resumes
"""

import asyncio
import json
import os
import sys
from decimal import Decimal
from pathlib import Path

from agents import Agent, Runner, RunState, function_tool, set_tracing_disabled
from agents.tool_context import ToolContext

from bot.client import Approvals, NotApproved

approvals = Approvals()


def send_wire(iban: str, amount: Decimal) -> str:
    with Path("wires.txt").open("a") as bank:
        bank.write(f"{amount} to {iban}\n")
    return f"Wired {amount}."


def request_for(thread: str, call_id: str, arguments: str) -> str:
    """The first time, this sends the card. After that it finds the same request."""
    args = json.loads(arguments, parse_float=Decimal)
    return approvals.ask("wire_money", args, idempotency_key=f"{thread}:{call_id}").id


@function_tool(needs_approval=True)
def wire_money(call: ToolContext[dict[str, str]], iban: str, amount: float) -> str:
    """Wire money to a bank account."""
    request = request_for(call.context["thread"], call.tool_call_id, call.tool_arguments)
    try:
        return approvals.perform(request, send_wire)  # With the approved arguments, and for one resume only.
    except NotApproved as refusal:
        return str(refusal)


async def main(thread: str, message: str = "") -> None:
    set_tracing_disabled(True)
    model = os.environ.get("OPENAI_MODEL", "gpt-6.1-terra")
    agent, saved = Agent("Billing", model=model, tools=[wire_money]), Path(f"{thread}.json")
    if message:
        result = await Runner.run(agent, message, context={"thread": thread})
    else:
        state = await RunState.from_string(agent, saved.read_text())
        for pause in state.get_interruptions():
            approvals.wait(request_for(thread, pause.call_id, pause.arguments))
            state.approve(pause)  # This only lets the tool try its claim, which fails unless people approved.
        result = await Runner.run(agent, state)
    for pause in result.interruptions:
        request_for(thread, pause.call_id, pause.arguments)
    if result.interruptions:
        saved.write_text(result.to_state().to_string())
    print("Paused for approval." if result.interruptions else result.final_output)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
