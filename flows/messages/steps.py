"""The words in which the record is told as a story."""

from flows.messages.language import Sentence

STATUSES = {
    "pending": Sentence("Waiting"),
    "approved": Sentence("Approved"),
    "running": Sentence("Under way"),
    "ran": Sentence("Done"),
    "failed": Sentence("Failed"),
    "unknown": Sentence("Outcome unknown"),
    "rejected": Sentence("Rejected"),
    "changes": Sentence("Changes asked"),
    "denied": Sentence("Denied"),
    "expired": Sentence("Expired"),
    "cancelled": Sentence("Cancelled"),
    "skipped": Sentence("Skipped"),
    "duplicate": Sentence("Duplicate"),
    "invalid": Sentence("Invalid"),
    "scheduled": Sentence("Scheduled"),
}
STEPS = {
    "proposed": Sentence("Proposed for {by}"),
    "asked": Sentence("Sent to {to}"),
    "asked_again": Sentence("Sent again, to {to}"),
    "escalated": Sentence("Escalated, and now with {to}"),
    "approve": Sentence("{by} approved"),
    "reject": Sentence("{by} rejected it"),
    "changes": Sentence("{by} asked for changes"),
    "edited": Sentence("{by} changed it"),
    "questioned": Sentence("{by} asked a question"),
    "answered": Sentence("{by} answered"),
    "reassigned": Sentence("{by} reassigned it from {person} to {substitute}"),
    "delayed": Sentence("Delayed, because a look-up failed"),
    "facts_changed": Sentence("Its facts changed"),
    "expired": Sentence("Its time ran out"),
    "cancelled": Sentence("{by} cancelled it"),
    "scheduled": Sentence("Scheduled for {due}"),
    "held": Sentence("Held by a freeze"),
    "started": Sentence("Started"),
    "undo_owed": Sentence("To be undone on {due}"),
    "undo_wanted": Sentence("{by} asked to undo it now"),
    "undo_resolved": Sentence("{by} recorded what became of its undo"),
    "undo_outcome": Sentence("Its undo: {status}"),
    "review_asked": Sentence("Sent for review to {to}"),
    "review_approve": Sentence("{by} found it right"),
    "review_reject": Sentence("{by} flagged it"),
    "review_expired": Sentence("Nobody reviewed it in time"),
    "resolved": Sentence("{by} recorded what happened"),
    "outcome": Sentence("{status}"),
}
FOR_AUDITORS = {
    "judged_again": Sentence("Evaluated again"),
    "fact_unsteady": Sentence("A fact keeps changing"),
    "reminded": Sentence("Reminded {to}"),
    "requester_reminded": Sentence("Reminded the requester of a question"),
    "delivered": Sentence("Card delivered to {to}"),
    "delivery_failed": Sentence("No card reached {to}"),
    "click_refused": Sentence("A click by {by} did not count"),
    "opened": Sentence("{by} opened {file}"),
    "retried": Sentence("Tried again"),
    "undo_failed": Sentence("A try to undo it failed"),
    "handed_off": Sentence("Handed over"),
    "away": Sentence("{person} is away, and {substitute} stands in"),
    "back": Sentence("{person} is back"),
    "frozen": Sentence("{by} began a freeze"),
    "unfrozen": Sentence("{by} ended a freeze"),
}
APPROVED_WITH_A_GRANT = Sentence("{by} approved, for later calls too")
STARTED_UNDER_A_GRANT = Sentence("Started, under an earlier approval")
STARTED_BY_A_RULE = Sentence("Started, as a rule allows")
ON_BEHALF, NOBODY, A_FILE = Sentence("{name} on behalf of {absent}"), Sentence("nobody"), Sentence("a file")
A_RULE, NAMED_RULE, BECAUSE = Sentence("A rule"), Sentence('The rule "{name}"'), Sentence("It holds when {condition}.")
RULE_DOES = {
    "allow": Sentence("{rule} allows it."),
    "log": Sentence("{rule} allows it, on record."),
    "review": Sentence("{rule} allows it, with a review afterwards."),
    "ask": Sentence("{rule} asks {who}."),
    "deny": Sentence("{rule} denies it."),
}
