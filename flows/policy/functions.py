"""Calls the Python functions that a flow names for facts and reviewers."""

from typing import Any

from flows import limits, values
from flows.config.sources import Function
from flows.core.model.people import Person
from flows.loading.flow import Tool
from flows.messages import reasons
from flows.policy.errors import LookUpFailed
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


async def look_up_facts(tool: Tool, args: values.Args, requester: Person) -> values.Args:
    """Raises LookUpFailed."""
    if not (function := tool.policy.facts):
        return {}
    given = {**tool.performer.typed(args), "requester": requester.as_dict()}
    if not isinstance(found := await look_up(function, given, limits.FACT_CHARS), dict):
        raise LookUpFailed(reasons.FACTS_NOT_A_DICT.format(function=function.label))
    return found
