"""Commands of people who chat with the agent. Each has taken effect by the time that it returns."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from flows.core.model import routing
from flows.core.model.people import Chat, Person
from flows.core.model.run import Call, Run, conversation_key
from flows.core.signals import events
from flows.core.signals.jobs import Job, TakeBack
from flows.engine.engine import Engine, new_run
from flows.messages import actions, clicks, times
from flows.messages import chat as said
from flows.store.runs import history

ALL = "all"


@dataclass(frozen=True)
class Cancelled:
    runs: list[Run]


@dataclass(frozen=True)
class WhichOne:
    """Several fit, and none is cancelled."""


@dataclass(frozen=True)
class TooLate:
    call: Call


class Requesters:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def message(
        self, run_id: str, chat: Chat, by: Person, text: str, own_words: str, once: str, first: Sequence[Job]
    ) -> None:
        """Start a run, unless this message has started one already."""
        run = new_run(self._engine.flow, run_id, chat.tenant, by, text, chat)
        run.own_words = None if own_words == text else own_words
        await self._engine.commits.create(run, events.Received(first), once)

    async def cancel(self, chat: Chat, by: Person, which: str) -> Cancelled | WhichOne | TooLate:
        """`which` is a request's ID, a run's ID, the start of one of these, or `all`.

        Without it: the one paused run, and those in this chat that the agent is still working on.
        """
        start, _, number = ("" if which == ALL else which).partition("-")
        own = [each for each in await self._engine.queries.own_runs(chat, by) if each.run.id.startswith(start)]
        paused = [each for each in own if any(call.is_waited_for for call in each.run.open_calls())]
        if len(own if start else paused) > 1 and which != ALL:
            return WhichOne()
        apply = self._engine.commits.apply
        if number:
            if not own or not 1 <= int(number) <= len(own[0].run.calls):
                return Cancelled([])
            refused = await apply(own[0], events.Cancelled(by, int(number)), durable=True)
            return TooLate(own[0].run.call(int(number))) if refused else Cancelled([own[0].run])
        chosen = [each for each in own if which or each in paused or each.run.chat == chat]
        refusals = await asyncio.gather(*(apply(each, events.Cancelled(by), durable=True) for each in chosen))
        return Cancelled([each.run for each, refused in zip(chosen, refusals, strict=True) if not refused])

    async def take_back(self, chat: Chat, by: Person, run_id: str, number: int, how: TakeBack) -> str:
        """Stop it, or Undo now. Its approvers can press them too. Returns the answer."""
        stored = await self._engine.queries.run(run_id)
        if not (stored and routing.is_from_the_same_world(chat, stored.run) and 1 <= number <= len(stored.run.calls)):
            return clicks.NO_SUCH_REQUEST()
        if not any(map(by.same_as, [stored.run.requester, *stored.run.approvers(stored.run.call(number))])):
            return times.NOT_YOURS()
        event = events.Cancelled(by, number) if how == "stop" else events.UndoWanted(number, by)
        refused = await self._engine.commits.apply(stored, event, durable=True)
        run, call = stored.run, stored.run.call(number)
        if how == "undo":
            return times.about_its_undo(run, call) or times.NOTHING_TO_UNDO()
        return times.STOPPED() if not refused else actions.ending(run, call) if call.outcome else said.TOO_LATE()

    async def answer(self, chat: Chat, run_id: str, event: events.QuestionAnswered) -> Run | str:
        """Passes an answer on to the reviewers, or says why not."""
        if not (stored := await self._engine.queries.answerable(chat, run_id, event.call)):
            return clicks.NO_SUCH_REQUEST()
        refused = await self._engine.commits.apply(stored, event, durable=True)
        return clicks.refusal(stored.run, stored.run.call(event.call), refused) if refused else stored.run

    async def reset(self, chat: Chat, by: Person) -> None:
        """A run that is still open would otherwise write itself back into the history when it ends."""
        conversation = conversation_key(chat, by.id)
        for stored in await self._engine.queries.own_runs(chat, by):
            if stored.run.conversation == conversation and not stored.run.forgotten:
                await self._engine.commits.apply(stored, events.Forgotten(), durable=True)
        await history.forget(self._engine.store, conversation)
