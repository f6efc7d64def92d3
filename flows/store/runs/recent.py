"""The runs that this process last read or wrote, so that a click or a card costs little more in a long turn."""

import copy
import operator
from collections import OrderedDict
from collections.abc import Sequence

from flows.core.model.run import Call, Run

_MOST_TEXTS = 256
_MOST_CHARS = 8_000_000  # In all. A run that asks thousands of people has several hundred thousand.


class RecentRuns:
    """Nothing here can be stale: a run is found only by the very text that Redis has just returned."""

    def __init__(self) -> None:
        # Each run with the texts of its calls, if this process wrote it.
        self._known: OrderedDict[str, tuple[Run, Sequence[str]]] = OrderedDict()
        self._chars = 0

    def get(self, text: str) -> Run | None:
        known = self._known.get(text)
        return known[0].fork() if known else None

    def keep(self, run: Run, text: str, calls: list[Call] | None = None, texts: Sequence[str] = ()) -> None:
        self._chars += len(text) * (text not in self._known)
        self._known[text] = run.fork(calls), texts
        while len(self._known) > _MOST_TEXTS or self._chars > _MOST_CHARS:
            self._chars -= len(self._known.popitem(last=False)[0])

    def as_text(self, run: Run, before: str) -> str:
        """Only the calls that have changed since the text `before` are copied and written out again."""
        earlier, earlier_texts = self._known.get(before, (run, []))
        calls, texts = [], []
        for index, call in enumerate(run.calls):
            is_same = index < len(earlier_texts) and _is_same(call, earlier.calls[index])
            calls.append(earlier.calls[index] if is_same else copy.copy(call))
            texts.append(earlier_texts[index] if is_same else call.model_dump_json(exclude_defaults=True))
        rest = run.model_dump_json(exclude_defaults=True, exclude={"calls"})
        text = f'{rest[:-1]},"calls":[{",".join(texts)}]}}' if texts else rest
        self.keep(run, text, calls, texts)
        return text


def _is_same(call: Call, other: Call) -> bool:
    """Every field of a call is frozen. Equal would not do, since 1 equals true."""
    return all(map(operator.is_, vars(call).values(), vars(other).values()))
