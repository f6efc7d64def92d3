"""Learns who is who from Teams' member API, because Teams cannot open a chat by e-mail."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress

from bot import wording
from bot.teams.activity import Member
from bot.teams.connector import Connector, Line, Refused
from flows.core.jobs import CHANNEL, Job, Meet, Show
from flows.core.people import Chat, Person
from flows.core.run import split_request_id
from flows.engine import Engine
from flows.store.base import Commit
from flows.store.lanes import Later
from flows.store.people import Contact
from flows.store.runs import IN_CHANNELS
from flows.text import one_line
from flows.worker import Attempt

_ASK_AGAIN_AFTER = 86400  # People marry, and their addresses change.
_WAITS_BEFORE_A_RUN = 3


class Unreachable(Exception):
    """The message says why, in words for the requester."""


def needs_meeting(contact: Contact | None, chat: Chat) -> bool:
    if not contact or time.time() - contact.met_at > _ASK_AGAIN_AFTER:
        return True
    return not chat.shared and (contact.chat != chat.id or bool(contact.problem))


class Roster:
    def __init__(self, engine: Engine, connector: Connector) -> None:
        self.store, self.people, self.runs, self.connector = engine.store, engine.people, engine.runs, connector

    async def meet(self, job: Meet, attempt: Attempt) -> None:
        chat, line = job.chat, Line(job.chat.tenant, urgent=bool(job.before))
        members: list[Member] = []
        page = ""
        try:
            if job.member:
                members = [await self.connector.member(line, chat.id, job.member)]
            else:
                members, page = await self.connector.members(line, chat.id, job.page)
        except Refused:
            pass
        except Later as later:  # A run can do without the address. A reviewer's cards cannot.
            if not (job.before and later.failed and attempt.waits >= _WAITS_BEFORE_A_RUN):
                raise
            await Commit(self.store).enqueue(job.but(before="")).send()
        contacts = [each for each in await asyncio.gather(*(self.learn(chat, member) for member in members)) if each]
        if job.person and not any(contact.person.id == job.person.id for contact in contacts):
            known = await self.people.get(chat.tenant, job.person.id) or Contact(person=job.person)
            contacts.append(await self._save(chat, known.but(member=job.member), own_chat=not chat.shared))
        addresses = [address for contact in contacts for address in contact.person.addresses]
        jobs = await self._cards_for(chat.tenant, addresses if job.member or job.page else [*addresses, IN_CHANNELS])
        await Commit(self.store).enqueue(*jobs, *([job.but(page=page)] if page else [])).send()

    async def learn(self, chat: Chat, member: Member, own_chat: bool = True) -> Contact | None:
        object_id = member.aad_object_id or member.object_id
        if not object_id or member.tenant_id not in (None, "", chat.tenant):
            return None
        addresses = [member.email or "", member.user_principal_name or ""]
        person = await self.people.pin(chat.tenant, object_id, one_line(member.name or object_id, 100), addresses)
        known = await self.people.get(chat.tenant, object_id) or Contact(person=person)
        # While an address of theirs is pinned to someone else, each activity asks again: it may have been freed.
        whole = all(person.has(address.lower()) for address in addresses if "@" in address)
        met = known.but(person=person, member=member.id, met_at=time.time() if whole else 0)
        # Being in a team that has the app is enough for a private chat, so it is worth another try.
        return await self._save(chat, met if known.chat else met.but(problem=""), own_chat and not chat.shared)

    async def _save(self, chat: Chat, contact: Contact, own_chat: bool) -> Contact:
        contact = contact.but(chat=chat.id, problem="") if own_chat else contact
        await self.people.save(chat.tenant, contact)
        return contact

    async def _cards_for(self, tenant: str, addresses: Sequence[str]) -> list[Job]:
        """Every card that waits for these addresses. Showing one that has been delivered changes nothing."""
        wanted = [split_request_id(each) for each in (await self.runs.asked(tenant, addresses))[0]]
        runs = {each.run.id: each.run for each in await self.runs.load_all(list(dict(wanted)))}
        return [
            Show(run=run_id, call=number, to=to)
            for run_id, number in wanted
            if run_id in runs
            for to in runs[run_id].call(number).audience
            if (IN_CHANNELS if to.startswith(CHANNEL) else to) in addresses
        ]

    async def find(self, line: Line, address: str, near: Chat | None) -> Contact | None:
        """Someone whom the bot has not met may still be a member of the requester's chat."""
        if not (contact := await self.people.find(line.tenant, address)) and near:
            with suppress(Refused):
                contact = await self.learn(near, await self.connector.member(line, near.id, address), own_chat=False)
        return contact if contact and contact.person.has(address) else None

    async def private_chat(self, line: Line, address: str, near: Chat | None = None) -> Contact:
        """Their contact, with a chat in it. Raises Unreachable."""
        contact = await self.find(line, address, near)
        if not contact and "@" in address:
            raise Unreachable(wording.NOT_MET)
        contact = contact or Contact(person=Person(id=address, name=address))
        if contact.problem:
            raise Unreachable(contact.problem)
        if not contact.chat:
            try:
                contact = contact.but(chat=await self.connector.open_chat(line, contact.member or contact.person.id))
            except Refused as refusal:
                if refusal.status not in (403, 404):
                    raise
                await self.note(line.tenant, contact, problem=wording.BLOCKED)
                raise Unreachable(wording.BLOCKED) from None
            await self.note(line.tenant, contact.but(chat=""), chat=contact.chat)
        return contact

    async def note(self, tenant: str, seen: Contact, **changes: str) -> None:
        """Unless they have been met since `seen` was read, which is newer knowledge."""
        if await self.people.get(tenant, seen.person.id) in (None, seen):
            await self.people.save(tenant, seen.but(**changes))
