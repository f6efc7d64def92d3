"""Commands of whoever delivers cards and messages: queue more, and note what came of them."""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from flows.audit import entries
from flows.core.model.deliveries import Delivery
from flows.core.model.destinations import Destination
from flows.core.model.files import File
from flows.core.model.people import Person
from flows.core.model.run import Call, Run, split_request_id
from flows.core.signals.jobs import Job, SendTyping
from flows.core.transitions.change import Recorded
from flows.store import checklists, reviewer_notes
from flows.store.redis.commit import Commit
from flows.store.runs.runs import Runs, Stored
from flows.store.store import Store

_TYPING_AFTER, _TYPING_EVERY = 1, 3  # A quick answer needs no indicator, which would count against Teams' limits.


class Outbox:
    def __init__(self, store: Store) -> None:
        self._store, self._runs = store, Runs(store)
        self.note_checklist = partial(checklists.put, store)
        self.note_reminded = partial(reviewer_notes.note_reminded, store)
        self.note_end_of_page = partial(reviewer_notes.note_end_of_page, store)

    async def send(self, *jobs: Job) -> None:
        await Commit(self._store).enqueue(*jobs).send()

    @contextmanager
    def typing(self, run_id: str, unless: Callable[[], bool] = lambda: False) -> Iterator[None]:
        """Shows in the run's chat that the bot is at work, until the block or the run ends."""

        async def keep_typing() -> None:
            await asyncio.sleep(_TYPING_AFTER)
            while True:
                if not unless():
                    stored = await self._runs.load(run_id)
                    if not (stored and stored.run.chat) or stored.run.ended:
                        return
                    await self.send(SendTyping(chat=stored.run.chat))
                await asyncio.sleep(_TYPING_EVERY)

        task = asyncio.create_task(keep_typing())
        try:
            yield
        finally:
            task.cancel()

    async def send_once(self, key: str, seconds: float, *jobs: Job) -> None:
        await Commit(self._store).only_once(key, seconds).enqueue(*jobs).send(durable=True)

    async def was_sent(self, key: str) -> bool:
        return bool(await self._store.redis.call("EXISTS", self._store.key("once", key)))

    async def note_delivery(
        self, stored: Stored, call: Call, to: Destination, delivery: Delivery, posted: bool
    ) -> None:
        if delivery == (before := stored.delivery(call.number, to)):
            return
        failed = bool(delivery.problem) and delivery.problem != before.problem
        noted = [_entry(stored.run, call, to, delivery.problem)] if posted or failed else []
        await self._runs.note_delivery(stored, call.number, to, delivery, noted)

    async def note_reviewer_unreached(self, run: Run, call: Call, to: Destination, problem: str) -> None:
        await Commit(self._store).record([_entry(run, call, to, problem)]).send()

    async def note_opened(self, request_id: str, tool: str, by: Person, file: File, now: float) -> None:
        run_id, _ = split_request_id(request_id)
        opened = entries.entry("opened", now, by, run=run_id, request=request_id, tool=tool, file=file.described)
        commit = Commit(self._store, run_id).guard("kept", 1, "EXISTS", self._store.key("run", run_id))
        if await commit.record([opened]).send(durable=True):  # The file has outlived its run.
            await Commit(self._store).record([opened]).send(durable=True)

    async def note_requester_unreached(self, run_id: str, problem: str) -> None:
        failure = entries.entry("delivery_failed", time.time(), run=run_id, to="the requester", detail=problem)
        await Commit(self._store).record([failure]).send()


def _entry(run: Run, call: Call, to: Destination, problem: str) -> entries.Entry:
    event = "delivery_failed" if problem else "delivered"
    return entries.about(run, Recorded(event, call, None, {"to": str(to), "detail": problem}), time.time())
