"""`away` and `back`: reads who stands in until when, and words the answer."""

import re
import time
from collections.abc import Awaitable, Callable
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from flows import limits
from flows.core.model.evaluation import Substitution
from flows.core.model.people import Chat, Person
from flows.engine.commands.reviewers import Reviewers
from flows.engine.engine import Engine
from flows.messages import absences as said
from flows.messages.command_words import WEEKDAYS
from flows.messages.language import quoted, zone
from flows.messages.shown import subject
from flows.policy import inputs
from flows.policy.errors import DirectoryError

Find = Callable[[Chat, str], Awaitable[Person | None]]  # Raises DirectoryError.
_PARTS = re.compile(
    r"(?:until |till? |(?=[0-9]|today|tomorrow))(?P<until>.+?) to (?P<to>.+)"
    r"|to (?P<to_first>.+?) (?:until|till?) (?P<until_last>.+)"
)
_MOST_LISTED = 20


class NotUnderstood(Exception):
    """The message is for whoever typed it."""


def _day(typed: str, today: date) -> date | None:
    """A weekday is the next one of that name, or today."""
    named = {"today": 0, "tomorrow": 1} | {name: (n - today.weekday()) % 7 for n, name in enumerate(WEEKDAYS)}
    return today + timedelta(days=named[typed]) if typed in named else inputs.read_date(typed)


def for_the_form(text: str) -> str | None:
    """The last day to fill in, if they have yet to name a substitute. None if they have named one."""
    if not text:
        return ""
    day = _day(re.sub(r"^(until|till?)\s+", "", text), today := datetime.now(ZoneInfo(zone())).date())
    return None if not day else day.isoformat() if day >= today else ""


def end_of(typed: str, in_zone: str) -> float:
    """The midnight after that day. Raises NotUnderstood."""
    today = datetime.now(ZoneInfo(in_zone)).date()
    if not (day := _day(typed, today)):
        raise NotUnderstood(said.NOT_A_DATE(typed=quoted(typed, 40)))
    if not 0 <= (day - today).days <= limits.DAYS_AWAY:
        raise NotUnderstood((said.IN_THE_PAST if day < today else said.TOO_FAR)(typed=quoted(typed, 40)))
    return (datetime(day.year, day.month, day.day, tzinfo=ZoneInfo(in_zone)) + timedelta(days=1)).timestamp()


async def leave(engine: Engine, find: Find, chat: Chat, by: Person, text: str) -> str:
    if not (parts := _PARTS.fullmatch(" ".join(text.split()))):
        return said.HOW_TO()
    typed, away = parts["to"] or parts["to_first"], Reviewers(engine).away
    try:
        until = end_of(parts["until"] or parts["until_last"], zone())
        if not (substitute := await find(chat, typed)):
            return said.UNKNOWN_PERSON(typed=quoted(typed, 100))
        if substitute.same_as(by):
            return said.THEMSELVES()
        if not await engine.may_ever_substitute(chat.tenant, substitute):
            return said.NEVER_ALLOWED(name=substitute.name)
    except NotUnderstood as problem:
        return str(problem)
    except DirectoryError:
        return said.NOT_LOOKED_UP()
    left = await away.begin(chat.tenant, absence := Substitution(absent=by, by=substitute, until=until), by)
    lines = [said.STANDS_IN(name=substitute.name, at=said.last_moment(absence))]
    if (theirs := await away.current(chat.tenant, substitute)) and theirs.until > time.time():
        lines.append(said.ALSO_AWAY(name=substitute.name, at=said.last_moment(theirs)))
    lines += [said.PASSED_ON(left.passed_on)] if left.passed_on else []
    lines += [said.STAY_YOURS(len(left.kept))] if left.kept else []
    return "\n".join([*lines, *(f"• {subject(run, call)}" for run, call in left.kept[:_MOST_LISTED])])


async def come_back(engine: Engine, chat: Chat, by: Person) -> str:
    absence = await Reviewers(engine).away.end(chat.tenant, by, by)
    return said.WELCOME_BACK(name=absence.by.name) if absence else said.NOT_AWAY()
