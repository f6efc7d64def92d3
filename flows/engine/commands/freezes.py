"""The brake: while an action is frozen, none of its calls starts on any replica."""

import time

from flows import limits
from flows.audit.entries import entry
from flows.core.model.people import Person
from flows.core.model.run import Call, Run
from flows.core.model.timing import EVERYTHING, Freeze
from flows.core.signals import events
from flows.engine.commits import Commits
from flows.engine.engine import Engine
from flows.store.freezes import FreezeList
from flows.store.runs.runs import Runs
from flows.store.store import Store
from flows.text import one_line


class NoSuchAction(Exception):
    def __init__(self, known: list[str]) -> None:
        self.known = known


class Freezes:
    def __init__(self, store: Store) -> None:
        self._store, self._list, self._runs = store, FreezeList(store), Runs(store)
        self.all = self._list.all

    @classmethod
    def of(cls, engine: Engine) -> "Freezes":
        return cls(engine.store)

    async def begin(self, action: str, reason: str, by: Person) -> None:
        """Raises NoSuchAction."""
        known = (await self._store.meta()).get("actions", "").split()
        if action not in (EVERYTHING, *known):
            raise NoSuchAction(known)
        freeze = Freeze(action=action, reason=one_line(reason, limits.COMMENT_CHARS), by=by.name, at=time.time())
        await self._list.begin(freeze, entry("frozen", freeze.at, by, action=action, comment=freeze.reason))

    async def end(self, action: str, by: Person) -> bool:
        """False if there is no such freeze."""
        return await self._list.end(action, entry("unfrozen", time.time(), by, action=action))

    async def under_way(self, action: str) -> list[tuple[Run, Call]]:
        return [
            (stored.run, call)
            async for stored in self._runs.all_open()
            for call in stored.run.open_calls()
            if call.state == "running" and action in (EVERYTHING, call.name, call.name.partition("__")[0])
        ]

    async def release(self) -> None:
        """Lets the runs go on, oldest first, whose freeze has ended."""
        for action in await self._list.ended():
            gone = []
            for run_id in await self._list.held_by(action):
                if stored := await self._runs.load(run_id):
                    await Commits(self._store).apply(stored, events.Released(action))
                else:
                    gone.append(run_id)
            await self._list.note_released(action, gone)
