"""What a call adds to its totals, and which key it takes turns on."""

from collections.abc import Awaitable, Callable, Mapping
from decimal import Decimal
from typing import Any

from flows import values
from flows.core.model.evaluation import TotalEntry
from flows.messages import reasons
from flows.policy.errors import NoValue
from flows.text import folded

TotalEntries = Mapping[str, TotalEntry]
Count = Callable[[TotalEntries], Awaitable[values.Args]]  # The totals of a call with these entries.
Key = Callable[..., Awaitable[str]]  # The name under which a total or a queue is kept, from what it is per.


async def unkeyed(*parts: object) -> str:
    """A key for what is never stored."""
    return values.digest(*parts)


def value_at(path: str, scope: values.Args) -> Any:
    """Raises NoValue."""
    if (value := values.at(scope, path)) is None or (isinstance(value, str) and not comparable(value)):
        raise NoValue(reasons.NO_VALUE.format(path=path))
    return value


def amount_at(path: str | None, scope: values.Args) -> str:
    """Without a path it counts calls. A negative amount would make room for others, so it counts as zero."""
    amount = value_at(path, scope) if path else 1
    if type(amount) not in (int, Decimal):
        raise NoValue(reasons.NOT_AN_AMOUNT.format(path=path))
    return values.spelled(max(amount, 0))


def comparable(value: object) -> object:
    """Text without its case, surrounding spaces and invisible characters. A number as its shortest spelling."""

    def leaf(each: object) -> object:
        if isinstance(each, str):
            return folded(each)
        return values.spelled(values.EXACT.normalize(each) if isinstance(each, Decimal) else each)

    return values.map_leaves(value, leaf)
