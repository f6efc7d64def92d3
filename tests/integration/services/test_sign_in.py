"""Callers who sign in with Entra, at /mcp and /v1."""

import json
import subprocess
import time

import httpx2
import jwt
import pytest
from mcp import Client
from mcp.client.oauth import BrowserAuth, RegisteredClient, ServerSettings
from mcp.client.streamable_http import streamable_http_client

from tests.support.identity import ENTRA, TENANT
from tests.support.issuer import API_ID, CLIENT, ISSUER, Issuer, token_of
from tests.support.mcp_agents import PythonAgent, bare_call, text_of
from tests.support.npm import installed
from tests.support.servers import fetch, free_port, in_background
from tests.support.site import ROOT
from tests.support.users import User

KEY = "the-key-of-the-script"
FLOW = f"""
    name: gateway
    reviewers: {{leads: [megan@contoso.com, diego@contoso.com]}}
    callers:
      staff: {{entra: {{clients: [{CLIENT}]}}, tools: [refund, mail], hold_for: 0.3s}}
      script: {{key: {KEY}, tools: [refund], hold_for: 0.3s}}
    external:
      deploy: {{callers: [staff], approval: {{to: leads}}}}
    tools:
      refund: {{python: tools.py, approval: {{to: leads}}}}
      mail: {{python: tools.py, requesters: [leads], approval: allow}}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    port = free_port()
    site = shared_site(FLOW, APPROVAL_BOT_API_CLIENT_ID=API_ID, APPROVAL_BOT_PUBLIC_URL=f"http://127.0.0.1:{port}")
    with Issuer() as site.issuer:
        site.issuer.resource = f"http://127.0.0.1:{port}/mcp"
        yield site.open("--port", port)


def with_python(site, args):
    class Rerouted(httpx2.AsyncHTTPTransport):
        async def handle_async_request(self, request):
            request.url = httpx2.URL(str(request.url).replace(ENTRA, site.issuer.url))
            return await super().handle_async_request(request)

    async def browse(url):
        async with httpx2.AsyncClient(transport=Rerouted(), follow_redirects=True) as browser:
            await browser.get(url)

    async def open_url(url):
        in_background(browse(url))

    async def run():
        url, known = site.issuer.resource, RegisteredClient(issuer=ISSUER, client_id=CLIENT)
        auth = BrowserAuth(
            "test",
            server_settings={url: ServerSettings(client=known, assume_pkce_support=True)},
            http_client_factory=lambda: httpx2.AsyncClient(transport=Rerouted()),
            open_url=open_url,
        )
        async with (
            httpx2.AsyncClient(auth=auth, trust_env=False) as http,
            Client(streamable_http_client(url, http_client=http)) as client,
        ):
            return (await client.call_tool("refund", args)).structured_content

    return in_background(run()).result(60)


def with_typescript(site, args):
    script, folder = ROOT / "tests/support/mcp_sign_in.mjs", installed("@modelcontextprotocol/client@2.6.0")
    command = ["node", script, folder, site.issuer.resource, site.issuer.url, CLIENT, json.dumps(args)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=90)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["structuredContent"]


@pytest.mark.parametrize("client", [with_python, with_typescript])
def test_an_official_client_goes_from_a_401_to_an_approved_call(site, alex, client):
    site.issuer.user = alex.install()
    waiting = client(site, {"order": "1", "amount": 80})
    assert f"{alex.name}, through staff" in site.megan.card(alex).text
    site.megan.approve(alex)
    assert "refunded" in text_of(PythonAgent(site, token_of(alex)).wait({"structuredContent": waiting}))
    assert site.effects(alex) == ["refund 1 80"]
    alex.reads("Done: Refund")


def test_two_people_through_one_app_share_nothing_and_neither_approves_their_own(site):
    megan, diego = (PythonAgent(site, token_of(each)) for each in (site.megan, site.diego))
    hers, his = (
        each.call("refund", order="same", amount=5)["structuredContent"]["request_id"] for each in (megan, diego)
    )
    assert hers != his
    for tool in "wait_for_approval", "withdraw_request":
        assert "no request with that" in text_of(diego.call(tool, request_id=hers))
    assert "your own request" in site.megan.click(site.diego.card("Megan Bowen, through"), "Approve")
    assert megan.call("refund", order="same", amount=5)["structuredContent"]["request_id"] == hers
    assert PythonAgent(site, KEY).call("refund", order="same", amount=5)["structuredContent"]["request_id"] != hers


def test_requesters_goes_by_the_person_and_not_by_the_tokens_address(site, alex):
    assert "mail" in PythonAgent(site, token_of(site.megan)).tools()
    assert "mail" not in PythonAgent(site, token_of(alex, upn="megan@contoso.com")).tools()


def test_a_reviewer_whom_the_bot_meets_later_does_not_approve_their_own(new_site):
    site = new_site(FLOW.replace("diego@", "pat@"), APPROVAL_BOT_API_CLIENT_ID=API_ID).open()
    pat = User(site, "Pat Ng", "pat@contoso.com")
    PythonAgent(site, token_of(pat)).call("refund", order="1", amount=5)
    assert "your own request" in pat.install().click(site.megan.card(pat), "Approve")


def test_the_api_keeps_each_persons_requests_and_keys_apart(site):
    def as_(user, path="", body=None):
        headers = {"Authorization": f"Bearer {token_of(user)}", "Idempotency-Key": "one"}
        return fetch(f"{site.bot.url}/v1/requests{path}", body, headers)

    lee, adele = (as_(each, body={"action": "deploy"}).json["id"] for each in (site.lee, site.adele))
    assert [as_(site.lee, f"/{each}").status for each in (lee, adele)] == [200, 404]
    assert as_(site.lee, f"/{adele}/cancel", {}).status == 404
    assert as_(site.lee, body={"action": "deploy", "requester": "x@contoso.com"}).status == 422


@pytest.mark.parametrize(
    ("changes", "status"),
    [
        ({"exp": int(time.time()) - 600}, 401),
        ({"signed_with": "another"}, 401),
        ({"aud": CLIENT}, 401),
        ({"tid": API_ID}, 401),
        ({"iss": ISSUER.replace(TENANT, API_ID)}, 401),
        ("unsigned", 401),
        ({"azp": API_ID}, 403),
        ({"scp": None, "roles": ["all"]}, 403),
        ({"scp": "User.Read"}, 403),
    ],
)
def test_a_bad_token_gets_its_challenge_and_nothing_else_happens(site, alex, changes, status):
    claims = jwt.decode(token_of(alex), options={"verify_signature": False})
    token = jwt.encode(claims, None, "none", {"kid": "first"}) if changes == "unsigned" else token_of(alex, **changes)
    runs, (body, headers) = site.keys("run:*"), bare_call(token, "refund", {"order": "1", "amount": 1})
    for path in "/mcp", "/v1/requests":
        refused = fetch(site.bot.url + path, body, headers)
        challenge = refused.headers["WWW-Authenticate"]
        assert refused.status == status
        assert {401: "invalid_token", 403: "insufficient_scope"}[status] in challenge
        assert f'resource_metadata="{site.bot.url}/.well-known/oauth-protected-resource/mcp"' in challenge
    assert site.keys("run:*") == runs
    assert token not in site.bot.log
