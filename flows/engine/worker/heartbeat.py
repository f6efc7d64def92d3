"""Tells the store that this replica is alive, and decides when its flow comes into force.

docs/operate.md has the rules, under "Deploy".
"""

import asyncio
import secrets
import time

import structlog

from flows.audit.entries import entry
from flows.engine.engine import Engine
from flows.policy import revisions
from flows.store.deploys import Deployed, Deploys, Replica

log = structlog.get_logger()


class Heartbeat:
    def __init__(self, engine: Engine, lease_seconds: float) -> None:
        self.in_force = asyncio.Event()  # As last heard. A commit that depends on it checks for itself.
        self._engine, self._deploys, self._lease = engine, Deploys(engine.store), lease_seconds
        self._replica = Replica(time.time(), engine.flow.digest, secrets.token_hex(6))
        self._revision = 0  # The last at which its flow was in force.
        self._last_beat = self._in_touch_since = time.monotonic()
        self._one_at_a_time = asyncio.Lock()

    async def start(self) -> None:
        await self.beat(starting=True)
        if not self.in_force.is_set():
            log.warning("another flow is in force", digest=self._replica.flow, cause="its replicas have not stopped")
        else:
            await self._describe_actions()
        for tool, count in (await self._engine.queries.undos_without_a_tool(self._engine.flow)).items():
            log.error("undos are owed to a tool that this flow does not have", tool=tool, undos=count)

    async def _describe_actions(self) -> None:
        await self._deploys.describe("actions", " ".join(self._engine.flow.freezable()))

    async def stop(self) -> None:
        await self._deploys.note_stopped(self._replica)

    async def restart(self) -> None:
        """With the flow that the engine has now."""
        async with self._one_at_a_time:
            await self.stop()
            self._replica, self._revision = Replica(time.time(), self._engine.flow.digest, self._replica.name), 0
            self.in_force.clear()
        await self.start()

    async def beat(self, starting: bool = False) -> None:
        async with self._one_at_a_time:
            while not await self._settle(await self._read(), starting):
                pass

    async def _read(self) -> Deployed:
        deployed, now = await self._deploys.read(), time.monotonic()
        if now - self._last_beat > self._lease / 2:
            self._in_touch_since = now
        self._last_beat = now
        return deployed

    async def _settle(self, deployed: Deployed, starting: bool) -> bool:
        """False if the store has changed since it was read."""
        replica, now = self._replica, time.time()
        if deployed.flow == replica.flow and deployed.revision:
            self._revision = deployed.revision
            self.in_force.set()
            return await self._deploys.keep_in_force(replica, now, self._lease)
        has_the_right = self._takes_it_back(deployed) or (starting and await self._starts_in_force(deployed))
        if not has_the_right and not self._is_the_default(deployed, now):
            self.in_force.clear()
            await self._deploys.note_waiting(replica, now + self._lease)
            return True
        revision = max(deployed.revision, self._revision) + 1
        policy = entry("policy_changed", now, **revisions.on_record(self._engine.flow))
        if not await self._deploys.take_over(replica, deployed, revision, not has_the_right, now, self._lease, policy):
            return False
        self._revision = revision
        self.in_force.set()
        log.info("flow in force", digest=replica.flow, revision=revision)
        await self._describe()
        return True

    def _takes_it_back(self, deployed: Deployed) -> bool:
        """It has lost its place only by being out of touch, or because Redis has lost writes."""
        return self.in_force.is_set() and deployed.chosen_at <= self._revision

    async def _starts_in_force(self, deployed: Deployed) -> bool:
        have_all_stopped = not any(each.flow == deployed.flow for each in deployed.replicas)
        return have_all_stopped or not await self._deploys.has_seen(self._replica.flow)

    def _is_the_default(self, deployed: Deployed, now: float) -> bool:
        """The flow in force has been silent for a lease, and of the replicas that are alive this one started last."""
        has_watched = time.monotonic() - self._in_touch_since >= self._lease
        last = max([self._replica, *(each for each, until in deployed.replicas.items() if until > now)])
        return not deployed.is_alive and has_watched and last.flow == self._replica.flow

    async def _describe(self) -> None:
        flow = self._engine.flow
        await self._describe_actions()
        await self._deploys.describe("locale", flow.locale.model_dump_json())
        for name in await self._engine.totals.note_definitions({name: t.id for name, t in flow.totals().items()}):
            log.warning("total starts empty", total=name, cause="it is new or renamed, or its sum or per has changed")
