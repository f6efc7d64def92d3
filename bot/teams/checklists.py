"""Posts checklists, and redraws one only when its reader has just used it, or when nothing on it waits."""

import asyncio
import secrets
from collections.abc import Sequence

from bot.teams.connector import Target, card_activity
from bot.teams.posts import Posts
from cards import checklist
from cards.checklist import Row, checklist_card
from cards.notices import notice_card
from flows.core.model import routing
from flows.core.model.deliveries import Checklist, Copy, Delivery
from flows.core.model.destinations import Destination, Private
from flows.core.model.run import Call, Run, split_request_id
from flows.core.signals.jobs import SyncCards
from flows.engine.engine import Engine
from flows.engine.queries.queries import Stored
from flows.messages import cards as words

_OFF = -1  # A revision that no request has.


def is_on(run: Run, call: Call, to: Destination, revision: int) -> bool:
    """Whether a row that shows this revision can still be decided."""
    assert call.request
    return (
        call.request.revision == revision and bool(routing.awaited(run, call, to)) and run.may_be_on_a_checklist(call)
    )


class Checklists:
    def __init__(self, engine: Engine, posts: Posts) -> None:
        self._engine, self._posts, self._members = engine, posts, posts.members

    async def post(self, job: SyncCards, stored: Stored) -> Copy | None:
        """The list that starts with the job's request. None if that request is to get a card of its own."""
        run, call, to = stored.run, stored.run.call(job.call), job.to
        if not run.may_be_on_a_checklist(call) or not (others := await self._others(job, stored)):
            return None
        reader, played = job.listing.reader if job.listing else "", routing.played_reviewer(run, call, to)
        if isinstance(to, Private) and not job.listing:
            reader = (
                await self._members.private_chat(Target(run.tenant, urgent=False), to.address, run.chat)
            ).person.id
        names = await self._members.names_in(run.tenant, [call, *(other for _, other in others)])
        mentions = [] if job.listing else await self._posts.mentions(run, call, to)
        rows = [Row(each.run, each_call, names) for each, each_call in [(stored, call), *others]]
        if len(rows := [*next(checklist.split(rows, played, mentions))]) == 1:
            return None
        card = checklist_card(rows, played, mentions)
        assert card
        chat, posted = await self._posts.post(run, to, card_activity(card, checklist.summary(rows)), job.also_in)
        copy = Copy(chat=chat, activity=posted, view=played, spare=bool(job.listing), checklist=secrets.token_hex(6))
        revisions = {row.run.request_id(row.call): _revision(row.call) for row in rows}
        await asyncio.gather(
            self._engine.outbox.note_checklist(copy.checklist, Checklist(rows=revisions, reader=reader)),
            *(self._note(each, other, job, copy) for each, other in others[: len(rows) - 1]),
        )
        if job.listing and (rest := others[len(rows) - 1 :]):
            listing = job.listing.but(requests=tuple(each.run.request_id(other) for each, other in rest))
            await self._engine.outbox.send(job.but(run=rest[0][0].run.id, call=rest[0][1].number, listing=listing))
        return copy.but(revision=_revision(call))

    async def _others(self, job: SyncCards, stored: Stored) -> list[tuple[Stored, Call]]:
        """The rest of a `pending`, or those of its turn that have no card there yet."""
        run, call, to = stored.run, stored.run.call(job.call), job.to
        if job.listing:
            wanted = [split_request_id(request) for request in job.listing.requests[1:]]
            runs = await self._engine.queries.runs(run_id for run_id, _ in wanted)
            found = [(runs[run_id], runs[run_id].run.call(number)) for run_id, number in wanted if run_id in runs]
        else:
            turn = (run.call(number) for number in run.turn_of(call) if number != call.number)
            found = [(stored, other) for other in turn if other.request and not _has_a_card(stored, other, to)]
        played = routing.played_reviewer(run, call, to)
        return [
            (each, other)
            for each, other in found
            if is_on(each.run, other, to, _revision(other)) and routing.played_reviewer(each.run, other, to) == played
        ]

    async def _note(self, stored: Stored, call: Call, job: SyncCards, copy: Copy) -> None:
        before = stored.delivery(call.number, job.to)
        copies = (*before.copies, copy.but(revision=_revision(call)))
        after = Delivery(copies=copies, problem=before.problem if job.listing else "")
        await self._engine.outbox.note_delivery(stored, call, job.to, after, posted=not job.listing)

    async def refresh(self, run: Run, to: Destination, copy: Copy) -> None:
        """One of its rows no longer waits."""
        if not (kept := await self._engine.queries.checklist(copy.checklist)):
            return
        wanted = {split_request_id(request): revision for request, revision in kept.rows.items()}
        runs = await self._engine.queries.runs(run_id for run_id, _ in wanted)
        found = [(runs[id_].run, runs[id_].run.call(n), rev) for (id_, n), rev in wanted.items() if id_ in runs]
        waits = [
            is_on(each, call, to, rev) and routing.played_reviewer(each, call, to) == copy.view
            for each, call, rev in found
        ]
        answered = _answers(kept.reader, [call for _, call, _ in found])
        if any(waits) and answered == kept.answered:
            return
        names = await self._members.names_in(run.tenant, [call for _, call, _ in found])
        rows = [Row(each, call, names, is_open) for (each, call, _), is_open in zip(found, waits, strict=True)]
        if card := checklist_card(rows, copy.view):
            await self._posts.redraw(run, copy, card_activity(card, checklist.summary(rows)))
        await self._engine.outbox.note_checklist(copy.checklist, kept.but(answered=answered) if any(waits) else None)

    async def take_off(self, run: Run, call: Call, to: Destination, copy: Copy) -> None:
        """The request gets a card of its own."""
        if kept := await self._engine.queries.checklist(copy.checklist):
            await self._engine.outbox.note_checklist(
                copy.checklist, kept.but(rows=kept.rows | {run.request_id(call): _OFF})
            )
            await self.refresh(run, to, copy)

    async def close(self, run: Run, copy: Copy) -> None:
        if await self._engine.queries.checklist(copy.checklist):
            closed = card_activity(notice_card(words.CHECKLIST_MOVED()), words.CHECKLIST_CLOSED())
            await self._posts.redraw(run, copy, closed)
            await self._engine.outbox.note_checklist(copy.checklist, None)


def _revision(call: Call) -> int:
    assert call.request
    return call.request.revision


def _has_a_card(stored: Stored, call: Call, to: Destination) -> bool:
    now = _revision(call), routing.played_reviewer(stored.run, call, to)
    copies = (copy for copy in stored.delivery(call.number, to).copies if copy.live and not copy.spare)
    return any((copy.revision, copy.view if copy.checklist else now[1]) == now for copy in copies)


def _answers(reader: str, calls: Sequence[Call]) -> int:
    return sum(each.by.id == reader for call in calls if call.request for each in call.request.decisions)
