"""One reminder for each reviewer, with all that is due or about to be. Each request's own timer only prompts it."""

import time

from bot.teams.connector import Activity, card_activity
from bot.teams.posts import Posts
from cards.notices import Item, reminder_card
from flows.core.model import calendar, routing
from flows.core.model import request as requests
from flows.core.model.destinations import Destination, Private
from flows.core.model.run import Call, Run
from flows.engine.engine import Engine
from flows.messages import actions, cards
from flows.messages.language import speaking
from flows.messages.shown import subject

_NEARLY_DUE, _TOO_SOON = 0.5, 0.75  # As shares of `remind_every`.
_MOST_READ, _MOST_LISTED = 500, 15


class Reminders:
    def __init__(self, engine: Engine, posts: Posts) -> None:
        self._engine, self._posts = engine, posts

    async def due(self, run: Run, call: Call, to: Destination) -> tuple[str, list[tuple[Run, Call]]]:
        """Whose reminder it is, and what it lists. That is nothing if the last one had this request on it."""
        contact = await self._engine.contacts.find(run.tenant, to.address) if isinstance(to, Private) else None
        reader, now = contact.person.id if contact else str(to), time.time()
        last = await self._engine.queries.reminded_at(run.tenant, reader)
        if last and _is_nearly_due(run, call, last) and _share_of_the_wait(call, last, now) < _TOO_SOON:
            return reader, []
        seats = routing.awaited(run, call, to)
        addresses = contact.person.addresses if contact else [routing.inbox(run, seat) for seat in seats[:1]]
        waiting, _ = await self._engine.queries.waiting_for(run.tenant, addresses, most=_MOST_READ)
        others = [
            (each, other)
            for each, other in waiting
            if (each.id, other.number) != (run.id, call.number)
            and _is_nearly_due(each, other, now)
            and (
                routing.awaited(each, other, to)
                or (contact and isinstance(routing.card_of(each, other, contact.person), Private))
            )
        ]
        return reader, sorted([(run, call), *others], key=lambda each: (each[0].started_at, each[1].number))

    async def activity(self, to: Destination, due: list[tuple[Run, Call]]) -> Activity:
        run, call = due[0]
        contact = await self._engine.contacts.find(run.tenant, to.address) if isinstance(to, Private) else None
        with speaking(run.locale, contact.zone if contact else ""):
            items = [Item(subject(*each), [cards.from_whom(*each)]) for each in due[:_MOST_LISTED]]
            title, mentions = actions.STILL_WAITING(len(due)), await self._posts.mentions(run, call, to)
            return card_activity(reminder_card(title, items, len(due) - len(items), mentions), title)


def _share_of_the_wait(call: Call, start: float, end: float) -> float:
    return calendar.between(call.terms.calendar, start, end) / (call.terms.remind_every or float("inf"))


def _is_nearly_due(run: Run, call: Call, at: float) -> bool:
    """It has waited for a good part of its time since its stage was asked."""
    request = call.request
    if not request or request.resting_since or "remind" not in requests.timers(request, run.requester):
        return False
    since = max((wait.since for wait in request.waits), default=request.opened_at)
    return _share_of_the_wait(call, since, at) >= _NEARLY_DUE
