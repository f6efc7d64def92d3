"""The jobs that send messages to Teams. Delivery is at least once: a spare copy is harmless."""

from contextlib import suppress

from bot.chat.commands import Commands
from bot.teams.cards import GONE, Cards
from bot.teams.connector import Activity, Connector, Target, TeamsError, card_activity, text_activity
from bot.teams.members import Members, Unreachable
from cards.notices import offer_card
from flows.core.destinations import Destination
from flows.core.jobs import Announce, Command, Meet, Nudge, Say, Show, Typing
from flows.core.people import Chat
from flows.engine.engine import Engine
from flows.engine.retry import Attempt, GiveUp, Handlers, Later
from flows.messages import chat as said
from flows.text import listed


class Sender:
    def __init__(self, engine: Engine, connector: Connector, members: Members) -> None:
        self.engine, self.connector, self.members = engine, connector, members
        cards = Cards(engine, connector, members)
        self.handlers: Handlers = {
            Say: self._say,
            Typing: self._typing,
            Command: self._command,
            Announce: self._announce,
            Show: cards.show,
            Nudge: cards.nudge,
            Meet: members.meet,
        }

    async def _tell(self, chat: Chat, activity: Activity, run_id: str = "") -> None:
        try:
            await self.connector.send(Target(chat.tenant), chat.id, activity)
        except TeamsError as error:
            await self.engine.outbox.note_requester_unreached(run_id, str(error))
            if error.status not in GONE:
                raise GiveUp(str(error)) from None

    async def _say(self, job: Say, attempt: Attempt) -> None:
        await self._tell(job.chat, text_activity(job.text), job.run)

    async def _typing(self, job: Typing, attempt: Attempt) -> None:
        if job.chat.is_channel:  # It has no indicator, and some clients draw nothing more after one.
            return
        with suppress(Later, TeamsError):  # Not retried: a late typing indicator would mislead.
            await self.connector.send(Target(job.chat.tenant), job.chat.id, {"type": "typing"})

    async def _command(self, job: Command, attempt: Attempt) -> None:
        chat, target = job.chat, Target(job.chat.tenant)
        if contact := await self.members.find(target, job.by.id, chat):
            job = job.but(by=contact.person)
        if job.name == "pending" and chat.shared:
            try:
                private = Chat(tenant=chat.tenant, id=(await self.members.private_chat(target, job.by.id)).chat)
            except (Unreachable, TeamsError):
                return await self._tell(chat, text_activity(said.PENDING_NEEDS_PRIVATE))
            await self._tell(chat, text_activity(said.PENDING_IN_PRIVATE))
            return await self.engine.outbox.send(job.but(chat=private))
        answer = await Commands(self.engine).answer(job)
        if not isinstance(answer, str):
            menu = offer_card(answer.title, answer.paragraphs, answer.messages)
            await self._tell(chat, card_activity(menu, answer.title))
            await self.engine.outbox.send(*answer.cards)
        elif answer:
            await self._tell(chat, text_activity(answer))

    async def _announce(self, job: Announce, attempt: Attempt) -> None:
        if not (stored := await self.engine.queries.run(job.run)):
            return
        run = stored.run
        by_audience: dict[tuple[Destination, ...], list[str]] = {}
        for call, asked in zip(map(run.call, job.calls), job.audiences, strict=True):
            by_audience.setdefault(asked, []).append(call.judgement.action.called)
        lines = []
        for asked, names in by_audience.items():
            people = dict([await self.members.name_of(run, to) for to in asked])
            reached = [name for name, reachable in people.items() if reachable]
            counts = {name: names.count(name) for name in names}
            calls = listed(
                name if n == 1 else said.SEVERAL_CALLS.format(name=name, count=n) for name, n in counts.items()
            )
            lines.append(
                (said.SENT if reached else said.NEEDS_REVIEW).format(people=listed(reached or people), calls=calls)
            )
        await self._tell(job.chat, text_activity("\n".join(lines)), run.id)
