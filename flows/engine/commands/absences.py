"""The commands that begin and end an absence. They need the store, and no flow."""

from collections.abc import Sequence
from dataclasses import dataclass

from flows.core.model import request as requests
from flows.core.model.evaluation import Substitution
from flows.core.model.people import Person
from flows.core.model.run import Call, Run
from flows.core.signals.jobs import NotifyPerson
from flows.core.transitions import substitutes
from flows.engine.outbox import Outbox
from flows.engine.queries.queries import Queries
from flows.messages import absences as said
from flows.store.absences import Absences
from flows.store.store import Store


@dataclass(frozen=True)
class Left:
    """The requests that waited for someone as they left."""

    passed_on: int
    kept: Sequence[tuple[Run, Call]]


class Away:
    def __init__(self, store: Store) -> None:
        self._absences, self._queries, self._outbox = Absences(store), Queries(store), Outbox(store)

    async def current(self, tenant: str, person: Person) -> Substitution | None:
        return next(iter(await self._absences.of(tenant, [person.id])), None)

    async def begin(self, tenant: str, absence: Substitution, by: Person) -> Left:
        before = await self.current(tenant, absence.absent)
        waiting, _ = await self._queries.waiting_for(tenant, absence.absent.addresses)
        await self._absences.begin(tenant, absence, by, [run.id for run, _ in waiting])
        if before != absence:
            relieved = (
                [_tell(tenant, before, said.relieved(before))] if before and before.by.id != absence.by.id else []
            )
            await self._outbox.send(*relieved, _tell(tenant, absence, said.appointed(absence)))
        kept = [(run, call) for run, call in waiting if not _is_passed_on(run, call, absence)]
        return Left(len(waiting) - len(kept), kept)

    async def end(self, tenant: str, person: Person, by: Person) -> Substitution | None:
        """None if they were not away."""
        if absence := await self.current(tenant, person):
            waiting, _ = await self._queries.waiting_for(tenant, absence.by.addresses)
            await self._absences.end(tenant, absence.absent, by, [run.id for run, _ in waiting])
            await self._outbox.send(_tell(tenant, absence, said.relieved(absence)))
        return absence


def _tell(tenant: str, absence: Substitution, text: str) -> NotifyPerson:
    return NotifyPerson(tenant=tenant, person=absence.by.id, text=text)


def _is_passed_on(run: Run, call: Call, absence: Substitution) -> bool:
    """A seat in which they only stand in for someone else is not theirs to pass on."""
    assert call.request
    is_their_own = not requests.acts_for(call.request, run.requester, absence.absent)
    return is_their_own and substitutes.would_reach(call.request, run.requester, absence)
