"""A table of reviewers: which row fits a call, and whether two could tie."""

import bisect
import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal

ANY = "*"
NO_FLOOR, NO_CEILING = Decimal("-Infinity"), Decimal("Infinity")
Key = tuple[str, ...]


@dataclass(frozen=True)
class Row:
    line: int
    key: Key
    over: Decimal
    up_to: Decimal
    approvers: tuple[str, ...]


class Table:
    def __init__(self, file: str, columns: Sequence[str], rows: Sequence[Row]) -> None:
        self.file, self.columns, self.rows = file, columns, rows
        self._by_key: dict[Key, list[Row]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: (row.up_to, row.line)):
            self._by_key[row.key].append(row)
        self._patterns = sorted({_pattern(key) for key in self._by_key}, key=lambda each: (sum(each), each))

    def row_for(self, key: Key, amount: Decimal, fewer_stars_than: int = 99) -> Row | None:
        """Of the rows that fit, the one with the fewest stars."""
        for pattern in (each for each in self._patterns if sum(each) < fewer_stars_than):
            rows = self._by_key.get(_masked(key, pattern), [])
            at = bisect.bisect_left(rows, amount, key=lambda row: row.up_to)
            if at < len(rows) and rows[at].over < amount:
                return rows[at]
        return None

    def ties(self) -> Iterator[tuple[Row, Row]]:
        for rows in self._by_key.values():
            yield from ((one, two) for one, two in itertools.pairwise(rows) if two.over < one.up_to)
        for first, second in itertools.combinations(self._patterns, 2):
            if sum(first) == sum(second):
                yield from (pair for pair in self._crossing(first, second) if not self._is_settled(*pair))

    def _crossing(self, *patterns: tuple[bool, ...]) -> Iterator[tuple[Row, Row]]:
        """Rows such as (office, *) and (*, Berlin), whose amounts overlap."""
        either, meeting = tuple(map(any, zip(*patterns, strict=True))), defaultdict(list)
        for row in (row for row in self.rows if _pattern(row.key) in patterns):
            meeting[_masked(row.key, either)].append(row)
        for rows in meeting.values():
            begun: list[list[Row]] = [[], []]
            for row in sorted(rows, key=lambda row: row.over):
                side = patterns.index(_pattern(row.key))
                begun[1 - side] = [other for other in begun[1 - side] if other.up_to > row.over]
                yield from ((other, row) for other in begun[1 - side])
                begun[side].append(row)

    def _is_settled(self, one: Row, two: Row) -> bool:
        """Rows with fewer stars take every call that fits both."""
        key = tuple(b if a == ANY else a for a, b in zip(one.key, two.key, strict=True))
        amount, floor = min(one.up_to, two.up_to), max(one.over, two.over)
        while amount > floor and (row := self.row_for(key, amount, one.key.count(ANY))):
            amount = row.over
        return amount <= floor

    def gaps(self) -> Iterator[tuple[Row, Decimal, Decimal]]:
        """Amounts that lie between two rows of one key, or that no row at all takes. Each with a row beside it."""
        for key, rows in self._by_key.items():
            yield from ((two, one.up_to, two.over) for one, two in itertools.pairwise(rows) if one.up_to < two.over)
            if rows[0].over > 0 and not self.row_for(key, rows[0].over):
                yield rows[0], Decimal(0), rows[0].over
            if not self.row_for(key, NO_CEILING):
                yield rows[-1], rows[-1].up_to, NO_CEILING


def _pattern(key: Key) -> tuple[bool, ...]:
    return tuple(part == ANY for part in key)


def _masked(key: Key, pattern: tuple[bool, ...]) -> Key:
    return tuple(ANY if is_any else part for part, is_any in zip(key, pattern, strict=True))
