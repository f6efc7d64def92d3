"""The model's own reply, with bold, lists and code, and with no image, mention or link that hides its address."""

import re

_LINK = re.compile(r"!?\[([^\[\]\n]{0,500})\]\(([^\s()]{1,2000})\)")
_FORMATTING = re.compile(r"\*\*\S|`|^\s{0,8}(?:[-*]|[0-9]{1,3}\.) \S", re.MULTILINE)
# The start of any link, image, reference or tag. No parser is trusted to agree with Teams on where code ends.
_NOT_SAFE = re.compile(r"\]\s*\(|\]:|\]\[|<[A-Za-z/!?]|&#?\w+;")


def as_markdown(text: str) -> str | None:
    """None where it is better sent as plain text, in which everything is literal."""
    parts = re.split(r"(```.*?```|`[^`\n]*`)", text, flags=re.DOTALL)
    parts[::2] = [re.sub(r"(?<![\n|])\n(?!\n)", "\n\n", _LINK.sub(_spelled_out, prose)) for prose in parts[::2]]
    result = "".join(parts)
    return result if (_FORMATTING.search(text) or _LINK.search(text)) and not _NOT_SAFE.search(result) else None


def _spelled_out(link: re.Match[str]) -> str:
    label, address = link.groups()
    return address if label in ("", address) else f"{label} ({address})"
