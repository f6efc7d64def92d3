"""Handing a seat to someone else: for one request, or for as long as its holder is away."""

from flows.core.model import request as requests
from flows.core.model.evaluation import Substitution
from flows.core.model.people import Person
from flows.core.model.reasons import Refused
from flows.core.model.request import Request
from flows.core.transitions.decisions import Counted


def reassign(request: Request, requester: Person, substitution: Substitution) -> Counted | Refused:
    """It replaces an earlier reassignment of the same seat."""
    absent, by = substitution.absent, substitution.by
    others = tuple(each for each in request.reassigned if not each.absent.same_as(absent))
    before = request.but(reassigned=others)
    if refused := requests.refusal(before, requester, absent):
        return refused
    if requests.acts_for(before, requester, absent):
        return Refused("not_their_seat")
    after = request.but(reassigned=(*others, substitution))
    if by.same_as(absent) or not _takes_the_seat(after, requester, substitution):
        is_allowed = all(rule.allows(by) for rule in request.rules)
        return Refused("cannot_substitute" if is_allowed else "not_a_substitute", by.name)
    return Counted(after)


def _takes_the_seat(request: Request, requester: Person, substitution: Substitution) -> bool:
    acts_for = requests.acts_for(request, requester, substitution.by)
    seats = requests.asked(request, requester)
    return bool(acts_for and acts_for.same_as(substitution.absent)) and not any(
        substitution.absent.has(s.address) for s in seats
    )


def would_reach(request: Request, requester: Person, absence: Substitution) -> bool:
    """Whether the substitute could decide this request, in the absent person's seat or in their own."""
    versions = (each.but(rule=each.rule.but(absences=(absence,))) for each in request.versions)
    return not requests.refusal(request.but(versions=tuple(versions)), requester, absence.by)
