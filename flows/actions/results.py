"""A tool's result as JSON for the model. The action has happened, so nothing in its result makes it a failure."""

import dataclasses
import numbers
from collections.abc import Iterable, Iterator
from decimal import Decimal
from enum import Enum
from ipaddress import IPv4Network, IPv6Network
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from flows import limits, values
from flows.core.model.run import Outcome
from flows.text import clip

_WRITTEN_AS_TEXT = (str, bytes, bytearray, Enum, type, IPv4Network, IPv6Network)  # Although they can be iterated.


class ResultWriter:
    """Reads no more of a result than fits. One thread writes, and another can close it at any moment."""

    def __init__(self) -> None:
        self.begun = False
        self._parts: list[str] = []
        self._closed = False
        self._why_cut = "The result was cut here, because the rest did not come within the tool's timeout."

    def write(self, result: object) -> None:
        self.begun, room = True, limits.RESULT_CHARS
        try:
            for part in _json(result, 0):
                self._parts.append(part)
                if (room := room - len(part)) < 0:
                    self._why_cut = f"The result was cut to its first {limits.RESULT_CHARS:,} characters."
                if room < 0 or self._closed:
                    return
        except BaseException as error:  # From a generator, say.
            self._why_cut = f"The result was cut here, because reading the rest raised {type(error).__name__}."
        else:
            self._why_cut = ""

    def close(self) -> Outcome:
        why_cut, self._closed = self._why_cut, True
        text = "".join(self._parts)
        detail = values.dumps({"note": why_cut, "start": clip(text, limits.RESULT_CHARS)}) if why_cut else text
        return Outcome(status="ran", detail=detail)


def ran(result: object) -> Outcome:
    writer = ResultWriter()
    writer.write(result)
    return writer.close()


def failed(reason: str) -> Outcome:
    return Outcome(status="failed", detail=_storable(clip(reason, 2000)))


def _json(value: Any, depth: int) -> Iterator[str]:
    if isinstance(value, BaseModel):
        value = value.model_dump(by_alias=True)
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, _WRITTEN_AS_TEXT) or not isinstance(value, Iterable):
        yield _leaf(value)
    elif depth >= limits.NESTING:
        yield values.dumps("(nested too deep)")
    elif hasattr(value, "keys"):  # Also a database's row, and a data frame.
        yield "{"
        seen: set[str] = set()
        for key in value.keys():  # noqa: SIM118
            name = _leaf(key)
            if (name := name if name.startswith('"') else values.dumps(name)) not in seen:
                yield f"{',' if seen else ''}{name}:"
                yield from _json(value[key], depth + 1)  # type: ignore[index]
            seen.add(name)
        yield "}"
    else:
        yield "["
        for index, item in enumerate(value):
            if index:
                yield ","
            yield from _json(item, depth + 1)
        yield "]"


def _leaf(value: object) -> str:
    if isinstance(value, str) and not isinstance(value, Enum):
        return values.dumps(_storable(value[: limits.RESULT_CHARS + 1]))
    if isinstance(value, numbers.Real) and not isinstance(value, int | Enum):  # NumPy's numbers.
        value = int(value) if isinstance(value, numbers.Integral) else float(value)
    try:
        if isinstance(value, bytes | bytearray):
            return _leaf(to_jsonable_python(value[: 4 * limits.RESULT_CHARS]))
        return values.dumps(values.plain(value))
    except Exception:
        is_number = isinstance(value, float | Decimal)  # Not finite, or very long.
        return values.dumps(str(value) if is_number else f"(a {type(value).__name__}, which cannot be written as JSON)")


def _storable(text: str) -> str:
    """Half a surrogate pair could be neither stored nor shown."""
    return text.encode(errors="replace").decode()
