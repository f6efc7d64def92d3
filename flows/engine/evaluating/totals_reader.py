"""Works out a call's totals. A reader serves one commit, which fails if a total that it has read changes first."""

import asyncio
import time
from decimal import Decimal

from flows import values
from flows.core.model.evaluation import TotalEntry
from flows.policy.totals import TotalEntries, unkeyed
from flows.store.runs.totals import Reading, Totals
from flows.values import EXACT


class TotalsReader:
    def __init__(self, totals: Totals | None) -> None:
        """Without a store, each call is the only one."""
        self._totals = totals
        self._readings: dict[str, asyncio.Future[Reading]] = {}
        self._moves: dict[int, tuple[TotalEntries, TotalEntries]] = {}  # By call: what it counted, and is about to.

    @property
    def reads(self) -> list[Reading]:
        return [reading.result() for reading in self._readings.values() if reading.done() and not reading.cancelled()]

    async def key(self, *parts: object) -> str:
        return await self._totals.key(*parts) if self._totals else await unkeyed(*parts)

    async def count(self, call: int, old: TotalEntries, new: TotalEntries) -> values.Args:
        """Each of the `new` totals, with this call at the back of the queue in place of its `old` entries."""
        sums = dict.fromkeys(new, Decimal(0))
        for name, wanted in new.items():
            for key in (wanted.key, *wanted.also):
                sums[name] = EXACT.add(sums[name], await self._stored_sum(wanted.but(key=key)))
        self._moves[call] = old, new
        for name, wanted in new.items():
            for moves in self._moves.values():
                for sign, total_entries in zip((-1, 1), moves, strict=True):
                    for entry in (each for each in total_entries.values() if each.key in (wanted.key, *wanted.also)):
                        sums[name] = EXACT.fma(Decimal(entry.amount), sign, sums[name])
        return {name: int(total) if total.as_tuple().exponent == 0 else total for name, total in sums.items()}

    def leave_out(self, call: int) -> None:
        """It has turned out not to count."""
        self._moves.pop(call, None)

    async def _stored_sum(self, entry: TotalEntry) -> Decimal:
        if not self._totals:
            return Decimal(0)
        if entry.key not in self._readings:
            self._readings[entry.key] = asyncio.ensure_future(self._totals.read(entry, time.time()))
        return (await self._readings[entry.key]).sum
