"""Which card is whose. Only this module knows that in the Emulator or a terminal one user plays every reviewer."""

from collections.abc import Iterable, Mapping, Sequence

from flows.core.model import request as requests
from flows.core.model.destinations import Channel, Destination, Private, SameChat
from flows.core.model.evaluation import Seat
from flows.core.model.people import Chat, Person
from flows.core.model.run import Call, Run


def _plays_everyone(run: Run) -> bool:
    return bool(run.chat and run.chat.plays_everyone)


def asked(run: Run, call: Call) -> Sequence[Seat]:
    """Who can decide now."""
    return requests.asked(call.request, run.requester) if call.request else []


def addressee(seat: Seat) -> Destination:
    """Where the flow says that the card goes."""
    return Channel(seat.channel) if seat.channel else Private(seat.address)


def destinations(run: Run, seats: Iterable[Seat]) -> list[Destination]:
    return list(dict.fromkeys(SameChat() if _plays_everyone(run) else addressee(seat) for seat in seats))


@requests.remembered
def by_addressee(request: requests.Request, requester: Person) -> Mapping[Destination, Sequence[Seat]]:
    """Those who can decide now."""
    found: dict[Destination, list[Seat]] = {}
    for seat in requests.asked(request, requester):
        found.setdefault(addressee(seat), []).append(seat)
    return found


def awaited(run: Run, call: Call, to: Destination) -> Sequence[Seat]:
    """Those at a destination who can decide now. In the Emulator, one user plays them one at a time."""
    if to == SameChat() or not call.request:
        return asked(run, call)[:1]
    return by_addressee(call.request, run.requester).get(to, ())


def may_ask(run: Run, call: Call) -> bool:
    """Whether the requester can be asked about it. A program cannot answer, and a question could give a draft away."""
    has_been_met = run.has_a_known_requester and not run.requester.is_unmet
    return has_been_met and not call.is_draft and not all(run.requester.has(seat.address) for seat in asked(run, call))


def played_reviewer(run: Run, call: Call, to: Destination) -> str:
    """The address of the reviewer whom a card's reader plays, if they play one."""
    return next((seat.address for seat in awaited(run, call, to)), "") if to == SameChat() else ""


def decider(chat: Chat, by: Person, played: str) -> Person:
    """Who a click counts as. Only the Emulator's user can name someone else."""
    return Person(id=played, name=played) if chat.plays_everyone and played not in ("", by.id) else by


def inbox(run: Run, seat: Seat) -> str:
    """The address whose `pending` lists this seat's card."""
    return run.requester.id if _plays_everyone(run) else seat.address


def card_of(run: Run, call: Call, person: Person) -> Destination | None:
    """Where this person's open card is."""
    return next(iter(destinations(run, (seat for seat in asked(run, call) if person.has(inbox(run, seat))))), None)


def clicked_in(chat: Chat) -> Destination:
    """After a click that counted. In private, nobody is then left to wait for."""
    if chat.plays_everyone:
        return SameChat()
    return Channel(chat.id.partition(";")[0]) if chat.shared else Private("")


def is_from_the_same_world(chat: Chat, run: Run) -> bool:
    """The Emulator must not decide what real people were asked, nor one tenant another's."""
    return chat.tenant == run.tenant and chat.plays_everyone == _plays_everyone(run)


def can_be_answered_from(chat: Chat, run: Run, number: int) -> bool:
    return is_from_the_same_world(chat, run) and 1 <= number <= len(run.calls) and run.call(number).request is not None


def was_asked(run: Run, call: Call, person: Person) -> bool:
    """Whether they have had its card as one of its reviewers, and have not been taken off it since."""
    request = call.request
    if not request or any(person.same_as(each.by) for each in request.decisions):
        return bool(request)
    if (refused := requests.refusal(request, run.requester, person)) and refused.why in (
        "stranger",
        "concerned",
        "not_yet",
    ):
        return False
    seats = [seat for rule in request.rules for stage in rule.stages for seat in (*stage.seats, *stage.escalate_to)]
    theirs = [*(seat for seat in seats if person.has(seat.address)), Seat(address=person.id)]
    return any(to in call.audience for to in destinations(run, theirs))


def is_verified(run: Run) -> bool:
    """Whether the requester has an identity that a flow's list of requesters could name."""
    return not _plays_everyone(run)
