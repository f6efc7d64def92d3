"""Who fills which seat in a chain of stages. Each person fills one, unless a stage counts an earlier approval."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from flows.core.judgement import Ruling, Seat, Stage, StandIn
from flows.core.people import Person

Seated = dict[str, bool]  # Who has filled a seat, and whether in their own right.


@dataclass(frozen=True)
class Need:
    """A stage that is not yet satisfied."""

    rule: str
    stage: Stage
    seats: tuple[Seat, ...]  # Who can answer.
    missing: int
    later: tuple[Stage, ...] = ()  # Those after it that are still to be asked.


@dataclass(frozen=True)
class _Panel:
    """A stage's people, each under one key, even if the stage names them both by e-mail and by object ID."""

    stage: Stage
    own: frozenset[str]
    people: dict[str, Seat]  # With those whom an escalation has added.

    def quorum(self, seated: Seated) -> int:
        """How many people it needs besides those who have a seat already."""
        carried = self.stage.counts_earlier and any(
            in_own_right and key in self.own for key, in_own_right in seated.items()
        )
        if self.stage.quorum == "all":
            return max(len(self.own - seated.keys()), 1 - carried)
        return self.stage.quorum - carried

    def without(self, key: str) -> "_Panel":
        return replace(self, own=self.own - {key}, people={k: seat for k, seat in self.people.items() if k != key})


@dataclass(frozen=True)
class Approver:
    by: Person
    on_behalf_of: Person | None = None


class Chain:
    def __init__(
        self,
        ruling: Ruling,
        approvers: Sequence[Approver],
        requester: Person,
        escalated: Collection[int],
        reassigned: Sequence[StandIn] = (),
    ) -> None:
        self._ruling, self._requester = ruling, requester
        self._stand_ins = [*reassigned, *ruling.absences]
        named = [person for each in approvers for person in (each.on_behalf_of, each.by) if person]
        named = [*(person for each in self._stand_ins for person in (each.absent, each.by)), *named, requester]
        self._keys = keys = {
            address: requester.id if person.same_as(requester) else person.id
            for person in named
            for address in person.addresses
        }

        def by_key(stage: Stage, seats: Sequence[Seat]) -> dict[str, Seat]:
            found = {keys.get(seat.address, seat.address): seat for seat in seats}
            return found if stage.allow_self else {key: seat for key, seat in found.items() if key != requester.id}

        self._panels = []
        for stage in ruling.stages:
            own = by_key(stage, stage.seats)
            joined = by_key(stage, stage.escalate_to) if stage.position in escalated else {}
            self._panels.append(_Panel(stage, frozenset(own), own | {k: s for k, s in joined.items() if k not in own}))
        self._approvers: list[str] = []  # Whose seats are filled.
        self._in_person = {keys[each.by.id] for each in approvers}
        self.lapsed: list[Approver] = []  # Substitutes whom this rule does not take. They count in no other seat.
        for each in approvers:
            key, absent = keys[each.by.id], each.on_behalf_of
            if absent and not self._may_stand_in(each.by, absent, self._panels, {}, []):
                self.lapsed.append(each)
            else:
                self._approvers.append(keys[absent.id] if absent else key)
            if absent:
                self._panels = [panel.without(key) for panel in self._panels]

    def _may_stand_in(
        self, by: Person, absent: Person, panels: Sequence[_Panel], seated: Seated, counted: list[str]
    ) -> bool:
        """They give up every seat of their own for it, so no stage may need them."""
        key, seat = self._keys[by.id], self._keys[absent.id]
        if not self._ruling.allows(by) or self._requester.id in (key, seat) or key in self._approvers:
            return False
        if by.may_be(self._requester) or absent.may_be(self._requester):
            return False
        if not any(seat in panel.people for panel in panels):
            return False
        if any(key in panel.own and panel.stage.quorum == "all" for panel in self._panels):
            return False
        return _can_complete([panel.without(key) for panel in panels], seated, counted)

    def need(self) -> Need | None:
        """The first open stage. Someone whom a later stage cannot do without is neither asked nor counted before it."""
        seated: Seated = {}
        represented: list[str] = []  # A substitute has filled a seat of their own.
        for index, panel in enumerate(self._panels):
            panels, quorum = self._panels[index:], panel.quorum(seated)
            counted: list[str] = []
            as_hoped = seated | dict.fromkeys(represented, True)
            for key in self._approvers:
                if len(counted) < quorum and _can_sit(key, panels, as_hoped, counted):
                    counted.append(key)
            if len(counted) < quorum:
                free = (key for key in panel.people if key not in self._approvers)
                open_to = {key: panel.people[key] for key in free if _can_sit(key, panels, as_hoped, counted)}
                seats = [*self._with_stand_ins(open_to, panels, as_hoped, counted)]
                if len(others := [seat for seat in seats if not self._has_reassigned(seat)]) >= quorum - len(counted):
                    seats = others
                if panel.quorum(as_hoped) < quorum:  # Only their own approval counts for both stages.
                    seats += [panel.people[key] for key in represented if key in panel.own]
                later = tuple(self._unfilled(panels[1:], seated | dict.fromkeys(counted, False)))
                return Need(self._ruling.rule, panel.stage, tuple(seats), quorum - len(counted), later)
            seated |= {key: key in panel.own and key in self._in_person for key in counted}
            represented += [key for key in counted if key in panel.own and key not in self._in_person]
        return None

    def _unfilled(self, panels: Sequence[_Panel], seated: Seated) -> Iterator[Stage]:
        """A later stage may have its approvals already, if an earlier one has lost a reviewer since."""
        for panel in panels:
            quorum = panel.quorum(seated)
            filling = [key for key in self._approvers if key in panel.people and key not in seated][:quorum]
            seated = seated | dict.fromkeys(filling, False)
            if len(filling) < quorum:
                yield panel.stage

    def _has_reassigned(self, seat: Seat) -> bool:
        return any(not each.until and each.absent.has(seat.address) for each in self._stand_ins)

    def _with_stand_ins(
        self, seats: dict[str, Seat], panels: Sequence[_Panel], seated: Seated, counted: list[str]
    ) -> Iterator[Seat]:
        """A substitute fills their own seat first, and only one. A reassignment comes before an absence."""
        taken, given = self._in_person | seats.keys(), dict[str, StandIn]()
        for each in self._stand_ins:
            key, by = self._keys[each.absent.id], self._keys[each.by.id]
            is_free = key in seats and key not in given and by not in taken
            if is_free and self._may_stand_in(each.by, each.absent, panels, seated, [*counted, key]):
                given[key] = each
                taken.add(by)
        yield from (seat for key, seat in seats.items() if key not in given or given[key].until)
        yield from (Seat(address=each.by.id, on_behalf_of=each.absent) for each in given.values())

    def shortfall(self) -> Need | None:
        """The first stage that too few people remain for, however the stages before it are filled."""
        if _can_complete(self._panels, {}, []):
            return None
        count = next(n for n in range(1, len(self._panels) + 1) if not _can_complete(self._panels[:n], {}, []))
        panel = self._panels[count - 1]
        elsewhere = {key for earlier in self._panels[: count - 1] for key in earlier.people}
        seats = tuple(seat for key, seat in panel.people.items() if key not in elsewhere)
        return Need(self._ruling.rule, panel.stage, seats, max(panel.quorum({}), len(seats) + 1))


def _can_sit(key: str, panels: Sequence[_Panel], seated: Seated, counted: list[str]) -> bool:
    if key not in panels[0].people or key in seated or key in counted:
        return False
    wanted_later = any(key in later.people for later in panels[1:])
    return (
        not wanted_later or _can_complete(panels, seated, [*counted, key]) or not _can_complete(panels, seated, counted)
    )


def _can_complete(panels: Sequence[_Panel], seated: Seated, counted: list[str]) -> bool:
    """`counted` have a seat in the first of these stages."""
    if not panels:
        return True
    panel, later = panels[0], panels[1:]
    alike: dict[tuple[int, ...], list[str]] = defaultdict(
        list
    )  # People who can fill the same seats are interchangeable.
    for key in panel.people.keys() - seated.keys() - {*counted}:
        alike[tuple((key in each.people) + (key in each.own) for each in panels)].append(key)
    groups = [alike[seats] for seats in sorted(alike, key=lambda seats: sum(seats[1:]))]
    return any(
        _can_complete(later, seated | {key: key in panel.own for key in (*counted, *chosen)}, [])
        for chosen in _choices(groups, max(panel.quorum(seated) - len(counted), 0))
    )


def _choices(groups: list[list[str]], count: int) -> Iterator[list[str]]:
    """Each way to take that many people from these groups, starting with the most from the first."""
    if not count:
        yield []
    elif count <= sum(map(len, groups)):
        for taken in range(min(count, len(groups[0])), -1, -1):
            yield from ([*groups[0][:taken], *rest] for rest in _choices(groups[1:], count - taken))
