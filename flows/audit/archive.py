"""The archive: the chain in SQL, with a row for each call and what finds and counts those rows."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, Select, Table, bindparam, delete, insert, select, tuple_, update

from flows import values
from flows.audit import insights, tables
from flows.audit.calls import Row, folded
from flows.audit.database import Database
from flows.audit.entries import Entry
from flows.audit.search import LAST, Search, key_of, terms_of

_calls, _entries, _terms, _counts = tables.calls.c, tables.entries.c, tables.terms.c, tables.counts.c
_COUNT = (_counts.day, _counts.kind, _counts.name, _counts.bucket)


@dataclass(frozen=True)
class Head:
    first: str  # The hash of entry 1, which tells one store's chain from another's.
    seq: int
    hash: str
    cursor: str  # How far Redis's stream has been copied.


class Archive:
    """Every method raises ArchiveError."""

    def __init__(self, url: str) -> None:
        self._database = Database(url)
        self.close = self._database.close

    async def _read(self, query: Any) -> Sequence[Any]:
        return await self._database.run(lambda connection: connection.execute(query).all())

    async def head(self) -> Head:
        return Head(*(await self._read(select(tables.head)))[0][1:])

    async def lines(self, after: int, up_to: int) -> list[str]:
        query = select(_entries.line).where(_entries.seq > after, _entries.seq <= up_to).order_by(_entries.seq)
        return [line for (line,) in await self._read(query)]

    async def entries_of(self, run_id: str, up_to: int) -> list[Entry]:
        found = await self._read(select(_entries.seq, _entries.line).where(_entries.run == run_id))
        return [values.loads(line) for seq, line in sorted(found) if seq <= up_to]

    async def find(self, search: Search, before: int, most: int) -> list[Row]:
        """The newest first, from below the key `before`."""
        found, size = list[Row](), most
        while True:
            page = await self._with_its_terms(search, before, size)
            found += filter(search.takes, page)
            if len(found) >= most or len(page) < size:
                return found[:most]
            before, size = key_of(page[-1]), max(most, 500)

    async def _with_its_terms(self, search: Search, before: int, most: int) -> list[Row]:
        (first, end), terms = search.keys(), search.terms()
        end = min(end, before, LAST)
        if not terms:
            keys = select(_calls.key).where(_calls.key >= first, _calls.key < end).order_by(_calls.key.desc())
        else:
            rarest, *others = await self._rarest_first(terms, first, end)
            keys, other = _keys_with(rarest, first, end), tables.terms.alias().c
            for term in others:  # Not EXISTS, which PostgreSQL may turn into a join that reads all of a common term.
                has_it = select(other.key).where(other.term == term, other.key == _terms.key).scalar_subquery()
                keys = keys.where(has_it.is_not(None))
        query = select(_calls.row).where(_calls.key.in_(keys.limit(most).correlate(None))).order_by(_calls.key.desc())
        return [values.loads(row) for (row,) in await self._read(query)]

    async def _rarest_first(self, terms: list[int], first: int, end: int) -> list[int]:
        """The further back a term's hundredth call lies, the rarer the term is."""
        if len(terms) == 1:
            return terms
        probes = (_keys_with(term, first, end).offset(100).limit(1).scalar_subquery() for term in terms)
        (found,) = await self._read(select(*probes))
        return [term for _, term in sorted((key or 0, term) for key, term in zip(found, terms, strict=True))]

    async def insights(self, since_day: str) -> dict[str, Any]:
        found = await self._read(select(*_COUNT, _counts.calls).where(_counts.day >= since_day))
        return insights.summary((tuple(count), calls) for *count, calls in found)

    async def append(self, before: Head, lines: Sequence[str], cursor: str) -> Head | None:
        """None, with nothing written, if someone else has appended since `before`."""

        def write(connection: Connection) -> Head | None:
            entries = [values.loads(line) for line in lines]
            after = Head(before.first or entries[0]["hash"], entries[-1]["seq"], entries[-1]["hash"], cursor)
            moved = update(tables.head).where(tables.head.c.seq == before.seq).values(vars(after))
            if not connection.execute(moved).rowcount:
                return None
            new = [(each["seq"], each.get("run", ""), line) for each, line in zip(entries, lines, strict=True)]
            _insert(connection, tables.entries, new)
            old = _rows_of(connection, entries)
            _replace_rows(connection, old, _folded(old, entries))
            return after

        return await self._database.run(write)

    async def rewrite(self, seqs: Sequence[int], change: Callable[[str], str]) -> None:
        """Changes these entries, and works out their runs' rows afresh."""

        def write(connection: Connection) -> None:
            connection.execute(update(tables.head).values(id=1))
            found = connection.execute(select(tables.entries).where(_entries.seq.in_(seqs))).all()
            changed = [{"number": seq, "line": change(line)} for seq, _, line in found]
            connection.execute(update(tables.entries).where(_entries.seq == bindparam("number")), changed)
            runs = select(_entries.line).where(_entries.run.in_({run for _, run, _ in found if run}))
            entries = [values.loads(line) for line in connection.scalars(runs.order_by(_entries.seq))]
            old, new = _rows_of(connection, entries), _folded({}, entries)
            for key, row in old.items():  # Format 2 also made terms of a crowd.
                _delete_terms(connection, {(term, key) for term in terms_of(row, math.inf) - terms_of(row)})
            _replace_rows(connection, old, new)

        await self._database.run(write)


def _keys_with(term: int, first: int, end: int) -> Select[Any]:
    """The newest first."""
    within = _terms.term == term, _terms.key >= first, _terms.key < end
    return select(_terms.key).where(*within).order_by(_terms.key.desc())


def _insert(connection: Connection, table: Table, rows: Iterable[Sequence[object]]) -> None:
    names = table.columns.keys()
    if named := [dict(zip(names, row, strict=True)) for row in rows]:
        # RETURNING makes SQLAlchemy send many rows in one statement.
        connection.execute(insert(table).returning(*table.primary_key), named)


def _rows_of(connection: Connection, entries: Iterable[Entry]) -> dict[int, Row]:
    requests = {entry["request"] for entry in entries if "request" in entry}
    found = connection.execute(select(_calls.key, _calls.row).where(_calls.request.in_(requests)))
    return {key: values.loads(row) for key, row in sorted(found)}


def _folded(rows: dict[int, Row], entries: Iterable[Entry]) -> dict[int, Row]:
    rows, latest = dict(rows), {row["request"]: row for row in rows.values()}
    for entry in entries:
        if "request" in entry and (row := folded(latest.get(entry["request"]), entry)):
            rows[key_of(row)] = latest[row["request"]] = row
    return rows


def _delete_terms(connection: Connection, terms: set[tuple[int, int]]) -> None:
    if gone := [{"term": term, "key": key} for term, key in terms]:
        each = delete(tables.terms).where(_terms.term == bindparam("term"), _terms.key == bindparam("key"))
        connection.execute(each, gone)


def _replace_rows(connection: Connection, old: dict[int, Row], new: dict[int, Row]) -> None:
    changed = [key for key, row in new.items() if row != old.get(key)]
    before, after = ({key: rows[key] for key in changed if key in rows} for rows in (old, new))
    connection.execute(delete(tables.calls).where(_calls.key.in_(before)))
    _insert(connection, tables.calls, ((key, row["request"], values.dumps(row)) for key, row in after.items()))
    had, has = ({(term, key) for key, row in rows.items() for term in terms_of(row)} for rows in (before, after))
    _delete_terms(connection, had - has)
    _insert(connection, tables.terms, has - had)
    counts = Counter(count for row in after.values() for count in insights.counts_of(row))
    counts.subtract(count for row in before.values() for count in insights.counts_of(row))
    if moved := {count: calls for count, calls in counts.items() if calls}:
        taken = delete(tables.counts).where(tuple_(*_COUNT).in_(moved)).returning(*_COUNT, _counts.calls)
        for day, kind, name, bucket, calls in connection.execute(taken).all():
            moved[day, kind, name, bucket] += calls
        _insert(connection, tables.counts, ((*count, calls) for count, calls in moved.items() if calls))
