"""Stands in for Microsoft's sign-in: signing keys, Teams' tokens, and a managed identity's token endpoint."""

import functools
import time

import jwt
from aiohttp import web
from cryptography.hazmat.primitives.asymmetric import rsa
from jwt.algorithms import RSAAlgorithm

from tests.support.servers import Server

APP_ID = "11111111-2222-4333-8444-555555555555"
TENANT = "aaaaaaaa-bbbb-4ccc-8ddd-eeeeeeeeeeee"
GRAPH_TOKEN = "a-token-for-graph"
ISSUER = "https://api.botframework.com"
ENTRA = "https://login.microsoftonline.com"
CONSOLE_URI = "api://bot.example.com/99999999-2222-4333-8444-555555555555"


@functools.cache
def private_key(name):
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def sign(service_url, key="first", signed_with=None, **changes):
    """A claim that is set to None is left out."""
    now = int(time.time())
    claims = {"iss": ISSUER, "aud": APP_ID, "serviceurl": service_url, "nbf": now - 10, "exp": now + 3600, **changes}
    claims = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(claims, private_key(signed_with or key), "RS256", {"kid": key})


def sign_in(user, version=1, key="first", signed_with=None, **changes):
    """The token that Teams' single sign-on gives the console."""
    claims = {
        "iss": f"https://sts.windows.net/{TENANT}/" if version == 1 else f"{ENTRA}/{TENANT}/v2.0",
        "aud": CONSOLE_URI if version == 1 else CONSOLE_URI.rpartition("/")[2],
        "oid": user.object_id,
        "tid": TENANT,
        "scp": "access_as_user",
        "name": user.name,
        "upn": user.upn,
    }
    return sign(None, key, signed_with, **claims | changes)


class Identity(Server):
    def __init__(self):
        super().__init__()
        self.keys = {"first": ["msteams"], "webchat-only": ["webchat"]}
        self.bot_token = jwt.encode({"tid": TENANT}, "not checked by anyone, and long enough")
        self.fault = None  # An async function of the request. It returns a response, or None to carry on.

    @property
    def settings(self):
        return {
            "MicrosoftAppType": "UserAssignedMSI",
            "MicrosoftAppId": APP_ID,
            "MicrosoftAppTenantId": TENANT,
            "IDENTITY_ENDPOINT": f"{self.url}/token",
            "IDENTITY_HEADER": "loopback",
            "APPROVAL_BOT_OPENID_URL": f"{self.url}/openid",
        }

    def routes(self):
        return [web.get("/{what}", self._get)]

    async def _get(self, request):
        if self.fault and (response := await self.fault(request)) is not None:
            return response
        match request.match_info["what"]:
            case "openid":
                return web.json_response({"jwks_uri": f"{self.url}/keys"})
            case "keys":
                return web.json_response({"keys": [self._published(name) for name in self.keys]})
        expiry = int(time.time()) + 3600
        token = GRAPH_TOKEN if request.query.get("resource") == "https://graph.microsoft.com" else self.bot_token
        return web.json_response({"access_token": token, "expires_on": expiry, "token_type": "Bearer"})

    def _published(self, name):
        jwk = RSAAlgorithm.to_jwk(private_key(name).public_key(), as_dict=True)
        return {**jwk, "kid": name, "endorsements": self.keys[name]}
