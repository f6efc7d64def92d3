"""Reads a table of reviewers from a CSV file, as a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from decimal import Decimal
from itertools import islice

from flows import limits, numerals
from flows.config.errors import Fault, Faults, Mistake
from flows.config.scalars import is_address
from flows.config.table import ANY, NO_CEILING, NO_FLOOR, Row, Table
from flows.text import folded, listed, nearest, one_line

_BOUNDS = ("over", "up_to")
_FAULTS_SHOWN = 20
_CURRENCY = re.compile(r"\A([$€£¥]|[A-Z]{3})\s*|\s*([$€£¥]|[A-Z]{3})\Z")


def read_table(file: str, text: str, keys: Sequence[str], has_amount: bool, groups: Collection[str]) -> Table:
    """`groups` are those that a row may name. Raises Faults."""
    wanted = [*map(_column, keys), *(_BOUNDS if has_amount else ()), "approver"]
    try:
        (line, header), *lines = _from_the_header(text)
    except Mistake as mistake:
        raise Faults([Fault(file, 1, f"{mistake} Its columns must be {listed(wanted)}.")]) from None
    names = [*map(_column, header)]
    faults = [Fault(file, line, message) for message in _header_faults(names, wanted)]
    rows, known = [], {folded(group): group for group in groups}
    for line, cells in () if faults else lines:
        try:
            if any(map(folded, cells[len(names) :])):
                raise Mistake("this row has more cells than the header. Put quotes round a value with a comma in it.")
            rows.append(_row(line, dict(zip(names, cells, strict=False)), wanted[: len(keys)], known))
        except Mistake as mistake:
            faults.append(Fault(file, line, str(mistake)))
    if not (rows or faults) or len(rows) > limits.TABLE_ROWS:
        faults.append(Fault(file, line, f"a table has from 1 to {limits.TABLE_ROWS:,} rows under its header."))
    table = Table(file, keys, rows)
    for one, two in (sorted(row.line for row in pair) for pair in islice(table.ties(), _FAULTS_SHOWN)):
        message = f"the rows on lines {one} and {two} can both fit one call. Remove one, or change its keys or amounts."
        faults.append(Fault(file, two, message))
    if faults:
        raise Faults(faults[:_FAULTS_SHOWN])
    return table


def _column(name: str) -> str:
    return re.sub(r"[\s_-]+", "_", folded(name))


def _from_the_header(text: str) -> list[tuple[int, list[str]]]:
    """Each row that is not empty, with its line. The header is the first that has `approver`, whatever separates it."""
    for delimiter in ",;\t":
        rows = _rows(text, delimiter)
        for line, cells in islice(rows, 20):
            if "approver" in map(_column, cells) and sum(map(bool, cells)) > 1:
                return [(line, cells), *rows]
    raise Mistake("there is no header row with the column approver.")


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader, line = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True), 1
    try:
        for cells in reader:
            if any(map(folded, cells)):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise Mistake(f"it cannot be read as CSV from line {line} on ({error}).") from None


def _header_faults(names: Sequence[str], wanted: Sequence[str]) -> Iterator[str]:
    for name in wanted:
        if name not in names:
            yield f"there is no column {name}. Add it, or rename one. The header has {listed(filter(None, names))}."
        elif names.count(name) > 1:
            yield f"the column {name} is there twice. Keep one."
    for name in {*_BOUNDS} & {*names} - {*wanted}:
        yield f"the column {name} would have no effect. Give the group an amount in the flow, or remove the column."


def _row(line: int, cells: dict[str, str], keys: Sequence[str], groups: dict[str, str]) -> Row:
    for name, cell in cells.items():
        if re.search(r"\n.*@.*[,;\t]|\n.*[,;\t].*[,;\t]", cell):
            raise Mistake(f"the cell under {name} seems to hold other rows. Close its quotes.")
    for name in (name for name in (*keys, "approver") if not folded(cells.get(name, "")).strip(",; ")):
        raise Mistake(f"{name} is empty. Fill it in{f', or write {ANY} for any' * (name != 'approver')}.")
    over, up_to = (_amount(name, cells.get(name, "")) for name in _BOUNDS)
    row = Row(
        line,
        tuple(folded(cells[name]) for name in keys),
        NO_FLOOR if over is None else over,
        NO_CEILING if up_to is None else up_to,
        tuple(_approvers(cells["approver"], groups)),
    )
    if row.over >= row.up_to:
        raise Mistake(f"no amount is over {row.over} and up to {row.up_to}. Correct one of them.")
    return row


def _unless_a_currency(found: re.Match[str]) -> str:
    """The letters of 1 MIO are no currency."""
    from babel.numbers import is_currency

    return found[0] if (sign := found[1] or found[2]).isalpha() and not is_currency(sign) else ""


def _amount(column: str, cell: str) -> Decimal | None:
    if not folded(cell):
        return None
    try:
        return Decimal(numerals.read_number(_CURRENCY.sub(_unless_a_currency, cell.strip())))
    except numerals.Ambiguous as error:
        raise Mistake(f'{column}: "{cell.strip()}" is ambiguous. Write {error.whole} or {error.part}.') from None
    except ValueError:
        remedy = "Write it like 5000 or 5000.50, or leave it empty for no bound"
        raise Mistake(f'{column}: "{one_line(cell, 40)}" is not a number. {remedy}.') from None


def _approvers(cell: str, groups: dict[str, str]) -> Iterator[str]:
    for part in filter(None, (each.strip() for each in re.split(r"[,;\n]", folded(cell)))):
        name = re.sub(r"\A[^<>]*<([^<>]+)>\Z|\Amailto:(.+)", r"\1\2", part)  # As Outlook copies an address.
        if not (is_address(name) or name in groups):
            remedy = nearest(name, groups.values()) if groups and "@" not in name else "Put a comma between two."
            raise Mistake(
                f'approver: "{one_line(part, 80)}" is not an e-mail address, an object ID or a group. {remedy}'
            )
        yield groups.get(name, name)
