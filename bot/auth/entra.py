"""Checks the token of a person who has signed in with Entra: for the console, the gateway and the API."""

from collections.abc import Sequence
from dataclasses import dataclass

import aiohttp
import jwt

from bot.auth.signing_keys import SigningKeys
from bot.settings import Settings
from flows.text import one_line

SCOPE = "access_as_user"


class BadToken(Exception):
    """The message says why, and repeats nothing of the token."""


class NotAllowed(BadToken):
    """The token is genuine, and gives no right to this."""


@dataclass(frozen=True)
class SignedIn:
    """The token's own e-mail and UPN prove nothing, so they are left out."""

    object_id: str
    name: str
    client: str  # The app that they signed in through.


def issuer_of(tenant: str) -> str:
    return f"https://login.microsoftonline.com/{tenant}/v2.0"


class EntraTokens:
    def __init__(self, settings: Settings, session: aiohttp.ClientSession, audiences: Sequence[str]) -> None:
        self._tenant, self._audiences = settings.tenant, audiences
        self._issuers = [issuer_of(settings.tenant), f"https://sts.windows.net/{settings.tenant}/"]  # Version 2, and 1.
        self.keys = SigningKeys(settings.openid_url or f"{self._issuers[0]}/.well-known/openid-configuration", session)

    async def check(self, token: str) -> SignedIn:
        """Raises BadToken or KeysUnavailable."""
        try:
            key = await self.keys.get(jwt.get_unverified_header(token)["kid"])
            claims = jwt.decode(
                token,
                key.public_key,
                ["RS256"],
                {"require": ["exp", "oid", "tid"]},
                audience=self._audiences,
                issuer=self._issuers,
                leeway=60,
            )
        except jwt.ExpiredSignatureError:
            raise BadToken("The token has expired.") from None
        except jwt.InvalidAudienceError:
            raise BadToken("The token is for another app.") from None
        except (jwt.PyJWTError, KeyError, ValueError):
            raise BadToken("Entra did not sign this token for this tenant.") from None
        if claims["tid"] != self._tenant:
            raise BadToken("The token is from another tenant.")
        if SCOPE not in str(claims.get("scp", "")).split() or claims.get("idtyp") == "app":
            raise NotAllowed(f"The token must be a person's, with the scope {SCOPE}.")
        object_id, client = claims["oid"].lower(), claims.get("azp") or claims.get("appid") or ""
        return SignedIn(object_id, one_line(claims.get("name") or object_id, 100), client.lower())
