"""Loads a flow file and all that it refers to. Any fault refuses the whole flow."""

import inspect
import os
from pathlib import Path

from flows import limits
from flows.actions.base import Kind, Performer, Place
from flows.actions.draft import SUBMIT
from flows.actions.kinds import KINDS
from flows.actions.mcp import SEPARATOR
from flows.actions.skill import USE_SKILL
from flows.config import schema
from flows.config.document import Document
from flows.config.errors import Fault, Faults, Mistake, Where, read_text
from flows.config.references import OwnToken, References
from flows.config.table import Table
from flows.config.table_file import read_table
from flows.config.validate import validate
from flows.core.model.calendar import Calendar
from flows.core.model.evaluation import ANYONE
from flows.loading.callers import add_caller
from flows.loading.flow import Entry, Flow, Group
from flows.loading.rules import AUTO, REQUESTER, RuleBook
from flows.loading.times import check_undo


def flow_file(path: Path) -> Path:
    if not path.is_dir():
        return path
    return next((file for file in (path / "flow.yaml", path / "flow.yml") if file.exists()), path / "flow.yaml")


def flow_name(path: Path) -> str:
    """Raises Faults. It needs neither the flow's tools nor its environment."""
    try:
        return validate(Document(str(path), read_text(path, limits.FLOW_BYTES))).name
    except Mistake as mistake:
        raise Faults([Fault(str(path), 0, str(mistake))]) from None


def load_flow(path: Path, files: set[Path] | None = None, own_token: OwnToken | None = None) -> Flow:
    """Raises Faults. Every file that was read, or looked for, is added to `files`."""
    path = flow_file(path)
    references = References(path.resolve().parent, set() if files is None else files, own_token)
    try:
        flow = _Loader(path, references, ()).load()
    except Mistake as mistake:
        raise Faults([Fault(str(path), 0, str(mistake))]) from None
    flow.digest = references.digest()
    for each in [*flow.family()][1:]:
        each.above = flow
    if hours := flow.spec.working_hours:
        (opens, closes), (region, dates) = hours.hours, hours.holidays
        calendar = Calendar(
            zone=flow.spec.time_zone, days=hours.days, opens=opens, closes=closes, region=region, dates=dates
        )
        for each in flow.family():
            each.calendar = calendar
    return flow


class _Loader:
    def __init__(self, path: Path, references: References, above: tuple[Path, ...]) -> None:
        self.references = references
        self.above = above
        self.document = Document(os.path.normpath(path), references.read(path))
        self.spec = validate(self.document)
        self.folder = path.parent
        self.flow = Flow(path, self.spec, references.label(path.resolve()) if above else "", references)
        self.rules = RuleBook(self.flow, self.document, references)

    def load(self) -> Flow:
        spec, at = self.spec, self.document.at
        for name, group in spec.reviewers.items():
            with at("reviewers", name):
                self._add_group(name, group)
        for section in dict.fromkeys(kind.section for kind in KINDS):
            entries = getattr(spec, section) or {}
            for key, entry in entries.items() if isinstance(entries, dict) else [("", entries)]:
                with at(*(where := (section, key) if key else (section,))):
                    self._add_entry(where, key, entry)
        for name, caller in spec.callers.items():
            with at("callers", name):
                add_caller(self.flow, name, caller, self.references)
        self._check_whole()
        if self.document.faults:
            raise Faults(self.document.faults)
        return self.flow

    def _check_whole(self) -> None:
        spec, at = self.spec, self.document.at
        has_gateway = any(caller.tools for caller in spec.callers.values())
        served = {kind.for_callers or (kind.is_a_tool and has_gateway) for kind in KINDS if getattr(spec, kind.section)}
        if served != {True} and "instructions" not in self.document.data:
            self.document.mistake((), '"instructions" is missing. Add it: it tells the agent its job.')
        with at("human_in_the_loop", "to"):
            self.rules.check_names(spec.human_in_the_loop.to or [], (REQUESTER, AUTO))
        with at("human_in_the_loop", "substitutes"):
            self.rules.check_names(spec.human_in_the_loop.substitutes, (ANYONE,))
        for key in "requesters", "auditors", "operators":
            with at(key):
                self.rules.check_fixed_names(getattr(spec, key) or [], key)
        for where, undo, arguments in self.rules.undos:
            with at(*where, "undo", "tool"):
                check_undo(self.flow, undo, arguments)
        if spec.attachments and "instructions" not in self.document.data:
            self.document.mistake(("attachments",), "only an agent is sent files, and there is none. Remove this.")
        takers = [name for flow in self.flow.family() for name, tool in flow.spec.tools.items() if tool.files]
        if takers and not (self.above or spec.attachments):
            where = ("tools", takers[0], "files") if takers[0] in spec.tools else ("handoffs",)
            self.document.mistake(where, f"{takers[0]} takes files, and nobody can send any. Add attachments: true.")
        if spec.working_hours and not self.above and not self.document.faults and not self._has_a_clock():
            remedy = "Add remind_every, escalate or expires_after, or remove this."
            self.document.mistake(("working_hours",), f"no rule has a clock that it would apply to. {remedy}")

    def _has_a_clock(self) -> bool:
        is_scheduled = any(policy.times.not_before for flow in self.flow.family() for _, _, policy in flow.policies())
        return is_scheduled or any(
            rule.remind_every or rule.expires_after or any(each.escalate for each in (rule, *(rule.stages or ())))
            for _, rule in self.flow.asking_rules()
        )

    def _add_group(self, name: str, group: schema.GroupSpec) -> None:
        if name in (REQUESTER, AUTO):
            raise Mistake(f'"{name}" has a meaning of its own in to:. Give the group another name.')
        kind = schema.exactly_one(group, ["members", "python", "entra", "entra_group", "table"])
        for key, needs in ("of", "entra"), ("match", "table"), ("amount", "table"):
            if getattr(group, key) and kind != needs:
                raise Mistake(f"{key} goes with {needs}. Remove it.", key)
        function = self.references.function(self.folder, group.python, name) if group.python else None
        if function and not {*inspect.signature(function.call).parameters} <= {"requester", "args"}:
            raise Mistake(f"{function.label} may only take requester and args. Rename its parameters.", "python")
        members = tuple(dict.fromkeys(group.members or ()))
        self.flow.groups[name] = Group(
            members=members,
            function=function,
            description=group.description or "",
            channel=group.channel or "",
            is_manager=bool(group.entra),
            entra_id=group.entra_group or "",
            of=group.of or "",
            table=self._table(group.table, group) if group.table else None,
            match=tuple(group.match.values()),
            amount=group.amount or "",
        )

    def _table(self, file: str, group: schema.GroupSpec) -> Table:
        if not (group.match or group.amount):
            raise Mistake("a table needs match or amount, or both, to choose a row by. Add one.")
        if file.lower().endswith((".xlsx", ".xls", ".ods")):
            raise Mistake('a table is a CSV file. In Excel, save it as "CSV UTF-8".', "table")
        path, others = self.folder / file, [name for name, each in self.spec.reviewers.items() if not each.table]
        text = self.references.read(path, limits.TABLE_BYTES)
        return read_table(os.path.normpath(path), text, [*group.match], bool(group.amount), others)

    def _add_entry(self, where: Where, key: str, spec: schema.Part) -> None:
        kinds = {kind.selector: kind for kind in KINDS if kind.section == where[0]}
        kind = kinds.get("") or kinds[schema.exactly_one(spec, list(kinds))]
        action = kind(key, spec, Place(self.spec, self.folder, self.references, self._load_agent))
        if _offered_as(action) == key:
            self._check_tool_name(key)
        self.flow.entries.append(
            Entry(
                action, {each.name: self.rules.policy(where, each, kind.can_take_turns) for each in action.subjects()}
            )
        )

    def _check_tool_name(self, name: str) -> None:
        server = name.partition(SEPARATOR)[0]
        if name in (USE_SKILL, SUBMIT, "reply"):
            raise Mistake(f'"{name}" is a name that the bot uses itself. Choose another.')
        if any(_offered_as(entry.action) == name for entry in self.flow.entries):
            raise Mistake(f'"{name}" is also the name of a tool. Rename one of them.')
        if SEPARATOR in name and server in self.spec.mcp:
            raise Mistake(f'"{name}" clashes with the tools of the MCP server {server}. Rename it.')

    def _load_agent(self, name: str, file: str) -> str:
        path = flow_file(self.folder / file)
        chain = (*self.above, self.flow.path.resolve())
        if path.resolve() in chain:
            names = " -> ".join(self.references.label(each) for each in (*chain, path.resolve()))
            raise Mistake(f"the hand-offs form a cycle: {names}. Remove one.", "flow")
        other = self.flow.handoffs[name] = _Loader(path, self.references, chain).load()
        if not other.has_agent:
            raise Mistake(f"{file} has no agent to hand off to. Give it instructions.", "flow")
        for key in sorted(
            other.spec.model_fields_set
            & {"locale", "time_zone", "working_hours", "auditors", "operators", "attachments"}
        ):
            if getattr(other.spec, key) != getattr(self.spec, key):
                raise Mistake(
                    f"{file} sets {key} differently, and only this flow's counts. Make them the same.", "flow"
                )
        return self.references.label(path.resolve())


def _offered_as(action: Kind) -> str | None:
    return action.name if isinstance(action, Performer) and not action.for_callers else None
