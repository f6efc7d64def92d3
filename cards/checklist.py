"""Several requests on one card. Each row is bound to its own request, as a card of its own would be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import Any

from adaptivecards.containers import ActionSet, ColumnSet
from adaptivecards.elements import RichTextBlock

from cards import elements, files
from cards.elements import MOST_BYTES, Card, Cell, Mention, button, card, literal, runs, size
from cards.statement import Statement
from cards.text import lines_of
from flows import limits
from flows.core.model.run import Call, Run
from flows.core.signals.events import LISTED_DIGEST
from flows.messages import actions
from flows.messages import cards as words
from flows.messages.language import EXACT, listed, money
from flows.messages.links import links
from flows.messages.shown import Values, label, subject
from flows.text import clip


@dataclass(frozen=True)
class Row:
    run: Run
    call: Call
    names: words.Names
    is_open: bool = True

    @cached_property
    def key(self) -> str:
        assert self.call.request
        digest = self.run.digest(self.call)[:LISTED_DIGEST]
        edition = f".{self.call.request.edition}" if self.call.request.edition else ""
        return f"{self.run.request_id(self.call)}.{digest}.{self.call.request.revision}{edition}"

    @cached_property
    def subject(self) -> str:
        return subject(self.run, self.call)

    @cached_property
    def shared(self) -> tuple[str, str]:
        """What all rows often have in common: who asks, and where it stands."""
        standing = lines_of([*self._statement.standing()], "")
        return words.asking(self.run), "\n".join(standing)

    @cached_property
    def details(self) -> list[str]:
        heading = [line for line in lines_of([*self._statement.heading()], "") if line not in self.subject]
        return [*heading, *lines_of([*self._statement.substance()], "│ ")]

    @cached_property
    def _statement(self) -> Statement:
        return Statement(self.run, self.call, self.names, folds=False)


def summary(rows: Sequence[Row]) -> str:
    waiting = sum(row.is_open for row in rows)
    return words.CHECKLIST(waiting) if waiting else words.CHECKLIST_CLOSED()


def split(rows: Sequence[Row], played: str, mentions: Sequence[Mention]) -> Iterator[Sequence[Row]]:
    """As few lists as Teams takes, in order. A list of one row is to be sent as that request's own card."""
    while rows:
        count = min(len(rows), limits.CHECKLIST_ROWS)
        while count > 1 and (needed := size(card(_body(rows[:count], played), mentions))) > MOST_BYTES:
            count = max(min(count - 1, count * MOST_BYTES // needed + 1), 1)
        yield rows[:count]
        rows = rows[count:]


def checklist_card(rows: Sequence[Row], played: str = "", mentions: Sequence[Mention] = ()) -> Card | None:
    """None if it has grown too big since it was first sent."""
    if not any(row.is_open for row in rows):
        return elements.fitted(_body(rows, played))
    return whole if size(whole := card(_body(rows, played), mentions)) <= MOST_BYTES else None


def _body(rows: Sequence[Row], played: str) -> list[Any]:
    waiting = [row for row in rows if row.is_open]
    common = [texts[0] if len({*texts}) == 1 else "" for texts in zip(*(row.shared for row in waiting), strict=True)]
    body: list[Any] = [literal(words.PLAYING(address=played), color="accent", size="small")] if played else []
    body.append(literal(summary(rows), weight="bolder", size="medium"))
    body += Statement(waiting[0].run, waiting[0].call, {}).asking() if waiting and common[0] else []
    for number, row in enumerate(rows, start=1):
        body += _open_row(number, row, common) if row.is_open else [_closed_row(number, row)]
    if waiting:
        data, substitution = {"for": played} if played else {}, bool(played)
        everything = data | {"rows": _keys(waiting)}
        buttons = [
            button(words.APPROVE_ALL(), "approve_all", everything, substitution, style="positive"),
            button(words.APPROVE_SELECTED(), "approve_selected", data, substitution),
            button(words.REJECT_SELECTED(), "reject_selected", data, substitution, style="destructive"),
        ]
        body += [literal(total, "default", weight="bolder") for total in [_total(waiting)] if total]
        body += [literal(text, "default", isSubtle=True) for text in common[1:] if text]
        body.append(elements.TextInput(id="comment", placeholder=words.COMMENT_FOR_ALL()))
        body += [ActionSet(actions=[each], spacing="small") for each in buttons]
        kinds = dict.fromkeys(f"{label(row.call)} ({row.call.evaluation.action.called})" for row in waiting)
        body.append(literal(" · ".join(kinds), "default", isSubtle=True, size="small"))
    return body


def _total(rows: Sequence[Row]) -> str:
    """For each currency. Empty unless every row has exactly one amount, since two might not belong in one sum."""
    sums: dict[str, Decimal] = {}
    for shown in (Values(row.run, row.call.evaluation) for row in rows):
        numbers = ((shown.currency(f"args.{name}"), value) for name, value in shown.args.items())
        amounts = [(currency, value) for currency, value in numbers if currency and type(value) in (int, Decimal)]
        if len(amounts) != 1:
            return ""
        sums[amounts[0][0]] = EXACT.add(sums.get(amounts[0][0], 0), amounts[0][1])
    return words.TOTAL(sums=listed((money(amount, code) for code, amount in sums.items()), most=len(sums)))


def _keys(rows: Sequence[Row]) -> str:
    """A run's ID is left out where it repeats the one before, to save room."""
    before = ["", *(row.run.id for row in rows)]
    return " ".join(row.key.removeprefix(run_id) for row, run_id in zip(rows, before, strict=False))


def _open_row(number: int, row: Row, common: list[str]) -> list[Any]:
    """A tick box's title reads Markdown, so it is only a number."""
    asking, standing = ([] if is_common else [text] for text, is_common in zip(row.shared, common, strict=True))
    inlines = runs("\n".join([*asking, *row.details, *standing, row.run.request_id(row.call)]))
    for link in links(row.run, row.call.evaluation):
        if link.url:
            inlines += runs(f"\n{link.title} ({link.host})", color="accent", action=elements.OpenUrl(url=link.url))
    for file, (_, action) in zip(
        row.run.files_shown(row.call.evaluation.action), files.lines(row.run, row.call), strict=True
    ):
        inlines += runs(f"\n{action.title} {file.name}", color="accent", action=action)
    show = ActionSet(actions=[elements.Reveal(title=words.SHOW(), targets=[f"r{number}"])])
    columns = [
        Cell(width="auto", items=[elements.Toggle(id=f"pick.{row.key}", title=str(number))]),
        Cell(items=[RichTextBlock(inlines=runs(row.subject))]),
        Cell(width="auto", items=[show]),
    ]
    return [ColumnSet(columns=columns), RichTextBlock(id=f"r{number}", visible=False, inlines=inlines)]


def _closed_row(number: int, row: Row) -> Any:
    """It says what was decided, and not what was done, because nothing redraws it later."""
    run, call = row.run, row.call
    assert call.request
    if call.outcome and call.outcome.status not in ("ran", "rejected"):
        state = actions.ending(run, call)
    elif decisions := [each for each in call.request.decisions if not each.void]:
        state = " ".join(words.decided(run, each, with_comment=False) for each in decisions[-3:])
    else:
        state = words.OWN_CARD()
    return literal(f"{number}. {row.subject}: {clip(state, 240)}", isSubtle=True)
