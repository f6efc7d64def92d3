"""Each of doctor's findings, against a real fault on loopback."""

import json

import jwt
import pytest
from aiohttp import web

from tests.support.model import call
from tests.support.redis_server import RedisServer
from tests.support.servers import free_port
from tests.support.site import ROOT
from tests.support.teams import refusal

FLOW = """
    name: support
    instructions: You help.
    tools:
      refund: {python: tools.py, approval: {to: [megan@contoso.com, diego@contoso.com]}}
"""
PING = "Call the tool connection_test."


@pytest.fixture(scope="module")
def opened(shared_site):
    return shared_site(FLOW).open()


@pytest.fixture
def site(opened):
    opened.model.script(PING, call("connection_test"))
    opened.identity.fault = opened.teams.fault = None
    return opened


def failures(site, *flags, flow=".", **settings):
    """Each failure's subject, with what is said about it."""
    done = site.run("doctor", flow, "--json", *flags, **settings)
    failed = [each for each in json.loads(done.stdout) if each["status"] == "FAIL"]
    assert done.returncode == bool(failed)
    return {each["subject"]: f"{each['detail']} {each['remedy']}" for each in failed}


def test_a_sound_installation_passes_and_its_test_card_has_no_buttons(site):
    lines = site.output("doctor", ".", "--send-test", "Megan@contoso.com").splitlines()
    assert all(line.startswith("ok ") for line in lines)
    assert len(lines) == 10
    assert site.megan.cards_about("nothing to approve")[0].buttons == {}


def test_a_redis_that_can_lose_runs_fails(site, tmp_path):
    with RedisServer(tmp_path, appendonly="no", maxmemory_policy="allkeys-lru") as careless:
        found = failures(site, REDIS_URL=careless.url, APPROVAL_BOT_REDIS_REPLICAS=1)
    assert "Set appendonly yes" in found["Redis persistence"]
    assert "noeviction" in found["Redis eviction"]
    assert "lower APPROVAL_BOT_REDIS_REPLICAS" in found["Redis replicas"]
    assert "messaging endpoint" in found["Tenant"]
    assert "install the app" in found["megan@contoso.com"]


def test_a_missing_password_a_model_without_tools_and_a_foreign_token_fail_together(site, tmp_path):
    async def foreign_token(request):
        if request.path == "/token":
            token = jwt.encode({"tid": "another-tenant"}, "not checked by anyone, and long enough")
            return web.json_response({"access_token": token, "expires_on": 2**32, "token_type": "Bearer"})

    site.identity.fault = foreign_token
    site.model.script(PING, "I would rather chat.")
    with RedisServer(tmp_path, requirepass="secret") as locked:
        found = failures(site, REDIS_URL=locked.url)
    assert "Put the password in the URL" in found["Redis"]
    assert "Choose a model with tool calling" in found["Model scripted"]
    assert "Correct MicrosoftAppTenantId" in found["Credentials"]


def test_refused_credentials_a_refused_key_and_a_wrong_audit_key_fail_together(site):
    async def refuse(_):
        return refusal(401, "invalid_api_key")

    site.identity.fault = refuse
    site.model.script(PING, refuse)
    site.megan.ask()
    site.megan.results()
    site.audit()
    found = failures(site, APPROVAL_BOT_AUDIT_KEY="not the key of this store")
    assert "the bot gets no token" in found["Credentials"]
    assert "firewall" in found["Signing keys"]
    assert "(401, invalid_api_key). It said" in found["Model scripted"]
    assert "APPROVAL_BOT_AUDIT_OLD_KEYS" in found["Store"]


def test_an_mcp_server_that_is_down_a_misspelt_override_and_a_refused_test_card_fail(site):
    async def not_registered(request, body):
        return refusal(401, "BotNotRegistered")

    site.teams.fault = not_registered
    servers = {
        "down": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "up": {"command": ["python", f"{ROOT}/flows/examples/shop/warehouse.py"], "tools": {"stok_level": {}}},
    }
    site.write("servers.yaml", json.dumps({"name": "a", "instructions": "b", "mcp": servers}))
    found = failures(site, "--send-test", "megan@contoso.com", flow="servers.yaml")
    assert "Start it, or correct" in found["MCP down"]
    assert 'Did you mean "stock_level"?' in found["MCP up"]
    assert "401 BotNotRegistered. Check MicrosoftAppId" in found["Test card"]


def test_without_settings_each_one_is_named(site):
    assert {"MicrosoftAppId", "REDIS_URL", "OPENAI_API_KEY"} <= {*failures(site, **dict.fromkeys(site.settings))}
