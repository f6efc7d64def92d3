"""Who fills which seat in a chain of stages. Each person fills one, unless a stage counts an earlier approval."""

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence, Set
from dataclasses import dataclass, replace

from flows.core.model.evaluation import ResolvedRule, Seat, Stage, Substitution
from flows.core.model.people import Person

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
class _Step:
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

    @property
    def least_quorum(self) -> int:
        """Whoever is seated before it."""
        return (1 if self.stage.quorum == "all" else self.stage.quorum) - self.stage.counts_earlier

    def without(self, key: str) -> "_Step":
        return replace(self, own=self.own - {key}, people={k: seat for k, seat in self.people.items() if k != key})


@dataclass(frozen=True)
class Approver:
    by: Person
    on_behalf_of: Person | None = None


class Chain:
    def __init__(
        self,
        rule: ResolvedRule,
        approvers: Sequence[Approver],
        requester: Person,
        escalated: Collection[int],
        reassigned: Sequence[Substitution] = (),
        concerned: Sequence[Person] = (),
    ) -> None:
        self._rule, self._requester, self._concerned = rule, requester, concerned
        self._substitutions = [*reassigned, *rule.absences]
        named = [person for each in approvers for person in (each.on_behalf_of, each.by) if person]
        named = [*(person for each in self._substitutions for person in (each.absent, each.by)), *named, requester]
        self._keys = keys = {
            address: requester.id if person.same_as(requester) else person.id
            for person in named
            for address in person.addresses
        }

        excluded = {keys.get(address, address) for person in concerned for address in person.addresses}

        def by_key(stage: Stage, seats: Sequence[Seat]) -> dict[str, Seat]:
            found = {key: seat for seat in seats if (key := keys.get(seat.address, seat.address)) not in excluded}
            return found if stage.allow_self else {key: seat for key, seat in found.items() if key != requester.id}

        self._steps = []
        for stage in rule.stages:
            own = by_key(stage, stage.seats)
            joined = by_key(stage, stage.escalate_to) if stage.position in escalated else {}
            self._steps.append(_Step(stage, frozenset(own), own | {k: s for k, s in joined.items() if k not in own}))
        self._approvers: list[str] = []  # Whose seats are filled.
        self._in_person = {keys[each.by.id] for each in approvers}
        self.lapsed: list[Approver] = []  # Substitutes whom this rule does not take. They count in no other seat.
        for each in approvers:
            key, absent = keys[each.by.id], each.on_behalf_of
            if absent and not self._may_substitute(each.by, absent, self._steps, {}, []):
                self.lapsed.append(each)
            else:
                self._approvers.append(keys[absent.id] if absent else key)
            if absent:
                self._steps = [step.without(key) for step in self._steps]

    def _may_substitute(
        self, by: Person, absent: Person, steps: Sequence[_Step], seated: Seated, counted: list[str]
    ) -> bool:
        """They give up every seat of their own for it, so no stage may need them."""
        key, seat = self._keys[by.id], self._keys[absent.id]
        if not self._rule.allows(by) or self._requester.id in (key, seat) or key in self._approvers:
            return False
        if by.may_be(self._requester) or absent.may_be(self._requester):
            return False
        if any(one.same_as(other) or one.may_be(other) for one in (by, absent) for other in self._concerned):
            return False
        if not any(seat in step.people for step in steps):
            return False
        if any(key in step.own and step.stage.quorum == "all" for step in self._steps):
            return False
        return _can_complete([step.without(key) for step in steps], seated, counted)

    def need(self) -> Need | None:
        """The first open stage. Someone whom a later stage cannot do without is neither asked nor counted before it."""
        seated: Seated = {}
        represented: list[str] = []  # A substitute has filled a seat of their own.
        for index, step in enumerate(self._steps):
            steps, quorum = self._steps[index:], step.quorum(seated)
            counted: list[str] = []
            as_hoped = seated | dict.fromkeys(represented, True)
            for key in self._approvers:
                if len(counted) < quorum and _can_sit(key, steps, as_hoped, counted):
                    counted.append(key)
            if len(counted) < quorum:
                free = step.people.keys() - self._approvers - as_hoped.keys()
                open_to = {key: step.people[key] for key in _who_can_sit(free, steps, as_hoped, counted)}
                seats = [*self._with_substitutes(open_to, steps, as_hoped, counted)]
                if len(others := [seat for seat in seats if not self._has_reassigned(seat)]) >= quorum - len(counted):
                    seats = others
                if step.quorum(as_hoped) < quorum:  # Only their own approval counts for both stages.
                    seats += [step.people[key] for key in represented if key in step.own]
                later = tuple(self._unfilled(steps[1:], seated | dict.fromkeys(counted, False)))
                return Need(self._rule.key, step.stage, tuple(seats), quorum - len(counted), later)
            seated |= {key: key in step.own and key in self._in_person for key in counted}
            represented += [key for key in counted if key in step.own and key not in self._in_person]
        return None

    def _unfilled(self, steps: Sequence[_Step], seated: Seated) -> Iterator[Stage]:
        """A later stage may have its approvals already, if an earlier one has lost a reviewer since."""
        for step in steps:
            quorum = step.quorum(seated)
            filling = [key for key in self._approvers if key in step.people and key not in seated][:quorum]
            seated = seated | dict.fromkeys(filling, False)
            if len(filling) < quorum:
                yield step.stage

    def _has_reassigned(self, seat: Seat) -> bool:
        return any(not each.until and each.absent.has(seat.address) for each in self._substitutions)

    def _with_substitutes(
        self, seats: dict[str, Seat], steps: Sequence[_Step], seated: Seated, counted: list[str]
    ) -> Iterator[Seat]:
        """A substitute fills their own seat first, and only one. A reassignment comes before an absence."""
        taken, given = self._in_person | seats.keys(), dict[str, Substitution]()
        for each in self._substitutions:
            key, by = self._keys[each.absent.id], self._keys[each.by.id]
            is_free = key in seats and key not in given and by not in taken
            if is_free and self._may_substitute(each.by, each.absent, steps, seated, [*counted, key]):
                given[key] = each
                taken.add(by)
        yield from (seat for key, seat in seats.items() if key not in given or given[key].until)
        yield from (Seat(address=each.by.id, on_behalf_of=each.absent) for each in given.values())

    def shortfall(self) -> Need | None:
        """The first stage that too few people remain for, however the stages before it are filled."""
        if _can_complete(self._steps, {}, []):
            return None
        count = next(n for n in range(1, len(self._steps) + 1) if not _can_complete(self._steps[:n], {}, []))
        step = self._steps[count - 1]
        elsewhere = {key for earlier in self._steps[: count - 1] for key in earlier.people}
        seats = tuple(seat for key, seat in step.people.items() if key not in elsewhere)
        return Need(self._rule.key, step.stage, seats, max(step.quorum({}), len(seats) + 1))


def _kinds(keys: Sequence[str], steps: Sequence[_Step]) -> Iterator[tuple[int, ...]]:
    """One for each person. Those who can fill the same seats are interchangeable."""
    return zip(*([(key in each.people) + (key in each.own) for key in keys] for each in steps), strict=True)


def _who_can_sit(free: Set[str], steps: Sequence[_Step], seated: Seated, counted: list[str]) -> Iterator[str]:
    """It is worked out once for each kind of person, however many there are."""
    can_sit: dict[tuple[int, ...], bool] = {}
    keys = [key for key in steps[0].people if key in free]
    for key, kind in zip(keys, _kinds(keys, steps), strict=True):
        if kind not in can_sit:
            can_sit[kind] = _can_sit(key, steps, seated, counted)
        if can_sit[kind]:
            yield key


def _can_sit(key: str, steps: Sequence[_Step], seated: Seated, counted: list[str]) -> bool:
    if key not in steps[0].people or key in seated or key in counted:
        return False
    wanted_later = any(key in later.people for later in steps[1:])
    return (
        not wanted_later or _can_complete(steps, seated, [*counted, key]) or not _can_complete(steps, seated, counted)
    )


def _can_complete(steps: Sequence[_Step], seated: Seated, counted: list[str]) -> bool:
    """`counted` have a seat in the first of these stages."""
    if not steps:
        return True
    step, later = steps[0], steps[1:]
    missing = max(step.quorum(seated) - len(counted), 0)
    seated = seated | {key: key in step.own for key in counted}
    at_most = [(step, missing), *((each, each.quorum(seated)) for each in later)]
    if _can_fill(at_most, seated):
        return True
    at_least = [(step, missing), *((each, each.least_quorum) for each in later)]
    if not (_can_fill(at_least, seated) and all(_can_fill([each], seated) for each in at_most)):
        return False
    # It depends on who sits where, since that lowers a later quorum.
    alike = defaultdict[tuple[int, ...], list[str]](list)
    free = [*step.people.keys() - seated.keys()]
    for key, kind in zip(free, _kinds(free, steps), strict=True):
        alike[kind].append(key)
    groups = [alike[seats] for seats in sorted(alike, key=lambda seats: sum(seats[1:]))]
    return any(
        _can_complete(later, seated | {key: key in step.own for key in chosen}, [])
        for chosen in _choices(groups, missing)
    )


def _can_fill(wanted: Sequence[tuple[_Step, int]], seated: Seated) -> bool:
    """Whether each stage can get that many more people. One that runs short takes someone who can be replaced."""
    so_far = itertools.accumulate(count for _, count in wanted)
    if all(len(step.people) - len(seated) >= total for (step, _), total in zip(wanted, so_far, strict=True)):
        return True
    given: dict[str, int] = {}
    free = [(key for key in step.people if key not in seated and key not in given) for step, _ in wanted]

    def find_one(index: int, tried: set[int]) -> bool:
        tried.add(index)
        theirs = (key for key in wanted[index][0].people if key in given)
        spared = (key for key in theirs if given[key] not in tried and find_one(given[key], tried))
        for key in itertools.chain(free[index], spared):
            given[key] = index
            return True
        return False

    return all(find_one(index, set()) for index, (_, count) in enumerate(wanted) for _ in range(count))


def _choices(groups: list[list[str]], count: int) -> Iterator[list[str]]:
    """Each way to take that many people from these groups, starting with the most from the first."""
    if not count:
        yield []
    elif count <= sum(map(len, groups)):
        for taken in range(min(count, len(groups[0])), -1, -1):
            yield from ([*groups[0][:taken], *rest] for rest in _choices(groups[1:], count - taken))
