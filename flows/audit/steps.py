"""An entry as a step of a story, for the console, the playground and evidence."""

from collections.abc import Mapping

from flows.audit.entries import Entry
from flows.messages import steps as words
from flows.messages.language import listed
from flows.text import one_line


def status_name(status: str) -> str:
    return words.STATUSES[status]() if status in words.STATUSES else ""


def step_title(entry: Entry, names: Mapping[str, str], for_auditors: bool = True) -> str:
    """Empty for an entry that this reader is not shown. `names` are by address."""
    titles = words.STEPS | words.FOR_AUDITORS if for_auditors else words.STEPS
    if not (title := titles.get(entry["event"].replace("decided", entry.get("verdict", "")))):
        return ""
    if entry["event"] == "started" and ("granted_by" in entry or "approved_by_rule" in entry):
        title = words.STARTED_UNDER_A_GRANT if "granted_by" in entry else words.STARTED_BY_A_RULE
    elif entry.get("remember"):
        title = words.APPROVED_WITH_A_GRANT
    to, by = [entry["to"]] if isinstance(entry.get("to"), str) else entry.get("to", []), entry.get("by", "")
    by = words.ON_BEHALF(name=by, absent=entry["on_behalf_of"]) if "on_behalf_of" in entry else by
    parts = {name: entry.get(name, "") for name in ("person", "substitute", "revision")} | {
        "by": entry.get("caller") or by,
        "to": listed((names.get(address, address) for address in to), most=50) or words.NOBODY(),
        "file": entry.get("file", {}).get("name") or words.A_FILE(),
        "due": entry.get("due", "")[:16].replace("T", " ") + " UTC",
        "status": status_name(entry.get("status", "")),
    }
    return one_line(title(**parts), 2000)
