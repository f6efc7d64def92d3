"""Finds and removes what Redis holds about a person or a run, outside the audit."""

import re
from collections.abc import AsyncIterator, Callable, Collection

from flows import values
from flows.core.model.evaluation import Substitution
from flows.store.redis.commit import Commit
from flows.store.redis.connection import pairs
from flows.store.runs.runs import Runs, Stored
from flows.store.store import Store, read_record

IsIn = Callable[[str], bool]
_A_PERSONS_NAME = re.compile(r'"name":"[^"]*"')  # Their ID is beside it, which tells namesakes apart.


class PersonalData:
    def __init__(self, store: Store) -> None:
        self._store, self._redis = store, store.redis

    async def _keys(self, *kinds: str) -> AsyncIterator[str]:
        cursor, starts = None, tuple(self._store.key(kind) for kind in kinds)
        while cursor != "0":
            cursor, keys = await self._redis.call("SCAN", cursor or 0, "MATCH", self._store.key("*"), "COUNT", 2000)
            cursor = str(cursor)
            for key in keys:
                if key.startswith(starts):
                    yield key

    async def runs(self, is_in: IsIn, run_ids: Collection[str]) -> AsyncIterator[Stored]:
        """These runs, and any other whose text `is_in` finds."""
        async for key in self._keys("run:"):
            stored = await Runs(self._store).load(key.rpartition(":")[2])
            if stored and (stored.run.id in run_ids or is_in(_A_PERSONS_NAME.sub("", stored.text))):
                yield stored

    async def absences(self, is_in: IsIn) -> AsyncIterator[tuple[str, Substitution]]:
        """Each with its tenant."""
        async for key in self._keys("away:"):
            if is_in(text := await self._redis.call("GET", key) or ""):
                absence = read_record(Substitution, text)
                if key.endswith(own := f":{absence.absent.id}"):
                    yield key.removeprefix(self._store.key("away:")).removesuffix(own), absence

    async def remove_run(self, run_id: str) -> None:
        commit = Commit(self._store).write("DEL", self._store.key("run", run_id))
        await commit.write("ZREM", self._store.key("ended"), run_id).send()

    async def remove_copies(self, is_in: IsIn, run_ids: Collection[str]) -> None:
        """From the model's memory, the playground, caches and dead letters."""

        def matches(text: str) -> bool:
            return text.rpartition(" ")[2] in run_ids or is_in(text)

        async for key in self._keys("history:", "playground"):
            fields = pairs(await self._redis.call("HGETALL", key))
            if found := [name for name, text in fields.items() if matches(name) or is_in(text)]:
                await self._redis.call("HDEL", key, *found)
        async for key in self._keys("directory:", "reminded:", "checklist:"):
            if is_in(key) or is_in(await self._redis.call("GET", key) or ""):
                await self._redis.call("DEL", key)
        async for key in self._keys("pages:"):
            if is_in(key):
                await self._redis.call("DEL", key)
        for job in filter(is_in, await self._redis.call("LRANGE", self._store.key("aside"), 0, -1)):
            await self._redis.call("LREM", self._store.key("aside"), 0, job)

    async def unfinished(self, name: str) -> dict[str, list[str]]:
        """Whom an erasure that was cut short was about, since what it has erased no longer says."""
        found: dict[str, list[str]] = values.loads(
            await self._redis.call("GET", self._store.key("erasing", name)) or "{}"
        )
        return found

    async def begin(self, name: str, about: dict[str, list[str]]) -> None:
        await self._redis.call("SET", self._store.key("erasing", name), values.dumps(about))

    def finish(self, commit: Commit, name: str) -> None:
        commit.write("DEL", self._store.key("erasing", name))
