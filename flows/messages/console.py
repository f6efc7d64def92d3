"""The words that the console's server sends. The page's own are in its scripts."""

from flows.messages.language import Sentence

FOR_AUDITORS = Sentence("This page is for the flow's auditors.")
NO_SUCH_REQUEST = Sentence("There is no such request, or it is not yours to see.")
WRITE_FIRST = Sentence("Write to the bot in its chat first, so that it can reach you.")
TOO_MANY_NAMESAKES = Sentence("More than {most} people have that name. Give the whole name, or an address.")
WITH, SOURCE_OF = Sentence("With {names}."), Sentence("{name}, found in")
UNDO = {"owed": Sentence("to be undone"), "done": Sentence("undone")}
REVIEW = {"reviewed": Sentence("reviewed"), "flagged": Sentence("flagged"), "not reviewed": Sentence("not reviewed")}
GROUNDS = {
    "rule": Sentence("Rule"),
    "rule_name": Sentence("Rule's name"),
    "condition": Sentence("Condition"),
    "revision": Sentence("Policy revision"),
    "rows": Sentence("Table row"),
    "concerns": Sentence("Concerns"),
    "stages": Sentence("Stages"),
    "detail": Sentence("Detail"),
}
