"""Calls the Python functions that a flow names for facts and reviewers."""

from dataclasses import dataclass
from typing import Any

from flows import limits, values
from flows.actions import file_args
from flows.actions.base import Unavailable
from flows.config.references import Function
from flows.core.model.evaluation import Action
from flows.core.model.run import Run
from flows.loading.flow import Tool
from flows.messages import reasons
from flows.policy.errors import LookUpFailed
from flows.policy.sources import Files
from flows.text import one_line
from flows.threads import NotStarted, Raised

_LOOK_UP_SECONDS = 20


async def look_up(function: Function, available: values.Args, most_chars: int) -> Any:
    """Raises LookUpFailed."""
    try:
        return await function.look_up(available, _LOOK_UP_SECONDS, most_chars)
    except (TimeoutError, NotStarted):
        cause = reasons.LOOK_UP_TIMED_OUT.format(function=function.label, seconds=_LOOK_UP_SECONDS)
        raise LookUpFailed(cause) from None
    except Raised as error:
        cause = reasons.LOOK_UP_FAILED.format(function=function.label, cause=one_line(str(error)))
        raise LookUpFailed(cause, one_line(error.message)) from None


@dataclass(frozen=True)
class ToolCall:
    """A call whose arguments have validated."""

    run: Run
    tool: Tool
    args: values.Args
    files: Files

    @property
    def action(self) -> Action:
        return self.tool.performer.action(self.args, self.run, self.tool.policy.sensitive)


async def look_up_facts(call: ToolCall) -> values.Args:
    """Raises LookUpFailed."""
    if not (function := call.tool.policy.facts):
        return {}
    performer = call.tool.performer
    wanted = {name: form for name, form in performer.file_args.items() if function.takes(name)}
    contents = await call.files.contents(call.run.files_taken(call.action)) if wanted else {}
    try:
        async with file_args.opened(call.args, wanted, contents) as files:
            given = {**performer.typed(call.args), **files, "requester": call.run.requester.as_dict()}
            found = await look_up(function, given, limits.FACT_CHARS)
    except Unavailable as error:
        raise LookUpFailed(str(error)) from None
    if not isinstance(found, dict):
        raise LookUpFailed(reasons.FACTS_NOT_A_DICT.format(function=function.label))
    return found
