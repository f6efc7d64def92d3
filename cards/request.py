"""A request as a card. The card is a view: it is drawn from what is stored, and holds nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from adaptivecards.containers import ActionSet

from cards.elements import MOST_BYTES, Card, Mention, OpenUrl, TextInput, Toggle, button, card, link, literal, size
from cards.statement import Layout, Statement
from flows.core.model import routing
from flows.core.model.destinations import Destination, Private
from flows.core.model.evaluation import Evaluation
from flows.core.model.request import Request
from flows.core.model.run import Call, Run
from flows.core.signals.jobs import TakeBack, TypedInput
from flows.messages import actions, changes, times
from flows.messages import cards as words
from flows.messages.language import listed
from flows.messages.links import links
from flows.messages.shown import Values, label, subject

_MOST_BYTES_AT_FIRST = 71_500  # This leaves room for a short account of the decisions.
_FEW_ARGUMENTS, _FEW_CHARS = 12, 1000
_STYLES = {"approve": {"style": "positive"}, "reject": {"style": "destructive"}}


@dataclass(frozen=True)
class _View:
    names: words.Names
    live: bool = False
    played: str = ""
    entered: TypedInput | None = None
    may_reassign: bool = False
    take_back: TakeBack | None = None


def summary(call: Call, live: bool = True) -> str:
    """For a phone's notification, which may read Markdown: nothing in it comes from a user or a model."""
    return (words.CLOSED if not live else times.TO_REVIEW if call.kind == "review" else words.SUMMARY)(name=label(call))


def request_card(
    run: Run,
    call: Call,
    to: Destination,
    names: words.Names,
    mentions: Sequence[Mention] = (),
    entered: TypedInput | None = None,
) -> Card:
    """In the richest layout that Teams takes."""
    seats = routing.awaited(run, call, to)
    may_reassign = bool(call.terms.substitutes) and any(not seat.on_behalf_of for seat in seats)
    view = _View(names, bool(seats), routing.played_reviewer(run, call, to), entered, may_reassign)
    if not (isinstance(to, Private) and to.address) or any(each.has(to.address) for each in run.approvers(call)):
        view = replace(view, take_back=times.way_back(run, call))
    layout: Layout
    for layout in "rich", "plain", "brief":
        body = [*_body(run, call, view, layout)]
        if size(whole := card(body, mentions)) <= MOST_BYTES:
            break
        if layout != "rich":
            differs = whole != card(body, mentions, for_phones=False)
            body[:0] = [literal(words.READ_ON_A_COMPUTER(), color="attention")] if differs else []
            if size(whole := card(body, () if layout == "brief" else mentions, for_phones=False)) <= MOST_BYTES:
                break
    return whole


def closed_card(run: Run, call: Call, revision: int) -> Card:
    """In place of a card of that revision, which a newer one replaces."""
    assert call.request
    causes = call.request.causes_since(revision)
    why = changes.why_asked_again(causes)
    sentence = words.MOVED if why or not causes else words.REPLACED if "action" in causes else words.MOVED_ON
    text = f"{sentence(subject=subject(run, call), edits=actions.edits(run, call))} {why}"
    return card([literal(" ".join(text.split()), isSubtle=True)])


def fits(run: Run, evaluated: Evaluation) -> bool:
    return _is_surely_small(run, evaluated) or _size_at_first(run, evaluated) <= _MOST_BYTES_AT_FIRST


def _is_surely_small(run: Run, evaluated: Evaluation) -> bool:
    """What makes a card grow is many rows, deep outlines, and characters that are spelled out or split into runs."""
    args, text = evaluated.action.args, evaluated.model_dump_json(exclude_defaults=True) + run.quote
    is_flat = len(args) <= _FEW_ARGUMENTS and not any(isinstance(value, dict | list) for value in args.values())
    return is_flat and len(text) <= _FEW_CHARS and text.isprintable() and "{{" not in text


def _size_at_first(run: Run, evaluated: Evaluation) -> int:
    """In the layout that takes the least room."""
    call = Call(number=1, name=evaluated.action.name, request=Request(versions=(evaluated,), status="pending"))
    alone = run.model_copy(update={"frames": [run.frames[0].model_copy(update={"turns": []})]})
    return size(card([*_body(alone, call, _View({}, live=True), "brief")], for_phones=False))


def _body(run: Run, call: Call, view: _View, layout: Layout) -> Iterator[Any]:
    statement = Statement(run, call, view.names, layout)
    if view.played:
        yield literal(words.PLAYING(address=view.played), color="accent", size="small")
    if view.entered and view.entered.emptied:
        emptied = Values(run, call.evaluation).labels("args", view.entered.emptied).values()
        yield literal(words.CONFIRM_EMPTIED(names=listed(emptied)), weight="bolder", color="attention")
    yield from statement.whole(view.live, view.entered)
    for each in () if layout == "brief" else links(run, call.evaluation):
        if each.url:
            yield link(f"{each.title} ({each.host})", OpenUrl(title=each.title, url=each.url))
        else:
            yield literal(words.NO_LINK(title=each.title), isSubtle=True, size="small")
    if view.live:
        yield from _controls(run, call, view if layout != "brief" else replace(view, may_reassign=False), statement)
    elif call.request and call.request.status == "pending":
        yield literal(words.NOT_FOR_YOU_NOW(), isSubtle=True)
    if verb := view.take_back:
        yield ActionSet(actions=[button(times.TAKE_BACK[verb](), verb, {"request": run.request_id(call)}, False)])
    yield statement.footer()


def _controls(run: Run, call: Call, view: _View, statement: Statement) -> Iterator[Any]:
    assert call.request
    terms, entered = call.terms, view.entered
    hint = words.COMMENT() if call.is_draft else words.COMMENT_FOR(name=actions.asker(run))
    hint = words.COMMENT_NEEDED() if call.request.needs_a_comment else hint
    yield TextInput(id="comment", placeholder=hint, **({"value": entered.comment} if entered else {}))
    if terms.remember and len(call.request.versions) == 1:
        yield literal(words.COVERS_LATER_CALLS(name=label(call)), isSubtle=True)
        ticked = "false" if entered and not entered.remember else "true"
        yield Toggle(id="remember", title=words.COVER_LATER_CALLS(), value=ticked, wrap=True, spacing="none")
    bound = {"request": run.request_id(call), "digest": run.digest(call)}
    bound |= {"revision": str(call.request.revision)} if call.request.revision else {}
    bound |= {"edition": str(call.request.edition)} if call.request.edition else {}
    bound |= {"saw_drift": "true"} if entered and entered.saw_drift else {}
    bound |= {"for": view.played} if view.played else {}
    bound |= {f"emptied.{name}": "true" for name in entered.emptied} if entered else {}
    buttons = {
        verb: button(title(), verb, bound, bool(view.played), **_STYLES.get(verb, {}))
        for verb, title in (times.REVIEW_BUTTONS if call.kind == "review" else words.BUTTONS).items()
    }
    yield ActionSet(actions=[buttons["approve"], buttons["reject"]])
    yield statement.state()
    # The rarer acts share a row. Their input is not hidden, because hidden inputs break a card on iOS.
    rare = [buttons["changes"]] if terms.revisable else []
    if not rare and routing.may_ask(run, call):
        rare.append(button(words.ASK(), "ask", bound, bool(view.played)))
    if view.may_reassign:
        yield TextInput(id="to", placeholder=words.REASSIGN_TO(), separator=True)
        rare.append(button(words.REASSIGN(), "reassign", bound, bool(view.played)))
    if rare:
        yield ActionSet(actions=rare, spacing="small")
