"""Commands of the gateway's callers. Each call is a run of its own, which the bot performs."""

import secrets
import time
from dataclasses import dataclass, replace

from flows import values
from flows.actions.base import BadCall, Offer, Unavailable
from flows.actions.schemas import declared_properties
from flows.core.model.evaluation import alike
from flows.core.model.run import Run
from flows.core.signals import events
from flows.engine.commands.callers import Asker, Callers
from flows.engine.commits import StaleRead
from flows.engine.engine import Engine, new_run
from flows.loading.flow import Flow
from flows.policy.errors import DirectoryError
from flows.store.runs import repeats
from flows.store.runs.runs import Stored

_CLIENTS_OWN = "wait_for_previous"  # Gemini CLI adds it to every tool's parameters, and sends it on.


class NoSuchTool(Exception):
    """Or the caller was not given it, which it must not be able to tell."""


@dataclass(frozen=True)
class Taken:
    stored: Stored
    is_repeat: bool


class Gateway:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._callers = engine, Callers(engine)

    async def call(self, asker: Asker, tenant: str, name: str, args: values.Args) -> Taken:
        """Raises NoSuchTool, BadCall, Unavailable or TooManyOpen."""
        engine, flow = self._engine, self._engine.flow
        try:
            tool = (await self._open_to(asker, tenant)).resolve_for(asker.caller, name, args)
        except BadCall:
            raise NoSuchTool from None
        if _CLIENTS_OWN in args and _CLIENTS_OWN not in declared_properties(await tool.performer.schema()):
            args = {key: value for key, value in args.items() if key != _CLIENTS_OWN}
        # By the arguments as they came, first: a retry must find its call even while the tool's server is down.
        keys = [await engine.totals.key(*asker.parts, name, alike(args))]
        if isinstance(earlier := await self._earlier(keys), Taken):
            return earlier
        try:
            await tool.performer.schema()
        except BadCall:
            raise NoSuchTool from None
        run = await self._new_run(asker, tenant)
        prepared = await engine.evaluator.prepare(flow, run, tool, args)
        if (as_validated := alike(prepared.call.args)) != alike(args):
            keys.append(await engine.totals.key(*asker.parts, name, as_validated))
            earlier = await self._earlier(keys)
        while not isinstance(earlier, Taken):
            run.caller = asker.origin.but(repeat_keys=tuple(keys))
            try:
                stored = await self._callers.create(run, name, prepared, earlier)
            except StaleRead:
                earlier = await self._earlier(keys)
            else:
                assert stored
                return Taken(stored, is_repeat=False)
        return earlier

    async def offers(self, asker: Asker, tenant: str) -> list[Offer]:
        """Raises Unavailable."""
        return await (await self._open_to(asker, tenant)).offers_for(asker.caller)

    async def _new_run(self, asker: Asker, tenant: str) -> Run:
        flow = self._engine.flow
        requester = await self._callers.requester(asker, tenant, flow.callers[asker.caller].requester)
        return new_run(flow, secrets.token_hex(8), tenant, requester, "", asker.origin)

    async def _open_to(self, asker: Asker, tenant: str) -> Flow:
        flow = self._engine.flow
        if not (flow.restrictions or (asker.person and flow.spec.requesters)):
            return flow
        run = await self._new_run(asker, tenant)
        try:
            if not asker.person or await self._engine.admits(flow, run):
                return await self._engine.open_to(flow, run)
        except DirectoryError:
            raise Unavailable("it cannot be checked just now whether you may use these tools. Try again") from None
        return replace(flow, entries=[])

    async def _earlier(self, keys: list[str]) -> Taken | list[repeats.Last]:
        """The call that this one repeats, or the proof that there is none."""
        found = [await repeats.last(self._engine.store, key) for key in keys]
        for stored in (await self._engine.queries.runs(each.run for each in found if each.run)).values():
            if not stored.run.ended or time.time() < stored.run.takes_repeats_until:
                return Taken(stored, is_repeat=True)
        return found

    async def note_collected(self, stored: Stored) -> None:
        if not stored.run.collected:
            await self._engine.commits.apply(stored, events.Collected(stored.run.call(1).outcome))
