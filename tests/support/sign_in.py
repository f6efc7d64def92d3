"""Entra's token endpoint. Its host is fixed, so the bot reaches it through a proxy on loopback."""

import base64
import ssl
from contextlib import contextmanager

import jwt
from aiohttp import web
from cryptography import x509
from cryptography.hazmat.primitives import hashes

from tests.support.certificates import certificate
from tests.support.identity import APP_ID, TENANT
from tests.support.relay import Proxy
from tests.support.servers import Server

HOST = "login.microsoftonline.com"
SECRET = "the~right.secret"


class SignIn(Server):
    """A token for anything but Teams says what it is for, and how the bot signed in."""

    registered = None  # The app's certificate.

    def routes(self):
        return [
            web.get(f"/{TENANT}/v2.0/.well-known/openid-configuration", self._describe),
            web.post(f"/{TENANT}/oauth2/v2.0/token", self._token),
            web.get("/common/discovery/instance", self._aliases),
        ]

    async def _describe(self, request):
        base = f"https://{HOST}/{TENANT}"
        endpoints = {f"{kind}_endpoint": f"{base}/oauth2/v2.0/{kind}" for kind in ("authorization", "token")}
        return web.json_response({**endpoints, "issuer": f"{base}/v2.0"})

    async def _aliases(self, request):
        return web.json_response({"metadata": []})

    def _is_signed(self, assertion):
        known = x509.load_pem_x509_certificate(self.registered.read_bytes())
        jwt.decode(assertion, known.public_key(), ["RS256"], audience=f"https://{HOST}/{TENANT}/oauth2/v2.0/token")
        named = base64.urlsafe_b64decode(jwt.get_unverified_header(assertion)["x5t"] + "==")
        return named == known.fingerprint(hashes.SHA1())

    async def _token(self, request):
        form = await request.post()
        how = "certificate" if "client_assertion" in form else "secret"
        is_right = (
            self._is_signed(form["client_assertion"]) if how == "certificate" else form["client_secret"] == SECRET
        )
        if not (is_right and form["client_id"] == APP_ID and form["scope"].endswith("/.default")):
            wrong = {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}
            return web.json_response(wrong, status=401)
        token = self.token if form["scope"] == "https://api.botframework.com/.default" else f"{how}:{form['scope']}"
        return web.json_response({"access_token": token, "expires_in": 3600, "token_type": "Bearer"})


@contextmanager
def signing_in(folder, *other_hosts):
    """Gives the server, and the settings of a single-tenant bot that reaches it."""
    public, key = certificate(folder, HOST, *other_hosts)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, key)
    sign_in = SignIn().start(context)
    sign_in.context = context
    with Proxy(sign_in.port) as proxy:
        route = {"https_proxy": f"http://127.0.0.1:{proxy.port}", "no_proxy": "127.0.0.1", "REQUESTS_CA_BUNDLE": public}
        yield sign_in, route | {"SSL_CERT_FILE": public, "MicrosoftAppType": "SingleTenant"}
        sign_in.stop()
