"""Entra's sign-in for people, on loopback, as strict as its documentation.

It has no dynamic registration, and its metadata does not name PKCE. It takes only a full scope, and a `resource`
that is that scope's identifier URI. A test's client sends here what it would send to Entra's host.
"""

import base64
import hashlib
import secrets

from aiohttp import web
from yarl import URL

from tests.support.identity import ENTRA, TENANT, sign_in
from tests.support.servers import Server

API_ID = "77777777-2222-4333-8444-555555555555"
CLIENT = "aebc6443-996d-45c2-90f0-388ff96faa56"
ISSUER = f"{ENTRA}/{TENANT}/v2.0"


def token_of(user, **changes):
    return sign_in(user, 2, **{"aud": API_ID, "azp": CLIENT} | changes)


def _refusal(code):
    return web.json_response({"error": "invalid_request", "error_description": code}, status=400)


class Issuer(Server):
    resource = user = None  # The app's identifier URI, and who is at the browser.

    def __init__(self):
        super().__init__()
        self._codes = {}

    def routes(self):
        return [
            web.get(f"/{TENANT}/v2.0/.well-known/openid-configuration", self._describe),
            web.get(f"/{TENANT}/oauth2/v2.0/authorize", self._authorize),
            web.post(f"/{TENANT}/oauth2/v2.0/token", self._token),
        ]

    async def _describe(self, request):
        base = f"{ENTRA}/{TENANT}"
        return web.json_response(
            {
                "issuer": ISSUER,
                "authorization_endpoint": f"{base}/oauth2/v2.0/authorize",
                "token_endpoint": f"{base}/oauth2/v2.0/token",
                "jwks_uri": f"{base}/discovery/v2.0/keys",
                "response_types_supported": ["code", "id_token"],
                "subject_types_supported": ["pairwise"],
                "id_token_signing_alg_values_supported": ["RS256"],
                "scopes_supported": ["openid", "profile", "email", "offline_access"],
                "token_endpoint_auth_methods_supported": [
                    "client_secret_post",
                    "private_key_jwt",
                    "client_secret_basic",
                ],
            }
        )

    async def _authorize(self, request):
        asked = request.query
        if asked["client_id"] != CLIENT:
            return _refusal("AADSTS700016")
        if {*asked["scope"].split()} - {"openid", "profile", "offline_access"} != {f"{self.resource}/access_as_user"}:
            return _refusal("AADSTS650053")
        if asked.get("resource", self.resource) != self.resource:
            return _refusal("AADSTS9010010")
        self._codes[code := secrets.token_hex(8)] = self.user, asked["code_challenge"], asked["redirect_uri"]
        raise web.HTTPFound(URL(asked["redirect_uri"]).update_query(code=code, state=asked.get("state", "")))

    async def _token(self, request):
        form = await request.post()
        user, challenge, redirect = self._codes.pop(form["code"])
        proof = base64.urlsafe_b64encode(hashlib.sha256(form["code_verifier"].encode()).digest()).rstrip(b"=").decode()
        given = proof, form["redirect_uri"], form["client_id"], form.get("resource", self.resource)
        if given != (challenge, redirect, CLIENT, self.resource):
            return _refusal("AADSTS70000")
        return web.json_response({"access_token": token_of(user), "token_type": "Bearer", "expires_in": 3600})
