"""A loaded flow: its actions, each with its rules, ready to be judged and run."""

import asyncio
from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path

from flows import values
from flows.actions.base import BadCall, Offer, Performer
from flows.actions.mcp import SEPARATOR, McpServer
from flows.actions.skill import USE_SKILL, Skill, skill_offer
from flows.spec.conditions import Condition
from flows.spec.schema import FlowSpec, Performed, RuleSpec, is_address
from flows.spec.sources import Function
from flows.spec.templates import Element
from flows.text import nearest


@dataclass(frozen=True)
class Group:
    members: tuple[str, ...] = ()
    function: Function | None = None
    description: str = ""
    channel: str = ""


@dataclass(frozen=True)
class Rule:
    name: str
    spec: RuleSpec  # With the flow's defaults filled in.
    condition: Condition | None = None
    template: tuple[Element, ...] = ()


@dataclass(frozen=True)
class Policy:
    """The last rule has no condition, so one always matches."""

    rules: tuple[Rule, ...]
    facts: Function | None = None
    sensitive: tuple[str, ...] = ()
    by_default: bool = False  # The action names no rule of its own.

    @property
    def always_denies(self) -> bool:
        return all(rule.spec.do == "deny" for rule in self.rules)


@dataclass(frozen=True)
class Tool:
    performer: Performer
    policy: Policy


@dataclass(frozen=True)
class Connection:
    """An MCP server. Its tools are known only once it answers."""

    server: McpServer
    settings: Performed
    policy: Policy
    overrides: dict[str, tuple[Performed, Policy]]

    def terms(self, name: str) -> tuple[Performed, Policy]:
        """An exact name wins, then the first pattern that matches, then the server's own settings."""
        matching = (terms for pattern, terms in self.overrides.items() if fnmatchcase(name, pattern))
        return self.overrides.get(name) or next(matching, (self.settings, self.policy))

    def tool(self, name: str) -> Tool:
        settings, policy = self.terms(name)
        return Tool(self.server.tool(name, settings.timeout, settings.retry_safe), policy)


@dataclass(frozen=True)
class ApiCaller:
    key: str
    callback_url: str = ""
    callback_secret: str = ""


@dataclass
class Flow:
    path: Path
    spec: FlowSpec
    groups: dict[str, Group]
    digest: str = ""
    tools: dict[str, Tool] = field(default_factory=dict)
    skills: dict[str, Tool] = field(default_factory=dict)
    connections: dict[str, Connection] = field(default_factory=dict)
    handoffs: dict[str, "Flow"] = field(default_factory=dict)
    draft: Tool | None = None
    external: dict[str, Tool] = field(default_factory=dict)
    callers: dict[str, ApiCaller] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.spec.name

    @property
    def has_agent(self) -> bool:
        return self.spec.instructions is not None

    def at(self, path: tuple[str, ...]) -> "Flow | None":
        """The flow that these hand-offs lead to, if they still exist."""
        if not path:
            return self
        return self.handoffs[path[0]].at(path[1:]) if path[0] in self.handoffs else None

    def family(self) -> Iterator["Flow"]:
        yield self
        for flow in self.handoffs.values():
            yield from flow.family()

    def admits(self, addresses: tuple[str, ...]) -> bool:
        names = self.spec.requesters
        return names is None or not set(self.people(names)).isdisjoint(addresses)

    def people(self, names: list[str]) -> list[str]:
        """The addresses that these groups and people stand for, leaving out what a function would add."""
        found = (self.groups[name].members if name in self.groups else (name.lower(),) for name in names)
        return list(dict.fromkeys(address for members in found for address in members))

    def policies(self) -> Iterator[tuple[str, str, Policy]]:
        """Everything that is governed: its name, its kind and its rules."""
        for name, tool in self.tools.items():
            yield name, tool.performer.kind, tool.policy
        for server, connection in self.connections.items():
            for name, (_, policy) in connection.overrides.items():
                yield f"{server}{SEPARATOR}{name}", "mcp", policy
            yield f"{server}{SEPARATOR}*", "mcp", connection.policy
        for name, tool in (*self.skills.items(), *self.external.items()):
            yield name, tool.performer.kind, tool.policy
        if self.draft:
            yield "reply", "draft", self.draft.policy

    def reviewers(self) -> list[str]:
        """Everyone whom the file names as someone to ask."""
        names = [*(self.spec.human_in_the_loop.to or []), *self.groups]
        for _, _, policy in self.policies():
            for spec in (rule.spec for rule in policy.rules):
                names += [*(spec.to or []), *(spec.escalate.to if spec.escalate else [])]
                names += [name for stage in spec.stages or [] for name in stage.to or []]
        return [address for address in self.people(names) if is_address(address)]

    async def offers(self) -> list[Offer]:
        """The tools that the model is shown."""
        tools = list(self.tools.values())
        if self.draft and self.spec.reply_review and self.spec.reply_review.mode == "tool":
            tools.append(self.draft)
        offers = [tool.performer.offer for tool in tools if not tool.policy.always_denies]
        skills = [tool.performer for tool in self.skills.values() if not tool.policy.always_denies]
        if skills:
            offers.append(skill_offer([skill for skill in skills if isinstance(skill, Skill)]))
        connections = list(self.connections.values())
        for connection, listed in zip(
            connections, await asyncio.gather(*(c.server.offers() for c in connections)), strict=True
        ):
            offers += [offer for name, offer in listed.items() if not connection.terms(name)[1].always_denies]
        return offers

    def resolve(self, name: str, args: values.Args, remote: str = "") -> Tool:
        """Raises BadCall if the agent has no such tool."""
        if name in self.tools:
            return self.tools[name]
        if self.draft and name == self.draft.performer.name:
            return self.draft
        if name == USE_SKILL and self.skills:
            if (skill := str(args.get("name"))) not in self.skills:
                raise BadCall(f'There is no skill "{skill}". {nearest(skill, self.skills)}')
            return self.skills[skill]
        server, _, tool = name.partition(SEPARATOR)
        if tool and server in self.connections:
            connection = self.connections[server]
            return connection.tool(remote or connection.server.real_name(tool))
        raise BadCall(f'There is no tool "{name}". {nearest(name, self.tools)}')

    async def connect(self) -> None:
        """Start the MCP servers ahead of the first message."""
        await asyncio.gather(*(flow.offers() for flow in self.family()))

    def server_problems(self) -> list[str]:
        """What the MCP servers' own lists show to be wrong with the flow, or with them."""
        return [
            problem for flow in self.family() for each in flow.connections.values() for problem in each.server.problems
        ]

    async def close(self) -> None:
        servers = [each.server for flow in self.family() for each in flow.connections.values()]
        await asyncio.gather(*(server.close() for server in servers))
