"""Commands of operators. They need the store, and no flow."""

from flows.core.model.display import Locale
from flows.core.model.evaluation import Substitution
from flows.core.model.people import Person
from flows.core.model.reasons import Refused
from flows.core.signals import events
from flows.engine.commits import Commits, NotInForce
from flows.engine.contacts import Contacts
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.store.redis.lanes import Lanes
from flows.store.runs.runs import Stored
from flows.store.runs.totals import Totals
from flows.store.store import Store


class UnreadableJob(Exception):
    """Its message is the job's ID."""


class Operators:
    def __init__(self, store: Store) -> None:
        self._commits, self._lanes = Commits(store), Lanes(store)
        self.contacts, self._totals, self._store = Contacts(store), Totals(store), store

    def reader(self) -> TotalsReader:
        """For asking what a call's totals would be. Nothing is committed."""
        return TotalsReader(self._totals)

    async def cancel(self, stored: Stored, by: Person) -> bool:
        return not await self._commits.apply(stored, events.Cancelled(by), durable=True)

    async def resolve(self, stored: Stored, number: int, by: Person, done: bool, note: str) -> bool:
        return not await self._commits.apply(stored, events.Resolved(number, by, done, note), durable=True)

    async def reassign(self, stored: Stored, number: int, by: Person, substitution: Substitution) -> Refused | None:
        try:
            return await self._commits.apply(stored, events.Reassigned(number, by, substitution), durable=True)
        except NotInForce:
            return Refused("try_again")

    async def locale(self) -> Locale:
        """That of the flow in force."""
        return Locale.model_validate_json((await self._store.meta()).get("locale", "{}"))

    async def take_back(self, job_id: str, retry: bool) -> int:
        """Queue a dead-lettered job again or drop it, or `all` of them. Returns how many. Raises UnreadableJob."""
        chosen = [job for job in reversed(await self._lanes.dead()) if job_id in ("all", job.nonce)]
        for job in chosen:
            try:
                await self._lanes.take_back(job, retry)
            except (KeyError, ValueError):
                raise UnreadableJob(job.nonce) from None
        return len(chosen)
