"""The model's own reply, with bold, lists and code, and with no image, mention or link that hides its address."""

import re

_LINK = re.compile(r"!?\[([^\[\]\n]{0,500})\]\(([^\s()]{1,2000})\)")
_FORMATTING = re.compile(r"\*\*\S|`|^\s{0,8}(?:[-*]|[0-9]{1,3}\.) \S", re.MULTILINE)
_BREAK, _BLANK_LINE = re.compile(r"\n(?:[ \t]*\n)*"), "\n\n\u00a0\n\n"
_IN_A_LIST = re.compile(r" |(?:[-*]|[0-9]{1,3}\.) ")
# The start of any link, image, reference or tag. No parser is trusted to agree with Teams on where code ends.
_NOT_SAFE = re.compile(r"\]\s*\(|\]:|\]\[|<[A-Za-z/!?]|&#?\w+;")


def with_its_lines(text: str) -> str:
    """Teams shows one line feed as a space, and any more as one line break. A blank line needs something on it."""
    return _BREAK.sub(lambda found: "\n\n" if found[0] == "\n" else _BLANK_LINE, text)


def as_markdown(text: str) -> str | None:
    """None where it is better sent as plain text, in which everything is literal."""
    parts = re.split(r"(```.*?```|`[^`\n]*`)", text, flags=re.DOTALL)
    parts[::2] = [_BREAK.sub(_in_markdown, _LINK.sub(_spelled_out, prose)) for prose in parts[::2]]
    result = "".join(parts)
    return result if (_FORMATTING.search(text) or _LINK.search(text)) and not _NOT_SAFE.search(result) else None


def _in_markdown(found: re.Match[str]) -> str:
    """A table's rows stay together, and so do a list's items."""
    if found[0] == "\n":
        return "\n" if found.string[: found.start()].endswith("|") else "\n\n"
    return "\n\n" if _IN_A_LIST.match(found.string, found.end()) else _BLANK_LINE


def _spelled_out(link: re.Match[str]) -> str:
    label, address = link.groups()
    return address if label in ("", address) else f"{label} ({address})"
