"""A request as a card. The card is a view: it is drawn from what is stored, and holds nothing else."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from adaptivecards.containers import ActionSet, Container

from cards import arguments, template
from cards.elements import Card, Execute, Mention, Submit, TextInput, Toggle, card, literal, size
from flows import values
from flows.core import masking, sentences
from flows.core import request as requests
from flows.core.change import destination
from flows.core.jobs import SAME_CHAT
from flows.core.judgement import Judgement, Seat
from flows.core.placeholders import fill
from flows.core.request import Decision, Request
from flows.core.run import Call, Run
from flows.text import listed, moment, one_line

# Teams takes about 100 KB, counted as UTF-16. This leaves room under 80 KB for the decisions.
_MOST_BYTES = 70_000
_DID = {"approve": "approved", "reject": "rejected", "changes": "asked for changes"}
_BUTTONS = {"approve": "Approve", "changes": "Request changes", "reject": "Reject"}


def awaited(run: Run, call: Call, to: str) -> list[Seat]:
    """Those at a destination who can decide now."""
    seats = requests.asked(call.request, run.requester) if call.request else []
    return seats[:1] if to == SAME_CHAT else [seat for seat in seats if destination(seat) == to]


def summary(call: Call) -> str:
    """For a phone's notification, which may read Markdown: nothing in it comes from a user or a model."""
    return f"Approval needed: {call.name}"


def request_card(run: Run, call: Call, to: str, mentions: Sequence[Mention] = ()) -> Card:
    seats = awaited(run, call, to)
    stands_in_for = seats[0].address if seats and to == SAME_CHAT else ""
    body = [*_body(run, call, bool(seats), stands_in_for)]
    if size(whole := card(body, mentions)) <= _MOST_BYTES:
        return whole
    warning = literal("Read this on a computer: a phone may hide or change some of its characters.", color="attention")
    return card([warning, *body], mentions, for_phones=False)


def fits(run: Run, judged: Judgement) -> bool:
    call = Call(number=1, name=judged.action.name, request=Request(versions=(judged,), status="pending"))
    return size(card([*_body(run, call, True, "")], for_phones=False)) <= _MOST_BYTES


def statement(run: Run, call: Call) -> Card:
    """With no inputs or buttons, for asking in some other way."""
    return card([*_statement(run, call, False)])


def _body(run: Run, call: Call, live: bool, stands_in_for: str) -> Iterator[Any]:
    if stands_in_for:
        yield literal(f"For {stands_in_for}. You stand in for them here.", color="accent", size="small")
    yield from _statement(run, call, live)
    if live:
        yield from _controls(run, call, stands_in_for)
    elif call.request and call.request.status == "pending":
        yield literal("It does not wait for you now.", isSubtle=True)


def _statement(run: Run, call: Call, live: bool) -> Iterator[Any]:
    assert call.request
    yield from _heading(run, call)
    yield literal(_asking(run), "default")
    yield Container(style="emphasis", items=[*_action(run, call, live)])
    if facts := masking.mask_deep(call.judgement.facts, run.secrets):
        looked_up = ", ".join(f"{name} {values.spelled(value)}" for name, value in facts.items())
        yield literal(f"Looked up: {run.mask(looked_up)}", "default", isSubtle=True)
    if call.request.status == "pending" and _ran_before(run, call):
        warning = "An identical call has already run for this message."
        yield literal(warning, "default", weight="bolder", color="attention")
    yield from _progress(run, call, call.request)


def _ran_before(run: Run, call: Call) -> bool:
    """A model that loops asks for a second refund, on a card that looks just like the first."""
    ran = (other for other in run.calls if other.outcome and other.outcome.status == "ran")
    return call.judgement.action.fingerprint in (other.judgement.action.fingerprint for other in ran)


def _heading(run: Run, call: Call) -> Iterator[Any]:
    def filled(text: str) -> str:
        return run.mask(fill(text, call.judgement, run.requester))

    terms, action = call.terms, call.judgement.action
    if terms.template:
        yield from map(partial(template.filled, fill=filled), terms.template)
        return
    default = "Review this reply" if action.kind == "draft" else f"Approve {action.called}?"
    yield literal(filled(terms.title) or default, weight="bolder", size="medium")
    if terms.description:
        yield literal(filled(terms.description), "none", isSubtle=True)


def _asking(run: Run) -> str:
    quote = f'"{one_line(run.quote, 1000)}"'
    if not run.caller:
        return f"{one_line(run.requester.name)} asked: {quote}"
    behalf = (
        f" It says that this is for {one_line(run.requester.name)}; that is not verified."
        if run.requester.email
        else ""
    )
    return f"The program {run.caller.name} asks.{behalf}" + (f" Its reason: {quote}" if run.quote else "")


def _action(run: Run, call: Call, live: bool) -> Iterator[Any]:
    action = call.judgement.action
    editable = {each.name: each for each in call.terms.editable if live}
    if action.kind == "draft":
        yield literal("The draft reply", "none", weight="bolder")
        yield from arguments.draft(action.args["draft"], editable.get("draft"))
        return
    turns = (turn.calls for frame in run.frames for turn in frame.turns if call.number in turn.calls)
    asked = [number for number in next(turns, []) if run.call(number).request]
    place = f", {asked.index(call.number) + 1} of {len(asked)} in this turn" if len(asked) > 1 else ""
    yield literal(action.called + place, "none", weight="bolder")
    if action.kind in ("http", "voice", "handoff"):
        yield literal(
            f"Hands off to {action.target}" if action.kind == "handoff" else action.target,
            "none",
            isSubtle=True,
            size="small",
        )
    yield from arguments.rows(action.shown_args, editable)
    if not action.args:
        yield literal("It takes no arguments.", isSubtle=True)


def _progress(run: Run, call: Call, request: Request) -> Iterator[Any]:
    for decision in request.decisions[-12:]:
        yield literal(_decided(run, decision))
    if call.judgement.action.kind != "draft" and (edits := sentences.edits(request)):
        yield literal(run.mask(edits))
    if call.outcome:
        good = call.outcome.status == "ran"
        end = sentences.ending(run, call.outcome)
        if call.judgement.action.kind == "draft":
            end = "It was sent." if good else end.replace(sentences.NOT_RUN, "It was not sent.")
        yield literal(end, weight="bolder", color="good" if good else "attention")
    elif request.status == "approved":
        coming = (
            f"{run.caller.name} can now run it."
            if run.caller
            else "It runs once every request of this turn is answered."
        )
        yield literal(f"Approved. {coming}", weight="bolder", color="accent")
    else:
        yield literal(" ".join(_waiting(run, request)), "default", isSubtle=True)


def _decided(run: Run, decision: Decision) -> str:
    what = "approved an earlier version" if decision.void else _DID[decision.verdict]
    comment = f': "{one_line(run.mask(decision.comment), 600)}"' if decision.comment else "."
    return f"{one_line(decision.by.name, 80)} {what}, {moment(decision.at)}{comment}"


def _waiting(run: Run, request: Request) -> Iterator[str]:
    needs = requests.needs(request, run.requester)
    yield f"Needs {listed(f'{need.missing} of {need.stage.label}' for need in needs)}."
    if later := [stage.label for need in needs[:1] for stage in request.terms.stages[need.number + 1 :]]:
        yield f"Then {listed(later, 'and then')}."
    if request.escalated:
        yield "It has been escalated."
    if expiry := requests.clocks(request, run.requester).get("expire"):
        yield f"Expires {moment(expiry)}."


def _controls(run: Run, call: Call, stands_in_for: str) -> Iterator[Any]:
    terms = call.terms
    yield TextInput(id="comment", placeholder="Comment (optional)")
    if terms.remember:
        yield literal(
            f"Approving also covers later calls to {call.judgement.action.called} in this run.", isSubtle=True
        )
        yield Toggle(id="remember", title="Cover later calls too", value="true", wrap=True, spacing="none")
    buttons = []
    for verb, title in _BUTTONS.items():
        if verb != "changes" or terms.revisable:
            data = {"verb": verb, "request": run.request_id(call), "digest": run.digest(call)}
            submit = Submit(title=title, data={**data, "for": stands_in_for} if stands_in_for else data)
            buttons.append(submit if stands_in_for else Execute(title=title, verb=verb, data=data, fallback=submit))
    yield ActionSet(actions=buttons)
