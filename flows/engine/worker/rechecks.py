"""Evaluates waiting runs again: after a deploy or a failed look-up, and now and then where reviewers are looked up."""

import asyncio
import time

import structlog

from flows.core.signals.jobs import AdvanceRun
from flows.core.transitions import timers
from flows.engine.commits import NotInForce
from flows.engine.engine import Engine
from flows.engine.evaluating.evaluator import Depth
from flows.store.runs.rechecks import Claim, DueRuns
from flows.store.runs.runs import Stored

log = structlog.get_logger()
_AT_ONCE = 16  # So that a click never waits behind a whole backlog.
_IDLE_SECONDS = 0.5


class Rechecks:
    def __init__(self, engine: Engine, lease_seconds: float) -> None:
        self._engine, self._due, self._lease_seconds = engine, DueRuns(engine.store), lease_seconds
        self._under_way: set[asyncio.Task[None]] = set()

    async def take(self) -> None:
        """Starts what is due, and returns when there may be room or work for more."""
        room, claims = _AT_ONCE - len(self._under_way), []
        if room:
            claims = await self._due.claim(self._engine.flow.digest, time.time(), self._lease_seconds, room)
        for claim in claims:
            self._under_way.add(task := asyncio.create_task(self._recheck(claim)))
            task.add_done_callback(self._under_way.discard)
        if len(self._under_way) >= _AT_ONCE:
            await asyncio.wait(self._under_way, return_when=asyncio.FIRST_COMPLETED)
        elif len(claims) < room:
            await asyncio.sleep(_IDLE_SECONDS)

    async def _recheck(self, claim: Claim) -> None:
        try:
            if stored := await self._engine.queries.run(claim.run):
                await self._reevaluate(stored)
            next_due = timers.next_recheck(stored.run, time.time()) if stored else None
            await self._due.release(claim, stored.version if stored else "", next_due)
        except NotInForce:  # The flow that has taken over has made the run due again.
            pass
        except Exception:
            log.exception("recheck failed", run=claim.run)

    async def _reevaluate(self, stored: Stored) -> None:
        engine, run = self._engine, stored.run
        if not run.is_open or (
            stored.is_from_an_earlier_release and any(call.state == "running" for call in run.open_calls())
        ):
            return  # That release could not store the call's result in a run of this format.
        if any(call.lock for call in run.open_calls()):  # Its turn has come, and nobody may have woken it.
            await engine.outbox.send(AdvanceRun(run=run.id, conversation=run.conversation))
        wanted: dict[int, Depth] = {
            call.number: "reviewers" for call in run.open_calls() if call.has_computed_reviewers
        }
        if wanted or run.flow != engine.flow.digest or any(call.delay for call in run.calls):
            await engine.evaluate_and_apply(
                stored, lambda reader: engine.reevaluate(engine.flow, stored.run, wanted, reader)
            )

    async def stop(self) -> None:
        for task in self._under_way:
            task.cancel()
        await asyncio.gather(*self._under_way, return_exceptions=True)
