"""The jobs that send messages to Teams. Delivery is at least once: a spare copy is harmless."""

import asyncio
from contextlib import suppress

from bot.chat import away
from bot.chat.commands import Commands
from bot.teams.cards import Cards
from bot.teams.connector import Activity, Connector, Target, TeamsError, card_activity, reply_activity, text_activity
from bot.teams.members import Members, Unreachable
from bot.teams.posts import GONE
from cards.notices import away_card, menu_card, receipt_card
from flows.agent.typed import Typed
from flows.core.model.destinations import Destination
from flows.core.model.people import Chat
from flows.core.model.run import Run
from flows.core.signals import jobs
from flows.engine.engine import Engine
from flows.engine.worker.retry import Attempt, GiveUp, Handlers, Later
from flows.messages import absences, actions
from flows.messages import chat as said
from flows.messages.cards import RECEIPT
from flows.messages.language import listed, speaking
from flows.messages.shown import subject

_TYPING_SECONDS = 1  # The reply waits behind it.


class Sender:
    def __init__(self, engine: Engine, connector: Connector, members: Members) -> None:
        self.engine, self.connector, self.members = engine, connector, members
        cards = Cards(engine, connector, members)
        self.handlers: Handlers = {
            jobs.SendReply: self._say,
            jobs.SendTyping: self._typing,
            jobs.AnswerCommand: self._command,
            jobs.SayWhoIsAsked: self._announce,
            jobs.SyncCards: cards.show,
            jobs.NotifyReviewer: cards.notify,
            jobs.NotifyPerson: self._tell_in_private,
            jobs.LookUpMembers: members.meet,
        }

    async def _tell(self, chat: Chat, activity: Activity, run_id: str = "") -> None:
        try:
            await self.connector.send(Target(chat.tenant), chat.id, activity)
        except TeamsError as error:
            await self.engine.outbox.note_requester_unreached(run_id, str(error))
            if error.status not in GONE:
                raise GiveUp(str(error)) from None

    async def _say(self, job: jobs.SendReply, attempt: Attempt) -> None:
        if job.receipt:
            activity = card_activity(receipt_card(job.text, job.receipt, job.button), RECEIPT())
        else:
            by_a_model = job.by_the_agent and not isinstance(self.engine.agent, Typed)
            activity = reply_activity(job.text, job.formatted, by_a_model)
        await self._tell(job.chat, activity, job.run)

    async def _tell_in_private(self, job: jobs.NotifyPerson, attempt: Attempt) -> None:
        with suppress(Unreachable, TeamsError):  # Their first card will say so.
            contact = await self.members.private_chat(target := Target(job.tenant, urgent=False), job.person)
            await self.connector.send(target, contact.chat, text_activity(job.text))

    async def _typing(self, job: jobs.SendTyping, attempt: Attempt) -> None:
        if job.chat.is_channel:  # It has no indicator, and some clients draw nothing more after one.
            return
        with suppress(Later, TeamsError, TimeoutError):  # Not retried: a late typing indicator would mislead.
            async with asyncio.timeout(_TYPING_SECONDS):
                await self.connector.send(Target(job.chat.tenant), job.chat.id, {"type": "typing"})

    async def _command(self, job: jobs.AnswerCommand, attempt: Attempt) -> None:
        chat, target = job.chat, Target(job.chat.tenant)
        if contact := await self.members.find(target, job.by.id, chat):
            job = job.but(by=contact.person)
        if job.name in ("pending", "away") and chat.shared:
            try:
                private = Chat(tenant=chat.tenant, id=(await self.members.private_chat(target, job.by.id)).chat)
            except (Unreachable, TeamsError):
                return await self._tell(chat, text_activity(said.PENDING_NEEDS_PRIVATE()))
            await self._tell(chat, text_activity(said.PENDING_IN_PRIVATE()))
            return await self.engine.outbox.send(job.but(chat=private))
        with speaking(self.engine.flow.locale, contact.zone if contact and not chat.shared else ""):
            if job.name == "away" and (last_day := away.for_the_form(job.argument)) is not None:
                return await self._tell(chat, card_activity(away_card(last_day), absences.FORM()))
            answer = await Commands(self.engine, self.members).answer(job)
        if not isinstance(answer, str):
            menu = menu_card(answer.title, answer.paragraphs, answer.items, answer.messages)
            await self._tell(chat, card_activity(menu, answer.title))
            await self.engine.outbox.send(*answer.cards)
        elif answer:
            await self._tell(chat, text_activity(answer))

    async def _announce(self, job: jobs.SayWhoIsAsked, attempt: Attempt) -> None:
        if not (stored := await self.engine.queries.run(job.run)):
            return
        run = stored.run
        groups: dict[tuple[str, tuple[Destination, ...], int], list[str]] = {}
        for index, call in enumerate(map(run.call, job.calls)):
            assert call.request
            decided = call.request.decisions[: job.after[index]][-1:] if job.after else ()
            progress = " ".join(filter(None, actions.approvals(run, call, [*decided]))) if decided else ""
            key = progress, job.audiences[index], job.missing[index] if job.missing else 1
            groups.setdefault(key, []).append(subject(run, call))
        lines = []
        for (progress, asked, missing), subjects in groups.items():
            head = (said.NOW_WAITING if progress else said.WAITING)(who=await self._who(run, asked, missing))
            one = len(subjects) == 1
            lines.append(f"{progress} {head} {subjects[0]}.".strip() if one else f"{progress} {head}".strip())
            lines += [] if one else [f"• {each}" for each in subjects]
        for part in jobs.say(job.chat, "\n".join(lines), run.id):
            await self._say(part, attempt)

    async def _who(self, run: Run, asked: tuple[Destination, ...], missing: int) -> str:
        people = dict([await self.members.name_of(run, to) for to in asked])
        names = [name for name, reachable in people.items() if reachable or missing > 1] or [*people]
        if missing > 1 and len(names) > missing:
            return said.SOME_OF(count=missing, who=listed(names))
        return listed(names, any_one=missing == 1)
