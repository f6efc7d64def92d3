"""The audit as JSONL or CSV, by entry, by request or by call. It streams: only unfinished calls are held."""

import asyncio
import csv
import re
import tempfile
from collections.abc import AsyncIterator, Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Literal, TextIO

from flows import values
from flows.audit import calls
from flows.audit.calls import Row
from flows.audit.entries import Entry
from flows.config.scalars import seconds_in
from flows.text import clip, visible

_ENTRY_COLUMNS = (
    "seq", "at", "event", "run", "request", "tool", "by", "by_id", "args", "rule", "do", "to", "verdict",
    "comment", "status", "detail", "other", "flow", "prev", "hash",
)  # fmt: skip
_REVISIONS = ("revision", "decided_flow", "decided_revision")  # `flow` and `revision` are as it was proposed.
_REQUEST_COLUMNS = (
    "request", "run", "at", "tool", "requester", "requester_id", "caller", "proposed_args", "args", "facts", "rule",
    "asked", "approved_by", "rejected_by", "comments", "decided_at", "status", "detail", "ended_at", "flow",
    "rule_name", "totals", "stages", *_REVISIONS,
)  # fmt: skip
_CALL_COLUMNS = (
    "request", "run", "at", "tool", "subject", "requester", "requester_id", "caller", "do", "rule", "rule_name",
    "status", "detail", "approved_by", "rejected_by", "comments", "decided_at", "ended_at", "seconds_to_decide",
    "seconds_to_run", "seconds_in_all", "proposed_args", "args", "facts", "totals", "flow", *_REVISIONS, "review",
    "reviewed_by", "undo",
)  # fmt: skip
_MOST_COLUMNS = 1000  # `args` has the arguments that get none.
_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")  # Its first character, also full-width.
_LONG_NUMBER = re.compile(r"-?[0-9]{12,}|-?(?=[0-9.]{17})[0-9]+\.[0-9]+")  # Excel shortens these, and keeps 15 digits.
# Texts that a spreadsheet takes for a number or a date, and then writes another way: 000123, 2024E117, 1.10, MAR-1.
_REWRITTEN = re.compile(
    r"0[0-9]+|[0-9.]+e[+-]?[0-9]+|(?![0-9]{4}-[0-9]{2}-[0-9]{2}$)[0-9]{1,8}(?:[-/.,:][0-9]{1,8}){1,2}"
    r"|(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[- ]?[0-9]{1,4}",
    re.IGNORECASE,
)
_CELL_CHARS = 32_000  # Excel's cells hold 32,767.


@dataclass(frozen=True)
class Wanted:
    since: str
    until: str
    ids: Collection[str] = ()  # Of runs or requests.

    def takes(self, row: Entry) -> bool:
        in_time = self.since <= row["at"] and (not self.until or row["at"] <= self.until)
        return in_time and (not self.ids or row.get("run") in self.ids or row.get("request") in self.ids)


def bound(text: str | None, end: bool) -> str:
    """A moment in the audit's own spelling, which sorts. Raises ValueError."""
    if not text:
        return ""
    try:
        if text[-1] in "dhms":
            at = datetime.now(UTC) - timedelta(seconds=seconds_in(text))
        else:
            at = datetime.fromisoformat(f"{text}T23:59:59.999" if end and len(text) <= 10 else text)
        at = at.astimezone(UTC) if at.tzinfo else at.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise ValueError(f'"{text}" is not a time.') from None
    return at.isoformat(timespec="milliseconds").replace("+00:00", "Z")


async def write(
    lines: AsyncIterator[str],
    entries_of: calls.EntriesOf,
    out: TextIO,
    wanted: Wanted,
    as_csv: bool,
    by: Literal["entry", "request", "call"],
) -> None:
    entries = (values.loads(line) async for line in lines)
    rows = (row async for row in (entries if by == "entry" else calls.rows(entries, entries_of)) if wanted.takes(row))
    if by == "request":
        asked = (row async for row in rows if row["asked"] or row["caller"])
        rows = ({name: row.get(name, "") for name in _REQUEST_COLUMNS} async for row in asked)
    if not as_csv:
        async for row in rows:
            out.write(values.dumps(_as_a_call(row) if by == "call" else row) + "\n")
    elif by == "call":
        await write_calls(rows, out)
    else:
        await _write_table(rows, out, _ENTRY_COLUMNS if by == "entry" else _REQUEST_COLUMNS)


async def write_calls(rows: AsyncIterator[Row], out: TextIO) -> None:
    """As CSV. Its columns are known only at the end, so the rows wait in a temporary file."""
    stages: dict[str, None] = {}
    arguments: dict[str, None] = {}
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="\n") as waiting:
        async for row in rows:
            call = _as_a_call(row)
            for number, stage in enumerate(call.pop("stages"), start=1):
                cells = {f"stage_{number}_{name}".removesuffix("_name"): value for name, value in stage.items()}
                call, stages = call | cells, stages | dict.fromkeys(cells)
            for name, value in (call["args"] or {}).items():
                call[f"args.{name}"] = value
                arguments |= {f"args.{name}": None} if len(arguments) < _MOST_COLUMNS else {}
            waiting.write(values.dumps(call) + "\n")
        waiting.seek(0)

        async def again() -> AsyncIterator[Row]:
            for line in waiting:
                await asyncio.sleep(0)  # The console does this beside the bot's other work.
                yield values.loads(line)

        await _write_table(again(), out, [*_CALL_COLUMNS, *stages, *sorted(arguments)])


def _as_a_call(row: Row) -> Row:
    def seconds(start: str, end: str) -> float | str:
        return calls.seconds_between(row[start], row[end]) if row[start] and row[end] else ""

    durations = {
        "seconds_to_decide": seconds("asked_at", "decided_at"),
        "seconds_to_run": seconds("started_at", "ended_at"),
        "seconds_in_all": seconds("at", "ended_at"),
    }
    stages = [
        {
            "name": name,
            "approved_by": [each["who"] for each in decisions if each["verdict"] == "approve"],
            "seconds": decisions[-1]["seconds"],
        }
        for name, decisions in calls.by_stage(row)
    ]
    return {name: (row | durations).get(name, "") for name in _CALL_COLUMNS} | {"stages": stages}


async def _write_table(rows: AsyncIterator[Row], out: TextIO, columns: Sequence[str]) -> None:
    out.write("\ufeff")  # Without it, Excel does not read the file as UTF-8.
    table = csv.writer(out, quoting=csv.QUOTE_ALL)
    table.writerow(map(_cell, columns))
    async for row in rows:
        row["other"] = "other" in columns and ({key: value for key, value in row.items() if key not in columns} or "")
        table.writerow([_cell(row.get(column, "")) for column in columns])


def _cell(value: object) -> str:
    is_texts = isinstance(value, list) and all(isinstance(item, str) for item in value)
    text = visible("; ".join(values.leaves(value)) if is_texts else values.spelled(value))
    # Where the list separator is a semicolon, Excel starts a new cell after one, whatever the quotes say.
    text = re.sub(r"(?<=[;\n])(?=[\s\"]*[=+\-@])", "'", text)
    is_misread = isinstance(value, str | list) and (_FORMULA.match(text) or _REWRITTEN.fullmatch(text.strip()))
    return clip(f"'{text}" if is_misread or _LONG_NUMBER.fullmatch(text) else text, _CELL_CHARS)
