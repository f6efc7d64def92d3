"""Who a caller is, and whether it may ask now. The API and the gateway share it."""

import hashlib
import hmac

from aiohttp import web

from bot.dev.playground.people import TENANT as PLAYGROUND_TENANT
from flows.engine.engine import Engine

STORE_SECONDS = 4
LOOK_UP_SECONDS = 60  # A flow's look-ups run inside a request.
NO_KEY = "Send a caller's key as Authorization: Bearer KEY."


class CallerAuth:
    def __init__(self, engine: Engine, requests_per_minute: int, tenant: str) -> None:
        """Without a tenant, as under `dev`, callers ask in the one that was met last."""
        self._engine, self._most, self._tenant = engine, requests_per_minute, tenant
        self.too_fast = f"That is more than {requests_per_minute} requests in a minute."
        self.too_many_open = f"You have {engine.open_requests} open requests. Wait, or cancel some."

    def caller(self, request: web.Request) -> str | None:
        scheme, _, key = request.headers.get("Authorization", "").partition(" ")
        offered = _hashed(key.strip() if scheme.lower() == "bearer" else "")
        callers = self._engine.flow.callers
        found = [name for name, caller in callers.items() if hmac.compare_digest(_hashed(caller.key), offered)]
        return next(iter(found), None)

    async def count(self, caller: str, request: str) -> float:
        """Counts a request, once however often it comes, or says how many seconds the caller must wait first."""
        return await self._engine.pace(request, {f"caller:{caller}": [(self._most, 60)]})

    async def tenant(self) -> str:
        return self._tenant or await self._engine.contacts.home() or PLAYGROUND_TENANT


def _hashed(key: str) -> bytes:
    """So that the comparison does not give away a key's length."""
    return hashlib.sha256(key.encode(errors="replace")).digest()
