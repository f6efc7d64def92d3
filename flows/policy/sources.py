"""Finds where the values of a call stand: in the requester's message, in a document, or in a tool's result."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol

from flows import limits, values
from flows.actions.kinds import KINDS
from flows.core.model.evaluation import Action
from flows.core.model.files import File, Source, Trace
from flows.core.model.run import Call, Run
from flows.matching import Text

_TOOLS = {kind.kind for kind in KINDS if kind.is_a_tool}  # What a hand-off or a skill gives is no source.


@dataclass(frozen=True)
class Found:
    pages: Sequence[int | None]  # For each value, the first page that shows it. A file without pages has only page 0.
    unchecked: Literal["", "scan", "partly"] = ""


class Files(Protocol):
    """Each method raises LookUpFailed."""

    async def contents(self, files: Sequence[File]) -> dict[str, bytes]: ...

    async def find(self, file: File, wanted: Sequence[object]) -> Found: ...


def leaves_of(value: object) -> list[object]:
    """What is looked for. A field that is not set says nothing, and a value past the limits is not looked for."""
    leaves = [leaf for leaf in values.leaves(value) if leaf is not None]
    is_too_long = any(isinstance(leaf, str) and len(leaf) > limits.TRACED_CHARS for leaf in leaves)
    return [] if is_too_long or len(leaves) > limits.TRACED_LEAVES else leaves


async def trace(
    run: Run, action: Action, names: Sequence[str], edited: Collection[str], files: Files
) -> dict[str, Trace]:
    """Raises LookUpFailed."""
    wanted = {name: leaves_of(action.args.get(name)) for name in names}
    every = [leaf for leaves in wanted.values() for leaf in leaves]
    if not every:
        return dict.fromkeys(names, Trace())
    found = {file.name: await files.find(file, every) for file in run.files_shown(action)}
    message = Text("" if run.caller else run.frames[0].task if run.own_words is None else run.own_words)
    results = [_Result(call) for call in run.calls if _is_a_source(call)]
    traces, indexes = {}, itertools.count()
    for name, leaves in wanted.items():
        places = [_first_place(found, next(indexes)) for _ in leaves]
        has: dict[Source, bool] = {
            "message": all(map(message.has, leaves)),
            "document": all(places),
            "tool": all(any(result.has(leaf) for result in results) for leaf in leaves),
            "reviewer": name in edited,
        }
        sources = tuple(source for source, holds in has.items() if holds and leaves and leaves != [""])
        if "document" not in sources:
            traces[name] = Trace(
                sources=sources, unchecked=max((each.unchecked for each in found.values()), default="")
            )
        elif len(names_of_files := {place[0] for place in places if place}) == 1:
            pages = tuple(sorted({place[1] for place in places if place and place[1]}))
            traces[name] = Trace(sources=sources, file=names_of_files.pop() if len(found) > 1 else "", pages=pages)
        else:
            traces[name] = Trace(sources=sources)
    return traces


def _first_place(found: Mapping[str, Found], index: int) -> tuple[str, int] | None:
    return next(((name, page) for name, each in found.items() if (page := each.pages[index]) is not None), None)


def _is_a_source(call: Call) -> bool:
    has_run = call.outcome and call.outcome.status == "ran" and not call.outcome.is_resolved
    return bool(has_run) and call.evaluation.action.kind in _TOOLS


class _Result:
    def __init__(self, call: Call) -> None:
        assert call.outcome
        self._result, self._args = _Json(values.loads(call.outcome.detail)), _Json(call.evaluation.action.args)

    def has(self, value: object) -> bool:
        """A tool that gives back what it was given is no source."""
        return self._result.has(value) and not self._args.has(value) and not self._args.has(values.spelled(value))


class _Json:
    """Its numbers are exact, so here 1.190 is not ambiguous."""

    def __init__(self, value: object) -> None:
        leaves = [leaf for leaf in values.leaves(value) if leaf is not None and not isinstance(leaf, bool)]
        self._numbers = {leaf for leaf in leaves if not isinstance(leaf, str)}
        self._text = Text("\n|\n".join(map(values.spelled, leaves)))

    def has(self, value: object) -> bool:
        return not isinstance(value, bool) and (value in self._numbers or self._text.has(value))
