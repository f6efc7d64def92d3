"""Which open requests will not move unless someone steps in."""

from flows.core.model import calendar, routing
from flows.core.model import request as requests
from flows.core.model.run import Call
from flows.messages import actions
from flows.store.runs.runs import Stored
from flows.text import one_line, sentence

_LONG_DAYS = 3


def why_stuck(stored: Stored, call: Call, now: float) -> str:
    """Empty if it is not."""
    run, request = stored.run, call.request
    if call.follow_up and call.follow_up.failure:
        return f"{actions.STUCK_UNDO()} {sentence(one_line(run.mask(call.follow_up.failure), 300))}"
    if call.delay:
        return actions.STUCK_LOOK_UP()
    if not request or request.status != "pending":
        return ""
    for need in requests.needs(request, run.requester):
        reached = [s for s in need.seats if not stored.delivery(call.number, *routing.destinations(run, [s])).problem]
        if len(reached) < need.missing:
            return actions.STUCK_UNREACHED()
        absences = request.terms.absences
        if sum(not any(each.absent.has(seat.address) for each in absences) for seat in reached) < need.missing:
            return actions.STUCK_AWAY()
    working = request.terms.calendar
    since = max((wait.since for wait in request.waits), default=request.opened_at)
    if calendar.between(working, since, now) > _LONG_DAYS * (working.day_seconds if working else 86400):
        if request.resting_since:
            return actions.STUCK_UNANSWERED(name=actions.asker(run))
        return actions.STUCK_LONG(days=_LONG_DAYS)
    return ""
