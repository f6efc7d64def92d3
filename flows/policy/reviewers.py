"""Names the people of a rule for one call: from the flow, its tables and its functions, and from the directory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from flows import limits, values
from flows.agent.base import Agent, AgentFailed
from flows.config.references import Function
from flows.config.scalars import is_address
from flows.core.model import routing
from flows.core.model.evaluation import Action, Evaluation, ResolvedRule, Seat, Stage, Substitution
from flows.core.model.people import Person
from flows.core.model.run import Run
from flows.core.model.stages import Chain
from flows.loading.flow import Flow, Group, Rule, RuleStage
from flows.loading.rules import AUTO, REQUESTER
from flows.messages import reasons
from flows.policy import people
from flows.policy.errors import Denied, DirectoryError, LookUpFailed
from flows.policy.functions import look_up
from flows.text import listed

_CHARS_FOR_A_GROUP = 100 * limits.LOOKED_UP_ITEMS


class Directory(Protocol):
    """What is known about the organisation. Each method raises DirectoryError."""

    async def absences(self, tenant: str, addresses: Sequence[str]) -> list[Substitution]: ...

    async def has_a_private_chat(self, tenant: str, person: Person) -> bool: ...

    async def manager_of(self, tenant: str, person: Person, hurried: bool = False) -> list[str]: ...

    async def members_of(self, tenant: str, group: str, hurried: bool = False) -> list[str]: ...

    async def identify(self, tenant: str, address: str, in_entra: bool, hurried: bool = False) -> Person | None: ...


@dataclass(frozen=True)
class CallValues:
    """What a call's reviewers are chosen by."""

    action: Action
    scope: values.Args


@dataclass
class _Named:
    """What some names come to."""

    seats: dict[str, Seat] = field(default_factory=dict)
    empty: list[str] = field(default_factory=list)  # The groups that have nobody in them.
    rows: list[str] = field(default_factory=list)
    basis: list[object] = field(default_factory=list)
    from_entra: set[str] = field(default_factory=set)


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
    asked: Sequence[Stage] = ()  # The stages that cards have announced.
    hurried: bool = False
    computed: bool = False  # Whether it has named anyone who may be someone else next time.
    given: Mapping[str, Sequence[str]] = field(default_factory=dict)  # A test's people, in place of a look-up.
    _members: dict[tuple[str, str], Sequence[str]] = field(default_factory=dict)

    async def stages(
        self, rule: Rule, positions: Sequence[int], call: CallValues, concerned: Sequence[Person]
    ) -> tuple[Stage, ...]:
        """A stage that too few people are left for goes to its `otherwise`, and then stays there."""
        stages = {position: await self._stage(position, rule, call) for position in positions}
        while any(rule.stages[position].otherwise for position in stages):
            chain = ResolvedRule(path="", stages=tuple(stages.values()))
            need = Chain(chain, [], self.run.requester, (), concerned=concerned).shortfall()
            if not need or need.stage.instead_of or not rule.stages[need.stage.position].otherwise:
                break
            replaced = need.stage.but(because="excluded" if need.stage.seats else "nobody")
            stages[replaced.position] = await self._instead_of(replaced, rule, call)
        return tuple(stages.values())

    async def _stage(self, position: int, rule: Rule, call: CallValues) -> Stage:
        written = rule.stages[position]
        if AUTO in written.to:
            await self._choose(call.action)
        named = _Named()
        stage = Stage(
            label=self._label(written.to),
            seats=(),
            position=position,
            quorum=written.quorum,
            allow_self=rule.spec.allow_self or REQUESTER in written.to,
            counts_earlier=written.counts_earlier,
            escalate_after=self.flow.seconds_of(written.escalate.after if written.escalate else None),
        )
        names = self._expanded(written.to, call, named)
        stage = stage.but(rows=tuple(named.rows), basis=values.digest(named.basis, length=6) if named.basis else "")
        if written.otherwise:
            groups = [self.flow.groups[name] for name in written.to if name in self.flow.groups]
            paths = [path for group in groups for path in (*group.match, group.amount, group.of) if path]
            stage = stage.but(went_by=values.digest([values.at(call.scope, path) for path in paths], length=6))
        for earlier in self.asked if written.otherwise else ():
            is_the_same = earlier.basis == stage.basis or earlier.went_by == stage.went_by
            if is_the_same and (earlier.position, earlier.instead_of) == (position, stage.label):
                return await self._instead_of(stage.but(because=earlier.because, basis=earlier.basis), rule, call)
        return await self._seated(stage, written, names, named, call, may_be_empty=bool(written.otherwise))

    async def _instead_of(self, stage: Stage, rule: Rule, call: CallValues) -> Stage:
        written, named = rule.stages[stage.position], _Named()
        names = self._expanded(written.otherwise, call, named)
        stage = stage.but(label=self._label(written.otherwise), instead_of=stage.label, rows=(*stage.rows, *named.rows))
        return await self._seated(stage.but(allow_self=rule.spec.allow_self), written, names, named, call, False)

    def _label(self, names: Sequence[str]) -> str:
        return listed((self.chosen if n == AUTO else "the requester" if n == REQUESTER else n for n in names), "or")

    async def _seated(
        self,
        stage: Stage,
        written: RuleStage,
        names: Mapping[str, str],
        named: _Named,
        call: CallValues,
        may_be_empty: bool,
    ) -> Stage:
        try:
            await self._seat(names, call, named)
            deputies = await self._named(written.escalate.to if written.escalate else (), call)
        except LookUpFailed:
            known = (each.rule.stages for each in self.going_by if each.action.fingerprint == call.action.fingerprint)
            if not (same := [each for stages in known for each in stages if each.label == stage.label]):
                raise
            return stage.but(seats=same[-1].seats, escalate_to=same[-1].escalate_to)
        stage = stage.but(seats=tuple(named.seats.values()), escalate_to=tuple(deputies.seats.values()))
        if may_be_empty:
            return stage.but(seats=()) if named.empty and stage.quorum == "all" else stage
        for name in named.empty:
            if stage.quorum == "all" or not stage.seats or self.flow.groups[name].function:
                raise _nobody_in(name, self.flow.groups[name], stage)
        return stage

    async def _named(self, names: Sequence[str], call: CallValues) -> _Named:
        """Of a function that names nobody, it is not known whether it worked."""
        await self._seat(self._expanded(names, call, named := _Named()), call, named)
        for name in (name for name in named.empty if self.flow.groups[name].function):
            raise _nobody_in(name, self.flow.groups[name])
        return named

    def _expanded(self, names: Sequence[str], call: CallValues, named: _Named) -> dict[str, str]:
        """With each table replaced by what its row names. Each name comes with its table's channel. Raises Denied."""
        found: dict[str, str] = {}
        for name in (self.chosen if name == AUTO else name for name in names):
            if not ((group := self.flow.groups.get(name)) and group.table):
                found[name] = ""
            elif row := people.row_for(group, call.scope):
                found |= dict.fromkeys(row.approvers, group.channel)
                named.rows.append(f"{Path(group.table.file).name}:{row.line}")
                named.basis.append([name, row.key, str(row.over), str(row.up_to)])
            else:
                named.empty.append(name)
                named.basis.append([name])
        groups = (self.flow.groups[name] for name in found if name in self.flow.groups)
        named.basis += [people.addresses_at(group.of, call.scope) for group in groups if group.of]
        return found

    async def _seat(self, names: Mapping[str, str], call: CallValues, named: _Named) -> None:
        for name, channel in names.items():
            if group := self.flow.groups.get(name):
                members = await self._members_of(name, group, call)
                named.seats |= {each: Seat(address=each, channel=group.channel or channel) for each in members}
                named.from_entra |= {*members} if group.entra_id and not (group.channel or channel) else set()
                named.empty += [] if members else [name]
            else:
                address = self.run.requester.id if name == REQUESTER else name.lower()
                if name == REQUESTER and self.run.has_no_requester:
                    raise Denied(reasons.NO_REQUESTER)
                named.seats[address] = Seat(address=address, channel=channel)
        if (count := len(named.from_entra)) > limits.PEOPLE_FROM_ENTRA:
            raise LookUpFailed(reasons.TOO_MANY_PEOPLE.format(count=count, most=limits.PEOPLE_FROM_ENTRA))

    async def substitutes(self, names: Sequence[str], call: CallValues) -> tuple[str, ...]:
        self.computed |= bool(names)
        found: list[str] = []
        for name in names:
            if not (group := self.flow.groups.get(name)):
                found.append(name.lower())
            elif group.is_looked_up and self.going_by:
                found += self.going_by[-1].rule.substitutes
            elif group.depends_on_the_call:
                found += (await self._named([name], call)).seats
            else:
                found += await self._members_of(name, group, call)
        return tuple(dict.fromkeys(found))

    async def auditors(self) -> tuple[str, ...]:
        """Raises LookUpFailed."""
        main = self.flow.main
        found = main.people(main.spec.auditors or [])
        for name in (name for name in main.spec.auditors or () if name in main.groups and main.groups[name].entra_id):
            found += await self._members_in(name, main)
        return tuple(found[: limits.PEOPLE_FROM_ENTRA])

    async def can_tell_in_private(self) -> bool:
        run = self.run
        return bool(run.chat and not run.chat.shared) or await self.directory.has_a_private_chat(
            run.tenant, run.requester
        )

    async def absences(self, stages: Sequence[Stage]) -> tuple[Substitution, ...]:
        addresses = {seat.address: None for stage in stages for seat in (*stage.seats, *stage.escalate_to)}
        return tuple(await self.directory.absences(self.run.tenant, [*addresses]))

    async def concerned(self, paths: Sequence[str], call: CallValues) -> tuple[Person, ...]:
        """Raises Denied or LookUpFailed."""
        for known in (each for each in self.going_by if each.concerns and each.action == call.action):
            return known.concerns
        return tuple({person: None for path in paths for person in await self._people_at(path, call)})

    async def _people_at(self, path: str, call: CallValues) -> list[Person]:
        found, in_entra = [], self.flow.uses_entra
        for address in people.addresses_at(path, call.scope):
            try:
                person = await self.directory.identify(self.run.tenant, address, in_entra, self.hurried)
            except DirectoryError as error:
                raise LookUpFailed(reasons.DIRECTORY_FAILED.format(group=path, cause=error)) from None
            if in_entra and not person:
                raise Denied(reasons.NOT_IN_ENTRA.format(path=path))
            self.computed |= not person  # The bot may yet meet them, and learn their other addresses.
            found.append(person or (Person.named_by(address) if "@" in address else Person(id=address, name=address)))
        return found

    async def admits(self, requesters: Sequence[str]) -> bool:
        """Raises LookUpFailed."""
        main = self.flow.main
        if self.run.is_signed_in and main.spec.requesters and not await self._is_among(main, main.spec.requesters):
            return False
        if not requesters or not routing.is_verified(self.run):
            return True
        if self.run.caller and not self.run.has_a_known_requester:
            return False
        return await self._is_among(self.flow, requesters)

    async def _is_among(self, flow: Flow, names: Sequence[str]) -> bool:
        if any(map(self.run.requester.has, flow.people([*names]))):
            return True
        for name in (name for name in names if name in flow.groups and flow.groups[name].entra_id):
            if self.going_by or any(
                map(self.run.requester.has, self.given.get(name) or await self._members_in(name, flow))
            ):
                return True
        return False

    async def _members_in(self, name: str, flow: Flow) -> list[str]:
        try:
            return await self.directory.members_of(self.run.tenant, flow.groups[name].entra_id, self.hurried)
        except DirectoryError as error:
            raise LookUpFailed(reasons.DIRECTORY_FAILED.format(group=name, cause=error)) from None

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

    async def _members_of(self, name: str, group: Group, call: CallValues) -> Sequence[str]:
        if name in self.given or not group.is_looked_up:
            return self.given.get(name, group.members)
        self.computed = True
        if self.going_by:
            raise LookUpFailed
        if (key := (name, call.action.fingerprint + str(values.at(call.scope, group.of)))) not in self._members:
            self._members[key] = await (
                self._named_by(group.function, call.action) if group.function else self._in_entra(name, group, call)
            )
        return self._members[key]

    async def _in_entra(self, name: str, group: Group, call: CallValues) -> list[str]:
        """If one of several people has no manager, the others' managers do not stand for them."""
        if group.entra_id:
            return await self._members_in(name, self.flow)
        try:
            if not group.of and self.run.has_no_requester:
                raise Denied(reasons.NO_REQUESTER)
            staff = await self._people_at(group.of, call) if group.of else [self.run.requester]
            managers = [await self.directory.manager_of(self.run.tenant, each, self.hurried) for each in staff]
        except DirectoryError as error:
            raise LookUpFailed(reasons.DIRECTORY_FAILED.format(group=name, cause=error)) from None
        return [manager for each in managers for manager in each] if all(managers) else []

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
    if group.table:
        return LookUpFailed(reasons.NO_ROW.format(group=name, file=Path(group.table.file).name), emptied=stage)
    return LookUpFailed(reasons.NO_MEMBERS.format(group=name), emptied=stage)
