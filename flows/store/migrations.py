"""Reads what earlier releases stored. Each function takes a record's JSON, and gives it in today's format."""

from typing import Any

from flows import values


def history_from_1(text: str) -> str:
    """Format 1 kept Chat Completions messages, in which each call's result follows it."""
    chat, secrets = values.loads(text)
    results = (message["content"] for message in chat if message["role"] == "tool")
    messages: list[dict[str, Any]] = []
    for message in chat:
        if message["role"] != "tool":
            calls = [{"id": c["id"], **c["function"], "result": next(results)} for c in message.get("tool_calls", ())]
            messages.append({"role": message["role"], "text": message["content"] or "", "calls": calls})
    return values.dumps({"messages": messages, "secrets": secrets})
