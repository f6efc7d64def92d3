"""A flow as the audit keeps it, and what differs between two of those."""

import difflib
import hashlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from flows.config.secrets import masked_flow, without_secret_urls
from flows.loading.flow import Flow
from flows.policy import report

Revision = Mapping[str, Any]


def on_record(flow: Flow) -> dict[str, Any]:
    flows = {flow.references.label(each.path.resolve()) for each in flow.family()}
    texts = {
        name: (masked_flow if name in flows else without_secret_urls)(text)
        for name, text in flow.references.texts.items()
    }
    digests = {name: hashlib.sha256(content).hexdigest() for name, content in flow.references.code.items()}
    return {"name": flow.name, "rules": report.sentences(flow), "texts": texts, "digests": digests}


def periods(revisions: Sequence[Revision]) -> list[dict[str, Any]]:
    """The last has no end."""
    ends = [*(each["at"] for each in revisions[1:]), ""]
    return [
        {"revision": each["revision"], "from": each["at"], "until": until, "name": each["name"], "flow": each["flow"]}
        for each, until in zip(revisions, ends, strict=False)
    ]


def differences(old: Revision, new: Revision) -> dict[str, list[str]]:
    """Lines that start with - were only in the old one, and those with + only in the new."""
    before, after = old.get("digests", {}), new.get("digests", {})
    return {
        "rules": [line for line in _lines(old.get("rules", []), new.get("rules", []), 0) if line[0] in "+-"],
        "code": [name for name in sorted({*before, *after}) if before.get(name) != after.get(name)],
        "text": [*_texts(old["texts"], new["texts"])],
    }


def _texts(old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[str]:
    for name in sorted({*old, *new}):
        if lines := _lines(old.get(name, "").splitlines(), new.get(name, "").splitlines(), 2):
            yield from [f"In {name}:", *lines]


def _lines(old: list[str], new: list[str], context: int) -> list[str]:
    lines = [*difflib.unified_diff(old, new, lineterm="", n=context)][2:]
    return [line if line.startswith("@@") else f"{line[0]} {line[1:]}" for line in lines]
