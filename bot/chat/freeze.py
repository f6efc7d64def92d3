"""`freeze` and `unfreeze`, from an operator's private chat."""

import re

from flows.core.model.people import Chat, Person
from flows.core.model.timing import EVERYTHING
from flows.engine.commands.freezes import Freezes, NoSuchAction
from flows.engine.engine import Engine
from flows.messages import times
from flows.messages.language import listed
from flows.messages.shown import subject
from flows.policy.errors import DirectoryError

_COMMAND = re.compile(
    r"/?(un)?freeze(?:\s+(?!because\b)([\w-]{1,130}))?(?:,?\s+because\b:?\s*(.*))?[.!]*", re.IGNORECASE | re.DOTALL
)
_LISTED = 20


def looks_like_one(engine: Engine, chat: Chat, text: str) -> bool:
    return bool(engine.flow.spec.operators and not chat.shared and _COMMAND.fullmatch(text))


async def obey(engine: Engine, chat: Chat, by: Person, text: str) -> str:
    """The answer. It is empty if they are no operator, and then the text is a plain message."""
    flow, freezes, found = engine.flow, Freezes.of(engine), _COMMAND.fullmatch(text)
    assert found
    try:
        if not (chat.plays_everyone or await engine.is_among(flow, flow.spec.operators or [], chat.tenant, by)):
            return ""
    except DirectoryError:
        return times.NOT_CHECKED()
    known = {"everything": EVERYTHING, "all": EVERYTHING} | {name.lower(): name for name in flow.freezable()}
    action = known.get(found[2].lower(), found[2]) if found[2] else EVERYTHING
    if found[1]:
        did = times.UNFROZEN(action=times.action_name(action)) if await freezes.end(action, by) else ""
        return " ".join([did or times.NOT_FROZEN(), *map(times.frozen, await freezes.all())])
    try:
        await freezes.begin(action, found[3] or "", by)
    except NoSuchAction as error:
        return times.NO_SUCH_ACTION(action=action, actions=listed(error.known, most=30))
    calls = await freezes.under_way(action)
    lines = [f"• {subject(run, call)} ({run.request_id(call)})" for run, call in calls[:_LISTED]]
    heading = [times.UNDER_WAY(len(calls))] if calls else []
    return "\n".join([times.FROZEN_NOW(action=times.action_name(action)), *heading, *lines])
