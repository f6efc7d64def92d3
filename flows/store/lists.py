"""What is kept about lists: open checklists, the pages of `pending`, reminders, and the directory's answers."""

import json

from flows.core.deliveries import Checklist
from flows.store.commit import Commit
from flows.store.runs import Place
from flows.store.store import Store, read_record

_KEPT_SECONDS = 7 * 86400


class Lists:
    def __init__(self, store: Store) -> None:
        self._store, self._redis = store, store.redis

    async def checklist(self, checklist_id: str) -> Checklist | None:
        text = await self._redis.call("GET", self._store.key("checklist", checklist_id))
        return read_record(Checklist, text) if text else None

    async def keep(self, checklist_id: str, checklist: Checklist) -> None:
        text = checklist.model_dump_json(exclude_defaults=True)
        await self._redis.call("SET", self._store.key("checklist", checklist_id), text)

    async def drop(self, checklist_id: str) -> None:
        await self._redis.call("DEL", self._store.key("checklist", checklist_id))

    async def end_of_page(self, owner: str, page: int) -> Place | None:
        text = await self._redis.call("HGET", self._store.key("pages", owner), page)
        return tuple(json.loads(text)) if text else None

    async def note_end_of_page(self, owner: str, page: int, place: Place, keep_for: float) -> None:
        key = self._store.key("pages", owner)
        commit = Commit(self._store).write("HSET", key, page, json.dumps(place))
        await commit.write("PEXPIRE", key, round(min(keep_for, _KEPT_SECONDS) * 1000)).send()

    async def reminded_at(self, tenant: str, reader: str) -> float:
        return float(await self._redis.call("GET", self._store.key("reminded", tenant, reader)) or 0)

    async def note_reminded(self, tenant: str, reader: str, at: float, keep_for: float) -> None:
        key = self._store.key("reminded", tenant, reader)
        await self._redis.call("SET", key, at, "PX", round(min(keep_for, _KEPT_SECONDS) * 1000))

    async def looked_up(self, question: str) -> tuple[float, list[str]] | None:
        text = await self._redis.call("GET", self._store.key("directory", question))
        return tuple(json.loads(text)) if text else None

    async def keep_looked_up(self, question: str, at: float, addresses: list[str], keep_for: int) -> None:
        await self._redis.call(
            "SET", self._store.key("directory", question), json.dumps([at, addresses]), "EX", keep_for
        )
