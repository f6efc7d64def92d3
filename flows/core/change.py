"""One atomic change to a run: its new state, with the audit entries and jobs that belong to it."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from flows.core import masking
from flows.core.jobs import CHANNEL, SAME_CHAT, Advance, Announce, Job, Nudge, Show, say
from flows.core.judgement import Seat
from flows.core.people import Person
from flows.core.request import asked
from flows.core.run import Call, Done, Run, Wait, next_step

Entry = dict[str, Any]
# The model chooses what goes in a sensitive argument, so masking must not reach the bot's own words.
_MASKS: dict[str, Callable[[Any, list[str]], object]] = {
    "args": masking.mask_copies,
    **dict.fromkeys(["facts", "comment", "detail"], masking.mask_deep),
}


def entry(event: str, now: float, by: Person | None = None, **details: object) -> Entry:
    at = datetime.fromtimestamp(now, UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    who = {"by": by.name, "by_id": by.id} if by else {}
    return {"at": at, "event": event, **who, **{k: v for k, v in details.items() if v not in ("", None, [])}}


def destination(seat: Seat) -> str:
    return CHANNEL + seat.channel if seat.channel else seat.address


class Change:
    """Transitions alter `run`, which is the caller's own copy. Nothing is real until it is committed."""

    def __init__(self, run: Run, now: float) -> None:
        self.run = run
        self.now = now
        self.entries: list[Entry] = []
        self.jobs: list[Job] = []
        self.step_before = next_step(run)
        self.before = {call.number: (call.request, call.outcome) for call in run.calls}

    def record(self, event: str, call: Call | None = None, by: Person | None = None, **details: object) -> None:
        about = {"request": self.run.request_id(call), "tool": call.name} if call else {}
        masked = {
            name: _MASKS[name](value, self.run.secrets) if name in _MASKS else value for name, value in details.items()
        }
        self.entries.append(entry(event, self.now, by, run=self.run.id, flow=self.run.flow, **about, **masked))

    def tell(self, text: str) -> None:
        if self.run.chat:
            self.jobs += say(self.run.chat, text, self.run.id)

    def nudge(self, call: Call, seats: list[Seat], text: str) -> None:
        for to in self._destinations(seats):
            chat = self.run.chat if to == SAME_CHAT else None
            self.jobs.append(
                Nudge(run=self.run.id, call=call.number, to=to, chat=chat, text=text, while_open=not call.outcome)
            )

    def show(self, call: Call) -> None:
        for to in call.audience:
            chat = self.run.chat if to == SAME_CHAT else None
            self.jobs.append(Show(run=self.run.id, call=call.number, to=to, chat=chat))

    def changed_calls(self) -> list[Call]:
        return [call for call in self.run.calls if self.before.get(call.number) != (call.request, call.outcome)]

    def close(self) -> None:
        """Add what follows from the difference: cards to draw, and a paused run to wake."""
        run, changed = self.run, self.changed_calls()
        widened = {
            call.number: new for call in changed if (new := self._widen_audience(call)) and call.terms.notify_requester
        }
        if widened and run.chat:
            self.jobs.append(
                Announce(chat=run.chat, run=run.id, calls=tuple(widened), audiences=tuple(widened.values()))
            )
        for call in changed:
            self.show(call)
        if run.chat and self.step_before == Wait() and next_step(run) not in (Wait(), Done()):
            self.jobs.append(Advance(run=run.id, conversation=run.conversation))

    def _widen_audience(self, call: Call) -> tuple[str, ...]:
        """Returns who is asked now, if any of them is new."""
        seats = asked(call.request, self.run.requester) if call.request else []
        new = [to for to in self._destinations(seats) if to not in call.audience]
        call.audience += new
        return tuple(dict.fromkeys(map(destination, seats))) if new else ()

    def _destinations(self, seats: list[Seat]) -> list[str]:
        if seats and self.run.chat and self.run.chat.stand_in:
            return [SAME_CHAT]
        return list(dict.fromkeys(map(destination, seats)))
