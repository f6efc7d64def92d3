"""A request as a card. The card is a view: it is drawn from what is stored, and holds nothing else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from adaptivecards.containers import ActionSet, Container

from cards import arguments, template
from cards.elements import Card, Execute, Mention, Submit, TextInput, Toggle, card, literal, size
from flows import values
from flows.core import masking, routing
from flows.core.destinations import Destination
from flows.core.jobs import Entered
from flows.core.judgement import Judgement
from flows.core.request import Request
from flows.core.run import Call, Run
from flows.messages import actions
from flows.messages import cards as words
from flows.messages.placeholders import fill
from flows.text import clip, listed

_MOST_BYTES = 79_000  # Teams takes about 100 KB, counted as UTF-16, and advises 80.
_MOST_BYTES_AT_FIRST = 70_000  # This leaves room for a short account of the decisions.
_BRIEF_CHARS = 300


@dataclass(frozen=True)
class _View:
    live: bool = False
    played: str = ""
    entered: Entered | None = None
    brief: bool = False  # Only the arguments stay whole.


def summary(call: Call) -> str:
    """For a phone's notification, which may read Markdown: nothing in it comes from a user or a model."""
    return words.SUMMARY.format(name=call.name)


def request_card(
    run: Run, call: Call, to: Destination, mentions: Sequence[Mention] = (), entered: Entered | None = None
) -> Card:
    """In the richest layout that Teams takes."""
    view = _View(bool(routing.awaited(run, call, to)), routing.stands_in_for(run, call, to), entered)
    for layout in view, replace(view, brief=True):
        body = [*_body(run, call, layout)]
        if size(whole := card(body, mentions)) <= _MOST_BYTES:
            return whole
        warning = [literal(words.READ_ON_A_COMPUTER, color="attention")] if whole != card(body, mentions, False) else []
        if size(whole := card([*warning, *body], () if layout.brief else mentions, for_phones=False)) <= _MOST_BYTES:
            break
    return whole


def closed_card(run: Run, call: Call, changed: bool) -> Card:
    """In place of a card that a newer one replaces."""
    assert call.request
    edits = run.mask(actions.edits(call.request)) if actions.wording(call).quotes_arguments else ""
    text = (words.REPLACED if changed else words.MOVED).format(name=actions.called(call), edits=edits)
    return card([literal(" ".join(text.split()), isSubtle=True)])


def fits(run: Run, judged: Judgement) -> bool:
    call = Call(number=1, name=judged.action.name, request=Request(versions=(judged,), status="pending"))
    return size(card([*_body(run, call, _View(live=True))], for_phones=False)) <= _MOST_BYTES_AT_FIRST


def statement(run: Run, call: Call) -> Card:
    """With no inputs or buttons, for asking in some other way."""
    return card([*_statement(run, call, _View())])


def _body(run: Run, call: Call, view: _View) -> Iterator[Any]:
    if view.played:
        yield literal(words.STANDING_IN.format(address=view.played), color="accent", size="small")
    if view.entered:
        yield literal(
            words.CONFIRM_EMPTIED.format(names=listed(view.entered.emptied)), weight="bolder", color="attention"
        )
    yield from _statement(run, call, view)
    if view.live:
        yield from _controls(run, call, view)
    elif call.request and call.request.status == "pending":
        yield literal(words.NOT_FOR_YOU_NOW, isSubtle=True)


def _statement(run: Run, call: Call, view: _View) -> Iterator[Any]:
    assert call.request
    yield from _heading(run, call, view)
    yield literal(words.asking(run), "default")
    yield Container(style="emphasis", items=[*_action(run, call, view)])
    if facts := masking.mask_deep(call.judgement.facts, run.secrets):
        looked_up = ", ".join(f"{name} {values.spelled(value)}" for name, value in facts.items())
        looked_up = (
            clip(looked_up, max(_BRIEF_CHARS, len(values.dumps(call.request.versions[0].facts))))
            if view.brief
            else looked_up
        )
        yield literal(words.LOOKED_UP.format(facts=run.mask(looked_up)), "default", isSubtle=True)
    if totals := masking.mask_deep(call.judgement.totals, run.secrets):
        in_all = ", ".join(f"{name} {values.spelled(value)}" for name, value in totals.items())
        yield literal(words.TOTALS.format(totals=in_all), isSubtle=True)
    if call.request.status == "pending" and _ran_before(run, call):
        yield literal(words.RAN_BEFORE, "default", weight="bolder", color="attention")
    yield from _progress(run, call, call.request, view)


def _ran_before(run: Run, call: Call) -> bool:
    """A model that loops asks for a second refund, on a card that looks just like the first."""
    ran = (other for other in run.calls if other.outcome and other.outcome.status == "ran")
    return call.judgement.action.fingerprint in (other.judgement.action.fingerprint for other in ran)


def _heading(run: Run, call: Call, view: _View) -> Iterator[Any]:
    def filled(text: str) -> str:
        return run.mask(fill(text, call.judgement, run.requester))

    terms = call.terms
    if terms.template and not view.brief:
        yield from map(partial(template.filled, fill=filled), terms.template)
        return
    default = actions.wording(call).title.format(name=call.judgement.action.called)
    yield literal(filled(terms.title) or default, weight="bolder", size="medium")
    if terms.description and not view.brief:
        yield literal(filled(terms.description), "none", isSubtle=True)


def _action(run: Run, call: Call, view: _View) -> Iterator[Any]:
    action = call.judgement.action
    editable = {each.name: each for each in call.terms.editable if view.live}
    if draft := action.traits.draft:
        yield literal(words.DRAFT, "none", weight="bolder")
        yield from arguments.draft(action.args[draft], editable.get(draft))
        return
    turns = (turn.calls for frame in run.frames for turn in frame.turns if call.number in turn.calls)
    asked = [number for number in next(turns, []) if run.call(number).request]
    name = action.called
    if len(asked) > 1:
        name = words.PLACE_IN_TURN.format(name=name, place=asked.index(call.number) + 1, count=len(asked))
    yield literal(name, "none", weight="bolder")
    if action.traits.shows_target:
        yield literal(actions.wording(call).target.format(target=action.target), "none", isSubtle=True, size="small")
    yield from arguments.rows(action.shown_args, editable, view.entered.inputs if view.entered else None)
    if not action.args:
        yield literal(words.NO_ARGUMENTS, isSubtle=True)


def _progress(run: Run, call: Call, request: Request, view: _View) -> Iterator[Any]:
    for decision in request.decisions[-3 if view.brief else -12 :]:
        yield literal(words.decided(run, decision, with_comment=not view.brief))
    if actions.wording(call).quotes_arguments and (edits := run.mask(actions.edits(request))):
        yield literal(clip(edits, _BRIEF_CHARS) if view.brief else edits)
    if view.brief:
        yield literal(words.LEFT_OUT, isSubtle=True)
    if call.outcome:
        good = call.outcome.status == "ran"
        yield literal(actions.ending(run, call), weight="bolder", color="good" if good else "attention")
    elif request.status == "approved":
        yield literal(
            words.APPROVED[run.performed_by].format(caller=actions.asker(run)), weight="bolder", color="accent"
        )
    else:
        yield literal(" ".join(words.waiting(run, request)), "default", isSubtle=True)


def _controls(run: Run, call: Call, view: _View) -> Iterator[Any]:
    assert call.request
    terms, entered = call.terms, view.entered
    yield TextInput(id="comment", placeholder=words.COMMENT, **({"value": entered.comment} if entered else {}))
    if terms.remember:
        yield literal(words.COVERS_LATER_CALLS.format(name=call.judgement.action.called), isSubtle=True)
        ticked = "false" if entered and not entered.remember else "true"
        yield Toggle(id="remember", title=words.COVER_LATER_CALLS, value=ticked, wrap=True, spacing="none")
    bound = {"request": run.request_id(call), "digest": run.digest(call)}
    bound |= {"revision": str(call.request.revision)} if call.request.revision else {}
    bound |= {"for": view.played} if view.played else {}
    bound |= {f"emptied.{name}": "true" for name in entered.emptied} if entered else {}
    buttons = []
    for verb, title in words.BUTTONS.items():
        if verb != "changes" or terms.revisable:
            data = {"verb": verb, **bound}
            submit = Submit(title=title, data=data)
            buttons.append(submit if view.played else Execute(title=title, verb=verb, data=data, fallback=submit))
    yield ActionSet(actions=buttons)
