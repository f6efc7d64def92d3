"""An entry as a step of a story, for the console and for evidence."""

from collections.abc import Mapping

from flows.audit.entries import Entry
from flows.text import listed, one_line

STATUSES = {
    "pending": "Waiting", "approved": "Approved", "running": "Under way", "ran": "Done", "failed": "Failed",
    "unknown": "Outcome unknown", "rejected": "Rejected", "changes": "Changes asked", "denied": "Denied",
    "expired": "Expired", "cancelled": "Cancelled", "skipped": "Skipped", "duplicate": "Duplicate",
    "invalid": "Invalid", "scheduled": "Scheduled",
}  # fmt: skip
_STEPS = {
    "proposed": "Proposed for {by}",
    "asked": "Sent to {to}",
    "asked_again": "Sent again, to {to}",
    "escalated": "Escalated, and now with {to}",
    "approve": "{by} approved",
    "reject": "{by} rejected it",
    "changes": "{by} asked for changes",
    "edited": "{by} changed it",
    "questioned": "{by} asked a question",
    "answered": "{by} answered",
    "reassigned": "{by} reassigned it from {person} to {substitute}",
    "delayed": "Delayed, because a look-up failed",
    "facts_changed": "Its facts changed",
    "expired": "Its time ran out",
    "cancelled": "{by} cancelled it",
    "scheduled": "Scheduled for {due}",
    "held": "Held by a freeze",
    "started": "Started",
    "undo_owed": "To be undone on {due}",
    "undo_wanted": "{by} asked to undo it now",
    "undo_resolved": "{by} recorded what became of its undo",
    "undo_outcome": "Its undo: {status}",
    "review_asked": "Sent for review to {to}",
    "review_approve": "{by} found it right",
    "review_reject": "{by} flagged it",
    "review_expired": "Nobody reviewed it in time",
    "resolved": "{by} recorded what happened",
    "outcome": "{status}",
}
_FOR_AUDITORS = {
    "judged_again": "Evaluated again",
    "fact_unsteady": "A fact keeps changing",
    "reminded": "Reminded {to}",
    "delivered": "Card delivered to {to}",
    "delivery_failed": "No card reached {to}",
    "click_refused": "A click by {by} did not count",
    "opened": "{by} opened {file}",
    "retried": "Tried again",
    "undo_failed": "A try to undo it failed",
    "handed_off": "Handed over",
}


def step_title(entry: Entry, names: Mapping[str, str], for_auditors: bool = True) -> str:
    """Empty for an entry that this reader is not shown. `names` are by address."""
    titles = _STEPS | _FOR_AUDITORS if for_auditors else _STEPS
    to = [entry["to"]] if isinstance(entry.get("to"), str) else entry.get("to", [])
    behalf = f" on behalf of {entry['on_behalf_of']}" if "on_behalf_of" in entry else ""
    parts = {name: entry.get(name, "") for name in ("person", "substitute")} | {
        "by": entry.get("caller") or entry.get("by", "") + behalf,
        "to": listed((names.get(address, address) for address in to), most=50) or "nobody",
        "file": entry.get("file", {}).get("name", "a file"),
        "due": entry.get("due", "")[:16].replace("T", " at ") + " UTC",
        "status": STATUSES.get(entry.get("status", ""), ""),
    }
    return one_line(titles.get(entry["event"].replace("decided", entry.get("verdict", "")), "").format(**parts), 2000)
