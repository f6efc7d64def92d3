"""Commands of operators. They need the store, and no flow."""

from flows.core import events
from flows.core.judgement import StandIn
from flows.core.looks import Locale
from flows.core.people import Person
from flows.core.reasons import Refused
from flows.engine.changes import Changes, NotInForce
from flows.engine.tally import Tally
from flows.store.lanes import Lanes
from flows.store.people import People
from flows.store.runs import Stored
from flows.store.store import Store
from flows.store.totals import Totals


class UnreadableJob(Exception):
    """Its message is the job's ID."""


class Operators:
    def __init__(self, store: Store) -> None:
        self._changes, self._lanes = Changes(store), Lanes(store)
        self.people, self._totals, self._store = People(store), Totals(store), store

    def tally(self) -> Tally:
        """For asking what a call's totals would be. Nothing is committed."""
        return Tally(self._totals)

    async def cancel(self, stored: Stored, by: Person) -> bool:
        return not await self._changes.apply(stored, events.Cancelled(by), durable=True)

    async def resolve(self, stored: Stored, number: int, by: Person, done: bool, note: str) -> bool:
        return not await self._changes.apply(stored, events.Resolved(number, by, done, note), durable=True)

    async def reassign(self, stored: Stored, number: int, by: Person, stand_in: StandIn) -> Refused | None:
        try:
            return await self._changes.apply(stored, events.Reassigned(number, by, stand_in), durable=True)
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
