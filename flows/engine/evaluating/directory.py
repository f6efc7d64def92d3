"""What an evaluator can ask about the organisation. Answers are kept in the store, so that all replicas agree."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol

from flows import limits
from flows.core.model.evaluation import Substitution
from flows.core.model.people import Person
from flows.store.absences import Absences
from flows.store.people import People
from flows.store.store import Store

_FRESH_SECONDS = 120
_KEPT_SECONDS = 600  # Longer than between two rechecks, so that a click on a waiting request always finds an answer.


class Source(Protocol):
    """It leaves out whoever must not decide: guests, and disabled accounts. Each method raises DirectoryError."""

    name: str

    async def manager_of(self, address: str) -> list[Person]: ...

    async def members_of(self, group: str) -> list[Person]: ...

    async def find(self, address: str) -> list[Person]: ...

    async def identify(self, address: str) -> Person | None:
        """By any address of theirs, and with all of them. This one also finds guests and disabled accounts."""


Query = Callable[[Source], Awaitable[list[str]]]


class CachedDirectory:
    def __init__(self, source: Source | None = None, store: Store | None = None) -> None:
        """Without a store nothing is kept, and nobody is away."""
        self._source, self._store = source, store
        self._asking: dict[str, asyncio.Future[list[str]]] = {}

    async def absences(self, tenant: str, addresses: Sequence[str]) -> list[Substitution]:
        return await Absences(self._store).of(tenant, addresses) if self._store else []

    async def has_a_private_chat(self, tenant: str, person: Person) -> bool:
        contact = await People(self._store).get(tenant, person.id) if self._store else None
        return not self._store or bool(contact and contact.chat and not contact.problem)

    async def manager_of(self, tenant: str, person: Person, hurried: bool = False) -> list[str]:
        return await self._ask(
            tenant, "manager", person.id, hurried, lambda s: self._ids(tenant, s.manager_of(person.id))
        )

    async def members_of(self, tenant: str, group: str, hurried: bool = False) -> list[str]:
        return await self._ask(tenant, "group", group, hurried, lambda s: self._ids(tenant, s.members_of(group)))

    async def find(self, tenant: str, address: str) -> list[str]:
        return await self._ask(tenant, "person", address, False, lambda s: self._ids(tenant, s.find(address)))

    async def identify(self, tenant: str, address: str, in_entra: bool, hurried: bool = False) -> Person | None:
        """With every address that Entra or the bot has for them."""

        async def all_of_theirs(source: Source) -> list[str]:
            person = await source.identify(address)
            return [*person.addresses] if person else []

        found = await self._ask(tenant, "addresses", address, hurried, all_of_theirs) if in_entra else []
        contact = self._store and await People(self._store).find(tenant, found[0] if found else address)
        if not found:
            return contact.person if contact and not in_entra else None
        aliases = tuple({*found[1:], *(contact.person.aliases if contact else ()), address} - {found[0]})
        if contact:
            return contact.person.but(aliases=tuple(sorted({*aliases, *found} - {contact.person.id})))
        return Person(id=found[0], name=address, email=address * ("@" in address), aliases=tuple(sorted(aliases)))

    async def _ask(self, tenant: str, kind: str, about: str, hurried: bool, ask: Query) -> list[str]:
        """Addresses. Someone who is `hurried` takes an older answer. Raises DirectoryError."""
        if not self._source:
            return []
        key = f"{self._source.name}:{tenant}:{kind}:{about}"
        if self._store and (kept := await People(self._store).looked_up(key)):
            at, addresses = kept
            if hurried or time.time() - at < _FRESH_SECONDS:
                return addresses
        if key not in self._asking:
            self._asking[key] = asyncio.ensure_future(self._fetch(key, ask(self._source)))
            self._asking[key].add_done_callback(
                lambda done: (self._asking.pop(key), done.cancelled() or done.exception())
            )
        return await asyncio.shield(self._asking[key])

    async def _fetch(self, key: str, answer: Awaitable[list[str]]) -> list[str]:
        addresses = await answer
        if self._store:
            await People(self._store).keep_looked_up(key, addresses, _KEPT_SECONDS)
        return addresses

    async def _ids(self, tenant: str, answer: Awaitable[list[Person]]) -> list[str]:
        if len(found := await answer) <= limits.PEOPLE_FROM_ENTRA and self._store:
            await People(self._store).introduce(tenant, [person for person in found if "@" not in person.id])
        return sorted({person.id for person in found})
