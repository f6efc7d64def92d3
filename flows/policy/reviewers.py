"""Names the people of a rule for one call: from the flow, from its functions, and from the directory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

from flows import limits
from flows.agent.base import Agent, AgentFailed
from flows.config.scalars import is_address
from flows.config.sources import Function
from flows.core.model.evaluation import Action, Evaluation, Seat, Stage, Substitution
from flows.core.model.people import Person
from flows.core.model.run import Run
from flows.loading.flow import Flow, Group, Rule, RuleStage
from flows.loading.rules import AUTO, REQUESTER
from flows.messages import reasons
from flows.policy.errors import Denied, DirectoryError, LookUpFailed
from flows.policy.functions import look_up
from flows.text import listed

_CHARS_FOR_A_GROUP = 100 * limits.LOOKED_UP_ITEMS


class Directory(Protocol):
    """What is known about the organisation. Each method raises DirectoryError."""

    async def absences(self, tenant: str, addresses: Sequence[str]) -> list[Substitution]: ...

    async def manager_of(self, tenant: str, person: Person, hurried: bool = False) -> list[str]: ...

    async def members_of(self, tenant: str, group: str, hurried: bool = False) -> list[str]: ...


@dataclass
class ReviewerResolver:
    """It looks each group up once for the same arguments."""

    flow: Flow
    run: Run
    agent: Agent
    directory: Directory
    chosen: str = ""  # For `to: auto`.
    # With these it looks nothing up, and a stage that would need to keeps its people.
    going_by: Sequence[Evaluation] = ()
    hurried: bool = False
    computed: bool = False  # Whether it has named anyone who may be someone else next time.
    _members: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    async def stage(self, position: int, stage: RuleStage, rule: Rule, action: Action) -> Stage:
        if AUTO in stage.to:
            await self._choose(action)
        names = (self.chosen if name == AUTO else "the requester" if name == REQUESTER else name for name in stage.to)
        label = listed(names, "or")
        empty: list[str] = []  # The groups that have nobody in them.
        try:
            seats, empty = await self._seats(stage.to, action)
            deputies, no_deputies = await self._seats(stage.escalate.to, action) if stage.escalate else ((), [])
            self._check_functions(no_deputies)
        except LookUpFailed:
            known = (each.rule.stages for each in self.going_by if each.action.fingerprint == action.fingerprint)
            if not (same := [each for stages in known for each in stages if each.label == label]):
                raise
            seats, deputies = same[-1].seats, same[-1].escalate_to
        found = Stage(
            label=label,
            seats=seats,
            position=position,
            quorum=stage.quorum,
            allow_self=rule.spec.allow_self or REQUESTER in stage.to,
            counts_earlier=stage.counts_earlier,
            escalate_after=self.flow.seconds_of(stage.escalate.after if stage.escalate else None),
            escalate_to=deputies,
        )
        for name in empty:
            if stage.quorum == "all" or not seats or self.flow.groups[name].function:
                raise _nobody_in(name, self.flow.groups[name], found)
        return found

    def _check_functions(self, empty: Sequence[str]) -> None:
        """Of a function that names nobody, it is not known whether it worked."""
        for name in empty:
            if self.flow.groups[name].function:
                raise _nobody_in(name, self.flow.groups[name])

    async def substitutes(self, names: Sequence[str], action: Action) -> tuple[str, ...]:
        self.computed |= bool(names)
        found: list[str] = []
        for name in names:
            group = self.flow.groups.get(name)
            if group and group.is_looked_up and self.going_by:
                found += self.going_by[-1].rule.substitutes
            else:
                found += (members := await self._members_of(name, group, action) if group else [name.lower()])
                self._check_functions([] if members else [name])
        return tuple(dict.fromkeys(found))

    async def absences(self, stages: Sequence[Stage]) -> tuple[Substitution, ...]:
        addresses = {seat.address: None for stage in stages for seat in (*stage.seats, *stage.escalate_to)}
        return tuple(await self.directory.absences(self.run.tenant, [*addresses]))

    async def _seats(self, names: Sequence[str], action: Action) -> tuple[tuple[Seat, ...], list[str]]:
        """Also returns the groups that have nobody in them."""
        seats: dict[str, Seat] = {}
        empty, from_entra = list[str](), set[str]()
        for name in names:
            if name == AUTO:
                name = await self._choose(action)
            if group := self.flow.groups.get(name):
                members = await self._members_of(name, group, action)
                seats |= {address: Seat(address=address, channel=group.channel) for address in members}
                from_entra |= {*members} if group.entra_id and not group.channel else set()
                empty += [] if members else [name]
            else:
                address = self.run.requester.id if name == REQUESTER else name.lower()
                if name == REQUESTER and self.run.caller and not self.run.requester.email:
                    raise Denied(reasons.NO_REQUESTER)
                seats[address] = Seat(address=address)
        if len(from_entra) > limits.PEOPLE_FROM_ENTRA:
            raise LookUpFailed(reasons.TOO_MANY_PEOPLE.format(count=len(from_entra), most=limits.PEOPLE_FROM_ENTRA))
        return tuple(seats.values()), empty

    async def _choose(self, action: Action) -> str:
        groups = {name: group.description for name, group in self.flow.groups.items()}
        if self.chosen not in groups and not self.going_by:
            try:
                self.chosen = await self.agent.choose(self.flow, self.run, action, groups)
            except AgentFailed as error:
                raise LookUpFailed(reasons.CHOICE_FAILED.format(cause=error)) from None
        if self.chosen not in groups:
            raise LookUpFailed(reasons.NO_CHOICE.format(groups=listed(groups)))
        return self.chosen

    async def _members_of(self, name: str, group: Group, action: Action) -> Sequence[str]:
        if not group.is_looked_up:
            return group.members
        self.computed = True
        if self.going_by:
            raise LookUpFailed
        if (key := (name, action.fingerprint)) not in self._members:
            self._members[key] = await (
                self._named_by(group.function, action) if group.function else self._in_entra(name, group)
            )
        return self._members[key]

    async def _in_entra(self, name: str, group: Group) -> list[str]:
        try:
            if group.entra_id:
                return await self.directory.members_of(self.run.tenant, group.entra_id, self.hurried)
            if self.run.caller and not self.run.requester.email:
                raise Denied(reasons.NO_REQUESTER)
            return await self.directory.manager_of(self.run.tenant, self.run.requester, self.hurried)
        except DirectoryError as error:
            raise LookUpFailed(reasons.DIRECTORY_FAILED.format(group=name, cause=error)) from None

    async def _named_by(self, function: Function, action: Action) -> list[str]:
        given = {"requester": self.run.requester.as_dict(), "args": action.args}
        found = await look_up(function, given, _CHARS_FOR_A_GROUP)
        addresses = [found] if isinstance(found, str) else found
        if not addresses or addresses == [""]:
            return []
        if not isinstance(addresses, list) or not all(isinstance(a, str) and is_address(a.strip()) for a in addresses):
            raise LookUpFailed(reasons.NOT_ADDRESSES.format(function=function.label))
        return [address.strip().lower() for address in addresses]


def _nobody_in(name: str, group: Group, stage: Stage | None = None) -> LookUpFailed:
    if group.function:
        return LookUpFailed(reasons.EMPTY_GROUP.format(group=name, function=group.function.label), emptied=stage)
    if group.is_manager:
        return LookUpFailed(reasons.NO_MANAGER.format(group=name), reasons.SAID_NO_MANAGER(), stage)
    return LookUpFailed(reasons.NO_MEMBERS.format(group=name), emptied=stage)
