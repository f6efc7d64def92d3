"""A flow's files with everything masked that may hold a secret, so that they can go on record."""

import re
from collections.abc import Iterator

from ruamel.yaml import YAML
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

MASK = "(masked)"
_SECRET = r"[\w-]*(?:key|secret|password|token|authorization)"
_HOLDS_SECRETS = re.compile(rf"{_SECRET}|\w*headers|env", re.IGNORECASE)
_NAMES_ITS_KEYS = ("tools", "mcp", "reviewers", "callers", "external", "handoffs", "skills", "totals", "show", "match")
_FROM_THE_ENVIRONMENT = re.compile(r"((Bearer|Basic) )?\$\{\w+\}")
_URL_PARTS = re.compile(r"(://)[^\s/]+(?=@)|(://[^\s?\"']*\?)[^\s\"']+?(?=[,}\]]*(?:[\s\"']|$))")
_IN_A_COMMENT = re.compile(rf"(#.*?\b(?:{_SECRET}|headers|env|command)\b[\"']?\s*[:=] *)\S.*", re.IGNORECASE)


_BLOCK_IN_COMMENTS = re.compile(
    r"^([ \t]*#[ \t]*)(?:\w*headers|env):[ \t]*\n(?:\1[ \t]+.*\n?)+", re.IGNORECASE | re.MULTILINE
)


def without_secret_urls(text: str) -> str:
    """Masks each URL's user, password and query."""
    return _URL_PARTS.sub(lambda found: f"{found[1] or found[2]}{MASK}", text)


def masked_flow(text: str) -> str:
    """All else stays as it is written. So does a value that only names a variable of the environment."""
    spans = {
        (node.start_mark.index, node.end_mark.index) for node in _secrets(YAML(typ="safe", pure=True).compose(text))
    }
    for start, end in sorted(spans, reverse=True):
        text = text[:start] + MASK + "\n" * text[start:end].endswith("\n") + text[end:]
    text = _BLOCK_IN_COMMENTS.sub(lambda block: re.sub(r"(?<=:) +\S.*", f" {MASK}", block[0]), text)
    return _IN_A_COMMENT.sub(rf"\1{MASK}", without_secret_urls(text))


def _secrets(node: Node, is_secret: bool = False, has_names: bool = False) -> Iterator[Node]:
    """With `has_names`, its keys are the user's own, such as a tool that is called reset_password."""
    if isinstance(node, ScalarNode) and is_secret and not _FROM_THE_ENVIRONMENT.fullmatch(node.value):
        yield node
    for item in node.value if isinstance(node, SequenceNode) else ():
        yield from _secrets(item, is_secret)
    for key, value in node.value if isinstance(node, MappingNode) else ():
        name = "" if has_names else key.value
        if name == "command" and isinstance(value, SequenceNode):
            yield from (each for argument in value.value[1:] for each in _secrets(argument, True))
        elif name != "parameters":
            yield from _secrets(value, is_secret or bool(_HOLDS_SECRETS.fullmatch(name)), name in _NAMES_ITS_KEYS)
