"""The commands and queries about whom the bot has met, and how to reach them."""

from flows.core.model.deliveries import Contact
from flows.store.people import People
from flows.store.store import Store


class Contacts:
    def __init__(self, store: Store) -> None:
        people = People(store)
        self.get, self.find, self.everyone = people.get, people.find, people.everyone
        self.route, self.home, self.tenants = people.route, people.home, people.tenants
        self.pin, self.save, self.note_route, self.forget = people.pin, people.save, people.note_route, people.forget

    async def update(self, tenant: str, seen: Contact, **changes: str) -> None:
        """Unless they have been met since `seen` was read, which is newer knowledge."""
        if await self.get(tenant, seen.person.id) in (None, seen):
            await self.save(tenant, seen.but(**changes))
