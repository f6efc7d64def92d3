"""Commands of people who chat with the agent. Each has taken effect by the time that it returns."""

from collections.abc import Sequence
from dataclasses import dataclass

from flows.core import events
from flows.core.jobs import Job
from flows.core.people import Chat, Person
from flows.core.run import Run, conversation_key
from flows.engine.engine import Engine, new_run
from flows.store import history


@dataclass(frozen=True)
class Cancelled:
    runs: list[Run]


@dataclass(frozen=True)
class WhichOne:
    runs: list[Run]


class Requesters:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def message(self, run_id: str, chat: Chat, by: Person, text: str, once: str, first: Sequence[Job]) -> None:
        """Start a run, unless this message has started one already."""
        run = new_run(self._engine.flow, run_id, chat.tenant, by, text, chat)
        await self._engine.changes.create(run, events.Received(first), once)

    async def cancel(self, chat: Chat, by: Person, run_id: str) -> Cancelled | WhichOne:
        """Without an ID: the one paused run, and those in this chat that the agent is still working on."""
        own = [each for each in await self._engine.queries.own_runs(chat, by) if each.run.id.startswith(run_id)]
        paused = [each for each in own if any(call.protected for call in each.run.open_calls())]
        if len(paused) > 1:
            return WhichOne([each.run for each in paused])
        chosen = [each for each in own if run_id or each in paused or each.run.chat == chat]
        apply = self._engine.changes.apply
        return Cancelled([each.run for each in chosen if not await apply(each, events.Cancelled(by), durable=True)])

    async def reset(self, chat: Chat, by: Person) -> None:
        """A run that is still open would otherwise write itself back into the history when it ends."""
        conversation = conversation_key(chat, by.id)
        for stored in await self._engine.queries.own_runs(chat, by):
            if stored.run.conversation == conversation and not stored.run.forgotten:
                await self._engine.changes.apply(stored, events.Forgotten(), durable=True)
        await history.forget(self._engine.store, conversation)
