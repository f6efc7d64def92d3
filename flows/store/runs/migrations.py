"""Reads what earlier releases stored. Each function takes a record's JSON, and gives it in today's format."""

import json
from typing import Any

from flows import values
from flows.core.model.records import FORMAT

_TRAITS = {
    "http": {"shows_target": True},
    "voice": {"shows_target": True},
    "handoff": {"wording": "handoff", "relays_message": True},
    "draft": {"wording": "reply", "draft": "draft"},
}


def run_from(number: int, text: str) -> str:
    if number == 2:  # Format 3 has only added fields.
        return json.dumps(json.loads(text) | {"format": FORMAT})
    return _run_from_1(text) if number == 1 else text


def _run_from_1(text: str) -> str:
    run = json.loads(text) | {"format": FORMAT}
    if "caller" in run:
        run["performed_by"] = "caller"
    for call in run.get("calls", ()):
        for evaluation in call["request"]["versions"] if "request" in call else filter(None, [call.get("plan")]):
            evaluation["action"]["traits"] = _TRAITS.get(evaluation["action"].get("kind"), {})
            _escalation_into_stages(evaluation["ruling"])
        if "request" in call:
            _waits_by_rule(call["request"])
            edits = len(call["request"]["versions"]) - 1  # A card may still show the first version, or the last.
            call["request"] |= {"revision": edits, "first_revision": edits}
    return json.dumps(run)


def _escalation_into_stages(rule: dict[str, Any]) -> None:
    escalation: dict[str, Any] = {key: rule.pop(key) for key in ("escalate_after", "escalate_to") if key in rule}
    for position, stage in enumerate(rule.get("stages", ())):
        stage |= {"position": position, **escalation}
    for editable in rule.get("editable", ()):
        editable.pop("optional", None)  # This is now read from the tool's schema, at the click.


def _waits_by_rule(request: dict[str, Any]) -> None:
    """Format 1 did not say which rule had escalated. If an edit brought in a second, each escalates again when due."""
    since, escalated = request.pop("stage_at", 0), request.pop("escalated", ())
    rules = {
        each["ruling"]["rule"]: each["ruling"]["stages"] for each in request["versions"] if "stages" in each["ruling"]
    }
    request["waits"] = []
    for rule, stages in rules.items():
        for position in range(len(stages)):
            has_escalated = position in escalated and len(rules) == 1
            start = request.get("opened_at", 0) if has_escalated else since
            request["waits"].append({"rule": rule, "position": position, "since": start, "escalated": has_escalated})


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
