"""Lets any number of callers wait for their requests. One reader of the status stream serves them all."""

import asyncio
import math
import time
from collections.abc import Callable
from contextlib import suppress

from flows.core.model.run import Run
from flows.engine.commits import Commits
from flows.store.runs import status_stream
from flows.store.runs.runs import Stored
from flows.store.store import Store

_STORE_SECONDS = 4
_LONG_SECONDS = 10


class Waiters:
    def __init__(self, store: Store) -> None:
        self._store, self._commits = store, Commits(store)
        self._waiting: dict[str, set[asyncio.Event]] = {}
        self._reader: asyncio.Task[None] | None = None
        self.is_closed = False

    async def until(self, stored: Stored, is_ready: Callable[[Run], bool], seconds: float) -> Stored:
        """The run once it is ready, or when the time is up. Raises StoreDown or WrongStore."""
        if is_ready(stored.run) or seconds <= 0:
            return stored
        end, woken, run_id = time.monotonic() + seconds, asyncio.Event(), stored.run.id
        if seconds >= _LONG_SECONDS:  # Those that end together share a trip to Redis, and the process sleeps between.
            end = math.floor(end)
        if not self._reader or self._reader.done():
            self._reader = asyncio.create_task(self._read())
        self._waiting.setdefault(run_id, set()).add(woken)
        try:
            while True:  # It looks once more at the end, because an earlier release announces nothing.
                woken.clear()
                async with self._store.within(_STORE_SECONDS):
                    await self._commits.refresh(stored)
                if is_ready(stored.run) or self.is_closed or (left := end - time.monotonic()) < 0.01:
                    return stored
                with suppress(TimeoutError):
                    async with asyncio.timeout(left):
                        await woken.wait()
        finally:
            self._waiting[run_id].discard(woken)
            if not self._waiting[run_id]:
                del self._waiting[run_id]

    async def _read(self) -> None:
        place = await status_stream.latest(self._store)
        self._wake(*self._waiting)  # They may have looked before this place.
        while not self.is_closed:
            found = await status_stream.after(self._store, place)
            place = next(reversed(found), place)
            self._wake(*found.values())

    def _wake(self, *run_ids: str) -> None:
        for run_id in run_ids:
            for woken in self._waiting.get(run_id, ()):
                woken.set()

    async def close(self) -> None:
        """Everyone who waits is answered now."""
        self.is_closed = True
        self._wake(*self._waiting)
        if self._reader:
            self._reader.cancel()
            await asyncio.wait([self._reader])
