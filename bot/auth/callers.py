"""Who a caller is, and whether it may ask now. The API and the gateway share it."""

import hashlib
import hmac
import time

import aiohttp
import structlog
from aiohttp import web

from bot.auth.entra import SCOPE, BadToken, EntraTokens, NotAllowed, issuer_of
from bot.auth.signing_keys import KeysUnavailable
from bot.dev.playground.people import TENANT as PLAYGROUND_TENANT
from bot.settings import Settings
from flows.core.model.people import Person
from flows.engine.commands.callers import Asker
from flows.engine.engine import Engine

STORE_SECONDS = 4
LOOK_UP_SECONDS = 60  # A flow's look-ups run inside a request.
_METADATA = "/.well-known/oauth-protected-resource"
_BETWEEN_LOG_LINES = 10

log = structlog.get_logger()


class NotLetIn(Exception):
    def __init__(self, status: int, why: str, headers: dict[str, str]) -> None:
        super().__init__(why)
        self.status, self.headers = status, headers


class CallerAuth:
    def __init__(self, engine: Engine, settings: Settings, session: aiohttp.ClientSession, serving: bool) -> None:
        """Under `dev`, callers ask in the tenant that was met last."""
        self._engine, self._settings, self._tenant = engine, settings, settings.tenant if serving else ""
        self._tokens = EntraTokens(settings, session, [settings.api_client_id])
        self._most = requests_per_minute = settings.messages_per_minute
        self._logged_at = float("-inf")
        self.too_fast = f"That is more than {requests_per_minute} requests in a minute."
        self.too_many_open = f"You have {engine.open_requests} open requests. Wait, or cancel some."

    def add_to(self, app: web.Application) -> None:
        app.router.add_get(_METADATA + "{tail:(/mcp)?}", self._metadata)

    @property
    def _has_sign_in(self) -> bool:
        return bool(self._engine.flow.has_sign_in and self._settings.api_client_id and self._settings.tenant)

    def _origin(self, request: web.Request) -> str:
        return self._settings.public_url or str(request.url.origin())

    async def _metadata(self, request: web.Request) -> web.Response:
        if not self._has_sign_in:
            raise web.HTTPNotFound(text="No caller of this flow signs in.")
        resource = f"{self._origin(request)}/mcp"
        servers, scopes = [issuer_of(self._settings.tenant)], [f"{resource}/{SCOPE}"]
        return web.json_response({"resource": resource, "authorization_servers": servers, "scopes_supported": scopes})

    async def asker(self, request: web.Request) -> Asker:
        """Raises NotLetIn."""
        scheme, _, token = request.headers.get("Authorization", "").partition(" ")
        token, callers = token.strip() if scheme.lower() == "bearer" else "", self._engine.flow.callers
        offered = _hashed(token)
        if found := [name for name, c in callers.items() if c.key and hmac.compare_digest(_hashed(c.key), offered)]:
            return Asker(found[0])
        try:
            if not (self._has_sign_in and token.count(".") == 2):
                or_sign_in = ", or sign in" * self._has_sign_in
                unknown = "No caller has that key. " * bool(token)
                raise BadToken(f"{unknown}Send a caller's key as Authorization: Bearer KEY{or_sign_in}.")
            who = await self._tokens.check(token)
            if not (name := next((name for name, caller in callers.items() if who.client in caller.clients), None)):
                raise NotAllowed("The flow names no caller for the app that you signed in through.")
        except BadToken as error:
            raise self._challenge(request, error, bool(token)) from None
        except KeysUnavailable:
            raise NotLetIn(503, "Sign-ins cannot be checked just now.", {"Retry-After": "2"}) from None
        return Asker(name, Person(id=who.object_id, name=who.name))

    def _challenge(self, request: web.Request, error: BadToken, has_a_token: bool) -> NotLetIn:
        status, code = (403, "insufficient_scope") if isinstance(error, NotAllowed) else (401, "invalid_token")
        parts = {"error": code, "error_description": str(error)} if has_a_token else {}
        if self._has_sign_in:
            origin = self._origin(request)
            parts |= {"resource_metadata": f"{origin}{_METADATA}/mcp", "scope": f"{origin}/mcp/{SCOPE}"}
        if has_a_token and time.monotonic() - self._logged_at > _BETWEEN_LOG_LINES:
            self._logged_at = time.monotonic()
            log.warning("caller refused", cause=str(error))
        challenge = ", ".join(f'{name}="{value}"' for name, value in parts.items())
        return NotLetIn(status, str(error), {"WWW-Authenticate": f"Bearer {challenge}".strip()})

    async def count(self, asker: Asker, request: str) -> float:
        """Counts a request, once however often it comes, or says how many seconds the caller must wait first."""
        return await self._engine.pace(request, {asker.owner: [(self._most, 60)]})

    async def tenant(self) -> str:
        return self._tenant or await self._engine.contacts.home() or PLAYGROUND_TENANT


def _hashed(key: str) -> bytes:
    """So that the comparison does not give away a key's length."""
    return hashlib.sha256(key.encode(errors="replace")).digest()
