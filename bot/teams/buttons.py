"""Takes a press of a card's button to the engine, and words the answer."""

import asyncio

from bot.teams.activity import Inbound
from bot.teams.connector import Target, TeamsError
from bot.teams.members import Members
from bot.viewer.links import Links
from cards.click import Answer, OpenFile, Pressed, Reassign, TakenBack, Ticked
from cards.elements import Card
from cards.question import question_card
from cards.request import request_card
from flows.core.model import routing
from flows.core.model.evaluation import Substitution
from flows.core.model.people import Chat, Person
from flows.core.model.run import Wait, next_step
from flows.core.signals.events import Click, QuestionAnswered
from flows.core.signals.jobs import say
from flows.engine.commands.attachments import Attachments
from flows.engine.commands.requesters import Requesters
from flows.engine.commands.reviewers import Accepted, Reviewers
from flows.engine.engine import Engine
from flows.engine.worker.retry import Later
from flows.messages import absences, clicks, files
from flows.messages import chat as said
from flows.messages.language import quoted, speaking
from flows.policy.errors import DirectoryError

_LOOK_UP_SECONDS = 1.5


class Buttons:
    def __init__(self, engine: Engine, members: Members, links: Links) -> None:
        self._links = links
        self._engine, self._members, self._reviewers = engine, members, Reviewers(engine)

    async def executed(self, inbound: Inbound, pressed: Pressed | None) -> Card | str:
        """The card that replaces the one that was pressed, or a message for whoever pressed it."""
        by, answer = await self._take(inbound, pressed)
        if isinstance(answer, str):
            return answer
        assert by
        chat, run, call = inbound.chat, answer.run, answer.call
        if isinstance(pressed, Answer):
            return question_card(run, call, pressed.question)
        if chat.shared and routing.awaited(run, call, routing.clicked_in(chat)):  # Others may be typing in the card.
            return clicks.COUNTED_IN_A_CHANNEL()
        zone, names = await asyncio.gather(self._members.zone_in(chat, by), self._members.names_in(run.tenant, [call]))
        with speaking(run.locale, zone):
            return request_card(run, call, routing.clicked_in(chat), names)

    async def submitted(self, inbound: Inbound, pressed: Pressed | None) -> None:
        """Action.Submit cannot return a card."""
        _, answer = await self._take(inbound, pressed)
        if isinstance(answer, Accepted):
            waits = not inbound.has_members and next_step(answer.run) == Wait() and not answer.call.outcome
            answer = clicks.ANSWER_SENT() if isinstance(pressed, Answer) else clicks.COUNTED() if waits else ""
        if answer:
            await self._engine.outbox.send(*say(inbound.chat, answer))

    async def dialog(self, inbound: Inbound, pressed: Pressed | None) -> dict[str, object]:
        """The answer to Open. Only the person who pressed it gets the link."""
        by = await self._presser(inbound) if isinstance(pressed, OpenFile) else clicks.NOT_A_BUTTON()
        if isinstance(by, str) or not isinstance(pressed, OpenFile):
            return {"type": "message", "value": by}
        if not (url := await self._link(inbound.chat, by, pressed)):
            return {"type": "message", "value": files.NOT_YOURS()}
        size = {"height": "large", "width": "large"}
        return {"type": "continue", "value": {"title": self._engine.flow.name, "url": url, "fallbackUrl": url, **size}}

    async def _link(self, chat: Chat, by: Person, pressed: OpenFile) -> str:
        may_see = await Attachments(self._engine).open(chat, by, pressed.run, pressed.call, pressed.index)
        return self._links.to(f"{pressed.run}-{pressed.call}", pressed.index) if may_see else ""

    async def _take(self, inbound: Inbound, pressed: Pressed | None) -> tuple[Person | None, Accepted | str]:
        if not pressed:
            return None, clicks.NOT_A_BUTTON()
        by = await self._presser(inbound)
        return (None, by) if isinstance(by, str) else (by, await self._pass_on(inbound.chat, by, pressed))

    async def _presser(self, inbound: Inbound) -> Person | str:
        """Or why that is not known."""
        by, jobs = await self._members.arrive(inbound)
        if not by:
            return said.NOT_IDENTIFIED()
        if jobs:
            await self._engine.outbox.send(*jobs)
            if not by.aliases:  # A flow may name them by e-mail, and a card in a channel reaches strangers too.
                return await self._looked_up(inbound, by) or clicks.NOT_LOOKED_UP()
        return by

    async def _pass_on(self, chat: Chat, by: Person, pressed: Pressed) -> Accepted | str:
        match pressed:
            case Click():
                return await self._reviewers.click(chat, by, pressed)
            case Ticked(given, ticked) if 0 < ticked < len(given):
                return clicks.SOME_TICKED(ticked=ticked, count=len(given))
            case Ticked(given):
                return await self._count_ticked(chat, by, given) if given else clicks.NOTHING_SELECTED()
            case OpenFile():  # The Emulator has no dialogs. Where others can read the answer, it must have no link.
                url = "" if chat.shared else await self._link(chat, by, pressed)
                return files.OPEN_LINK(url=url) if url else files.NOT_YOURS()
            case TakenBack(run_id, number, how):
                return await Requesters(self._engine).take_back(chat, by, run_id, number, how)
            case Reassign():
                return await self._reassign(chat, routing.decider(chat, by, pressed.played), pressed)
            case Answer(run_id, number, question, text):
                run = await Requesters(self._engine).answer(chat, run_id, QuestionAnswered(number, question, by, text))
                return run if isinstance(run, str) else Accepted(run, run.call(number))

    async def _reassign(self, chat: Chat, by: Person, pressed: Reassign) -> Accepted | str:
        if not pressed.to:
            return clicks.REASSIGN_TO_WHOM()
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                substitute = await self._members.identify(chat, pressed.to)
        except (DirectoryError, TimeoutError):
            return absences.NOT_LOOKED_UP()
        if not substitute:
            return absences.UNKNOWN_PERSON(typed=quoted(pressed.to, 100))
        substitution = Substitution(absent=by, by=substitute, comment=pressed.comment)
        answer = await self._reviewers.reassign(chat, pressed.run, pressed.call, substitution)
        is_said = isinstance(answer, Accepted) and (chat.shared or chat.plays_everyone)
        return clicks.REASSIGNED(name=substitute.name) if is_said else answer

    async def _count_ticked(self, chat: Chat, by: Person, given: list[Click]) -> str:
        """Teams shows this answer only briefly, so what did not count is also said in a private chat."""
        count = await self._reviewers.click_all(chat, by, given)
        did = clicks.APPROVED if given[0].verdict == "approve" else clicks.REJECTED
        lines = [did(count.counted)] if count.counted else []
        if count.refused:
            lines += [clicks.NOT_COUNTED(len(count.refused)), *(f"• {what}: {why}" for what, why in count.refused)]
        if count.counted and count.refused and not (chat.shared or chat.plays_everyone):
            await self._engine.outbox.send(*say(chat, "\n".join(lines)))
        return "\n".join(lines)

    async def _looked_up(self, inbound: Inbound, by: Person) -> Person | None:
        connector = self._members.connector
        try:
            async with asyncio.timeout(_LOOK_UP_SECONDS):
                member = await connector.member(Target(inbound.tenant), inbound.chat.id, inbound.sender.id)
        except TeamsError:
            return by
        except (Later, TimeoutError):
            return None
        contact = await self._members.learn(inbound.chat, member, own_chat=False)
        return contact.person if contact and contact.person.id == by.id else by
