"""The commands and queries about whom the bot has met, and how to reach them."""

from flows.core.model.deliveries import Contact
from flows.store.people import People
from flows.store.store import Store


class Contacts:
    def __init__(self, store: Store) -> None:
        people = People(store)
        self.get, self.find, self.everyone = people.get, people.find, people.everyone
        self.route, self.home, self.tenants = people.route, people.home, people.tenants
        self.pin, self.update, self.forget = people.pin, people.update, people.forget
        self.note_route = people.note_route

    async def correct(self, tenant: str, seen: Contact, **changes: str) -> None:
        """Unless they have been met since `seen` was read, which is newer knowledge."""
        no_news = seen, Contact(person=seen.person)
        await self.update(tenant, seen.person, lambda known: seen.but(**changes) if known in no_news else known)
