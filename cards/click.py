"""From the data of a click back to a typed answer. Whatever else it carries is ignored."""

import re

from flows import values
from flows.core.events import Click

_REQUEST = re.compile(r"([0-9a-f]{16})-([1-9][0-9]{0,5})")


def suggestion(data: object) -> str:
    """The message that a suggestion's button stands for, if that is what was clicked."""
    text = data.get("say") if isinstance(data, dict) and "request" not in data else None
    return text if isinstance(text, str) else ""


def read_click(data: object, verb: object = None) -> Click | None:
    """None if this is not one of a request's buttons."""
    if not isinstance(data, dict) or not (request := _REQUEST.fullmatch(str(data.get("request")))):
        return None
    verdict = verb or data.get("verb")
    if verdict not in ("approve", "reject", "changes"):
        return None
    given = {key: values.spelled(value) for key, value in data.items() if value is not None}
    inputs = {key.removeprefix("arg."): text for key, text in given.items() if key.startswith("arg.") or key == "draft"}
    return Click(
        run=request[1],
        call=int(request[2]),
        digest=given.get("digest", ""),
        verdict=verdict,
        comment=given.get("comment", ""),
        remember=given.get("remember") == "true",
        inputs=inputs,
        played=given.get("for", ""),
        revision=int(revision) if re.fullmatch(r"[0-9]{1,9}", revision := given.get("revision", "")) else 0,
        confirmed=tuple(key.removeprefix("emptied.") for key in given if key.startswith("emptied.")),
    )
