"""Reads what earlier releases stored. Each function takes a record's JSON, and gives it in today's format."""

import json
from typing import Any

from flows import values

_TRAITS = {
    "http": {"shows_target": True},
    "voice": {"shows_target": True},
    "handoff": {"wording": "handoff", "shows_target": True, "relays_message": True},
    "draft": {"wording": "reply", "draft": "draft"},
}


def run_from_1(text: str) -> str:
    run = json.loads(text) | {"format": 2}
    if "caller" in run:
        run["performed_by"] = "caller"
    for call in run.get("calls", ()):
        for judgement in call["request"]["versions"] if "request" in call else filter(None, [call.get("plan")]):
            judgement["action"]["traits"] = _TRAITS.get(judgement["action"].get("kind"), {})
    return json.dumps(run)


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
