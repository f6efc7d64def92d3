"""Loads a flow file and all that it refers to. Any fault refuses the whole flow."""

import base64
import binascii
import inspect
import os
from pathlib import Path

from flows import limits
from flows.actions.base import Performer
from flows.actions.draft import SUBMIT, Draft
from flows.actions.external import External
from flows.actions.handoff import Handoff
from flows.actions.http import HttpTool, expand_endpoint, voice_handoff
from flows.actions.mcp import SEPARATOR, McpServer
from flows.actions.python import PythonTool
from flows.actions.schemas import argument_types
from flows.actions.skill import USE_SKILL, Skill
from flows.spec import schema
from flows.spec.document import Document
from flows.spec.faults import Fault, Faults, Mistake, Where, read_text
from flows.spec.flow import ApiCaller, Connection, Flow, Group, Tool
from flows.spec.rules import AUTO, REQUESTER, RuleBook, Subject
from flows.spec.sources import Sources
from flows.spec.validate import validate
from flows.text import nearest

_SHORTEST_KEY = 16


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


def load_flow(path: Path, files: set[Path] | None = None) -> Flow:
    """Raises Faults. Every file that was read, or looked for, is added to `files`."""
    path = flow_file(path)
    sources = Sources(path.resolve().parent, set() if files is None else files)
    try:
        flow = _Loader(path, sources, ()).load()
    except Mistake as mistake:
        raise Faults([Fault(str(path), 0, str(mistake))]) from None
    flow.digest = sources.digest()
    return flow


class _Loader:
    def __init__(self, path: Path, sources: Sources, above: tuple[Path, ...]) -> None:
        self.sources = sources
        self.above = above
        self.document = Document(os.path.normpath(path), sources.read(path))
        self.spec = validate(self.document)
        self.folder = path.parent
        self.flow = Flow(path, self.spec, {})
        self.rules = RuleBook(self.flow, self.document, sources)

    def load(self) -> Flow:
        spec, at = self.spec, self.document.at
        for name, group in spec.reviewers.items():
            with at("reviewers", name):
                self._add_group(name, group)
        for name, tool in spec.tools.items():
            with at("tools", name):
                self._add(("tools", name), tool, self._tool(name, tool))
        for name, handoff in spec.handoffs.items():
            with at("handoffs", name):
                self._add(("handoffs", name), handoff, self._handoff(name, handoff))
        for name, server in spec.mcp.items():
            with at("mcp", name):
                self._add_server(name, server)
        for name, skill in spec.skills.items():
            with at("skills", name):
                performer = Skill(name, self.folder / skill.path, self.sources)
                self.flow.skills[name] = self._governed(("skills", name), skill, performer)
        if review := spec.reply_review:
            subject = Subject(("reply_review",), review, {"draft": ["string"]})
            self.flow.draft = Tool(Draft(spec.name), self.rules.policy(subject, "ask", review))
        for name, caller in spec.callers.items():
            with at("callers", name):
                self._add_caller(name, caller)
        for name, action in spec.external.items():
            with at("external", name):
                self._add_external(name, action)
        self._check_whole()
        if self.document.faults:
            raise Faults(self.document.faults)
        return self.flow

    def _check_whole(self) -> None:
        spec, at = self.spec, self.document.at
        only_api = spec.external and not (spec.tools or spec.mcp or spec.handoffs or spec.skills or spec.reply_review)
        if not only_api and "instructions" not in self.document.data:
            self.document.mistake((), '"instructions" is missing. Add it: it tells the agent its job.')
        with at("human_in_the_loop", "to"):
            self.rules.check_names(spec.human_in_the_loop.to or [], (REQUESTER, AUTO))
        with at("requesters"):
            self.rules.check_names(spec.requesters or [])
            for name in spec.requesters or ():
                if name in spec.reviewers and spec.reviewers[name].python:
                    raise Mistake(f"{name} is computed for each call, so it cannot say who may chat. List people.")

    def _add_group(self, name: str, group: schema.GroupSpec) -> None:
        if name in (REQUESTER, AUTO):
            raise Mistake(f'"{name}" has a meaning of its own in to:. Give the group another name.')
        _exactly_one(group, "members", "python")
        function = self.sources.function(self.folder, group.python, name) if group.python else None
        if function and not {*inspect.signature(function.call).parameters} <= {"requester", "args"}:
            raise Mistake(f"{function.label} may only take requester and args. Rename its parameters.", "python")
        members = tuple(dict.fromkeys(group.members or ()))
        self.flow.groups[name] = Group(members, function, group.description or "", group.channel or "")

    def _tool(self, name: str, tool: schema.ToolSpec) -> Performer:
        _exactly_one(tool, "python", "http")
        if tool.http:
            return HttpTool(name, tool.http, tool.description or "", tool.parameters, tool, self.sources)
        if tool.parameters is not None:
            raise Mistake("a Python tool takes its parameters from its type hints. Remove this.", "parameters")
        return PythonTool(name, self.sources.function(self.folder, tool.python or "", name), tool)

    def _handoff(self, name: str, handoff: schema.HandoffSpec) -> Performer:
        _exactly_one(handoff, "flow", "voice")
        if handoff.voice:
            return voice_handoff(name, handoff.voice, handoff, self.sources)
        for key in sorted(handoff.model_fields_set & {"timeout", "retry_safe"}):
            raise Mistake(f"{key} belongs on the other flow's tools. Remove it here.", key)
        path = flow_file(self.folder / (handoff.flow or ""))
        chain = (*self.above, self.flow.path.resolve())
        if path.resolve() in chain:
            names = " -> ".join(self.sources.label(each) for each in (*chain, path.resolve()))
            raise Mistake(f"the hand-offs form a cycle: {names}. Remove one.", "flow")
        other = self.flow.handoffs[name] = _Loader(path, self.sources, chain).load()
        if not other.has_agent:
            raise Mistake(f"{handoff.flow} has no agent to hand off to. Give it instructions.", "flow")
        return Handoff(name, handoff.description, self.sources.label(path.resolve()))

    def _governed(self, where: Where, governed: schema.Governed, performer: Performer) -> Tool:
        return Tool(performer, self.rules.policy(Subject(where, governed, argument_types(performer.offer.schema))))

    def _add(self, where: Where, governed: schema.Governed, performer: Performer) -> None:
        name = performer.name
        server = name.partition(SEPARATOR)[0]
        if name in self.flow.tools:
            raise Mistake(f'"{name}" is also the name of a tool. Rename one of them.')
        if name in (USE_SKILL, SUBMIT, "reply"):
            raise Mistake(f'"{name}" is a name that the bot uses itself. Choose another.')
        if SEPARATOR in name and server in self.spec.mcp:
            raise Mistake(f'"{name}" clashes with the tools of the MCP server {server}. Rename it.')
        self.flow.tools[name] = self._governed(where, governed, performer)

    def _add_server(self, name: str, server: schema.McpSpec) -> None:
        if SEPARATOR in name or name.endswith("_") or len(name) > 32:
            raise Mistake("a server's name has up to 32 characters, no __ and no _ at its end. Rename it.")
        _exactly_one(server, "command", "url")
        if (unused := "headers" if server.command else "env") in server.model_fields_set:
            raise Mistake("env goes with command, and headers with url. Remove it.", unused)
        overrides = {}
        for tool, own in server.tools.items():
            inherited = schema.Performed.model_fields.keys() - own.model_fields_set
            if own.approval or own.risk:
                inherited -= {"approval", "risk"}
            settings = own.model_copy(update={key: getattr(server, key) for key in inherited})
            where = ("mcp", name, "tools", tool) if own.approval or own.risk else ("mcp", name)
            overrides[tool] = settings, self.rules.policy(Subject(where, settings, None))
        policy = self.rules.policy(Subject(("mcp", name), server, None))
        self.flow.connections[name] = Connection(
            McpServer(name, server, self.folder, self.sources), server, policy, overrides
        )

    def _add_caller(self, name: str, caller: schema.CallerSpec) -> None:
        key = self.sources.expand(caller.key, "key")
        if len(key) < _SHORTEST_KEY:
            raise Mistake(f"a key needs {_SHORTEST_KEY} characters or more. Try openssl rand -hex 32.", "key")
        if any(other.key == key for other in self.flow.callers.values()):
            raise Mistake("another caller has the same key. Give each its own.", "key")
        url = secret = ""
        if caller.callback:
            url, _ = expand_endpoint(caller.callback.url, {}, self.sources, "callback")
            secret = self.sources.expand(caller.callback.secret, "callback", "secret")
            try:
                base64.b64decode(secret.removeprefix("whsec_"), validate=True)
            except (binascii.Error, ValueError):
                message = "this must be whsec_ and base64. Make one with openssl rand -base64 32."
                raise Mistake(message, "callback", "secret") from None
        self.flow.callers[name] = ApiCaller(key, url, secret)

    def _add_external(self, name: str, action: schema.ExternalSpec) -> None:
        for caller in action.callers:
            if caller not in self.spec.callers:
                raise Mistake(f'there is no caller "{caller}". {nearest(caller, self.spec.callers)}', "callers")
        self.flow.external[name] = self._governed(("external", name), action, External(name, action.parameters))


def _exactly_one(part: schema.Part, first: str, second: str) -> None:
    if (getattr(part, first) is None) == (getattr(part, second) is None):
        raise Mistake(f"it needs either {first}: or {second}:. Set exactly one.")
