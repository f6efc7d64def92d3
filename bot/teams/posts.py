"""Gets an activity to a destination in Teams, and changes it later."""

from contextlib import suppress

from bot.teams.connector import Activity, Connector, Target, TeamsError
from bot.teams.members import Members, Unreachable
from cards.elements import Mention
from flows.core.model import routing
from flows.core.model.deliveries import Copy
from flows.core.model.destinations import Channel, Destination, Private, Requester, SameChat
from flows.core.model.people import Chat
from flows.core.model.run import Call, Run
from flows.engine.worker.retry import Later
from flows.messages import chat as said

GONE = (403, 404)
_MOST_MENTIONS = 20


class Posts:
    def __init__(self, connector: Connector, members: Members) -> None:
        self.connector, self.members = connector, members

    async def post(self, run: Run, to: Destination, activity: Activity, also_in: str = "") -> tuple[str, str]:
        """The chat and the activity. Raises Unreachable or TeamsError."""
        target = Target(run.tenant, urgent=bool(also_in) or to in (SameChat(), Requester()))
        if also_in:
            return also_in, await self.connector.send(target, also_in, activity)
        match to:
            case Requester() if not run.chat:
                return await self._post_in_private(target, run, run.requester.id, activity)
            case SameChat() | Requester():
                assert run.chat
                return run.chat.id, await self.connector.send(target, run.chat.id, activity)
            case Channel(channel):
                try:
                    return await self.connector.post_to_channel(target, channel, activity)
                except TeamsError as error:
                    raise Unreachable(said.NOT_IN_TEAM.english) if error.status in GONE else error from None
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
                if last_try or (error.status == 403 and not self.members.can_install):
                    await self.members.contacts.correct(run.tenant, contact, problem=said.BLOCKED.english)
                    break
                await self.members.contacts.correct(run.tenant, contact, chat="")
        raise Unreachable(said.BLOCKED.english)

    async def redraw(self, run: Run, copy: Copy, activity: Activity) -> bool:
        """False if that copy is gone. The Emulator redraws nothing."""
        try:
            if copy.activity and routing.is_verified(run):
                await self.connector.update(Target(run.tenant, urgent=False), copy.chat, copy.activity, activity)
        except TeamsError as error:
            if error.status not in GONE:
                raise
            return False
        return True

    async def mentions(self, run: Run, call: Call, to: Destination) -> list[Mention]:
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
