"""Who is away, and who stands in. Each is kept under every address of theirs, until it ends by itself."""

import time
from collections.abc import Sequence

from flows.audit.entries import entry, timestamp
from flows.core.model.evaluation import Substitution
from flows.core.model.people import Person
from flows.store.redis.commit import Commit
from flows.store.store import Store, read_record


class Absences:
    def __init__(self, store: Store) -> None:
        self._store = store

    async def of(self, tenant: str, addresses: Sequence[str]) -> list[Substitution]:
        keys = [self._store.key("away", tenant, address) for address in addresses]
        texts = await self._store.redis.call("MGET", *keys) if keys else []
        return [read_record(Substitution, text) for text in dict.fromkeys(texts) if text]

    async def begin(self, tenant: str, absence: Substitution, by: Person, run_ids: Sequence[str]) -> None:
        commit = self._changing(run_ids)
        for address in absence.absent.addresses:
            text, until = absence.model_dump_json(exclude_defaults=True), round(absence.until * 1000)
            commit.write("SET", self._store.key("away", tenant, address), text, "PXAT", until)
        details = {"person": absence.absent, "substitute": absence.by, "until": timestamp(absence.until)}
        await commit.record([entry("away", time.time(), by, **details)]).send(durable=True)

    async def end(self, tenant: str, person: Person, by: Person, run_ids: Sequence[str]) -> None:
        commit = self._changing(run_ids)
        for address in person.addresses:
            commit.write("DEL", self._store.key("away", tenant, address))
        await commit.record([entry("back", time.time(), by, person=person)]).send(durable=True)

    def _changing(self, run_ids: Sequence[str]) -> Commit:
        """These runs are evaluated again at once."""
        commit = Commit(self._store)
        for run_id in run_ids:
            commit.write("ZADD", self._store.key("recheck"), 0, run_id)
        return commit
