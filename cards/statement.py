"""What a card says about a request: what it is, who asks, what was checked, and where it stands."""

from collections.abc import Iterator
from typing import Any, Literal

from adaptivecards.containers import Container

from cards import arguments, files, template
from cards.elements import literal
from flows import limits, values
from flows.config.placeholders import PLACEHOLDER
from flows.config.templates import texts_in
from flows.core.model.masking import DOTS
from flows.core.model.run import Call, Run
from flows.core.signals.jobs import TypedInput
from flows.messages import actions, changes, times
from flows.messages import cards as words
from flows.messages.files import where
from flows.messages.shown import Values, label
from flows.text import clip, listed

# Each takes less room than the one before. In the last, only the arguments and the warnings stay whole.
Layout = Literal["rich", "plain", "brief"]
_BRIEF_CHARS = 300
_UNFOLDED_QUOTE, _UNFOLDED_FACTS = 80, 6


class Statement:
    def __init__(self, run: Run, call: Call, names: words.Names, layout: Layout = "rich", folds: bool = True) -> None:
        assert call.request
        self._run, self._call, self._request, self._names = run, call, call.request, names
        self._brief, self._shown = layout == "brief", Values(run, call.evaluation)
        self._folds = folds and not self._brief
        self._rows = arguments.Rows(self._shown, structured=layout == "rich", folds=self._folds)

    def whole(self, with_inputs: bool = False, entered: TypedInput | None = None) -> list[Any]:
        """With inputs, whom it waits for is left to go under the buttons."""
        start = [*self.heading(entered), *self.asking(), *self.substance(with_inputs, entered)]
        return [*start, *(self._history() if with_inputs else self.standing())]

    def _filled(self, text: str) -> str:
        return self._run.mask(self._shown.filled(text))

    def heading(self, entered: TypedInput | None = None) -> Iterator[Any]:
        call, terms = self._call, self._call.terms
        if terms.template and not self._brief:
            yield from [*self._changes(entered), *self._warnings()]
            yield from (template.filled(element, self._filled) for element in terms.template)
            return
        default = words.REVIEW_THE_REPLY() if call.is_draft and not call.evaluation.display.label else label(call)
        yield literal(self._filled(terms.title) or default, weight="bolder", size="medium")
        yield from [*self._changes(entered), *self._warnings()]
        if terms.description and not self._brief:
            yield literal(self._filled(terms.description))

    def _changes(self, entered: TypedInput | None) -> Iterator[Any]:
        if self._request.changed_facts:
            yield self._marked(changes.HAS_CHANGED(), self._request.changed_facts)
        if entered and entered.earlier_facts:
            yield self._marked(changes.HAS_DRIFTED(), {name: [old] for name, old in entered.earlier_facts.items()})

    def _marked(self, heading: str, earlier: values.Args) -> Container:
        found = changes.marks(self._run, self._call, earlier, 60 if self._brief else 1000)
        most = 2 if self._brief else max(len(found), limits.CHANGES_OF_A_TEXT)
        items = [literal(f"⚠ {heading}", "none", weight="bolder", color="attention")]
        for mark in found[:most]:
            items.append(literal(mark.label, weight="bolder"))
            items += [literal(f"{changes.BEFORE()}: {text}", "none") for text in mark.earlier[-most:]]
            items.append(literal(f"{changes.NOW()}: {mark.now}", "none", weight="bolder"))
        if rest := found[most:]:
            items.append(literal(clip(listed(mark.label for mark in rest), _BRIEF_CHARS), weight="bolder"))
        return Container(style="attention", items=items)

    def _warnings(self) -> Iterator[Any]:
        texts = [
            self._filled(each.text) if each.checked else words.NOT_CHECKED(text=self._filled(each.text))
            for each in self._call.evaluation.warnings
        ]
        texts += filter(None, [changes.restless(self._run, self._call)])
        if self._request.status == "pending" and self._run.has_run_before(self._call):
            texts.append(words.RAN_BEFORE())
        yield from (literal(f"⚠ {text}", weight="bolder", color="attention") for text in texts)
        if self._request.status == "pending" and (when := self._when()):
            yield literal(when, weight="bolder", color="accent")

    def _when(self) -> str:
        if self._call.kind == "review":
            return f"{times.AFTERWARDS()} {times.about_its_undo(self._run, self._run.call(self._call.follows))}".strip()
        return " ".join(times.planned(self._call.evaluation.timing, self._request.opened_at))

    def asking(self) -> list[Any]:
        is_long = len(self._run.quote) > _UNFOLDED_QUOTE + 40
        start = words.asking(self._run, _UNFOLDED_QUOTE) if is_long else ""
        return self._rows.fold(start, [literal(words.asking(self._run), "default")], "default")

    def substance(self, with_inputs: bool = False, entered: TypedInput | None = None) -> Iterator[Any]:
        yield from self._arguments(with_inputs, entered)
        yield from self._checked()

    def _arguments(self, with_inputs: bool, entered: TypedInput | None) -> Iterator[Any]:
        action = self._call.evaluation.action
        editable = {each.name: each for each in self._call.terms.editable if with_inputs}
        typed = entered.inputs if entered and not entered.has_no_inputs else None
        if draft := action.traits.draft:
            items = [*arguments.draft(action.args[draft], editable.get(draft))]
        else:
            target = [literal(action.target, isSubtle=True, size="small")] if action.traits.shows_target else []
            args = {n: value for n, value in self._shown.args.items() if not (value and n in action.file_args)}
            items = [*target, *self._rows.of("args", args, editable, typed, self._notes(), self._titled())]
        if items := [*items, *files.rows(self._run, self._call)]:
            yield Container(style="emphasis", items=items)

    def _titled(self) -> list[str]:
        terms = self._call.terms
        return PLACEHOLDER.findall(
            " ".join(texts_in(terms.template)) if terms.template and not self._brief else terms.title
        )

    def _is_in_the_title(self, path: str) -> bool:
        value = self._shown.at(path)
        return path in self._titled() and self._shown.short(path, value, 200) == self._shown.text(path, value)

    def _confirmed(self) -> list[str]:
        """The arguments that a fact of the same name repeats. Such a fact gets no row of its own."""
        args, shown = self._shown.args, self._shown
        facts = {} if self._brief or self._call.is_draft else shown.visible("facts")
        same = [name for name, value in facts.items() if value and isinstance(value, str) and args.get(name) == value]
        return [name for name in same if DOTS not in args[name] and name not in self._call.evaluation.action.file_args]

    def _notes(self) -> dict[str, list[Any]]:
        """Where each argument's value comes from, and whether the bot has found the same."""
        evaluation = self._call.evaluation
        shown = self._run.files_shown(evaluation.action)
        quiet: dict[str, Any] = {"isSubtle": True}
        loud: dict[str, Any] = {"color": "attention", "weight": "bolder"}
        notes = {
            name: [literal(where(trace, shown), "none", size="small", **(quiet if trace.sources else loud))]
            for name, trace in evaluation.traces.items()
            if not values.is_empty(evaluation.action.args.get(name))
        }
        for name in self._confirmed():
            notes.setdefault(name, []).append(literal(words.SAME_AS_CHECKED(), "none", size="small", **quiet))
        return notes

    def _checked(self) -> Iterator[Any]:
        facts, totals = self._shown.visible("facts"), self._shown.visible("totals")
        for name in {*self._confirmed(), *(name for name in facts if self._is_in_the_title(f"facts.{name}"))}:
            del facts[name]
        if not (facts or totals):
            return
        if self._brief:
            text = ", ".join(f"{name} {values.spelled(value)}" for name, value in (*totals.items(), *facts.items()))
            room = _BRIEF_CHARS + len(values.dumps(self._request.versions[0].facts))
            yield literal(f"{words.CHECKED()}: {clip(text, room)}", "default", isSubtle=True)
            return
        yield literal(words.CHECKED(), "default", size="small", weight="bolder", isSubtle=True)
        first, rest = dict([*facts.items()][:_UNFOLDED_FACTS]), dict([*facts.items()][_UNFOLDED_FACTS:])
        yield from self._rows.of("facts", first)
        yield from self._rows.of("totals", totals)
        yield from self._rows.fold(words.MORE_FACTS(len(rest)) if rest else "", [*self._rows.of("facts", rest)])

    def standing(self) -> Iterator[Any]:
        yield from [*self._history(), self.state()]

    def _history(self) -> Iterator[Any]:
        run, call, request = self._run, self._call, self._request
        for question in () if self._brief else request.questions:
            yield from map(literal, words.exchange(run, question))
        for substitution in () if self._brief else request.reassigned[-5:]:
            yield literal(words.reassigned(run, substitution))
        if edits := actions.edits(run, call):
            yield literal(clip(edits, _BRIEF_CHARS) if self._brief else edits)
        for decision in request.decisions[-3 if self._brief else -12 :]:
            yield literal(words.decided(run, decision, not self._brief, call.kind == "review"))
        if self._brief:
            yield literal(words.LEFT_OUT(), isSubtle=True)
        is_waiting = not call.outcome and request.status != "approved"
        if is_waiting and (why := changes.why_asked_again(changes.latest_cause(request))):
            yield literal(why, "default", weight="bolder")

    def state(self) -> Any:
        run, call, request = self._run, self._call, self._request
        if call.outcome:
            colour = "good" if call.outcome.status in ("ran", "reviewed") else "attention"
            colour = "default" if actions.tone(call) == "neutral" else colour
            return literal(actions.ending(run, call), "default", weight="bolder", color=colour)
        if request.status == "approved":
            return literal(actions.approved(run, call), "default", weight="bolder", color="accent")
        return literal(words.waiting(run, request, self._names), "default", isSubtle=True)

    def footer(self) -> Any:
        run, call = self._run, self._call
        parts = [
            label(call) if call.is_draft else f"{label(call)} ({call.evaluation.action.called})",
            run.request_id(call),
        ]
        if len(together := [number for number in run.turn_of(call) if run.call(number).request]) > 1:
            parts.append(words.PLACE(place=together.index(call.number) + 1, count=len(together)))
        return literal(" · ".join(parts), "default", isSubtle=True, size="small")
