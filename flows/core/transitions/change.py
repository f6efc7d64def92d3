"""One atomic change to a run: its new state, with what goes on record and what is to be done next."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from flows.core.model import request as requests
from flows.core.model import routing
from flows.core.model.destinations import Channel, Destination
from flows.core.model.people import Person
from flows.core.model.reasons import Refused
from flows.core.model.run import Call, Done, Recover, Run, Start, Wait, next_step
from flows.core.signals.jobs import AdvanceRun, Job, SayWhoIsAsked, SyncCards
from flows.core.signals.notices import Notice
from flows.core.transitions import contributions, questions

_WAIT_FOR_AN_OUTCOME = 1  # Seconds. Most tools are quicker, and then each card is redrawn once and not twice.


@dataclass(frozen=True)
class Recorded:
    """An audit entry before it is masked and put into words."""

    event: str
    call: Call | None
    by: Person | None
    details: dict[str, object]


@dataclass(frozen=True)
class Card:
    """What a reviewer had before them, for the record."""

    request: requests.Request
    facts: Mapping[str, object]  # Where they differ from the request's.


class Change:
    """The machines alter `run`, which is the caller's own copy. Nothing is real until it is committed."""

    def __init__(self, run: Run, now: float) -> None:
        self.run = run
        self.now = now
        self.records: list[Recorded] = []
        self.outbox: list[Job | Notice] = []
        self.refused: Refused | None = None
        self.step_before = self.step = next_step(run)
        # Whether no worker may be on it: it is paused, its next call waits for its key, or a caller has just made it.
        is_queued = isinstance(self.step, Start) and bool(run.call(self.step.number).lock)
        self._was_idle = self.step in (Wait(), Done()) or is_queued or bool(run.caller and not run.calls)
        self.had_ended = bool(run.ended)
        self.contributions_before, self.places_before = contributions.to_totals(run), contributions.places(run)
        self.before = {call.number: (call.request, call.outcome) for call in run.calls}
        self.requester_before = run.requester

    def record(self, event: str, call: Call | None = None, by: Person | None = None, **details: object) -> None:
        self.records.append(Recorded(event, call, by, details))

    def show(self, call: Call, but_for: Collection[Destination] = ()) -> None:
        if call.redraw_at:  # Every card is behind.
            call.redraw_at, but_for = 0, ()
        self.outbox += [SyncCards.of(self.run, call.number, to) for to in call.audience if to not in but_for]

    def changed_calls(self) -> list[Call]:
        if self.requester_before != self.run.requester:  # Who is asked depends on who asks.
            return self.run.calls
        return [call for call in self.run.calls if self.before.get(call.number) != (call.request, call.outcome)]

    def close(self) -> None:
        """Add what follows from the difference: a receipt, cards to draw, and a paused run to wake."""
        run, changed, step = self.run, self.changed_calls(), next_step(self.run)
        contributions.settle(run, step, self.now)
        self.step = step
        if run.untold and (run.stopping or not isinstance(step, Start | Recover)):  # Calls in a row share a receipt.
            self.outbox.insert(0, Notice("receipt", calls=tuple(sorted(run.untold))))
            run.untold = []
        for call in changed:
            if call.request and call.request.questions:
                call.request = questions.settled(call.request, run.requester, self.now)
            if call.request and self._would_mislead(call):
                call.request = call.request.replaced("progress")
        progress = [notice for call in changed for notice in self._progress(call)]
        self._announce([call for call in changed if self._widen_audience(call) or self._has_moved_on(call)])
        for call in changed:
            if isinstance(step, Start) and run.performed_by == "bot" and self._is_newly_approved(call):
                call.redraw_at = self.now + _WAIT_FOR_AN_OUTCOME
            else:
                self.show(call, but_for=self._still_asked(call))
        self.outbox += progress
        has_work = step != self.step_before and not isinstance(step, Wait | Done)
        has_work &= not isinstance(step, Recover) or self.step_before == Wait()  # A freeze had held its next try.
        if run.performed_by == "bot" and self._was_idle and has_work:
            self.outbox.append(AdvanceRun(run=run.id, conversation=run.lane))

    def _announce(self, calls: list[Call]) -> None:
        run = self.run
        told = {call.number: call.request for call in calls if call.request and call.terms.notify_requester}
        if told and run.chat:
            seats = (requests.asked(request, run.requester) for request in told.values())
            announcement = SayWhoIsAsked(
                chat=run.chat,
                run=run.id,
                calls=tuple(told),
                audiences=tuple(tuple(dict.fromkeys(map(routing.addressee, each))) for each in seats),
                missing=tuple(max(n.missing for n in requests.needs(each, run.requester)) for each in told.values()),
                after=tuple(len(each.decisions) * self._was_decided(run.call(n)) for n, each in told.items()),
            )
            self.outbox.append(announcement)

    def _would_mislead(self, call: Call) -> bool:
        """Whether an open card is now wrong about what its Approve leads to."""
        (before, _), after, requester = self.before.get(call.number, (None, None)), call.request, self.run.requester
        if not (before and after and before.revision == after.revision and before.status == after.status == "pending"):
            return False
        then, now = routing.by_addressee(before, self.requester_before), routing.by_addressee(after, requester)
        is_the_same = requests.outlook(before, self.requester_before) == requests.outlook(after, requester)
        return not is_the_same and bool(then.keys() & now.keys())

    def _is_newly_approved(self, call: Call) -> bool:
        return self._was_decided(call) and call.is_cleared and not call.outcome

    def _was_decided(self, call: Call) -> bool:
        before, _ = self.before.get(call.number, (None, None))
        return bool(before and call.request and len(call.request.decisions) > len(before.decisions))

    def _still_asked(self, call: Call) -> set[Destination]:
        """Where the change makes no difference, since a card is not redrawn while it can be answered."""
        (before, _), after = self.before.get(call.number, (None, None)), call.request
        if not (before and after) or call.outcome or before.revision != after.revision:
            return set()
        if not self._was_decided(call) and before.edition != after.edition and before.rules == after.rules:
            return {*call.audience} if before.status == after.status else set()  # Only numbers have drifted.
        if not self._was_decided(call) or before.versions != after.versions:
            return set()
        then, now = (routing.by_addressee(each, self.run.requester) for each in (before, after))
        return {to for to, seats in now.items() if then.get(to) == seats}

    def _has_moved_on(self, call: Call) -> bool:
        """It waits for another stage than before, or is asked about afresh."""
        (before, _), after, requester = self.before.get(call.number, (None, None)), call.request, self.run.requester
        if not (before and after and after.status == "pending"):
            return False
        stages = requests.open_stages
        return before.status == "approved" or (
            self._was_decided(call) and stages(before, requester) != stages(after, requester)
        )

    def _progress(self, call: Call) -> list[Notice]:
        """For each channel whose card stays open although someone has approved, or more people are asked there."""
        (before, _), after = self.before.get(call.number, (None, None)), call.request
        channels = [to for to in call.audience if isinstance(to, Channel)]
        if not (channels and before and after) or before.revision != after.revision:
            return []
        earlier, decided = requests.asked(before, self.run.requester), after.decisions != before.decisions
        return [
            Notice("decision" if decided else "progress", call.number, to)
            for to in channels
            if (now := routing.awaited(self.run, call, to))
            and any(routing.addressee(seat) == to for seat in earlier)
            and (decided or not {*now} <= {*earlier})
        ]

    def _widen_audience(self, call: Call) -> bool:
        """Returns whether anyone is asked now who has not been before."""
        known = set(call.audience)
        new = [to for to in routing.destinations(self.run, routing.asked(self.run, call)) if to not in known]
        call.audience += tuple(new)
        return bool(new)
