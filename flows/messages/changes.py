"""What a card says about facts that have changed, and about why it is asked again."""

import difflib
import itertools
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from flows import limits
from flows.core.model import facts, masking
from flows.core.model.request import Cause, Request
from flows.core.model.run import Call, Run
from flows.messages.language import Sentence
from flows.messages.shown import Values
from flows.text import clip, listed, one_line, visible

HAS_CHANGED = Sentence("Changed since this was first asked")
HAS_DRIFTED = Sentence("Changed since your card was sent. Check it, and approve again.")
BEFORE, NOW = Sentence("Before"), Sentence("Now")
KEEPS_CHANGING = Sentence("{names} keeps changing. It may change again before this is done.")
_FROM_TO = Sentence("{name} was {old}, and is now {new}")
_CAUSES: dict[Cause, Sentence] = {
    "facts": Sentence("It is asked again, because a fact has changed."),
    "chain": Sentence("It is asked again, because the rules for approving it have changed."),
    "people": Sentence("It is asked again, because its reviewers have changed."),
}
_MORE = Sentence("(More has changed than fits here.)")
_LEAD, _SHORT, _MOST_WORDS_COMPARED = 20, 100, 1000


@dataclass(frozen=True)
class Mark:
    label: str
    earlier: Sequence[str]  # The oldest first.
    now: str


def marks(run: Run, call: Call, earlier: Mapping[str, Sequence[object]], most: int) -> list[Mark]:
    """`earlier` has the values that each fact had before."""
    shown, found, current = Values(run, call.evaluation), [], facts.covered(call.evaluation)
    for name, label in shown.labels("facts", filter(call.evaluation.display.covers, earlier)).items():
        history = masking.mask_deep([*earlier[name], current.get(name)], run.secrets)
        *before, now = _where_they_differ([shown.text(f"facts.{name}", value) for value in history], most)
        found.append(Mark(label, before, now))
    return found


def edited_parts(old: str, new: str) -> list[str]:
    """Each text with only the places where they differ, and a few words round each."""
    texts = [text.replace("\n", " ↵ ") for text in (old, new)]
    words = [text.split(" ") for text in texts]
    if max(map(len, texts)) > _SHORT and max(map(len, words)) <= _MOST_WORDS_COMPARED:
        groups = [*difflib.SequenceMatcher(a=words[0], b=words[1]).get_grouped_opcodes(2)]
        of_old = (words[0][group[0][1] : group[-1][2]] for group in groups)
        of_new = (words[1][group[0][3] : group[-1][4]] for group in groups)
        texts = [f"…{' … '.join(map(' '.join, parts))}…" for parts in (of_old, of_new)]
    return [one_line(text, 400) for text in _where_they_differ(texts, 300)]


def _where_they_differ(texts: Sequence[str], most: int) -> list[str]:
    """Long texts lose the start and the end that the last two have in common, so that the change is not cut off."""
    if max(map(len, texts)) <= min(most, 200):
        return [visible(text) for text in texts]
    start = max(_in_common(*texts[-2:]) - _LEAD, 0)
    end = max(_in_common(*(text[start:][::-1] for text in texts[-2:])) - _LEAD, 0)
    parts = ["…" * bool(start) + text[start : len(text) - end] + "…" * bool(end) for text in texts]
    return [visible(part) if len(part) <= most else f"{visible(clip(part, most))} {_MORE()}" for part in parts]


def _in_common(one: str, other: str) -> int:
    return sum(itertools.takewhile(bool, map(operator.eq, one, other)))


def in_a_line(run: Run, call: Call, earlier: Mapping[str, Sequence[object]]) -> str:
    told = (_FROM_TO(name=each.label, old=each.earlier[-1], new=each.now) for each in marks(run, call, earlier, 60))
    return one_line("; ".join(told), 400)


def restless(run: Run, call: Call) -> str:
    """The warning about facts that have changed so often that they no longer void approvals."""
    request = call.request
    assert request
    names = [name for name in request.unsteady if request.times_changed.get(name, 0) >= limits.CHANGES_OF_A_TEXT]
    labels = Values(run, call.evaluation).labels("facts", names).values()
    return KEEPS_CHANGING(names=listed(labels)) if names else ""


def why_asked_again(causes: Collection[Cause]) -> str:
    return next((sentence() for cause, sentence in _CAUSES.items() if cause in causes), "")


def latest_cause(request: Request) -> Sequence[Cause]:
    return [cause for cause in request.causes if cause != "progress"][-1:]
