"""A run as the model reads it. Every call is followed by its result."""

from typing import Any

from msgspec import Raw

from flows import values
from flows.core import sentences
from flows.core.run import Call, Frame, Run

Message = dict[str, Any]

_ADVICE = {
    "failed": "The tool reported an error.",
    "unknown": "It may or may not have happened. Do not call it again. Tell the user that a person must check.",
    "invalid": "Nothing ran. Correct the call if you can.",
    "denied": "It did not run, and the rules do not allow it. Tell the user.",
    "rejected": "It did not run. Do not propose it again. Tell the user.",
    "changes": "It was not sent. Revise the draft as the reviewer asks.",
    "expired": "It did not run. Tell the user.",
    "cancelled": "It did not run.",
    "skipped": "It did not run.",
    "duplicate": "The same call already awaits approval, and runs if it is approved. Tell the user.",
}
_START_AFRESH = "It was not sent. Discard that draft and write a new one from the start."


def messages(run: Run, frame: Frame, for_history: bool = False) -> list[Message]:
    found: list[Message] = [{"role": "user", "content": frame.task}]
    for turn in frame.turns:
        calls = [run.call(number) for number in turn.calls]
        if for_history:  # A later run must not be able to repeat a draft that was never approved.
            calls = [call for call in calls if not is_draft(call)]
        if calls:
            proposed = [_proposed(call) for call in calls]
            found.append({"role": "assistant", "content": turn.text or None, "tool_calls": proposed})
            found += [{"role": "tool", "tool_call_id": call.model_id, "content": _result(run, call)} for call in calls]
    if run.reply:
        found.append({"role": "assistant", "content": run.reply})
    elif found[-1]["role"] == "user" and for_history:
        found.append({"role": "assistant", "content": "(My reply to this awaits approval.)"})
    return found


def is_draft(call: Call) -> bool:
    return call.judged is not None and call.judged.action.kind == "draft"


def _proposed(call: Call) -> Message:
    arguments = values.dumps(call.judged.action.args) if call.judged else call.raw
    return {"id": call.model_id, "type": "function", "function": {"name": call.name, "arguments": arguments}}


def _result(run: Run, call: Call) -> str:
    outcome = call.outcome
    if not outcome:
        return values.dumps({"status": "awaiting_approval", "note": "It has not run yet. Do not call it again."})
    result: dict[str, object] = {"status": outcome.status}
    if outcome.status == "ran":
        result["result"] = Raw(outcome.detail)
        if call.protected:
            result["approved_by"] = [person.name for person in run.approvers(call)]
            result["instructions"] = call.terms.instructions
    else:
        afresh = outcome.status == "rejected" and is_draft(call)
        result |= {"by": outcome.by, "reason": outcome.detail}
        result["note"] = _START_AFRESH if afresh else _ADVICE[outcome.status]
    if call.request and call.request.status == "approved":
        result["comments"] = " ".join(each.comment for each in call.request.approvals if each.comment)
        if edits := sentences.edits(call.request):
            result["edited"] = f"{edits} That is final: do not make up the difference."
    return values.dumps({key: value for key, value in result.items() if value != ""})
