"""A LangGraph agent that pauses with `interrupt` and has its wires approved in Teams.

python langgraph_agent.py THREAD "Wire 250 to DE02120300000000202051"    runs until it pauses
python langgraph_agent.py THREAD                                         waits for the decisions, and resumes
"""

import os
import sys
from decimal import Decimal
from pathlib import Path

from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime, tools_condition
from langgraph.types import Command, interrupt

from bot.client import Approvals, NotApproved

approvals = Approvals()


def send_wire(iban: str, amount: Decimal) -> str:
    with Path("wires.txt").open("a") as bank:
        bank.write(f"{amount} to {iban}\n")
    return f"Wired {amount}."


@tool
def wire_money(iban: str, amount: float, runtime: ToolRuntime) -> str:
    """Wire money to a bank account."""
    # LangGraph runs this again from the top on each resume. The key makes that the same request.
    key = f"{runtime.config['configurable']['thread_id']}:{runtime.tool_call_id}"
    request = approvals.ask("wire_money", {"iban": iban, "amount": amount}, idempotency_key=key)
    interrupt(request.id)
    try:
        return approvals.perform(request.id, send_wire)  # With the approved arguments, and for one resume only.
    except NotApproved as refusal:
        return str(refusal)


def main(thread: str, message: str = "") -> None:
    name = os.environ.get("OPENAI_MODEL", "gpt-6.1-terra")
    model = ChatOpenAI(model=name, use_responses_api=True).bind_tools([wire_money])
    graph = StateGraph(MessagesState)
    graph.add_node("model", lambda state: {"messages": [model.invoke(state["messages"])]})
    graph.add_node("tools", ToolNode([wire_money]))
    graph.add_edge(START, "model").add_conditional_edges("model", tools_condition).add_edge("tools", "model")
    with SqliteSaver.from_conn_string("threads.db") as saver:
        agent, config = graph.compile(saver), {"configurable": {"thread_id": thread}}
        if message:
            state = agent.invoke({"messages": [("user", message)]}, config)
        elif pauses := agent.get_state(config).interrupts:
            state = agent.invoke(
                Command(resume={each.id: approvals.wait(each.value).status for each in pauses}), config
            )
        else:
            sys.exit(f"{thread} is not paused.")
    print("Paused for approval." if "__interrupt__" in state else state["messages"][-1].text)


if __name__ == "__main__":
    main(*sys.argv[1:])
