"""Checks a flow's callers: their keys, their callbacks, and what the gateway gives them."""

import base64
import binascii
from fnmatch import fnmatchcase

from flows.actions.http import expand_endpoint
from flows.actions.mcp import SEPARATOR, McpServer
from flows.config.errors import Mistake
from flows.config.references import References
from flows.config.schema import CallerSpec, exactly_one
from flows.loading.flow import GATEWAY_TOOLS, ApiCaller, Flow
from flows.text import nearest

_SHORTEST_KEY = 16
_LONGEST_HOLD = 3600


def add_caller(flow: Flow, name: str, spec: CallerSpec, references: References) -> None:
    """Raises Mistake."""
    exactly_one(spec, ["key", "entra"])
    key, clients = references.expand(spec.key or "", "key"), tuple(spec.entra.clients if spec.entra else ())
    if any({*other.clients} & {*clients} for other in flow.callers.values()):
        raise Mistake("another caller has the same client. Name it only once.", "entra")
    if clients and spec.requester:
        raise Mistake("whoever signs in is the requester. Remove this.", "requester")
    if spec.key and len(key) < _SHORTEST_KEY:
        raise Mistake(f"a key needs {_SHORTEST_KEY} characters or more. Try openssl rand -hex 32.", "key")
    if key and any(other.key == key for other in flow.callers.values()):
        raise Mistake("another caller has the same key. Give each its own.", "key")
    url = secret = ""
    if spec.callback:
        url, _ = expand_endpoint(spec.callback.url, {}, references, "callback")
        secret = references.expand(spec.callback.secret, "callback", "secret")
        try:
            base64.b64decode(secret.removeprefix("whsec_"), validate=True)
        except (binascii.Error, ValueError):
            message = "this must be whsec_ and base64. Make one with openssl rand -base64 32."
            raise Mistake(message, "callback", "secret") from None
    _check_for_the_gateway(flow, name, spec)
    flow.callers[name] = ApiCaller(
        key, url, secret, tuple(spec.tools or ()), spec.requester or "", spec.hold_for, clients
    )


def _check_for_the_gateway(flow: Flow, name: str, spec: CallerSpec) -> None:
    for key in sorted(spec.model_fields_set & {"requester", "hold_for"}) if not spec.tools else ():
        raise Mistake("this is for the MCP gateway, and the caller has no tools. Add tools, or remove this.", key)
    if spec.tools and spec.callback and not any(name in each.callers for each in flow.spec.external.values()):
        raise Mistake("only requests for external actions have callbacks. Remove this.", "callback")
    if spec.requester and "@" not in spec.requester:
        raise Mistake("this must be an e-mail address.", "requester")
    if spec.hold_for > _LONGEST_HOLD:
        raise Mistake("a call is held for an hour at most. The agent can wait again after that.", "hold_for")
    servers = [server + SEPARATOR for server in flow.spec.mcp]
    running = [entry.action for entry in flow.entries if isinstance(entry.action, McpServer)]
    for pattern in spec.tools or ():
        known = [tool for tool in flow.spec.tools if fnmatchcase(tool, pattern)]
        if not known and len(running) == len(servers) and not any(each.may_have(pattern) for each in running):
            remedy = nearest(pattern, [*flow.spec.tools, *(f"{server}*" for server in servers)])
            raise Mistake(f'"{pattern}" matches nothing under tools or mcp. {remedy}', "tools")
        for clash in (tool for tool in known if tool in GATEWAY_TOOLS):
            raise Mistake(f'"{clash}" is a name that the gateway uses itself. Rename that tool.', "tools")
