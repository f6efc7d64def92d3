"""Who reads the console. Under `serve`, Teams' single sign-on says."""

from typing import Protocol

import aiohttp
from aiohttp import web

from bot.auth.entra import BadToken, EntraTokens
from bot.auth.signing_keys import KeysUnavailable
from bot.settings import Settings
from flows.core.model.people import Person
from flows.engine.engine import Engine

TEAMS_JS = "https://res.cdn.office.net/teams-js/2.58.0/js/MicrosoftTeams.min.js"
TEAMS_JS_INTEGRITY = "sha384-sMo/EOqQPa1OCup2/VBRum7oFeOS22kvs8WGDc45xK53tUVZzFR5WwFYDUYN1LO4"


class SignIn(Protocol):
    frame_ancestors: str
    script: str  # The library that the page signs in with, if any.

    def choices(self) -> list[dict[str, str]]:
        """Whom a reader can say that they are."""

    async def reader(self, request: web.Request) -> tuple[str, Person | None]:
        """Their tenant, and who they are. None is `dev`'s engineer, who sees everything. Raises HTTPError."""


class SingleSignOn:
    script = TEAMS_JS
    frame_ancestors = (
        "teams.microsoft.com *.teams.microsoft.com *.cloud.microsoft *.microsoft365.com *.office.com"
        " outlook.office.com outlook.office365.com"
    )

    def __init__(self, settings: Settings, session: aiohttp.ClientSession, engine: Engine) -> None:
        self._tenant, self._contacts = settings.tenant, engine.contacts
        audiences = [settings.console_uri, settings.console_uri.rpartition("/")[2].lower()]  # Of version 1, and 2.
        self._tokens = EntraTokens(settings, session, audiences)

    def choices(self) -> list[dict[str, str]]:
        return []

    async def reader(self, request: web.Request) -> tuple[str, Person]:
        try:
            who = await self._tokens.check(request.headers.get("Authorization", "").removeprefix("Bearer "))
        except KeysUnavailable:
            raise web.HTTPServiceUnavailable(text="Sign-ins cannot be checked just now. Try again.") from None
        except BadToken:
            text = "You are not signed in. Open this page in Teams."
            raise web.HTTPUnauthorized(text=text, headers={"WWW-Authenticate": "Bearer"}) from None
        contact = await self._contacts.get(self._tenant, who.object_id)
        return self._tenant, contact.person if contact else Person(id=who.object_id, name=who.name)
