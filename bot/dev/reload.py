"""Under `dev`, loads the flow again when one of its files changes. A faulty one leaves the last good one running."""

import asyncio
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from flows.config.errors import Faults
from flows.engine.worker.worker import Worker
from flows.loading.flow import Flow
from flows.loading.load import load_flow
from flows.threads import NotStarted, Raised, Threads

_EVERY, _SECONDS_TO_LOAD = 0.4, 10
_OLD_SERVERS_LIVE_ON = 120  # A call may still be running on one.


class Reloader:
    def __init__(self, worker: Worker, files: set[Path]) -> None:
        self.error = ""
        self._worker, self._files = worker, files  # The running flow adds each file that it imports later.
        self._failed: set[Path] = set()  # What a load that failed had read.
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
        seen = _stamps(self._watched())
        while True:
            await asyncio.sleep(_EVERY)
            now = _stamps(self._watched())
            # A file that has only now been imported has not changed. A new one may be what a faulty flow lacks.
            if any(seen.get(path, None if self.error else stamp) != stamp for path, stamp in now.items()):
                await asyncio.sleep(0.1)  # An editor may be halfway through saving.
                if _stamps(self._watched()) != now:
                    continue
                await self._reload()
                now = _stamps(self._watched()) | now
            seen = now

    def _watched(self) -> set[Path]:
        """Also each module's neighbours, which a tool may import only when it runs."""
        files = {*self._files, *self._failed}
        return files | {path for folder in {file.parent for file in files} for path in folder.glob("*.py")}

    async def _reload(self) -> None:
        engine, files = self._worker.engine, set[Path]()
        try:
            load = partial(load_flow, engine.flow.path, files, engine.flow.references.own_token)
            flow = await Threads().call(load, _SECONDS_TO_LOAD)
        except (Raised, TimeoutError, NotStarted) as error:
            self.error, self._failed = f"{_cause(engine.flow.path, error)}\nThe last good flow keeps running.", {*files}
            print(self.error, file=sys.stderr, flush=True)
        else:
            retiring = asyncio.create_task(_retire(engine.flow))
            self._tasks = {task for task in self._tasks if not task.done()} | {retiring}
            engine.flow, self.error, self._files, self._failed = flow, "", files, set()
            await self._worker.heartbeat.restart()
            print(f"Reloaded {flow.path}.", flush=True)
            self._tasks.add(asyncio.create_task(flow.connect()))


def _cause(path: Path, error: Exception) -> str:
    if isinstance(error, Raised):
        return str(error.error) if isinstance(error.error, Faults) else f"{path}: {error}"
    return (
        f"{path}: one of its Python files was still being imported after {_SECONDS_TO_LOAD} seconds."
        " Move what blocks into a function, and save again."
    )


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
