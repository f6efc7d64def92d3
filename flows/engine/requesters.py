"""Commands of people who chat with the agent."""

from collections.abc import Sequence

from flows.core import events
from flows.core.jobs import Job
from flows.core.people import Chat, Person
from flows.engine.engine import Engine, new_run
from flows.store.runs import Stored


class Requesters:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def message(self, run_id: str, chat: Chat, by: Person, text: str, once: str, first: Sequence[Job]) -> None:
        """Start a run, unless this message has started one already."""
        run = new_run(self._engine.flow, run_id, chat.tenant, by, text, chat)
        await self._engine.changes.create(run, events.Received(first), once)

    async def cancel(self, stored: Stored, by: Person) -> bool:
        return not await self._engine.changes.apply(stored, events.Cancelled(by), durable=True)
