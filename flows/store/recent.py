"""The runs that this process last read or wrote, so that a click or a card costs little more in a long turn."""

import operator
from collections import OrderedDict
from dataclasses import dataclass

from flows.core.run import Call, Run

_MOST_RUNS = 128
_MOST_CHARS = 200_000


@dataclass(frozen=True)
class _Known:
    run: Run
    text: str
    calls: list[str]  # The text of each, if this process wrote it.


class RecentRuns:
    """Nothing here can be stale: a run is given back only for the very text that Redis has just returned."""

    def __init__(self) -> None:
        self._known: OrderedDict[str, _Known] = OrderedDict()

    def get(self, run_id: str, text: str) -> Run | None:
        known = self._known.get(run_id)
        return known.run.fork() if known and known.text == text else None

    def note_read(self, run: Run, text: str) -> None:
        self._keep(_Known(run.fork(), text, []))

    def as_text(self, run: Run) -> str:
        """Only the calls that have changed are written out again."""
        known = self._known.get(run.id)
        before = (
            {call.number: (call, text) for call, text in zip(known.run.calls, known.calls, strict=False)}
            if known
            else {}
        )
        calls = [_text_of(call, *before.get(call.number, (None, ""))) for call in run.calls]
        rest = run.model_dump_json(exclude_defaults=True, exclude={"calls"})
        text = f'{rest[:-1]},"calls":[{",".join(calls)}]}}' if calls else rest
        self._keep(_Known(run.fork(), text, calls))
        return text

    def _keep(self, known: _Known) -> None:
        self._known.pop(known.run.id, None)
        if len(known.text) <= _MOST_CHARS:
            self._known[known.run.id] = known
        if len(self._known) > _MOST_RUNS:
            self._known.popitem(last=False)


def _text_of(call: Call, before: Call | None, text: str) -> str:
    """Every field of a call is frozen. Equal would not do, since 1 equals true."""
    is_same = before and all(map(operator.is_, vars(call).values(), vars(before).values()))
    return text if is_same else call.model_dump_json(exclude_defaults=True)
