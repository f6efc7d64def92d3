"""Every kind of action, in the order that a flow's entries are loaded and listed."""

from flows.actions import draft, external, handoff, http, mcp, python, skill, voice
from flows.actions.base import Kind

KINDS: tuple[type[Kind], ...] = (
    python.PythonTool,
    http.HttpTool,
    handoff.Handoff,
    voice.Voice,
    mcp.McpServer,
    skill.Skill,
    external.External,
    draft.Draft,
)
