"""Handing a seat to someone else: for one request, or for as long as its holder is away."""

from flows.core import request as requests
from flows.core.judgement import StandIn
from flows.core.people import Person
from flows.core.reasons import Refused
from flows.core.request import Counted, Request


def reassign(request: Request, requester: Person, stand_in: StandIn) -> Counted | Refused:
    """It replaces an earlier reassignment of the same seat."""
    absent, by = stand_in.absent, stand_in.by
    others = tuple(each for each in request.reassigned if not each.absent.same_as(absent))
    before = request.but(reassigned=others)
    if refused := requests.refusal(before, requester, absent):
        return refused
    if requests.acts_for(before, requester, absent):
        return Refused("not_their_seat")
    after = request.but(reassigned=(*others, stand_in))
    if by.same_as(absent) or not _takes_the_seat(after, requester, stand_in):
        is_allowed = all(ruling.allows(by) for ruling in request.rulings)
        return Refused("cannot_stand_in" if is_allowed else "not_a_substitute", by.name)
    return Counted(after)


def _takes_the_seat(request: Request, requester: Person, stand_in: StandIn) -> bool:
    acts_for = requests.acts_for(request, requester, stand_in.by)
    seats = requests.asked(request, requester)
    return bool(acts_for and acts_for.same_as(stand_in.absent)) and not any(
        stand_in.absent.has(s.address) for s in seats
    )


def would_reach(request: Request, requester: Person, absence: StandIn) -> bool:
    """Whether the substitute could decide this request, in the absent person's seat or in their own."""
    versions = (each.but(ruling=each.ruling.but(absences=(absence,))) for each in request.versions)
    return not requests.refusal(request.but(versions=tuple(versions)), requester, absence.by)
