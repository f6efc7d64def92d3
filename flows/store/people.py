"""Whom the bot has met, which addresses are theirs, and where their tenant is reached."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence

from flows.audit.entries import entry
from flows.core.model.deliveries import Contact, Route
from flows.core.model.people import Person
from flows.store.redis.commit import Commit
from flows.store.redis.connection import pairs
from flows.store.store import Store, read_record

_ROUTE_KEPT_SECONDS = 1


class People:
    def __init__(self, store: Store) -> None:
        self.store, self.redis = store, store.redis
        self._routes: dict[str, tuple[Route, float]] = {}  # Each as last read or written, and until when it is trusted.

    async def get(self, tenant: str, object_id: str) -> Contact | None:
        text = await self.redis.call("HGET", self.store.key("people", tenant), object_id)
        return read_record(Contact, text) if text else None

    async def find(self, tenant: str, address: str) -> Contact | None:
        object_id = (
            await self.redis.call("HGET", self.store.key("addresses", tenant), address) if "@" in address else address
        )
        contact = await self.get(tenant, object_id) if object_id else None
        return contact if contact and contact.person.has(address) else None

    async def pin(self, tenant: str, object_id: str, name: str, addresses: Sequence[str]) -> Person:
        """An address stays with the first object ID seen with it, so that reassigning it hands over no authority."""
        key = self.store.key("addresses", tenant)
        addresses = list(dict.fromkeys(address.lower() for address in addresses if "@" in address))
        await asyncio.gather(*(self.redis.call("HSETNX", key, address, object_id) for address in addresses))
        holders = await self.redis.call("HMGET", key, *addresses) if addresses else []
        own = tuple(address for address, holder in zip(addresses, holders, strict=True) if holder == object_id)
        return Person(id=object_id, name=name, email=own[0] if own else "", aliases=own)

    async def introduce(self, tenant: str, people: Sequence[Person]) -> None:
        """Notes the names and addresses of those whom the bot has not met."""
        key = self.store.key("people", tenant)
        known = await self.redis.call("HMGET", key, *(person.id for person in people)) if people else []

        async def note(person: Person) -> None:
            contact = Contact(person=await self.pin(tenant, person.id, person.name, person.aliases))
            await self.redis.call("HSETNX", key, person.id, contact.model_dump_json(exclude_defaults=True))

        await asyncio.gather(*(note(person) for person, text in zip(people, known, strict=True) if not text))

    async def looked_up(self, question: str) -> tuple[float, list[str]] | None:
        """The directory's last answer, and when it came."""
        text = await self.redis.call("GET", self.store.key("directory", question))
        return tuple(json.loads(text)) if text else None

    async def keep_looked_up(self, question: str, addresses: list[str], seconds: int) -> None:
        text = json.dumps([time.time(), addresses])
        await self.redis.call("SET", self.store.key("directory", question), text, "EX", seconds)

    async def update(self, tenant: str, person: Person, change: Callable[[Contact], Contact]) -> Contact:
        """The loser of a race applies its change again, so that it overwrites nothing that has just been learnt.

        So does a commit whose reply was lost, and `change` must then find nothing left to change.
        """
        key = self.store.key("people", tenant)
        while True:
            before = await self.redis.call("HGET", key, person.id) or ""
            contact = change(read_record(Contact, before) if before else Contact(person=person))
            after = contact.model_dump_json(exclude_defaults=True)
            commit = Commit(self.store).guard("unchanged", before, "HGET", key, person.id)
            if after == before or not await commit.write("HSET", key, person.id, after).send():
                return contact

    async def everyone(self, tenant: str) -> AsyncIterator[Contact]:
        async for _, text in self._scan(self.store.key("people", tenant)):
            yield read_record(Contact, text)

    async def pinned(self, tenant: str, who: str) -> tuple[str, list[str]]:
        """The object ID of whoever has or once had this address, and every address that is pinned to it."""
        addresses = self.store.key("addresses", tenant)
        object_id = await self.redis.call("HGET", addresses, who) or who
        return object_id, [address async for address, holder in self._scan(addresses) if holder == object_id]

    async def forget(self, tenant: str, who: str, by: Person) -> bool:
        object_id, pinned = await self.pinned(tenant, who)
        if not pinned and not await self.get(tenant, object_id):
            return False
        commit = Commit(self.store).record([entry("forgotten", time.time(), by, person=object_id, addresses=pinned)])
        for address in (*pinned, object_id):
            self.remove(commit, tenant, address)
        await commit.send()
        return True

    def remove(self, commit: Commit, tenant: str, address: str) -> None:
        commit.write("HDEL", self.store.key("addresses" if "@" in address else "people", tenant), address)

    async def _scan(self, key: str) -> AsyncIterator[tuple[str, str]]:
        cursor = None
        while cursor != "0":
            cursor, flat = await self.redis.call("HSCAN", key, cursor or 0, "COUNT", 1000)
            cursor = str(cursor)
            for item in pairs(flat).items():
                yield item

    async def note_route(self, tenant: str, route: Route, home: bool) -> None:
        """`home` marks a new tenant as the one that the approval API asks in, under `dev`."""
        if route != await self.route(tenant):
            commit = Commit(self.store).write("HSET", self.store.key("tenants"), tenant, route.model_dump_json())
            await (commit.write("HSET", self.store.key("meta"), "tenant", tenant) if home else commit).send()
            self._routes[tenant] = route, time.monotonic() + _ROUTE_KEPT_SECONDS

    async def route(self, tenant: str) -> Route | None:
        route, until = self._routes.get(tenant, (None, 0.0))
        if until <= time.monotonic() and (text := await self.redis.call("HGET", self.store.key("tenants"), tenant)):
            route = read_record(Route, text)
            self._routes[tenant] = route, time.monotonic() + _ROUTE_KEPT_SECONDS
        return route

    async def home(self) -> str:
        return str(await self.redis.call("HGET", self.store.key("meta"), "tenant") or "")

    async def tenants(self) -> list[str]:
        return sorted(await self.redis.call("HKEYS", self.store.key("tenants")))
