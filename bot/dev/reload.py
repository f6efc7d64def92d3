"""Under `dev`, loads the flow again when one of its files changes. A faulty one leaves the last good one running."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from flows.config.errors import Faults
from flows.engine.worker import Worker
from flows.loading.flow import Flow
from flows.loading.load import load_flow

_EVERY = 0.4
_OLD_SERVERS_LIVE_ON = 120  # A call may still be running on one.


class Reloader:
    def __init__(self, worker: Worker, files: set[Path]) -> None:
        self.error = ""
        self._worker, self._files = worker, files
        self._tasks: set[asyncio.Task[None]] = set()

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        self._tasks.add(asyncio.create_task(self._watch()))
        try:
            yield
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.wait(self._tasks)

    async def _watch(self) -> None:
        seen = _stamps(self._files)
        while True:
            await asyncio.sleep(_EVERY)
            if (now := _stamps(self._files)) != seen:
                await asyncio.sleep(0.1)  # An editor may be halfway through saving.
                if _stamps(self._files) == now:
                    await self._reload()
                    seen = _stamps(self._files) | now

    async def _reload(self) -> None:
        engine, files = self._worker.engine, set[Path]()
        try:
            flow = await asyncio.to_thread(load_flow, engine.flow.path, files)
        except Faults as faults:
            self.error = f"{faults}\nThe last good flow keeps running."
            print(self.error, file=sys.stderr, flush=True)
        else:
            retiring = asyncio.create_task(_retire(engine.flow))
            self._tasks = {task for task in self._tasks if not task.done()} | {retiring}
            engine.flow, self.error = flow, ""
            await self._worker.rechecks.announce()
            print(f"Reloaded {flow.path}.", flush=True)
            self._tasks.add(asyncio.create_task(flow.connect()))
        self._files |= files


async def _retire(flow: Flow) -> None:
    try:
        await asyncio.sleep(_OLD_SERVERS_LIVE_ON)
    finally:
        await flow.close()


def _stamps(files: set[Path]) -> dict[Path, tuple[int, int] | None]:
    return {path: _stamp(path) for path in files}


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
