"""Until when each file is kept. `files` has what is due, and `file:KEY` each run that still wants that file."""

import math

from flows.core.model.run import Run
from flows.store.redis.commit import Commit
from flows.store.store import Store

_UNCLAIMED_SECONDS = 3600


def index(store: Store, run: Run) -> dict[tuple[str, str], float]:
    found = {}
    for file in run.files:
        until = found[store.key("file", file.key), run.id] = run.keeps_until(file)
        found[store.key("files"), f"{file.key} {run.id}"] = until
    return found


class FileTimes:
    def __init__(self, store: Store) -> None:
        self._store, self._due = store, store.key("files")

    async def expect(self, key: str, run_id: str, now: float) -> None:
        """Before the file is written. If a crash follows, no run claims it, and it goes."""
        until = now + _UNCLAIMED_SECONDS
        await Commit(self._store).write("ZADD", self._due, "NX", until, f"{key} {run_id}").send(True)

    async def give_up(self, key: str) -> None:
        """It is due now, whichever runs want it."""
        commit = Commit(self._store).write("DEL", wanted_by := self._store.key("file", key))
        for run_id in await self._store.redis.call("ZRANGE", wanted_by, 0, -1):
            commit.write("ZREM", self._due, f"{key} {run_id}")
        await commit.write("ZADD", self._due, 0, key).send()

    async def due(self, now: float) -> list[str]:
        return list(await self._store.redis.call("ZRANGEBYSCORE", self._due, "-inf", now, "LIMIT", 0, 100))

    async def is_wanted(self, key: str, now: float) -> bool:
        return bool(await self._store.redis.call("ZCOUNT", self._store.key("file", key), f"({now}", math.inf))

    async def drop(self, due: str, now: float) -> None:
        commit = Commit(self._store).write("ZREM", self._due, due)
        await commit.write("ZREMRANGEBYSCORE", self._store.key("file", due.partition(" ")[0]), "-inf", now).send()
