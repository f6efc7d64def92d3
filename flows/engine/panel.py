"""Names the people of a rule for one call: from the flow, from its functions, and from the directory."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from flows import limits, values
from flows.agent.base import Agent, AgentFailed
from flows.config.scalars import is_address
from flows.config.sources import Function
from flows.core.judgement import Action, Judgement, Seat, Stage, StandIn
from flows.core.run import Run
from flows.engine.directory import Directory, NoAnswer
from flows.loading.flow import Flow, Group, Rule, RuleStage
from flows.loading.rules import AUTO, REQUESTER
from flows.messages import reasons
from flows.text import listed, one_line
from flows.threads import NotStarted, Raised

_LOOK_UP_SECONDS = 20


class Denied(Exception):
    """Doubt means no."""


class LookUpFailed(Exception):
    """No verdict could be reached now. One may be later."""

    def __init__(self, cause: str = "", said: str = "") -> None:
        """`said` is fit for the requester: a function's own message, or a plain one."""
        super().__init__(cause)
        self.said = said


@dataclass
class Panel:
    """It looks each group up once for the same arguments."""

    flow: Flow
    run: Run
    agent: Agent
    directory: Directory
    chosen: str = ""  # For `to: auto`.
    going_by: Sequence[
        Judgement
    ] = ()  # With these it looks nothing up, and a stage that would need to keeps its people.
    hurried: bool = False
    computed: bool = False  # Whether it has named anyone who may be someone else next time.
    _members: dict[tuple[str, str], list[str]] = field(default_factory=dict)

    async def stage(self, position: int, stage: RuleStage, rule: Rule, action: Action) -> Stage:
        if AUTO in stage.to:
            await self._choose(action)
        names = (self.chosen if name == AUTO else "the requester" if name == REQUESTER else name for name in stage.to)
        label = listed(names, "or")
        try:
            seats = await self._seats(stage.to, action, needs="each" if stage.quorum == "all" else "some")
            deputies = await self._seats(stage.escalate.to, action) if stage.escalate else ()
        except LookUpFailed:
            known = (each.ruling.stages for each in self.going_by if each.action.fingerprint == action.fingerprint)
            if not (same := [each for stages in known for each in stages if each.label == label]):
                raise
            seats, deputies = same[-1].seats, same[-1].escalate_to
        return Stage(
            label=label,
            seats=seats,
            position=position,
            quorum=stage.quorum,
            allow_self=rule.spec.allow_self or REQUESTER in stage.to,
            counts_earlier=stage.counts_earlier,
            escalate_after=self.flow.seconds_of(stage.escalate.after if stage.escalate else None),
            escalate_to=deputies,
        )

    async def substitutes(self, names: Sequence[str], action: Action) -> tuple[str, ...]:
        self.computed |= bool(names)
        found: list[str] = []
        for name in names:
            group = self.flow.groups.get(name)
            if group and group.is_looked_up and self.going_by:
                found += self.going_by[-1].ruling.substitutes
            else:
                found += await self._members_of(name, group, action) if group else [name.lower()]
        return tuple(dict.fromkeys(found))

    async def absences(self, stages: Sequence[Stage]) -> tuple[StandIn, ...]:
        addresses = {seat.address: None for stage in stages for seat in (*stage.seats, *stage.escalate_to)}
        return tuple(await self.directory.absences(self.run.tenant, [*addresses]))

    async def _seats(self, names: Sequence[str], action: Action, needs: str = "none") -> tuple[Seat, ...]:
        """`needs` says how many of the groups from Entra must have anyone in them: none, some or each."""
        seats: dict[str, Seat] = {}
        empty, from_entra = list[LookUpFailed](), set[str]()
        for name in names:
            if name == AUTO:
                name = await self._choose(action)
            if group := self.flow.groups.get(name):
                members = await self._members_of(name, group, action)
                seats |= {address: Seat(address=address, channel=group.channel) for address in members}
                from_entra |= {*members} if group.entra_id and not group.channel else set()
                empty += [] if members else [_nobody_in(name, group)]
            else:
                address = self.run.requester.id if name == REQUESTER else name.lower()
                if name == REQUESTER and self.run.caller and not self.run.requester.email:
                    raise Denied(reasons.NO_REQUESTER)
                seats[address] = Seat(address=address)
        if empty and (needs == "each" or (needs == "some" and not seats)):
            raise empty[0]
        if len(from_entra) > limits.PEOPLE_FROM_ENTRA:
            raise LookUpFailed(reasons.TOO_MANY_PEOPLE.format(count=len(from_entra), most=limits.PEOPLE_FROM_ENTRA))
        return tuple(seats.values())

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
                self._named_by(name, group.function, action) if group.function else self._in_entra(name, group)
            )
        return self._members[key]

    async def _in_entra(self, name: str, group: Group) -> list[str]:
        try:
            if group.entra_id:
                return await self.directory.members_of(self.run.tenant, group.entra_id, self.hurried)
            if self.run.caller and not self.run.requester.email:
                raise Denied(reasons.NO_REQUESTER)
            return await self.directory.manager_of(self.run.tenant, self.run.requester, self.hurried)
        except NoAnswer as error:
            raise LookUpFailed(reasons.DIRECTORY_FAILED.format(group=name, cause=error)) from None

    async def _named_by(self, group: str, function: Function, action: Action) -> list[str]:
        found = await self.look_up(function, {"requester": self.run.requester.as_dict(), "args": action.args})
        addresses = [found] if isinstance(found, str) else found
        if not addresses or addresses == [""]:
            raise LookUpFailed(reasons.EMPTY_GROUP.format(group=group, function=function.label))
        if not isinstance(addresses, list) or not all(isinstance(a, str) and is_address(a.strip()) for a in addresses):
            raise LookUpFailed(reasons.NOT_ADDRESSES.format(function=function.label))
        return [address.strip().lower() for address in addresses]

    async def look_up(self, function: Function, available: values.Args) -> Any:
        if self.going_by:
            raise LookUpFailed
        try:
            return await function.look_up(available, _LOOK_UP_SECONDS)
        except (TimeoutError, NotStarted):
            raise LookUpFailed(
                reasons.LOOK_UP_TIMED_OUT.format(function=function.label, seconds=_LOOK_UP_SECONDS)
            ) from None
        except Raised as error:
            said = one_line(str(error))
            raise LookUpFailed(reasons.LOOK_UP_FAILED.format(function=function.label, cause=said), said) from None


def _nobody_in(name: str, group: Group) -> LookUpFailed:
    if group.is_manager:
        return LookUpFailed(reasons.NO_MANAGER.format(group=name), reasons.SAID_NO_MANAGER())
    return LookUpFailed(reasons.NO_MEMBERS.format(group=name))
