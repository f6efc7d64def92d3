"""The audit as JSONL or CSV, by entry or by request. It streams: only unfinished requests are held."""

import csv
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any, TextIO

from flows import values
from flows.audit.entries import Entry
from flows.config.schema import seconds_in
from flows.text import clip, visible

_ENTRY_COLUMNS = (
    "seq", "at", "event", "run", "request", "tool", "by", "by_id", "args", "rule", "do", "to", "verdict",
    "comment", "status", "detail", "other", "flow", "prev", "hash",
)  # fmt: skip
_REQUEST_COLUMNS = (
    "request", "run", "at", "tool", "requester", "requester_id", "caller", "proposed_args", "args", "facts", "rule",
    "asked", "approved_by", "rejected_by", "comments", "decided_at", "status", "detail", "ended_at", "flow",
    "rule_name", "totals", "stages",
)  # fmt: skip
# A formula's first characters, also full-width, and IDs such as 1234e567 that a spreadsheet would round.
_READ_AS_MORE_THAN_TEXT = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[0-9]{12,}$|[0-9]+e[0-9]+$")
_CELL_CHARS = 32_000  # Excel's cells hold 32,767.


@dataclass(frozen=True)
class Wanted:
    since: str
    until: str
    run: str

    def takes(self, row: Entry) -> bool:
        in_time = self.since <= row["at"] and (not self.until or row["at"] <= self.until)
        return in_time and self.run in ("", row.get("run"))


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


async def write(lines: AsyncIterator[str], out: TextIO, wanted: Wanted, as_csv: bool, by_request: bool) -> None:
    entries = (values.loads(line) async for line in lines)
    columns = _REQUEST_COLUMNS if by_request else _ENTRY_COLUMNS
    table = csv.writer(out, quoting=csv.QUOTE_ALL)
    if as_csv:
        out.write("\ufeff")  # Without it, Excel does not read the file as UTF-8.
        table.writerow(columns)
    async for row in _requests(entries) if by_request else entries:
        if not wanted.takes(row):
            continue
        if as_csv:
            row["other"] = {key: value for key, value in row.items() if key not in columns} or ""
            table.writerow([_cell(row.get(column, "")) for column in columns])
        else:
            out.write(values.dumps(row) + "\n")


def _cell(value: object) -> str:
    text = visible("; ".join(value) if isinstance(value, list) else values.spelled(value))
    # Where the list separator is a semicolon, Excel starts a new cell after one, whatever the quotes say.
    text = re.sub(r"(?<=[;\n])(?=[\s\"]*[=+\-@])", "'", text)
    return clip(
        f"'{text}" if isinstance(value, str | list) and _READ_AS_MORE_THAN_TEXT.match(text) else text, _CELL_CHARS
    )


async def _requests(entries: AsyncIterator[Entry]) -> AsyncIterator[Entry]:
    """In the order that they ended. An unknown outcome is held back, because a late result may follow."""
    unfinished: dict[str, Entry] = {}
    async for entry in entries:
        if entry["event"] == "proposed":
            unfinished[entry["request"]] = _begun(entry)
        elif row := unfinished.get(entry.get("request", "")):
            _add(row, entry)
            if entry["event"] == "outcome" and entry["status"] != "unknown":
                del unfinished[row["request"]]
                if _is_request(row):
                    yield row
    for row in filter(_is_request, unfinished.values()):
        yield row


def _is_request(row: Entry) -> bool:
    return bool(row["asked"] or row["caller"])


def _begun(entry: Entry) -> Entry:
    row: dict[str, Any] = {column: entry.get(column, "") for column in _REQUEST_COLUMNS}
    row |= {"requester": entry["by"], "requester_id": entry["by_id"], "proposed_args": entry["args"]}
    return row | {"status": "pending", "asked": [], "approved_by": [], "comments": []}


def _grounds(entry: Entry) -> Entry:
    return {column: entry.get(column, "") for column in ("facts", "rule", "rule_name", "totals", "stages")}


def _add(row: Entry, entry: Entry) -> None:
    match entry["event"]:
        case "asked" | "asked_again" | "escalated":
            row["asked"] = list(dict.fromkeys([*row["asked"], *entry.get("to", [])]))
        case "edited":
            row |= {"args": entry["args"], "approved_by": []}
            row |= _grounds(entry)
        case "judged_again":
            row |= _grounds(entry)
        case "decided":
            behalf = f" on behalf of {entry['on_behalf_of']}" if "on_behalf_of" in entry else ""
            who = f"{entry['by']} ({entry['by_id']}){behalf}"
            row |= (
                {"approved_by": [*row["approved_by"], who]} if entry["verdict"] == "approve" else {"rejected_by": who}
            )
            row["comments"] += [f"{entry['by']}: {entry['comment']}"] if "comment" in entry else []
            row |= {"decided_at": entry["at"], "status": entry["status"]}
        case "started":
            row |= {"args": entry["args"], "status": "running"}
            now = tuple(entry.get("approvers", ()))
            row["approved_by"] = [
                next((a for a in reversed(row["approved_by"]) if a.startswith(who)), who) for who in now
            ]
        case "outcome":
            row |= {"status": entry["status"], "detail": entry.get("detail", ""), "ended_at": entry["at"]}
        case _:
            pass
