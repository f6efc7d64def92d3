"""Does the jobs, and fires the timers. Any number of replicas share one store."""

import asyncio
import secrets
import time
from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import partial
from typing import Any

import structlog

from flows.audit.chain import Keys
from flows.audit.entries import entry
from flows.audit.errors import ArchiveError
from flows.core.signals import events
from flows.core.signals.jobs import QUEUES, STORED_AS, AdvanceRun, Forget, Job, Queue, Sweep
from flows.engine.audit.archiver import Archiver
from flows.engine.commands.freezes import Freezes
from flows.engine.commits import NotInForce
from flows.engine.engine import Engine
from flows.engine.worker.heartbeat import Heartbeat
from flows.engine.worker.rechecks import Rechecks
from flows.engine.worker.retry import MOST_FAILURES, MOST_WAITS, Attempt, GiveUp, Handlers, Later, pause_after
from flows.engine.worker.runner import Runner, Slots
from flows.messages import chat
from flows.messages.language import speaking
from flows.store.audit import Audit
from flows.store.errors import LeaseLost, WrongStore
from flows.store.redis.commit import Commit, Envelope
from flows.store.redis.lanes import Lanes, Lease
from flows.store.runs import history
from flows.store.runs.runs import Runs

log = structlog.get_logger()
_LANES_AT_ONCE: dict[Queue, int] = {"work": 2048, "replies": 128, "cards": 64, "callbacks": 512}
_TICK = 0.25


class Worker:
    def __init__(
        self, engine: Engine, handlers: Handlers, keys: Keys, lease_seconds: float, archiver: Archiver | None = None
    ) -> None:
        self._archiver, self._archive_problem = archiver, ""
        self.engine, self.store, self.keys, self.lease_seconds = engine, engine.store, keys, lease_seconds
        self.lanes, self.audit, self.runs = Lanes(engine.store), Audit(engine.store), Runs(engine.store)
        self._handlers: Handlers = {Forget: self._forget, Sweep: self._sweep, **handlers}
        self._rechecks, self.heartbeat = Rechecks(engine, lease_seconds), Heartbeat(engine, lease_seconds)
        self._name, self._slots = secrets.token_hex(6), Slots()
        self._held: dict[Queue, dict[Lease, asyncio.Task[bool]]] = {queue: {} for queue in QUEUES}
        self._takers: list[asyncio.Task[None]] = []
        self._keepers: list[asyncio.Task[None]] = []  # They go on while it stops.
        self._stopping = False

    async def start(self) -> None:
        await self.heartbeat.start()
        self._keepers = [_every(self.lease_seconds / 4, each) for each in (self._keep_leases, self.heartbeat.beat)]
        self._takers = [
            *(_every(0, partial(self._take, queue)) for queue in QUEUES),
            _every(min(self.lease_seconds / 4, 2), self._reclaim),
            _every(0, self._recheck),
            _every(_TICK, self._fire_timers),
            _every(1, self._seal),
            _every(1, Freezes(self.store).release),
            *([_every(1, self._archive)] if self._archiver else []),
            *(_every(min(self.lease_seconds, 30), each) for each in (self._tidy, self.engine.documents.sweep)),
        ]

    async def stop(self, grace: float) -> None:
        """Finish the steps in hand, for up to `grace` seconds, and hand everything else over."""
        self._stopping = True
        await _cancel(self._takers)
        await self._rechecks.stop()
        if busy := [task for held in self._held.values() for task in held.values()]:
            await asyncio.wait(busy, timeout=grace)
        await _cancel([*busy, *self._keepers])
        async with self.store.redis.within(3):
            await self.heartbeat.stop()
            for queue in QUEUES:
                for lease in await self.lanes.take(queue, self._name, 10_000, held=True):
                    await self.lanes.step(lease, "defer")
            await self.audit.seal(self.keys)

    def _room(self, queue: Queue) -> int:
        return _LANES_AT_ONCE[queue] - len(self._held[queue])

    def _may_work(self) -> bool:
        """Only the flow in force asks the model and starts calls. Every replica sends cards and replies."""
        return not self._stopping and self.heartbeat.in_force.is_set()

    async def _recheck(self) -> None:
        await self.heartbeat.in_force.wait()
        await self._rechecks.take()

    async def _take(self, queue: Queue) -> None:
        if queue == "work":
            await self.heartbeat.in_force.wait()
        if self._room(queue) <= 0:
            await asyncio.wait(self._held[queue].values(), return_when=asyncio.FIRST_COMPLETED)
            return
        for lease in await self.lanes.take(queue, self._name, self._room(queue)):
            self._hold(lease, orphaned=False)

    async def _reclaim(self) -> None:
        for queue in QUEUES:
            if (room := self._room(queue)) > 0 and (queue != "work" or self._may_work()):
                for lease in await self.lanes.reclaim(queue, self._name, room, self.lease_seconds):
                    self._hold(lease, orphaned=True)

    def _hold(self, lease: Lease, orphaned: bool) -> None:
        held = self._held[lease.queue]
        if lease not in held:
            held[lease] = asyncio.create_task(_logged(self._drain(lease, orphaned)))
            held[lease].add_done_callback(lambda _: held.pop(lease))

    async def _keep_leases(self) -> None:
        await asyncio.gather(*(self.lanes.keep(lease) for held in self._held.values() for lease in held))

    async def _drain(self, lease: Lease, orphaned: bool) -> None:
        job = Envelope.read(lease.head) if lease.head and not orphaned else await self.lanes.step(lease, "look")
        if job and orphaned:  # Perhaps it was this very job that killed its worker.
            job = await self.lanes.step(lease, "rewrite", replace(job, failures=job.failures + 1))
        while job and not self._stopping:
            if job.failures >= MOST_FAILURES or job.waits >= MOST_WAITS:
                job = await self._dead_letter(lease, job, "it kept failing")
            else:
                job = await self._attempt(lease, job)

    async def _attempt(self, lease: Lease, envelope: Envelope) -> Envelope | None:
        try:
            job = envelope.job()
            context = structlog.contextvars.bound_contextvars(job=envelope.kind, run=getattr(job, "run", ""))
            with context, speaking(self.engine.flow.locale):
                await self._do(job, lease, envelope.waits)
        except LeaseLost:
            return None
        except NotInForce:
            await self.heartbeat.beat()
            return await self.lanes.step(lease, "defer", envelope)
        except GiveUp as error:
            return await self._dead_letter(lease, envelope, str(error))
        except (Later, WrongStore) as error:
            later = error if isinstance(error, Later) else Later(str(error))
            pause = later.seconds
            if later.failed:
                pause = max(pause, pause_after(envelope.waits))
                envelope = replace(envelope, waits=envelope.waits + 1)
                log.warning("job put off", job=envelope.kind, run=envelope.run, cause=str(later), seconds=round(pause))
            return await self.lanes.step(lease, "defer", envelope, pause)
        except Exception:
            log.exception("job failed", job=envelope.kind, run=envelope.run)
            pause = self.lease_seconds / 300 * 2**envelope.failures
            return await self.lanes.step(lease, "defer", replace(envelope, failures=envelope.failures + 1), pause)
        return await self.lanes.step(lease, "done", envelope)

    async def _dead_letter(self, lease: Lease, job: Envelope, cause: str) -> Envelope | None:
        noted = entry("job_set_aside", time.time(), job=job.kind, id=job.nonce, run=job.run, detail=cause)
        await Commit(self.store).record([noted]).send()
        if job.kind == STORED_AS[AdvanceRun]:
            await _logged(self._abandon(job.run))
        return await self.lanes.step(lease, "aside", job)

    async def _abandon(self, run_id: str) -> None:
        if stored := await self.runs.load(run_id):
            with speaking(stored.run.locale):
                await self.engine.commits.apply(stored, events.Abandoned(chat.BROKEN(run=run_id)))

    async def _do(self, job: Job, lease: Lease, waits: int) -> None:
        if not isinstance(job, AdvanceRun):
            await self._handlers[type(job)](job, Attempt(waits))
        elif stored := await self.runs.load(job.run):
            await Runner(self.engine, stored, lease, self.lease_seconds, self._slots, self._may_work).advance(
                job.conversation
            )

    async def _forget(self, job: Forget, attempt: Attempt) -> None:
        await history.forget(self.store, job.conversation)

    async def _sweep(self, job: Sweep, attempt: Attempt) -> None:
        """Nothing is left to do: the upgrade has made every open run due for a recheck."""

    async def _fire_timers(self) -> None:
        async def fire(run_id: str) -> None:
            if stored := await self.runs.load(run_id):
                await self.engine.commits.apply(stored, events.TimePassed())
            else:
                await self.runs.drop_timer(run_id)

        await asyncio.gather(*(_logged(fire(run_id)) for run_id in await self.lanes.due(time.time())))

    async def _seal(self) -> None:
        if await self.audit.take_turn("turn", 0.9):
            await self.audit.seal(self.keys)

    async def _archive(self) -> None:
        assert self._archiver
        if not await self.audit.take_turn("archiving", 0.9):
            return
        problem = ""
        try:
            await self._archiver.catch_up()
        except ArchiveError as error:
            problem = str(error)
        if problem != self._archive_problem:
            log.error("archive stopped", cause=problem) if problem else log.info("archive caught up")
            self._archive_problem = problem

    async def _tidy(self) -> None:
        await self.runs.drop_expired(time.time())
        if self._may_work():  # Another flow may have a shorter window.
            windows = {each.id: each.spec.within for each in self.engine.flow.totals().values()}
            await self.engine.totals.sweep(windows, time.time())
        await self.lanes.dismiss(idle_for=2 * self.lease_seconds)


async def _logged(work: Coroutine[Any, Any, None]) -> bool:
    try:
        await work
    except Exception:
        log.exception("background work failed")
        return False
    return True


def _every(seconds: float, work: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
    async def repeat() -> None:
        while True:
            await asyncio.sleep(seconds if await _logged(work()) else max(seconds, 1))

    return asyncio.create_task(repeat())


async def _cancel(tasks: list[asyncio.Task[Any]]) -> None:
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
