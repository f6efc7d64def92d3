"""A loaded flow: its actions, each with its rules, ready to be evaluated and run."""

import asyncio
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Literal

from flows import values
from flows.actions import file_args
from flows.actions.base import BadCall, Kind, Offer, Performer
from flows.actions.mcp import McpServer
from flows.config.conditions import Condition
from flows.config.references import Function, References
from flows.config.scalars import WaitTime, is_address
from flows.config.schema import Escalation, FlowSpec, RuleSpec, TotalSpec, UndoSpec
from flows.config.table import Table
from flows.config.templates import Element
from flows.core.model.calendar import Calendar
from flows.core.model.display import Display, Locale
from flows.core.model.files import by_name
from flows.core.model.run import Run
from flows.text import nearest

GATEWAY_TOOLS = WAIT, WITHDRAW = "wait_for_approval", "withdraw_request"  # Its own.


@dataclass(frozen=True)
class Group:
    members: tuple[str, ...] = ()
    function: Function | None = None
    description: str = ""
    channel: str = ""
    is_manager: bool = False
    entra_id: str = ""
    of: str = ""
    table: Table | None = None
    match: tuple[str, ...] = ()  # The value for each of the table's key columns.
    amount: str = ""

    @property
    def depends_on_the_call(self) -> bool:
        return bool(self.function or self.is_manager or self.table)

    @property
    def is_looked_up(self) -> bool:
        return not self.members


@dataclass(frozen=True)
class RuleStage:
    """With what it takes from its rule filled in."""

    to: list[str]
    quorum: int | Literal["all"]
    condition: Condition | None = None
    escalate: Escalation | None = None
    counts_earlier: bool = False
    otherwise: tuple[str, ...] = ()

    @property
    def names(self) -> list[str]:
        return [*self.to, *self.otherwise, *(self.escalate.to if self.escalate else [])]


@dataclass(frozen=True)
class Total:
    name: str
    id: str  # It changes with all of the definition but `within`.
    spec: TotalSpec


@dataclass(frozen=True)
class Rule:
    name: str
    spec: RuleSpec  # With the flow's defaults filled in.
    condition: Condition | None = None
    template: tuple[Element, ...] = ()
    stages: tuple[RuleStage, ...] = ()


@dataclass(frozen=True)
class Times:
    not_before: str = ""
    wait: float = 0
    not_after: str = ""
    undo: UndoSpec | None = None

    @property
    def paths(self) -> dict[str, str]:
        """The value that each key names."""
        named = {"not_before": self.not_before, "not_after": self.not_after, "undo": self.undo and self.undo.at}
        return {key: path for key, path in named.items() if path}


@dataclass(frozen=True)
class Policy:
    """The last rule has no condition, so one always matches."""

    rules: tuple[Rule, ...]
    facts: Function | None = None
    sensitive: tuple[str, ...] = ()
    by_default: bool = False  # The action names no rule of its own.
    types_checked: bool = True  # False where only a server knows the arguments, which is after loading.
    totals: tuple[Total, ...] = ()
    one_at_a_time: list[str] | None = None  # What its key is made of.
    display: Display = field(default_factory=Display)
    warnings: tuple[tuple[Condition, str], ...] = ()
    trace: tuple[str, ...] = ()
    concerns: tuple[str, ...] = ()
    requesters: tuple[str, ...] = ()
    times: Times = Times()
    private_results: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        """What receipts call a call that needs no card: the title of the most general rule that asks."""
        return next((rule.spec.title or "" for rule in reversed(self.rules) if rule.stages), "")

    @property
    def always_denies(self) -> bool:
        return all(rule.spec.do == "deny" for rule in self.rules)


@dataclass(frozen=True)
class Tool:
    performer: Performer
    policy: Policy

    async def validate(self, args: values.Args, run: Run) -> values.Args:
        """The arguments as they will run. Raises BadCall or Unavailable."""
        names = self.performer.file_args
        return file_args.described(await self.performer.validate(by_name(args, names)), names, run)


@dataclass(frozen=True)
class Entry:
    """An action or a server, with the rules of each of its subjects."""

    action: Kind
    policies: dict[str, Policy]

    def offers(self, subject: str) -> bool:
        return subject in self.policies and not self.policies[subject].always_denies


@dataclass(frozen=True)
class ApiCaller:
    key: str
    callback_url: str = ""
    callback_secret: str = ""
    tools: tuple[str, ...] = ()
    requester: str = ""
    hold_for: float = 0
    clients: tuple[str, ...] = ()  # The apps that people sign in through, in place of a key.

    def is_given(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tools)


@dataclass
class Flow:
    path: Path
    spec: FlowSpec
    label: str  # Its file, as the main flow names it. Empty for that one.
    references: References
    digest: str = ""
    calendar: Calendar | None = None  # The main flow's.
    above: "Flow | None" = field(default=None, repr=False, compare=False)  # The main flow, unless this is that one.
    groups: dict[str, Group] = field(default_factory=dict)
    entries: list[Entry] = field(default_factory=list)
    handoffs: dict[str, "Flow"] = field(default_factory=dict)
    callers: dict[str, ApiCaller] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def main(self) -> "Flow":
        return self.above or self

    @property
    def scope(self) -> str:
        """Keeps its totals and keys apart from those of the rest of its family, wherever its file is."""
        return self.name if self.label else ""

    @property
    def samples(self) -> Path:
        """The folder of files to try it with."""
        return self.path.parent / "samples"

    @cached_property
    def locale(self) -> Locale:
        return Locale(code=self.spec.locale, zone=self.spec.time_zone)

    @cached_property
    def has_checklists(self) -> bool:
        return any(rule.batch for _, rule in self.asking_rules())

    @cached_property
    def has_substitutes(self) -> bool:
        return any(rule.substitutes for _, rule in self.asking_rules())

    @cached_property
    def entra_groups(self) -> list[str]:
        return list(dict.fromkeys(g.entra_id for flow in self.family() for g in flow.groups.values() if g.entra_id))

    @cached_property
    def asks_for_managers(self) -> bool:
        return any(group.is_manager for flow in self.family() for group in flow.groups.values())

    @property
    def uses_entra(self) -> bool:
        return self.asks_for_managers or bool(self.entra_groups)

    def asking_rules(self) -> Iterator[tuple["Flow", RuleSpec]]:
        """Those of the whole family."""
        for flow in self.family():
            for _, _, policy in flow.policies():
                yield from ((flow, rule.spec) for rule in policy.rules if rule.stages)

    @property
    def has_agent(self) -> bool:
        return self.spec.instructions is not None

    @property
    def has_sign_in(self) -> bool:
        return any(caller.clients for caller in self.callers.values())

    @property
    def has_gateway(self) -> bool:
        return any(caller.tools for caller in self.callers.values())

    def at(self, path: tuple[str, ...]) -> "Flow | None":
        """The flow that these hand-offs lead to, if they still exist."""
        if not path:
            return self
        return self.handoffs[path[0]].at(path[1:]) if path[0] in self.handoffs else None

    def family(self) -> Iterator["Flow"]:
        """This flow, and all that it hands off to."""
        yield self
        for flow in self.handoffs.values():
            yield from flow.family()

    def all_actions(self) -> list[Kind]:
        return [entry.action for flow in self.family() for entry in flow.entries]

    def seconds_of(self, wait: WaitTime | None) -> float | None:
        return wait and (wait.in_working_time(self.calendar.day_seconds) if self.calendar else float(wait))

    def people(self, names: list[str]) -> list[str]:
        """The addresses that these groups and people stand for, leaving out those that are looked up."""
        found = (self.groups[name].members if name in self.groups else (name.lower(),) for name in names)
        return list(dict.fromkeys(address for members in found for address in members))

    def policies(self) -> Iterator[tuple[str, str, Policy]]:
        """Everything that is governed: its name, its kind and its rules."""
        for entry in self.entries:
            for name, policy in entry.policies.items():
                yield name, entry.action.kind, policy

    def totals(self) -> dict[str, Total]:
        """Those of the whole family, by a name that says where each one is."""
        return {
            f"{flow.scope} {name}.{total.name}".strip(): total
            for flow in self.family()
            for name, _, policy in flow.policies()
            for total in policy.totals
        }

    def reviewers(self) -> list[str]:
        """Everyone whom the file names as someone to ask."""
        names = [*(self.spec.human_in_the_loop.to or []), *self.groups]
        for _, _, policy in self.policies():
            for stage in (stage for rule in policy.rules for stage in rule.stages):
                names += stage.names
        names += [
            name for group in self.groups.values() if group.table for row in group.table.rows for name in row.approvers
        ]
        return [address for address in self.people(names) if is_address(address)]

    @cached_property
    def restrictions(self) -> set[tuple[str, ...]]:
        """Each list of `requesters` that an action has."""
        return {policy.requesters for _, _, policy in self.policies() if policy.requesters}

    def without(self, closed: Collection[tuple[str, ...]]) -> "Flow":
        """As it is for someone who is on none of these lists of requesters."""
        entries = [
            replace(entry, policies={n: p for n, p in entry.policies.items() if p.requesters not in closed})
            for entry in self.entries
        ]
        return replace(self, entries=[entry for entry in entries if entry.policies])

    async def offers(self) -> list[Offer]:
        """The tools that the model is shown."""
        by_kind: dict[type[Kind], list[Offer]] = {}
        for entry in self.entries:
            for subject, offer in () if entry.action.for_callers else await entry.action.offers():
                if entry.offers(subject):
                    by_kind.setdefault(type(entry.action), []).append(offer)
        return [offer for kind, offers in by_kind.items() for offer in kind.combine(offers)]

    def resolve(self, name: str, args: values.Args, remote: str = "", for_caller: bool = False) -> Tool:
        """Raises BadCall if there is no such tool."""
        entries = [entry for entry in self.entries if entry.action.for_callers == for_caller]
        for entry in entries:
            if (performer := entry.action.find(name, args, remote)) and performer.subject in entry.policies:
                return Tool(performer, entry.policies[performer.subject])
        names = {entry.action.name: None for entry in entries if isinstance(entry.action, Performer)}
        raise BadCall(f'There is no tool "{name}". {nearest(name, names)}')

    def undoer(self, name: str) -> Tool | None:
        with suppress(BadCall):
            return self.resolve(name, {}) if name in self.spec.tools else None
        return None

    def freezable(self) -> list[str]:
        """The names that a freeze can hold: of actions, of MCP servers, and of their tools that the flow names."""
        names = [action.name if isinstance(action, Performer) else action.key for action in self.all_actions()]
        servers = (each for flow in self.family() for each in flow.spec.mcp.items())
        names += [f"{key}__{tool}" for key, server in servers for tool in server.tools if re.fullmatch(r"[\w-]+", tool)]
        return sorted({*names})

    async def offers_for(self, caller: str) -> list[Offer]:
        """The tools that the gateway shows this caller. It does not wait long for a server that is starting."""
        entries = [entry for entry in self.entries if entry.action.is_a_tool]
        found = await asyncio.gather(*(entry.action.offers_at_once() for entry in entries))
        return [
            replace(offer, may_ask=any(rule.spec.do == "ask" for rule in entry.policies[subject].rules))
            for entry, offers in zip(entries, found, strict=True)
            for subject, offer in offers
            if self.callers[caller].is_given(offer.name) and entry.offers(subject)
        ]

    def notes_for(self, caller: str) -> list[tuple[str, bool]]:
        """What this caller's agent should know about each server, and whether that server is up."""
        servers = (entry.action for entry in self.entries if isinstance(entry.action, McpServer))
        given = self.callers[caller].tools
        return [(each.note, each.is_up) for each in servers if each.note and any(map(each.may_have, given))]

    def resolve_for(self, caller: str, name: str, args: values.Args, remote: str = "") -> Tool:
        """Raises BadCall unless the gateway would show it to this caller."""
        is_given = caller in self.callers and self.callers[caller].is_given(name)
        for entry in self.entries:
            performer = is_given and entry.action.is_a_tool and entry.action.find(name, args, remote)
            if performer and performer.name == name and entry.offers(performer.subject):
                return Tool(performer, entry.policies[performer.subject])
        raise BadCall(f"{name} is not offered to {caller}")

    async def connect(self) -> None:
        """Start the servers ahead of the first message."""
        await asyncio.gather(*(action.offers() for action in self.all_actions()))

    def problems(self) -> list[str]:
        return [problem for action in self.all_actions() for problem in action.problems]

    async def close(self) -> None:
        await asyncio.gather(*(action.close() for action in self.all_actions()))
