"""The jobs that reach reviewers in Teams: a request's cards, and notes about it."""

import time

from bot.teams import checklists
from bot.teams.checklists import Checklists
from bot.teams.connector import Activity, Connector, Target, TeamsError, card_activity, text_activity
from bot.teams.members import Members, Unreachable
from bot.teams.posts import GONE, Posts
from bot.teams.reminders import Reminders
from cards import question
from cards.notices import notice_card
from cards.request import closed_card, request_card, summary
from flows import values
from flows.core.model import request as requests
from flows.core.model import routing
from flows.core.model.deliveries import Contact, Copy, Delivery
from flows.core.model.destinations import Channel, Destination, Private, Requester, SameChat
from flows.core.model.run import Call, Run, split_request_id
from flows.core.signals.jobs import NotifyReviewer, SyncCards, say
from flows.engine.engine import Engine
from flows.engine.queries.queries import Stored
from flows.engine.worker.retry import Attempt, GiveUp
from flows.messages import chat as said
from flows.messages.language import speaking
from flows.messages.shown import subject

_SPARE_COPIES = 5
_TOLD_ONCE_SECONDS = 86400


class Cards:
    def __init__(self, engine: Engine, connector: Connector, members: Members) -> None:
        self.engine, self.connector, self.members = engine, connector, members
        self.posts = Posts(connector, members)
        self.checklists, self.reminders = Checklists(engine, self.posts), Reminders(engine, self.posts)

    async def notify(self, job: NotifyReviewer, attempt: Attempt) -> None:
        stored = await self.engine.queries.run(job.run)
        if not stored or (job.while_open and not routing.awaited(stored.run, stored.run.call(job.call), job.to)):
            return
        run, call, activity = stored.run, stored.run.call(job.call), text_activity(job.text)
        reader, due = await self.reminders.due(run, call, job.to) if job.reminder else ("", [(run, call)])
        if not due:
            return
        if job.reminder:
            activity = await self.reminders.activity(job.to, due)
        elif mentions := await self.posts.mentions(run, call, job.to):
            activity = card_activity(notice_card(job.text, mentions), summary(call))
        threads = [copy.chat for copy in stored.delivery(job.call, job.to).copies if not copy.spare]
        try:
            if isinstance(job.to, Channel) and threads and len(due) == 1:
                await self.connector.send(Target(run.tenant, urgent=False), threads[-1], activity)
            else:
                await self.posts.post(run, job.to, activity)
        except (Unreachable, TeamsError) as error:
            await self.engine.outbox.note_reviewer_unreached(run, call, job.to, str(error))
        if job.reminder:
            await self.engine.outbox.note_reminded(run.tenant, reader, time.time(), run.retain_for)

    async def show(self, job: SyncCards, attempt: Attempt) -> None:
        if not (stored := await self.engine.queries.run(job.run)):
            return await self._go_on_listing(job)
        run, call, to = stored.run, stored.run.call(job.call), job.to
        before, live = stored.delivery(job.call, to), bool(routing.awaited(run, call, to))
        address = to.address if isinstance(to, Private) else ""
        contact = await self.engine.contacts.find(run.tenant, address) if address else None
        copies, problem = list(before.copies), before.problem
        if live and address:  # It may have changed hands.
            copies = [copy for copy in copies if contact and contact.chat in ("", copy.chat)]
        if live and contact and not (copies or job.also_in) and _has_it_under_another_address(run, call, to, contact):
            return None
        had = [(copy.activity, copy.view) for copy in copies]
        try:
            with speaking(run.locale, contact.zone if contact else ""):
                await (self._questions(run, call, copies) if to == Requester() else self._cards(job, stored, copies))
        except (Unreachable, TeamsError) as error:
            if (problem := str(error)) != before.problem and live:
                await self._tell_requester(run, call, to, problem)
            if isinstance(error, TeamsError) and error.status not in GONE:
                raise GiveUp(problem) from None
        finally:
            posted = any(copy.live and not copy.spare and (copy.activity, copy.view) not in had for copy in copies)
            after = Delivery(copies=tuple(copies), problem="" if posted else problem)
            await self.engine.outbox.note_delivery(stored, call, to, after, posted)

    async def _cards(self, job: SyncCards, stored: Stored, copies: list[Copy]) -> None:
        """Keeps `copies` true to what has been sent, whatever is raised."""
        run, call, to = stored.run, stored.run.call(job.call), job.to
        assert call.request
        live, revision = bool(routing.awaited(run, call, to)), call.request.revision
        drawn: list[tuple[str, Activity]] = []
        # In a private chat, the card on which they confirm takes the place of the one that was pressed.
        replaces = bool(live and job.to_confirm and isinstance(to, Private))

        async def draw() -> tuple[str, Activity]:
            if not drawn:
                drawn.append(await self._drawn(job, run, call))
            return drawn[0]

        for copy in list(copies):
            if copy.checklist and replaces:
                await self.checklists.take_off(run, call, to, copy)
                copies.remove(copy)
            elif copy.checklist:
                if not checklists.is_on(run, call, to, copy.revision) or copy.view != routing.played_reviewer(
                    run, call, to
                ):
                    await self.checklists.refresh(run, to, copy)
                    copies.remove(copy)
            elif to == SameChat():  # The Emulator redraws nothing, so each new view is a new card.
                if copy.view != (await draw())[0] and not copy.spare:
                    copies.remove(copy)
            elif not live:
                view, activity = await draw()
                if copy.view != view:
                    redrawn = await self.posts.redraw(run, copy, activity)
                    copies[:] = [
                        *(each for each in copies if each != copy),
                        *[copy.but(view=view, live=False)] * redrawn,
                    ]
            elif replaces or not (copy.live and copy.revision == revision):
                # Not redrawn: that would notify nobody, and would throw away what its reader has typed.
                await self._close(run, call, copy)
                copies.remove(copy)
        listed = None
        if live and (job.also_in or all(copy.spare for copy in copies)):
            listed = await self.checklists.post(job, stored) if job.listing or not job.also_in else None
            if not listed:
                view, activity = await draw()
                chat, posted = await self.posts.post(run, to, activity, job.also_in)
                spare = bool(job.also_in) and not replaces and (to != SameChat() or bool(job.to_confirm))
                copies.append(Copy(chat=chat, activity=posted, view=view, revision=revision, spare=spare))
        if listed:
            copies.append(listed)
        else:
            await self._go_on_listing(job)
        for copy in [copy for copy in copies if copy.spare][:-_SPARE_COPIES]:
            await (self.checklists.close(run, copy) if copy.checklist else self._close(run, call, copy))
            copies.remove(copy)

    async def _go_on_listing(self, job: SyncCards) -> None:
        """Its first request is not on a list, so the next one starts it."""
        if job.listing and (rest := job.listing.requests[1:]):
            run_id, number = split_request_id(rest[0])
            await self.engine.outbox.send(job.but(run=run_id, call=number, listing=job.listing.but(requests=rest)))

    async def _drawn(self, job: SyncCards, run: Run, call: Call) -> tuple[str, Activity]:
        assert call.request
        live = bool(routing.awaited(run, call, job.to))
        is_current = job.to_confirm and call.request.causes_since(job.to_confirm.revision) <= {"progress"}
        entered = job.to_confirm if live and is_current else None
        mentions = [] if job.also_in else await self.posts.mentions(run, call, job.to)
        card = request_card(run, call, job.to, await self.members.names_in(run.tenant, [call]), mentions, entered)
        return values.digest(card, length=8), card_activity(card, summary(call, live))

    async def _close(self, run: Run, call: Call, copy: Copy) -> None:
        closed = closed_card(run, call, copy.revision)
        await self.posts.redraw(run, copy, card_activity(closed, summary(call, live=False)))

    async def _questions(self, run: Run, call: Call, copies: list[Copy]) -> None:
        """One card for each. Here a copy's revision is its question's number."""
        assert call.request
        for number in range(1, len(call.request.questions) + 1):
            copy = next((copy for copy in copies if copy.revision == number), None)
            if (is_open := question.is_open(call, number)) == bool(copy):
                continue
            activity = card_activity(question.question_card(run, call, number), question.summary(call, number))
            if is_open:
                chat, posted = await self.posts.post(run, Requester(), activity)
                copies.append(Copy(chat=chat, activity=posted, view="", revision=number))
            elif copy:
                await self.posts.redraw(run, copy, activity)
                copies.remove(copy)

    async def _tell_requester(self, run: Run, call: Call, to: Destination, why: str) -> None:
        """Once for each stage of a turn, however many people and requests it has."""
        assert call.request
        if not run.chat:
            return
        who, _ = await self.members.name_of(run, to)
        others = [said.MAYBE_OTHERS()] if len(routing.destinations(run, routing.asked(run, call))) > 1 else []
        text = " ".join([said.UNREACHABLE(who=who, subject=subject(run, call), why=said.problem(why)), *others])
        key = values.digest(run.id, run.turn_of(call)[:1], sorted(requests.open_stages(call.request, run.requester)))
        seconds = min(run.retain_for, _TOLD_ONCE_SECONDS)
        await self.engine.outbox.send_once(f"unreached:{key}", seconds, *say(run.chat, text, run.id))


def _has_it_under_another_address(run: Run, call: Call, to: Destination, contact: Contact) -> bool:
    """A flow may name one person twice, as by e-mail and by UPN. The first of those gets the card."""
    theirs = (each for each in call.audience if isinstance(each, Private) and contact.person.has(each.address))
    return next((each for each in theirs if routing.awaited(run, call, each)), to) != to
