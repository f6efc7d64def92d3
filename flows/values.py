"""JSON whose numbers keep their exact decimal value, from the model to the tool."""

import decimal
import hashlib
import json
from collections.abc import Callable, Iterator
from decimal import Decimal
from enum import Enum
from itertools import islice
from typing import Any

import msgspec
from pydantic_core import to_jsonable_python

from flows import limits

Args = dict[str, Any]
EXACT = decimal.Context(prec=200, traps=[decimal.Inexact])

_ENCODER = msgspec.json.Encoder(decimal_format="number")
_SORTING_ENCODER = msgspec.json.Encoder(decimal_format="number", order="sorted")


def _once_each(pairs: list[tuple[str, Any]]) -> Args:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError("an object has the same key twice")
    return found


_DECODER = json.JSONDecoder(parse_float=Decimal, parse_constant=Decimal, object_pairs_hook=_once_each)


def dumps(value: object) -> str:
    return _ENCODER.encode(value).decode()


def canonical(value: object) -> str:
    """The one spelling of a value, whatever the order of its keys."""
    return _SORTING_ENCODER.encode(value).decode()


def loads(text: str) -> Any:
    """Read JSON that this program wrote."""
    return _DECODER.decode(text)


def parse(text: str) -> Any:
    """Read JSON from outside. Raises ValueError, with the cause, for what is broken or past a limit."""
    if len(text) > limits.ARGUMENT_CHARS:
        raise ValueError(f"it is longer than {limits.ARGUMENT_CHARS:,} characters")
    try:
        return plain(loads(text))
    except RecursionError:
        raise ValueError(f"it is nested more than {limits.NESTING} deep") from None
    except ArithmeticError:
        raise ValueError(f"a number has more than {limits.NUMBER_DIGITS} digits") from None


class Room:
    """How much a look-up may return. It is used up as the result is read, so that a huge one is refused early."""

    def __init__(self, chars: int) -> None:
        self._most, self._used = chars, 0

    def take(self, value: object) -> None:
        if isinstance(value, dict | list | tuple | set | frozenset) and len(value) > limits.LOOKED_UP_ITEMS:
            raise ValueError(f"it has more than {limits.LOOKED_UP_ITEMS:,} items")
        self._used += 2 + (len(value) if isinstance(value, str | bytes) else 0)
        if self._used > self._most:
            raise ValueError(f"it is longer than {self._most:,} characters")


def plain(value: object, depth: int = 0, room: Room | None = None) -> Any:
    """Reduce a Python value to JSON's types, with fractions as Decimals written out in full."""
    if depth > limits.NESTING:
        raise ValueError(f"it is nested more than {limits.NESTING} deep")
    if room:
        room.take(value)
    kind = type(value)
    if value is None or kind is bool:
        return value
    match value:
        case int() if kind is int:
            if abs(value) >= 10**limits.NUMBER_DIGITS:
                raise ValueError(f"a number has more than {limits.NUMBER_DIGITS} digits")
            return value
        case str() if kind is str:
            value.encode()  # Half a surrogate pair could be neither stored nor shown.
            return value
        case Enum():
            return plain(value.value, depth, room)
        case float() | Decimal():
            return _exact(Decimal(str(value)))
        case dict():
            return {str(plain(key, 0, room)): plain(item, depth + 1, room) for key, item in value.items()}
        case list() | tuple():
            return [plain(item, depth + 1, room) for item in value]
        case set() | frozenset():
            return sorted((plain(item, depth + 1, room) for item in value), key=canonical)
        case Iterator():
            items = [plain(item, depth + 1, room) for item in islice(value, limits.LOOKED_UP_ITEMS + 1)]
            if len(items) > limits.LOOKED_UP_ITEMS:
                raise ValueError(f"it has more than {limits.LOOKED_UP_ITEMS:,} items")
            return items
        case _:
            return plain(to_jsonable_python(value), depth + 1, room)


def _exact(number: Decimal) -> Decimal:
    if not number.is_finite():
        raise ValueError(f"{number} is not a number")
    if max(abs(number.adjusted()), len(number.as_tuple().digits)) > limits.NUMBER_DIGITS:
        raise ValueError(f"a number has more than {limits.NUMBER_DIGITS} digits")
    return Decimal(format(number, "f"))


def spelled(value: object) -> str:
    """A value as a person reads it: text as it is, anything else as JSON."""
    if isinstance(value, Decimal):
        return format(value, "f")
    return value if isinstance(value, str) else dumps(value)


def is_empty(value: object) -> bool:
    return value is None or value in ("", [], {})


def at(value: Any, path: str) -> Any:
    """The value at a path such as args.amount, or None."""
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return value


def leaves(value: object) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from leaves(item)
    else:
        yield value


def map_leaves(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, change) for item in value]
    return change(value)


def digest(*parts: object, length: int = 32) -> str:
    return hashlib.sha256(canonical(parts).encode()).hexdigest()[:length]
