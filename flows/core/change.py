"""One atomic change to a run: its new state, with what goes on record and what is to be done next."""

from dataclasses import dataclass

from flows.core import request as requests
from flows.core import routing, sharing
from flows.core.destinations import Channel, Destination
from flows.core.jobs import Advance, Announce, Job, Show
from flows.core.notices import Notice, Progress
from flows.core.people import Person
from flows.core.reasons import Refused
from flows.core.run import Call, Done, Run, Wait, next_step


@dataclass(frozen=True)
class Recorded:
    """An audit entry before it is masked and put into words."""

    event: str
    call: Call | None
    by: Person | None
    details: dict[str, object]


class Change:
    """The machines alter `run`, which is the caller's own copy. Nothing is real until it is committed."""

    def __init__(self, run: Run, now: float) -> None:
        self.run = run
        self.now = now
        self.records: list[Recorded] = []
        self.outbox: list[Job | Notice] = []
        self.refused: Refused | None = None
        self.step_before = self.step = next_step(run)
        self.countings_before, self.places_before = sharing.countings(run), sharing.places(run)
        self.before = {call.number: (call.request, call.outcome) for call in run.calls}

    def record(self, event: str, call: Call | None = None, by: Person | None = None, **details: object) -> None:
        self.records.append(Recorded(event, call, by, details))

    def show(self, call: Call) -> None:
        self.outbox += [Show.of(self.run, call.number, to) for to in call.audience]

    def changed_calls(self) -> list[Call]:
        return [call for call in self.run.calls if self.before.get(call.number) != (call.request, call.outcome)]

    def close(self) -> None:
        """Add what follows from the difference: cards to draw, and a paused run to wake."""
        run, changed, step = self.run, self.changed_calls(), next_step(self.run)
        sharing.settle(run, step, self.now)
        self.step = step
        progress = [notice for call in changed for notice in self._progress(call)]
        widened = {
            call.number: new for call in changed if (new := self._widen_audience(call)) and call.terms.notify_requester
        }
        if widened and run.chat:
            self.outbox.append(
                Announce(chat=run.chat, run=run.id, calls=tuple(widened), audiences=tuple(widened.values()))
            )
        for call in changed:
            self.show(call)
        self.outbox += progress
        if run.performed_by == "bot" and self.step_before == Wait() and step not in (Wait(), Done()):
            self.outbox.append(Advance(run=run.id, conversation=run.conversation))

    def _progress(self, call: Call) -> list[Progress]:
        """For each channel whose card stays open although someone has approved, or more people are asked there."""
        (before, _), after = self.before.get(call.number, (None, None)), call.request
        channels = [to for to in call.audience if isinstance(to, Channel)]
        if not (channels and before and after) or before.revision != after.revision:
            return []
        earlier, decided = requests.asked(before, self.run.requester), after.decisions != before.decisions
        return [
            Progress(call.number, to, decided)
            for to in channels
            if (now := routing.awaited(self.run, call, to))
            and any(routing.addressee(seat) == to for seat in earlier)
            and (decided or not {*now} <= {*earlier})
        ]

    def _widen_audience(self, call: Call) -> tuple[Destination, ...]:
        """Returns who is asked now, if any of them is new."""
        seats, known = routing.asked(self.run, call), set(call.audience)
        new = [to for to in routing.destinations(self.run, seats) if to not in known]
        call.audience += new
        return tuple(dict.fromkeys(map(routing.addressee, seats))) if new else ()
