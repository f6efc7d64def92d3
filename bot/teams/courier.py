"""The jobs that send something to Teams. Delivery is at least once: a spare copy is harmless."""

import time
from contextlib import suppress

from bot import wording
from bot.commands import Commands
from bot.teams.connector import Activity, Connector, Line, Refused, card_activity, text_activity
from bot.teams.roster import Roster, Unreachable
from cards.elements import Mention
from cards.offer import notice_card, offer_card
from cards.request import awaited, request_card, summary
from flows import values
from flows.core.change import Entry, entry
from flows.core.jobs import CHANNEL, Announce, Command, Job, Meet, Nudge, Say, Show, ToReviewer, Typing, say
from flows.core.people import Chat
from flows.core.run import Call, Run
from flows.engine import Engine
from flows.store.base import Commit
from flows.store.lanes import GiveUp, Later
from flows.store.runs import Copy, Delivery
from flows.text import listed
from flows.worker import Attempt, Handlers

_COPIES_KEPT = 6
_MOST_MENTIONS = 20
_GONE = (403, 404)


class Courier:
    def __init__(self, engine: Engine, connector: Connector, roster: Roster) -> None:
        self.engine, self.runs, self.connector, self.roster = engine, engine.runs, connector, roster
        self.handlers: Handlers = {
            Say: self._say,
            Typing: self._typing,
            Command: self._command,
            Announce: self._announce,
            Show: self._show,
            Nudge: self._nudge,
            Meet: roster.meet,
        }

    async def _tell(self, chat: Chat, activity: Activity, run_id: str = "") -> None:
        try:
            await self.connector.send(Line(chat.tenant), chat.id, activity)
        except Refused as refusal:
            failure = entry("delivery_failed", time.time(), run=run_id, to="the requester", detail=str(refusal))
            await Commit(self.engine.store).record([failure]).send()
            if refusal.status not in _GONE:
                raise GiveUp(str(refusal)) from None

    async def _say(self, job: Say, attempt: Attempt) -> None:
        await self._tell(job.chat, text_activity(job.text), job.run)

    async def _typing(self, job: Typing, attempt: Attempt) -> None:
        if job.chat.is_channel:  # It has no indicator, and some clients draw nothing more after one.
            return
        with suppress(Later, Refused):  # Not retried: a late typing indicator would mislead.
            await self.connector.send(Line(job.chat.tenant), job.chat.id, {"type": "typing"})

    async def _command(self, job: Command, attempt: Attempt) -> None:
        chat, line = job.chat, Line(job.chat.tenant)
        if not chat.stand_in:
            contact = await self.roster.find(line, job.by.id, chat)
            job = job.but(by=contact.person if contact else job.by)
        if job.name == "pending" and chat.shared and not chat.stand_in:
            try:
                private = Chat(tenant=chat.tenant, id=(await self.roster.private_chat(line, job.by.id)).chat)
            except (Unreachable, Refused):
                return await self._tell(chat, text_activity(wording.PENDING_NEEDS_PRIVATE))
            await self._tell(chat, text_activity(wording.PENDING_IN_PRIVATE))
            await Commit(self.engine.store).enqueue(job.but(chat=private)).send()
            return None
        answer = await Commands(self.engine).answer(job)
        if not isinstance(answer, str):
            await self._tell(
                chat, card_activity(offer_card(answer.title, answer.paragraphs, answer.messages), answer.title)
            )
            await Commit(self.engine.store).enqueue(*answer.cards).send()
        elif answer:
            await self._tell(chat, text_activity(answer))

    async def _announce(self, job: Announce, attempt: Attempt) -> None:
        if not (stored := await self.runs.load(job.run)):
            return
        run = stored.run
        by_audience: dict[tuple[str, ...], list[str]] = {}
        for call, asked in zip(map(run.call, job.calls), job.audiences, strict=True):
            by_audience.setdefault(asked, []).append(call.judgement.action.called)
        lines = []
        for asked, names in by_audience.items():
            people = dict([await self._name(run, to) for to in asked])
            reached = [name for name, reachable in people.items() if reachable]
            calls = listed(name if names.count(name) == 1 else f"{name} ({names.count(name)} calls)" for name in names)
            lines.append(
                (wording.SENT if reached else wording.NEEDS_REVIEW).format(
                    people=listed(reached or people), calls=calls
                )
            )
        await self._tell(job.chat, text_activity("\n".join(lines)), run.id)

    async def _name(self, run: Run, to: str) -> tuple[str, bool]:
        """What to call a destination, and whether a card can get there."""
        if to.startswith(CHANNEL):
            return "the reviewers' channel", True
        if run.chat and run.chat.stand_in:
            return ("you" if to == run.requester.id else to), True
        with suppress(Later):
            if contact := await self.roster.find(Line(run.tenant), to, run.chat):
                return contact.person.name, not contact.problem
        return (to, False) if "@" in to else ("a reviewer", True)

    async def _nudge(self, job: Nudge, attempt: Attempt) -> None:
        stored = await self.runs.load(job.run)
        if not stored or (job.while_open and not awaited(stored.run, stored.run.call(job.call), job.to)):
            return
        run, activity = stored.run, text_activity(job.text)
        if mentions := await self._mentions(run, run.call(job.call), job.to):
            activity = card_activity(notice_card(job.text, mentions), summary(run.call(job.call)))
        threads = [copy.chat for copy in stored.delivery(job.call, job.to).copies if not copy.spare]
        try:
            if job.to.startswith(CHANNEL) and threads:
                await self.connector.send(Line(run.tenant, urgent=False), threads[-1], activity)
            else:
                await self._post(run, job, activity)
        except (Unreachable, Refused) as error:
            failure = _about(run, run.call(job.call), "delivery_failed", to=job.to, detail=str(error))
            await Commit(self.engine.store).record([failure]).send()

    async def _mentions(self, run: Run, call: Call, to: str) -> list[Mention]:
        """A post in a channel notifies only those who follow it, and those whom it mentions."""
        if not to.startswith(CHANNEL):
            return []
        line, channel = (
            Line(run.tenant, urgent=False),
            Chat(tenant=run.tenant, id=to.removeprefix(CHANNEL), shared=True),
        )
        found = {}
        for seat in awaited(run, call, to)[:_MOST_MENTIONS]:
            with suppress(Later):  # The card matters more than a mention.
                if contact := await self.roster.find(line, seat.address, channel):
                    found[contact.person.id] = Mention(contact.member or contact.person.id, contact.person.name)
        return list(found.values())

    async def _show(self, job: Show, attempt: Attempt) -> None:
        if not (stored := await self.runs.load(job.run)):
            return
        run, call = stored.run, stored.run.call(job.call)
        mentions = await self._mentions(run, call, job.to)
        card, live = request_card(run, call, job.to, mentions), bool(awaited(run, call, job.to))
        view, activity = values.digest(card, length=8), card_activity(card, summary(call))
        line, before = Line(run.tenant, urgent=bool(job.chat or job.also_in)), stored.delivery(job.call, job.to)
        # A card that has closed and opens again is posted anew, because an update notifies nobody.
        copies = [copy for copy in before.copies if copy.live or not live]
        if live and copies and not job.chat and not job.to.startswith(CHANNEL):  # The address may have changed hands.
            contact = await self.engine.people.find(run.tenant, job.to)
            copies = [copy for copy in copies if contact and contact.chat in ("", copy.chat)]
        entries: list[Entry] = []
        jobs: list[Job] = []
        problem = before.problem
        try:
            for copy in [copy for copy in copies if copy.view != view]:
                place = copies.index(copy)
                redrawn = not job.chat and await self._redraw(line, copy, activity)  # The Emulator redraws nothing.
                copies[place : place + 1] = [copy.but(view=view, live=live)] if redrawn else []
            if live and job.also_in:
                posted = await self.connector.send(line, job.also_in, activity)
                copies.append(Copy(chat=job.also_in, activity=posted, view=view, spare=not job.chat))
            elif live and all(copy.spare for copy in copies):
                chat, posted = await self._post(run, job, activity)
                copies.append(Copy(chat=chat, activity=posted, view=view))
                entries, problem = [_about(run, call, "delivered", to=job.to)], ""
        except (Unreachable, Refused) as error:
            if (problem := str(error)) != before.problem:
                entries = [_about(run, call, "delivery_failed", to=job.to, detail=problem)]
                jobs = await self._excuse(run, call, job.to, problem) if live else []
            if isinstance(error, Refused) and error.status not in _GONE:
                raise GiveUp(problem) from None
        finally:
            kept = sorted(copies, key=lambda copy: not copy.spare)[-_COPIES_KEPT:]
            if (after := Delivery(copies=tuple(kept), problem=problem)) != before:
                await self.runs.note_delivery(stored, job.call, job.to, after, entries, jobs)

    async def _redraw(self, line: Line, copy: Copy, activity: Activity) -> bool:
        """False if that copy is gone."""
        try:
            if copy.activity:
                await self.connector.update(line, copy.chat, copy.activity, activity)
        except Refused as refusal:
            if refusal.status not in _GONE:
                raise
            return False
        return True

    async def _excuse(self, run: Run, call: Call, to: str, why: str) -> list[Job]:
        who, _ = await self._name(run, to)
        text = wording.UNREACHABLE.format(who=who, call=call.judgement.action.called, why=why)
        return say(run.chat, text, run.id) if run.chat else []

    async def _post(self, run: Run, job: ToReviewer, activity: Activity) -> tuple[str, str]:
        """The chat and the activity. Raises Unreachable or Refused."""
        line = Line(run.tenant, urgent=bool(job.chat))
        if job.chat:
            return job.chat.id, await self.connector.send(line, job.chat.id, activity)
        if job.to.startswith(CHANNEL):
            try:
                return await self.connector.post_to_channel(line, job.to.removeprefix(CHANNEL), activity)
            except Refused as refusal:
                raise Unreachable(wording.NOT_IN_TEAM) if refusal.status in _GONE else refusal from None
        for last_try in False, True:
            contact = await self.roster.private_chat(line, job.to, run.chat)
            try:
                return contact.chat, await self.connector.send(line, contact.chat, activity)
            except Refused as refusal:
                if refusal.status not in _GONE:
                    raise
                if refusal.status == 403 or last_try:
                    await self.roster.note(run.tenant, contact, problem=wording.BLOCKED)
                    break
                await self.roster.note(run.tenant, contact, chat="")
        raise Unreachable(wording.BLOCKED)


def _about(run: Run, call: Call, event: str, **details: object) -> Entry:
    return entry(
        event, time.time(), None, run=run.id, flow=run.flow, request=run.request_id(call), tool=call.name, **details
    )
