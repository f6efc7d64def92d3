"""A request as a card. The card is a view: it is drawn from what is stored, and holds nothing else."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from adaptivecards.containers import ActionSet, Container

from cards import arguments, template
from cards.elements import Card, Execute, Mention, Submit, TextInput, Toggle, card, literal, size
from flows import values
from flows.core import masking, routing
from flows.core.destinations import Destination
from flows.core.judgement import Judgement
from flows.core.request import Request
from flows.core.run import Call, Run
from flows.messages import actions
from flows.messages import cards as words
from flows.messages.placeholders import fill

# Teams takes about 100 KB, counted as UTF-16. This leaves room under 80 KB for the decisions.
_MOST_BYTES = 70_000


def summary(call: Call) -> str:
    """For a phone's notification, which may read Markdown: nothing in it comes from a user or a model."""
    return words.SUMMARY.format(name=call.name)


def request_card(run: Run, call: Call, to: Destination, mentions: Sequence[Mention] = ()) -> Card:
    body = [*_body(run, call, bool(routing.awaited(run, call, to)), routing.stands_in_for(run, call, to))]
    if size(whole := card(body, mentions)) <= _MOST_BYTES:
        return whole
    return card([literal(words.READ_ON_A_COMPUTER, color="attention"), *body], mentions, for_phones=False)


def fits(run: Run, judged: Judgement) -> bool:
    call = Call(number=1, name=judged.action.name, request=Request(versions=(judged,), status="pending"))
    return size(card([*_body(run, call, True, "")], for_phones=False)) <= _MOST_BYTES


def statement(run: Run, call: Call) -> Card:
    """With no inputs or buttons, for asking in some other way."""
    return card([*_statement(run, call, False)])


def _body(run: Run, call: Call, live: bool, played: str) -> Iterator[Any]:
    if played:
        yield literal(words.STANDING_IN.format(address=played), color="accent", size="small")
    yield from _statement(run, call, live)
    if live:
        yield from _controls(run, call, played)
    elif call.request and call.request.status == "pending":
        yield literal(words.NOT_FOR_YOU_NOW, isSubtle=True)


def _statement(run: Run, call: Call, live: bool) -> Iterator[Any]:
    assert call.request
    yield from _heading(run, call)
    yield literal(words.asking(run), "default")
    yield Container(style="emphasis", items=[*_action(run, call, live)])
    if facts := masking.mask_deep(call.judgement.facts, run.secrets):
        looked_up = ", ".join(f"{name} {values.spelled(value)}" for name, value in facts.items())
        yield literal(words.LOOKED_UP.format(facts=run.mask(looked_up)), "default", isSubtle=True)
    if call.request.status == "pending" and _ran_before(run, call):
        yield literal(words.RAN_BEFORE, "default", weight="bolder", color="attention")
    yield from _progress(run, call, call.request)


def _ran_before(run: Run, call: Call) -> bool:
    """A model that loops asks for a second refund, on a card that looks just like the first."""
    ran = (other for other in run.calls if other.outcome and other.outcome.status == "ran")
    return call.judgement.action.fingerprint in (other.judgement.action.fingerprint for other in ran)


def _heading(run: Run, call: Call) -> Iterator[Any]:
    def filled(text: str) -> str:
        return run.mask(fill(text, call.judgement, run.requester))

    terms = call.terms
    if terms.template:
        yield from map(partial(template.filled, fill=filled), terms.template)
        return
    default = actions.wording(call).title.format(name=call.judgement.action.called)
    yield literal(filled(terms.title) or default, weight="bolder", size="medium")
    if terms.description:
        yield literal(filled(terms.description), "none", isSubtle=True)


def _action(run: Run, call: Call, live: bool) -> Iterator[Any]:
    action = call.judgement.action
    editable = {each.name: each for each in call.terms.editable if live}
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
    yield from arguments.rows(action.shown_args, editable)
    if not action.args:
        yield literal(words.NO_ARGUMENTS, isSubtle=True)


def _progress(run: Run, call: Call, request: Request) -> Iterator[Any]:
    for decision in request.decisions[-12:]:
        yield literal(words.decided(run, decision))
    if actions.wording(call).quotes_arguments and (edits := actions.edits(request)):
        yield literal(run.mask(edits))
    if call.outcome:
        good = call.outcome.status == "ran"
        yield literal(actions.ending(run, call), weight="bolder", color="good" if good else "attention")
    elif request.status == "approved":
        yield literal(
            words.APPROVED[run.performed_by].format(caller=actions.asker(run)), weight="bolder", color="accent"
        )
    else:
        yield literal(" ".join(words.waiting(run, request)), "default", isSubtle=True)


def _controls(run: Run, call: Call, played: str) -> Iterator[Any]:
    terms = call.terms
    yield TextInput(id="comment", placeholder=words.COMMENT)
    if terms.remember:
        yield literal(words.COVERS_LATER_CALLS.format(name=call.judgement.action.called), isSubtle=True)
        yield Toggle(id="remember", title=words.COVER_LATER_CALLS, value="true", wrap=True, spacing="none")
    buttons = []
    for verb, title in words.BUTTONS.items():
        if verb != "changes" or terms.revisable:
            data = {"verb": verb, "request": run.request_id(call), "digest": run.digest(call)}
            submit = Submit(title=title, data={**data, "for": played} if played else data)
            buttons.append(submit if played else Execute(title=title, verb=verb, data=data, fallback=submit))
    yield ActionSet(actions=buttons)
