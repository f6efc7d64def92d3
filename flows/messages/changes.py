"""What a card says about facts that have changed, and about why it is asked again."""

import itertools
import operator
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from flows import limits
from flows.core import masking
from flows.core.request import Cause, Request
from flows.core.run import Call, Run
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
_CHARS, _LEAD = 200, 20


@dataclass(frozen=True)
class Mark:
    label: str
    earlier: Sequence[str]  # The oldest first.
    now: str


def marks(run: Run, call: Call, earlier: Mapping[str, Sequence[object]], most: int = _CHARS) -> list[Mark]:
    """`earlier` has the values that each fact had before."""
    shown, found = Values(run, call.judgement), []
    for name, label in shown.labels("facts", earlier).items():
        history = masking.mask_deep([*earlier[name], call.judgement.facts.get(name)], run.secrets)
        *before, now = _where_they_differ([shown.text(f"facts.{name}", value) for value in history], most)
        found.append(Mark(label, before, now))
    return found


def _where_they_differ(texts: Sequence[str], most: int) -> list[str]:
    """Long texts lose the start that the last two have in common, so that the change is not cut off."""
    if max(map(len, texts)) <= most:
        return [visible(text) for text in texts]
    alike = itertools.takewhile(bool, map(operator.eq, *texts[-2:]))
    start = max(sum(alike) - _LEAD, 0)
    return [visible(clip("…" * bool(start) + text[start:], most)) for text in texts]


def in_a_line(run: Run, call: Call, earlier: Mapping[str, Sequence[object]]) -> str:
    told = (_FROM_TO(name=each.label, old=each.earlier[-1], new=each.now) for each in marks(run, call, earlier, 60))
    return one_line("; ".join(told), 400)


def restless(run: Run, call: Call) -> str:
    """The warning about facts that have changed so often that they no longer void approvals."""
    request = call.request
    assert request
    names = [n for n in request.unsteady if len(request.changed_facts.get(n, ())) >= limits.CHANGES_OF_A_TEXT]
    labels = Values(run, call.judgement).labels("facts", names).values()
    return KEEPS_CHANGING(names=listed(labels)) if names else ""


def why_asked_again(causes: Collection[Cause]) -> str:
    return next((sentence() for cause, sentence in _CAUSES.items() if cause in causes), "")


def latest_cause(request: Request) -> Sequence[Cause]:
    return [cause for cause in request.causes if cause != "progress"][-1:]
