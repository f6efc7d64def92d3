"""A gateway's run as the result of an MCP call."""

import json
from typing import Any

from mcp.types import CallToolResult, TextContent

from flows import values
from flows.agent.transcript import account
from flows.core.model.display import Locale
from flows.core.model.run import Outcome, Run
from flows.core.transitions import callers
from flows.loading.flow import WAIT, WITHDRAW
from flows.messages import actions
from flows.messages.language import speaking
from flows.text import listed

_REPEAT = (
    "This is a repeat of an earlier call with the same arguments, and has joined it. Nothing was done twice."
    " To make the call afresh, send it a minute after you have had its result."
)
_FROM_PEOPLE = ("edited", "comments", "instructions")


def error(text: str) -> CallToolResult:
    return CallToolResult(content=[TextContent(text=text)], is_error=True)


def progress(run: Run) -> str:
    with speaking(Locale()):
        why = actions.holdup(run, run.call(1)) or "It waits for approval."
    return f"Request {run.request_id(run.call(1))}: {why}"


def is_scheduled(run: Run) -> bool:
    follow_up = run.call(1).follow_up
    return bool(follow_up and follow_up.asleep)


def waiting(run: Run, reviewers: list[str], is_repeat: bool, waits: int) -> CallToolResult:
    """`waits` makes each wait differ from the last, because some agents take equal calls for a loop."""
    whom = f" It can be decided by {listed(reviewers)}." if reviewers else ""
    stop = f", or {WITHDRAW} to stop it" if run.call(1).state == "ready" else ""
    note = f"{progress(run)}{whom} Call {WAIT} with this request_id and waits={waits} for its result{stop}."
    if is_scheduled(run):
        return _result(account(run, run.call(1)) | _which(run, is_repeat) | {"waits": waits, "note": note})
    return _result(
        {"status": "waiting", **_which(run, is_repeat), "waiting_for": reviewers, "waits": waits, "note": note}
    )


def withdrawal(run: Run) -> CallToolResult:
    if is_withdrawn := callers.status(run) == "cancelled":
        told = {"status": "cancelled", "note": "It is withdrawn, and will not run."}
    else:
        told = {
            "status": "too_late",
            "note": f"It has started or ended, and is not tried again. Call {WAIT} for its outcome.",
        }
    return _result(told | _which(run, False), is_error=not is_withdrawn)


def outcome(run: Run, is_repeat: bool) -> CallToolResult:
    """The tool's own result. What else the agent must know follows it, as text and as data: clients read either."""
    call = run.call(1)
    assert call.outcome
    told = {name: value for name, value in account(run, call).items() if name != "result"} | _which(run, is_repeat)
    if call.outcome.status != "ran" and not call.outcome.original:
        return _result(told, is_error=True)
    result = _own(call.outcome)
    if is_repeat or told.keys() & _FROM_PEOPLE:
        text = values.dumps({"approval": told})
        result.content.append(TextContent(text=text))
        data = result.structured_content
        result.structured_content = (
            data | json.loads(text) if isinstance(data, dict) and "approval" not in data else None
        )
    return result


def _own(ran: Outcome) -> CallToolResult:
    if ran.original:
        return CallToolResult.model_validate_json(ran.original)
    value = json.loads(ran.detail)
    text = TextContent(text=value if isinstance(value, str) else ran.detail)
    return CallToolResult(content=[text], structured_content=value if isinstance(value, dict) else None)


def _which(run: Run, is_repeat: bool) -> dict[str, Any]:
    return {"request_id": run.request_id(run.call(1))} | ({"repeat": _REPEAT} if is_repeat else {})


def _result(told: dict[str, Any], is_error: bool = False) -> CallToolResult:
    text = values.dumps(told)
    return CallToolResult(content=[TextContent(text=text)], structured_content=json.loads(text), is_error=is_error)
