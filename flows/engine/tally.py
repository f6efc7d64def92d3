"""Works out a call's totals. A tally serves one commit, which fails if a total that it has read changes first."""

import asyncio
import time
import unicodedata
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from flows import values
from flows.core.judgement import Share
from flows.messages import reasons
from flows.store.totals import EXACT, Reading, Totals

Shares = Mapping[str, Share]


class NoValue(Exception):
    """A `sum` or a `per` has nothing to go by."""


class Tally:
    def __init__(self, totals: Totals | None) -> None:
        """Without a store, each call is the only one."""
        self._totals = totals
        self._readings: dict[str, asyncio.Future[Reading]] = {}
        self._moves: dict[int, tuple[Shares, Shares]] = {}  # By call: what it counted, and what it is about to.

    @property
    def reads(self) -> list[Reading]:
        return [reading.result() for reading in self._readings.values() if reading.done() and not reading.cancelled()]

    async def key(self, *parts: object) -> str:
        return await self._totals.key(*parts) if self._totals else values.digest(*parts)

    async def count(self, call: int, old: Shares, new: Shares) -> values.Args:
        """Each of the `new` totals, with this call at the back of the line in place of its `old` shares."""
        sums = {name: await self._stored_sum(share) for name, share in new.items()}
        self._moves[call] = old, new
        for name, wanted in new.items():
            for moves in self._moves.values():
                for sign, shares in zip((-1, 1), moves, strict=True):
                    for share in (each for each in shares.values() if each.key == wanted.key):
                        sums[name] = EXACT.fma(Decimal(share.amount), sign, sums[name])
        return {name: int(total) if total.as_tuple().exponent == 0 else total for name, total in sums.items()}

    def leave_out(self, call: int) -> None:
        """It has turned out not to count."""
        self._moves.pop(call, None)

    async def _stored_sum(self, share: Share) -> Decimal:
        if not self._totals:
            return Decimal(0)
        if share.key not in self._readings:
            self._readings[share.key] = asyncio.ensure_future(self._totals.read(share, time.time()))
        return (await self._readings[share.key]).sum


def value_at(path: str, scope: values.Args) -> Any:
    """Raises NoValue."""
    value: Any = scope
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    if value is None or (isinstance(value, str) and not value.strip()):
        raise NoValue(reasons.NO_VALUE.format(path=path))
    return value


def amount_at(path: str | None, scope: values.Args) -> str:
    """Without a path it counts calls. A negative amount would make room for others, so it counts as zero."""
    amount = value_at(path, scope) if path else 1
    if type(amount) not in (int, Decimal):
        raise NoValue(reasons.NOT_AN_AMOUNT.format(path=path))
    return values.spelled(max(amount, 0))


def comparable(value: object) -> object:
    """Text without its case and surrounding spaces, and a number as the text of its shortest spelling."""

    def leaf(each: object) -> object:
        if isinstance(each, str):
            return unicodedata.normalize("NFKC", each).strip().casefold()
        return values.spelled(EXACT.normalize(each) if isinstance(each, Decimal) else each)

    return values.map_leaves(value, leaf)
