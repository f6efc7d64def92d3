"""Audit entries as they are stored: masked, and in words."""

from datetime import UTC, datetime
from typing import Any

from flows import values
from flows.core.model import masking
from flows.core.model.display import Locale
from flows.core.model.evaluation import Action
from flows.core.model.files import File
from flows.core.model.people import Person
from flows.core.model.reasons import Refused
from flows.core.model.run import Call, Outcome, Run
from flows.core.transitions.change import Card, Change, Recorded
from flows.messages import clicks, reasons, record
from flows.messages.language import speaking
from flows.messages.shown import subject
from flows.text import clip

Entry = dict[str, Any]
# The model chooses what is sensitive, so the bot's own words are not masked.
_FROM_OUTSIDE = ("facts", "earlier_facts", "totals", "comment", "detail", "draft")


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")


def entry(event: str, now: float, by: Person | None = None, **details: object) -> Entry:
    written: Entry = {"at": timestamp(now), "event": event}
    for key, value in {"by": by, **details}.items():
        if isinstance(value, Person):
            written |= {key: value.name, f"{key}_id": value.id}
        elif value not in ("", None, []):
            written[key] = value
    return written


def about(run: Run, recorded: Recorded, now: float) -> Entry:
    call = recorded.call
    event, which = recorded.event, {"request": run.request_id(call), "tool": call.name} if call else {}
    if call and call.follows:  # It is part of the story of the call that it follows.
        which["request"] = run.request_id(run.call(call.follows))
        event = event if event.startswith("deliver") else f"{call.kind}_{event}"
    details = {name: _written(run, call, name, value) for name, value in recorded.details.items()}
    if call and recorded.event in ("proposed", "edited"):
        with speaking(run.locale):
            title = run.mask(subject(run, call))
        which["subject"] = masking.mask_card_numbers(title) if call.evaluation.action.traits.relays_message else title
    # The commit adds `revision` to a line that ends with `flow`.
    return entry(event, now, recorded.by, run=run.id, **which, **details, flow=run.flow)


def of(change: Change) -> list[Entry]:
    return [about(change.run, recorded, change.now) for recorded in change.records]


def _written(run: Run, call: Call | None, name: str, value: object) -> object:
    match value:
        case Action():
            args = masking.mask_copies(value.shown_args, run.secrets)
            return values.map_leaves(args, masking.mask_card_numbers) if value.traits.relays_message else args
        case Outcome(status="ran") if run.secrets:  # As JSON, an escape such as \n would pass for part of a word.
            return clip(run.mask(values.dumps(masking.mask_deep(values.loads(value.detail), run.secrets))), 500)
        case Outcome():
            return clip(run.mask(reasons.cause(value)), 500)
        case Card(request, facts):
            with speaking(run.locale):
                card = masking.mask_deep(record.shown(run, request, facts), run.secrets)
            return (
                values.map_leaves(card, masking.mask_card_numbers)
                if request.current.action.traits.relays_message
                else card
            )
        case [File(), *_]:
            return [file.model_dump() for file in value if isinstance(file, File)]
        case float() if name == "due":
            return timestamp(value)
        case Refused() if call:
            with speaking(Locale()):
                return run.mask(clicks.refusal(run, call, value))
        case _:
            return masking.mask_deep(value, run.secrets) if name in _FROM_OUTSIDE else value
