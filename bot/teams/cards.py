"""The jobs that reach reviewers in Teams: a request's cards, and notes about it."""

from collections.abc import Sequence
from contextlib import suppress

from bot.teams.connector import Activity, Connector, Target, TeamsError, card_activity, text_activity
from bot.teams.members import Members, Unreachable
from cards.elements import Card, Mention
from cards.notices import notice_card
from cards.request import closed_card, request_card, summary
from flows import values
from flows.core import routing
from flows.core.deliveries import Copy, Delivery
from flows.core.destinations import Channel, Destination, Private, SameChat
from flows.core.jobs import Job, Nudge, Show, say
from flows.core.people import Chat
from flows.core.run import Call, Run
from flows.engine.engine import Engine
from flows.engine.retry import Attempt, GiveUp, Later
from flows.messages import chat as said
from flows.messages.cards import CLOSED

GONE = (403, 404)
_SPARE_COPIES = 5
_MOST_MENTIONS = 20


class Cards:
    def __init__(self, engine: Engine, connector: Connector, members: Members) -> None:
        self.engine, self.connector, self.members = engine, connector, members

    async def nudge(self, job: Nudge, attempt: Attempt) -> None:
        stored = await self.engine.queries.run(job.run)
        if not stored or (job.while_open and not routing.awaited(stored.run, stored.run.call(job.call), job.to)):
            return
        run, call, activity = stored.run, stored.run.call(job.call), text_activity(job.text)
        if mentions := await self._mentions(run, call, job.to):
            activity = card_activity(notice_card(job.text, mentions), summary(call))
        threads = [copy.chat for copy in stored.delivery(job.call, job.to).copies if not copy.spare]
        try:
            if isinstance(job.to, Channel) and threads:
                await self.connector.send(Target(run.tenant, urgent=False), threads[-1], activity)
            else:
                await self._post(run, job.to, activity)
        except (Unreachable, TeamsError) as error:
            await self.engine.outbox.note_reviewer_unreached(run, call, job.to, str(error))

    async def show(self, job: Show, attempt: Attempt) -> None:
        if not (stored := await self.engine.queries.run(job.run)):
            return
        run, call, to = stored.run, stored.run.call(job.call), job.to
        assert call.request
        live, revision = bool(routing.awaited(run, call, to)), call.request.revision
        entered = job.to_confirm if live and job.to_confirm and job.to_confirm.revision == revision else None
        card = request_card(run, call, to, [] if job.also_in else await self._mentions(run, call, to), entered)
        view, activity = values.digest(card, length=8), card_activity(card, summary(call))
        target, before = Target(run.tenant, urgent=bool(job.chat or job.also_in)), stored.delivery(job.call, to)
        copies, problem, delivered = await self._still_theirs(run, to, before.copies, live), before.problem, False
        jobs: list[Job] = []
        try:
            for copy in list(copies):
                if to == SameChat():  # The Emulator redraws nothing, so each new view is a new card.
                    copies = [each for each in copies if each.view == view or each.spare]
                elif not live and copy.view != view:
                    redrawn = await self._redraw(target, copy, activity)
                    copies = [*(each for each in copies if each != copy), *[copy.but(view=view, live=False)] * redrawn]
                elif live and not (copy.live and copy.revision == revision):
                    # Not redrawn: that would notify nobody, and would throw away what its reader has typed.
                    await self._close(target, copy, closed_card(run, call, changed=copy.revision != revision))
                    copies.remove(copy)
            if live and job.also_in:
                posted = await self.connector.send(target, job.also_in, activity)
                spare = to != SameChat() or bool(entered)
                copies.append(Copy(chat=job.also_in, activity=posted, view=view, revision=revision, spare=spare))
            elif live and all(copy.spare for copy in copies):
                chat, posted = await self._post(run, to, activity)
                copies.append(Copy(chat=chat, activity=posted, view=view, revision=revision))
                problem, delivered = "", True
            for copy in [copy for copy in copies if copy.spare][:-_SPARE_COPIES]:
                if to != SameChat():
                    await self._close(target, copy, closed_card(run, call, changed=False))
                copies.remove(copy)
        except (Unreachable, TeamsError) as error:
            if (problem := str(error)) != before.problem and live:
                jobs = await self._tell_requester(run, call, to, problem)
            if isinstance(error, TeamsError) and error.status not in GONE:
                raise GiveUp(problem) from None
        finally:
            after = Delivery(copies=tuple(copies), problem=problem)
            await self.engine.outbox.note_delivery(stored, call, to, after, delivered, jobs)

    async def _still_theirs(self, run: Run, to: Destination, copies: Sequence[Copy], live: bool) -> list[Copy]:
        """The address may have changed hands."""
        if not (live and copies and isinstance(to, Private)):
            return list(copies)
        contact = await self.engine.people.find(run.tenant, to.address)
        return [copy for copy in copies if contact and contact.chat in ("", copy.chat)]

    async def _close(self, target: Target, copy: Copy, card: Card) -> None:
        await self._redraw(target, copy, card_activity(card, CLOSED))

    async def _mentions(self, run: Run, call: Call, to: Destination) -> list[Mention]:
        """A post in a channel notifies only those who follow it, and those whom it mentions."""
        if not isinstance(to, Channel):
            return []
        target, channel = Target(run.tenant, urgent=False), Chat(tenant=run.tenant, id=to.id, shared=True)
        found = {}
        for seat in routing.awaited(run, call, to)[:_MOST_MENTIONS]:
            with suppress(Later):  # The card matters more than a mention.
                if contact := await self.members.find(target, seat.address, channel):
                    found[contact.person.id] = Mention(contact.member or contact.person.id, contact.person.name)
        return list(found.values())

    async def _redraw(self, target: Target, copy: Copy, activity: Activity) -> bool:
        """False if that copy is gone."""
        try:
            if copy.activity:
                await self.connector.update(target, copy.chat, copy.activity, activity)
        except TeamsError as error:
            if error.status not in GONE:
                raise
            return False
        return True

    async def _tell_requester(self, run: Run, call: Call, to: Destination, why: str) -> list[Job]:
        who, _ = await self.members.name_of(run, to)
        text = said.UNREACHABLE.format(who=who, call=call.judgement.action.called, why=why)
        return say(run.chat, text, run.id) if run.chat else []

    async def _post(self, run: Run, to: Destination, activity: Activity) -> tuple[str, str]:
        """The chat and the activity. Raises Unreachable or TeamsError."""
        target = Target(run.tenant, urgent=to == SameChat())
        match to:
            case SameChat():
                assert run.chat
                return run.chat.id, await self.connector.send(target, run.chat.id, activity)
            case Channel(channel):
                try:
                    return await self.connector.post_to_channel(target, channel, activity)
                except TeamsError as error:
                    raise Unreachable(said.NOT_IN_TEAM) if error.status in GONE else error from None
            case Private(address):
                return await self._post_in_private(target, run, address, activity)

    async def _post_in_private(self, target: Target, run: Run, address: str, activity: Activity) -> tuple[str, str]:
        for last_try in False, True:
            contact = await self.members.private_chat(target, address, run.chat)
            try:
                return contact.chat, await self.connector.send(target, contact.chat, activity)
            except TeamsError as error:
                if error.status not in GONE:
                    raise
                if error.status == 403 or last_try:
                    await self.members.note(run.tenant, contact, problem=said.BLOCKED)
                    break
                await self.members.note(run.tenant, contact, chat="")
        raise Unreachable(said.BLOCKED)
