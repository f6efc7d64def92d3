"""The words of the chat commands. They can be typed in the flow's language, and always in English."""

import re

from flows.messages.language import Sentence

WEEKDAYS = {
    "monday": Sentence("monday"), "tuesday": Sentence("tuesday"), "wednesday": Sentence("wednesday"),
    "thursday": Sentence("thursday"), "friday": Sentence("friday"), "saturday": Sentence("saturday"),
    "sunday": Sentence("sunday"),
}  # fmt: skip
# Translators: each must be one word, in lower case.
_WORDS = (
    Sentence("pending"), Sentence("status"), Sentence("cancel"), Sentence("reset"), Sentence("whoami"),
    Sentence("help"), Sentence("away"), Sentence("back"), Sentence("freeze"), Sentence("unfreeze"), Sentence("all"),
    Sentence("until"), Sentence("to"), Sentence("because"), Sentence("today"), Sentence("tomorrow"),
    *WEEKDAYS.values(),
)  # fmt: skip
_WORD = re.compile(r"(?<![^\s/])[^\W\d_]+(?=[,:.!?]*(?:\s|$))")
_LONGEST_COMMAND = 500


def translated(word: str) -> str:
    return next(each() for each in _WORDS if each.english == word)


def in_english(text: str) -> str:
    """What follows "because" is a reason, and stays as it is."""
    english, parts, end = {each(): each.english for each in _WORDS}, list[str](), 0
    for found in _WORD.finditer(text[:_LONGEST_COMMAND]):
        word = english.get(found[0].lower(), found[0])
        parts, end = [*parts, text[end : found.start()], word], found.end()
        if word == "because":
            break
    return "".join([*parts, text[end:]])
