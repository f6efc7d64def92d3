"""A single-tenant bot signs in with its secret. The sign-in host is fixed, so a proxy on loopback stands in for it."""

import ssl

import pytest
from aiohttp import web

from tests.support.certificates import certificate
from tests.support.identity import APP_ID, TENANT
from tests.support.model import call
from tests.support.relay import Proxy
from tests.support.servers import Server

HOST = "login.microsoftonline.com"
SECRET = "the~right.secret"
FLOW = """
    name: support
    instructions: You help.
    tools:
      refund: {python: tools.py, approval: {to: megan@contoso.com}}
"""


class SignIn(Server):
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

    async def _token(self, request):
        form = await request.post()
        wanted = {"client_id": APP_ID, "client_secret": SECRET, "scope": "https://api.botframework.com/.default"}
        if wanted.items() <= dict(form).items():
            return web.json_response({"access_token": self.token, "expires_in": 3600, "token_type": "Bearer"})
        wrong = {"error": "invalid_client", "error_description": "AADSTS7000215: Invalid client secret provided."}
        return web.json_response(wrong, status=401)


@pytest.fixture
def site(new_site, tmp_path):
    public, key = certificate(tmp_path, HOST)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, key)
    sign_in = SignIn().start(context)
    with Proxy(sign_in.port) as proxy:
        route = {"https_proxy": f"http://127.0.0.1:{proxy.port}", "no_proxy": "127.0.0.1", "REQUESTS_CA_BUNDLE": public}
        site = new_site(FLOW, **route, MicrosoftAppType="SingleTenant", MicrosoftAppPassword=SECRET)
        sign_in.token = site.identity.bot_token
        yield site
        sign_in.stop()


def test_the_right_secret_gets_a_card_delivered_and_doctor_explains_a_wrong_one(site):
    alex = site.open().newcomer()
    alex.ask(call("refund", order="1", amount=80))
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == "ran"
    assert SECRET not in site.bot.log

    said = site.run("doctor", ".", MicrosoftAppPassword="the~wrong.secret").stdout
    assert "FAIL  Credentials: the bot gets no token" in said
    assert "AADSTS7000215" in said
    assert "the~wrong.secret" not in said
