"""Learns who is who from Teams' member API, because Teams cannot open a chat by e-mail."""

import asyncio
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from bot.directory.installer import Installer
from bot.teams.activity import EMULATOR_TENANT, Inbound, Member
from bot.teams.connector import Connector, Target, TeamsError
from flows.config.scalars import is_address, is_time_zone
from flows.core.model.deliveries import Contact, Route
from flows.core.model.destinations import Destination, Private
from flows.core.model.people import Chat, Person
from flows.core.model.run import Call, Run, conversation_key
from flows.core.signals.jobs import Job, LookUpMembers, SyncCards
from flows.engine.engine import Engine
from flows.engine.worker.retry import Attempt, Later
from flows.messages import chat as said
from flows.messages.cards import Names, named_in
from flows.policy.errors import DirectoryError
from flows.text import one_line

_ASK_AGAIN_AFTER = 86400  # People marry, and their addresses change.
_WAITS_BEFORE_A_RUN = 3


class Unreachable(Exception):
    """The message says why, in words for the requester."""


def _needs_meeting(contact: Contact | None, chat: Chat) -> bool:
    if not contact or time.time() - contact.met_at > _ASK_AGAIN_AFTER:
        return True
    return not chat.shared and (contact.chat != chat.id or bool(contact.problem))


def _seen_in(chat: Chat, member: str, contact: Contact, own_chat: bool) -> Contact:
    contact = contact.but(member=member)
    return contact.but(chat=chat.id, problem="") if own_chat and not chat.shared else contact


class Members:
    def __init__(self, engine: Engine, connector: Connector, installer: Installer | None = None) -> None:
        self._installer, self.can_install = installer, bool(installer)
        self.engine, self.contacts, self.connector = engine, engine.contacts, connector

    async def arrive(self, inbound: Inbound, before_a_run: bool = False) -> tuple[Person | None, list[Job]]:
        """The sender as the bot knows them, and the job that learns what it does not."""
        chat, person = inbound.chat, inbound.person
        route = Route(service_url=inbound.service_url, bot=inbound.recipient.id)
        await self.contacts.note_route(chat.tenant, route, home=inbound.has_members)
        if not person or not inbound.has_members:
            return person, []
        contact = await self.contacts.get(chat.tenant, person.id)
        if inbound.zone not in ("", contact and contact.zone) and is_time_zone(inbound.zone):
            await self.contacts.update(chat.tenant, person, lambda known: known.but(zone=inbound.zone))
        before = conversation_key(chat, person.id) if before_a_run else ""
        meet = LookUpMembers(chat=chat, member=inbound.sender.id, person=person, before=before)
        known = contact.person.but(name=person.name) if contact and inbound.sender.name else contact and contact.person
        return known or person, [meet] if _needs_meeting(contact, chat) else []

    async def meet(self, job: LookUpMembers, attempt: Attempt) -> None:
        chat, target = job.chat, Target(job.chat.tenant, urgent=bool(job.before))
        members: list[Member] = []
        page = ""
        try:
            if job.member:
                members = [await self.connector.member(target, chat.id, job.member)]
            else:
                members, page = await self.connector.members(target, chat.id, job.page)
        except TeamsError:
            pass
        except Later as later:  # A run can do without the address. A reviewer's cards cannot.
            if not (job.before and later.failed and attempt.waits >= _WAITS_BEFORE_A_RUN):
                raise
            await self.engine.outbox.send(job.but(before=""))
        contacts = [each for each in await asyncio.gather(*(self.learn(chat, member) for member in members)) if each]
        if job.person and not any(contact.person.id == job.person.id for contact in contacts):
            seen = partial(_seen_in, chat, job.member, own_chat=True)
            contacts.append(await self.contacts.update(chat.tenant, job.person, seen))
        addresses = [address for contact in contacts for address in contact.person.addresses]
        # Showing a card that has been delivered changes nothing.
        cards = await self.engine.queries.open_cards(chat.tenant, addresses, in_channels=not (job.member or job.page))
        shows = (SyncCards.of(run, call.number, to) for run, call, to in cards)
        await self.engine.outbox.send(*shows, *([job.but(page=page)] if page else []))

    async def learn(self, chat: Chat, member: Member, own_chat: bool = True) -> Contact | None:
        object_id = member.aad_object_id or member.object_id
        if not object_id or member.tenant_id not in (None, "", chat.tenant):
            return None
        addresses = [member.email or "", member.user_principal_name or ""]
        person = await self.contacts.pin(chat.tenant, object_id, one_line(member.name or object_id, 100), addresses)
        # While an address of theirs is pinned to someone else, each activity asks again: it may have been freed.
        whole = all(person.has(address.lower()) for address in addresses if "@" in address)
        met_at = time.time() if whole else 0

        def met(known: Contact) -> Contact:
            # Being in a team that has the app is enough for a private chat, so it is worth another try.
            problem = known.problem if known.chat else ""
            known = known.but(person=person, met_at=met_at, problem=problem)
            return _seen_in(chat, member.id, known, own_chat)

        return await self.contacts.update(chat.tenant, person, met)

    async def find(self, target: Target, address: str, near: Chat | None) -> Contact | None:
        """Someone whom the bot has not met may still be a member of the requester's chat."""
        if target.tenant == EMULATOR_TENANT:
            return None
        if not (contact := await self.contacts.find(target.tenant, address)) and near:
            with suppress(TeamsError):
                contact = await self.learn(near, await self.connector.member(target, near.id, address), own_chat=False)
        return contact if contact and contact.person.has(address) else None

    async def identify(self, chat: Chat, typed: str) -> Person | None:
        """Whom a typed or pasted address means. Raises DirectoryError."""
        inner = re.search(r"<([^<>]+@[^<>]+)>", typed)
        if not is_address(address := (inner[1] if inner else typed).strip().lower().removeprefix("mailto:")):
            return None
        if chat.plays_everyone:
            return Person(id=address, name=address)
        try:
            contact = await self.find(Target(chat.tenant), address, chat)
        except Later as error:
            raise DirectoryError(str(error)) from None
        return contact.person if contact else await self.engine.identify(chat.tenant, address)

    async def names_in(self, tenant: str, calls: Iterable[Call]) -> Names:
        """Of the people whom these requests' cards name, where the bot has met them."""
        waiting = (call.request for call in calls if call.request and call.request.status == "pending")
        addresses = list({address for request in waiting for address in named_in(request)})
        found = await asyncio.gather(*(self.contacts.find(tenant, address) for address in addresses))
        return {address: contact.person.name for address, contact in zip(addresses, found, strict=True) if contact}

    async def zone_in(self, chat: Chat, by: Person) -> str:
        """The reader's own time zone, in a private chat."""
        contact = None if chat.shared else await self.contacts.get(chat.tenant, by.id)
        return contact.zone if contact else ""

    async def name_of(self, run: Run, to: Destination) -> tuple[str, bool]:
        """What to call a destination, and whether a card can get there."""
        if not isinstance(to, Private):
            return said.THE_CHANNEL(), True
        if run.tenant == EMULATOR_TENANT:
            return (said.YOU() if to.address == run.requester.id else to.address), True
        with suppress(Later):
            if contact := await self.find(Target(run.tenant), to.address, run.chat):
                return contact.person.name, not contact.problem
        return (to.address, False) if "@" in to.address else (said.A_REVIEWER(), True)

    async def private_chat(self, target: Target, address: str, near: Chat | None = None) -> Contact:
        """Their contact, with a chat in it. Raises Unreachable."""
        try:
            return await self._private_chat(target, address, near)
        except Unreachable:
            if not (self._installer and (person := await self._installer.install_for(address))):
                raise
        person = await self.contacts.pin(target.tenant, person.id, person.name, person.aliases)
        await self.contacts.update(target.tenant, person, lambda known: known.but(problem=""))
        return await self._private_chat(target, address, near)  # If it is too soon, their welcome brings their cards.

    async def _private_chat(self, target: Target, address: str, near: Chat | None) -> Contact:
        contact = await self.find(target, address, near)
        if not contact and "@" in address:
            raise Unreachable(said.NOT_MET.english)
        contact = contact or Contact(person=Person(id=address, name=address))
        if contact.problem:
            raise Unreachable(contact.problem)
        if not contact.chat:
            try:
                contact = contact.but(chat=await self.connector.open_chat(target, contact.member or contact.person.id))
            except TeamsError as refusal:
                if refusal.status not in (403, 404):
                    raise
                await self.contacts.correct(target.tenant, contact, problem=said.BLOCKED.english)
                raise Unreachable(said.BLOCKED.english) from None
            await self.contacts.correct(target.tenant, contact.but(chat=""), chat=contact.chat)
        return contact
