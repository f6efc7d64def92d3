"""A run as an agent reads it, in no provider's format."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal
from zoneinfo import ZoneInfo

from msgspec import Raw

from flows import values
from flows.core.model.files import File, by_name
from flows.core.model.records import Frozen
from flows.core.model.run import Call, Frame, ProviderData, Run
from flows.messages import chat, reasons
from flows.text import clip, listed

_ADVICE = {
    "failed": "It failed.",
    "unknown": "It may or may not have happened. Do not call it again. Tell the user that a person must check.",
    "invalid": "Nothing ran. Correct the call if you can.",
    "denied": "It did not run, and the rules do not allow it. Tell the user.",
    "rejected": "It did not run. Do not propose it again. Tell the user.",
    "changes": "It was not sent. Revise the draft as the reviewer asks.",
    "expired": "It did not run. Tell the user.",
    "cancelled": "It was withdrawn, so it did not run. Do not propose it again.",
    "skipped": "It did not run.",
    "duplicate": "The same call already awaits approval, and runs if it is approved. Tell the user.",
}
_NOT_CHECKED = "It did not run, because it could not be checked. It may be proposed again later. Tell the user."
_SCHEDULED = "It has not run yet, and will run by itself. Do not call it again. Tell the user."
_LEFT_OUT = "(Some of my work on this is left out.)"
_START_AFRESH = "It was not sent. Discard that draft and write a new one from the start."


class ToolUse(Frozen):
    """A call with its result. Both are JSON."""

    id: str
    name: str
    arguments: str
    result: str


class Message(Frozen):
    role: Literal["user", "assistant"]
    text: str = ""
    files: tuple[File, ...] = ()
    calls: tuple[ToolUse, ...] = ()
    provider_data: ProviderData | None = None

    @property
    def texts(self) -> list[str]:
        return [self.text, *(text for call in self.calls for text in (call.arguments, call.result))]

    @property
    def length(self) -> int:
        return sum(map(len, self.texts))


def shortened(whole: Sequence[Message], most: int) -> list[Message]:
    """One run within that many characters: its message and its reply, and then as many of its last turns as fit."""
    if sum(message.length for message in whole) <= most:
        return list(whole)
    ends = [
        Message(role=each.role, text=clip(each.text or _LEFT_OUT, most // 4), files=each.files)
        for each in (whole[0], whole[-1])
    ]
    room, turns = most - sum(message.length for message in ends), list[Message]()
    for message in reversed([message for message in whole if message.calls]):
        calls = tuple(call.but(result=clip(call.result, 500)) for call in message.calls)
        if (room := room - (turn := message.but(calls=calls)).length) < 0:
            break
        turns.insert(0, turn)
    return [ends[0], *turns, ends[1]]


def messages(run: Run, frame: Frame, for_history: bool = False) -> list[Message]:
    found = [Message(role="user", text=frame.task)]
    if not frame.path and (run.files or run.unkept_files):
        notes = (f"(The bot has told the user: {values.dumps(note)})" for note in run.unkept_files)
        found = [Message(role="user", text="\n".join([frame.task, *notes]).strip(), files=tuple(run.own_files))]
    for turn in frame.turns:
        calls, data = [run.call(number) for number in turn.calls], turn.provider_data
        if for_history and any(
            call.is_draft for call in calls
        ):  # A later run must not repeat a draft that was never approved.
            calls, data = [call for call in calls if not call.is_draft], None
        if calls:
            uses = tuple(_tool_use(run, call) for call in calls)
            found.append(Message(role="assistant", text=turn.text, calls=uses, provider_data=data))
    if reply := chat.reply(run):
        found.append(Message(role="assistant", text=reply, provider_data=run.reply_data))
    elif len(found) == 1 and for_history:
        found.append(Message(role="assistant", text="(My reply to this awaits approval.)"))
    return found


def _tool_use(run: Run, call: Call) -> ToolUse:
    """The call as it was proposed, because a provider may have signed it. Its result tells of any edit."""
    proposed = call.request.versions[0] if call.request else call.plan
    arguments = values.dumps(by_name(proposed.action.args, proposed.action.file_args)) if proposed else call.raw
    return ToolUse(id=call.model_id, name=call.name, arguments=arguments, result=values.dumps(account(run, call)))


def account(run: Run, call: Call) -> dict[str, object]:
    """What an agent is told about its call."""
    outcome = call.outcome
    if not outcome and call.follow_up and call.follow_up.asleep:
        runs_at = datetime.fromtimestamp(call.follow_up.at, ZoneInfo(run.locale.zone)).isoformat(timespec="seconds")
        return {"status": "scheduled", "runs_at": runs_at, "note": _SCHEDULED}
    if not outcome and (call.held or (call.follow_up and (call.is_cleared or not call.protected))):
        return {"status": "scheduled", "note": _SCHEDULED}
    if not outcome:
        return {"status": "awaiting_approval", "note": "It has not run yet. Do not call it again."}
    result: dict[str, object] = {"status": outcome.status}
    if outcome.status == "ran":
        result["result"] = Raw(outcome.detail)
        if call.protected:
            result["approved_by"] = [person.name for person in run.approvers(call)]
            result["instructions"] = call.terms.instructions
    else:
        afresh = outcome.status == "rejected" and call.is_draft
        result |= {"by": outcome.by, "reason": reasons.cause(outcome)}
        unchecked = outcome.reason and outcome.reason.code in ("look_up_failed", "look_ups_failed")
        result["note"] = _START_AFRESH if afresh else _NOT_CHECKED if unchecked else _ADVICE[outcome.status]
        if outcome.status == "changes" and call.request:
            result["draft_as_the_reviewer_edited_it"] = call.request.decisions[-1].draft
    if call.request and call.request.status == "approved":
        result["comments"] = " ".join(each.comment for each in call.request.approvals if each.comment)
        first, last = call.request.versions[0].action.args, call.evaluation.action.args
        if changed := [name for name in {**first, **last} if first.get(name) != last.get(name)]:
            editors = listed(each.by.name for each in call.request.decisions if each.edited) or "The tool"
            result["edited"] = f"{editors} changed {listed(changed)}. That is final: do not make up the difference."
            result["approved_arguments"] = call.evaluation.action.args
    return {key: value for key, value in result.items() if value != ""}
