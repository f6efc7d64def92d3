"""Who reads the console. Under `serve`, Teams' single sign-on says."""

from typing import Protocol

import aiohttp
import jwt
from aiohttp import web

from bot.auth.signing_keys import KeysUnavailable, SigningKeys
from bot.settings import Settings
from flows.core.model.people import Person
from flows.engine.engine import Engine

TEAMS_JS = "https://res.cdn.office.net/teams-js/2.58.0/js/MicrosoftTeams.min.js"
TEAMS_JS_INTEGRITY = "sha384-sMo/EOqQPa1OCup2/VBRum7oFeOS22kvs8WGDc45xK53tUVZzFR5WwFYDUYN1LO4"
_SCOPE = "access_as_user"


class SignIn(Protocol):
    frame_ancestors: str
    script: str  # The library that the page signs in with, if any.

    def choices(self) -> list[dict[str, str]]:
        """Whom a reader can say that they are."""

    async def reader(self, request: web.Request) -> tuple[str, Person | None]:
        """Their tenant, and who they are. None is `dev`'s engineer, who sees everything. Raises HTTPError."""


class SingleSignOn:
    frame_ancestors, script = "teams.microsoft.com *.teams.microsoft.com *.cloud.microsoft", TEAMS_JS

    def __init__(self, settings: Settings, session: aiohttp.ClientSession, engine: Engine) -> None:
        self._tenant, self._contacts = settings.tenant, engine.contacts
        # Version 1 and version 2 tokens differ in both.
        self._issuers = [
            f"https://sts.windows.net/{settings.tenant}/",
            f"https://login.microsoftonline.com/{settings.tenant}/v2.0",
        ]
        self._audiences = [settings.console_uri, settings.console_uri.rpartition("/")[2].lower()]
        self._keys = SigningKeys(settings.openid_url or f"{self._issuers[1]}/.well-known/openid-configuration", session)

    def choices(self) -> list[dict[str, str]]:
        return []

    async def reader(self, request: web.Request) -> tuple[str, Person]:
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        try:
            key = await self._keys.get(jwt.get_unverified_header(token)["kid"])
            claims = jwt.decode(
                token,
                key.public_key,
                ["RS256"],
                {"require": ["exp", "oid", "tid", "scp"]},
                audience=self._audiences,
                issuer=self._issuers,
                leeway=60,
            )
        except KeysUnavailable:
            raise web.HTTPServiceUnavailable(text="Sign-ins cannot be checked just now. Try again.") from None
        except (jwt.PyJWTError, KeyError, ValueError):
            claims = {}
        if claims.get("tid") != self._tenant or _SCOPE not in claims["scp"].split():
            text = "You are not signed in. Open this page in Teams."
            raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"})
        # The token's own e-mail and UPN prove nothing: only those that are pinned to this object ID count.
        contact = await self._contacts.get(self._tenant, object_id := claims["oid"].lower())
        return self._tenant, contact.person if contact else Person(id=object_id, name=claims.get("name", ""))
