"""`auth` and `body`, a server that is away for a moment, installing the app, and an archive behind PgBouncer."""

import base64
import json
import time
from urllib.parse import parse_qs

import pytest
from aiohttp import web

from tests.support.identity import GRAPH_TOKEN
from tests.support.model import call
from tests.support.rough_mcp_server import answer
from tests.support.servers import Receiver
from tests.support.users import User
from tests.support.waiting import until

CATALOGUE_ID = "cccccccc-2222-4333-8444-555555555555"
FLOW = """
    name: a
    instructions: b
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      add:
        http:
          method: POST
          url: "${ERP}/groups/{group}/members/$ref"
          auth: {entra: "https://graph.microsoft.com/.default"}
          body: {"@odata.id": "users/{user}", count: "{count}", note: "{note}", fixed: [1.5, true]}
        parameters:
          properties: {group: {type: string}, user: {type: string}, count: {type: integer}, note: {type: string}}
        approval: ask
      book:
        http:
          method: POST
          url: "${ERP}/book"
          auth: {token_url: "${TOKENS}/token", client_id: bot, client_secret: "${ERP_SECRET}", scope: erp.write}
        approval: ask
      ping: {python: "tools.py:look_up", approval: {to: pat@contoso.com}}
    mcp:
      erp:
        url: "${ERP}/mcp"
        auth: {token_url: "${TOKENS}/token", client_id: bot, client_secret: "${ERP_SECRET}", send_as: basic}
        approval: allow
"""


class Tokens(Receiver):
    async def answer(self, request):
        received = self.received[-1]
        form = {name: value for name, (value,) in parse_qs(received.body.decode()).items()}
        basic = received.headers.get("Authorization") == f"Basic {base64.b64encode(b'bot:s3cret%3A1').decode()}"
        if form["grant_type"] != "client_credentials" or basic == (form.get("client_secret") == "s3cret:1"):
            return web.json_response({"error": "invalid_client"}, status=401)
        return web.json_response({"access_token": f"erp-token-{len(self.received)}", "expires_in": 3600})


class Erp(Receiver):
    refuses, revoked = False, ""

    async def answer(self, request):
        received = self.received[-1]
        if self.refuses or (token := received.headers.get("Authorization", "")) in ("", self.revoked):
            return web.Response(status=401)
        if received.path != "/mcp":
            return web.json_response({"echo": token})
        message = json.loads(received.body or "{}")
        return web.json_response(answer(message)) if "id" in message else web.Response(status=202)


@pytest.fixture(scope="module")
def site(shared_site):
    with Tokens() as tokens, Erp() as erp:
        settings = {"ERP": erp.url, "TOKENS": tokens.url, "ERP_SECRET": "s3cret:1"}
        site = shared_site(FLOW, APPROVAL_BOT_TEAMS_APP_ID=CATALOGUE_ID, **settings).with_graph()
        site.tokens, site.erp, site.graph.catalogue = tokens, erp, {CATALOGUE_ID}
        yield site.open()


def approved(site, proposed):
    (alex := site.newcomer()).ask(proposed)
    site.megan.approve(alex)
    return alex


def test_a_body_keeps_types_leaves_out_what_is_not_set_and_goes_with_the_bots_own_token(site):
    result = approved(site, call("add", group="g", user="{count}", count=3)).results()[0]
    sent = site.erp.received[-1]
    assert (sent.path, sent.headers["Authorization"]) == ("/groups/g/members/$ref", f"Bearer {GRAPH_TOKEN}")
    assert json.loads(sent.body) == {"@odata.id": "users/{count}", "count": 3, "fixed": [1.5, True]}
    assert result["result"] == {"echo": "Bearer (token)"}


def test_an_argument_that_the_body_leaves_out_is_a_mistake(site):
    site.write("other.yaml", FLOW.replace(' note: "{note}",', ""))
    assert "note would be approved, and never sent" in site.run("check", "other.yaml").stderr


def test_an_argument_that_the_schema_lets_through_and_the_body_has_no_place_for_is_refused(new_site):
    http = "{method: POST, url: 'http://127.0.0.1:9/', body: {a: '{a}'}}"
    parameters = "{type: object, properties: {a: {type: string}}, additionalProperties: true}"
    tool = f"{{description: d, approval: allow, http: {http}, parameters: {parameters}}}"
    site = new_site(f"{{name: a, instructions: b, tools: {{book: {tool}}}}}").open()
    (alex := site.newcomer()).ask(call("book", a="x", limit="100"))
    assert "limit: the request's body has no place" in str(alex.results())


def test_a_token_service_that_is_down_delays_the_start_and_its_token_is_then_kept(site):
    site.tokens.stop()
    alex = approved(site, call("book"))
    alex.reads("I keep trying")
    assert "token service" in site.run("doctor", ".", "--only", "auth").stdout
    site.tokens.start()
    assert alex.results()[0]["status"] == "ran"
    fetched = len(site.tokens.received)
    approved(site, call("book")).results()
    assert len(site.tokens.received) == fetched
    site.erp.refuses = True
    assert approved(site, call("book")).results()[0]["status"] == "failed"
    site.erp.refuses = False
    approved(site, call("book")).results()
    assert len(site.tokens.received) == fetched + 1
    site.erp.revoked = site.erp.received[-1].headers["Authorization"]
    assert approved(site, call("book")).results()[0]["status"] == "ran"
    assert "erp-token" not in site.bot.log + str(site.audit())


def test_an_mcp_server_gets_its_token(site, alex):
    alex.ask(call("erp__anything", a=1))
    assert alex.results()[0]["status"] == "ran"
    assert site.erp.received[-1].headers["Authorization"].startswith("Bearer erp-token")


def test_an_approved_call_is_tried_again_while_nothing_could_be_sent(site):
    site.erp.stop()
    alex = approved(site, call("add", group="later", user="u"))
    time.sleep(1)
    site.erp.start()
    assert alex.results()[0]["status"] == "ran"
    assert sum("later" in each.path for each in site.erp.received) == 1


def test_the_bot_installs_itself_for_a_reviewer_who_lacks_it(site, alex):
    pat = User(site, "Pat Ng", "pat@contoso.com")
    assert "lacks the application permission TeamsAppInstallation" in site.run("doctor", ".", "--only", "entra").stdout
    site.graph.permissions.add("TeamsAppInstallation.ReadWriteSelfForUser.All")
    alex.ask(call("ping", order="1"))
    pat.approve(alex)
    assert alex.results()[0]["status"] == "ran"


def test_the_archive_works_behind_pgbouncer(new_site, postgres):
    with postgres.behind_pgbouncer(postgres.new_database()) as url:
        site = new_site(
            "{name: a, instructions: b, tools: {look_up: {python: tools.py}}}", APPROVAL_BOT_ARCHIVE_URL=url
        )
        site.open(replicas=2)
        for _ in range(8):
            (alex := site.newcomer()).ask(call("look_up", order="1"))
            alex.results()
            site.archived()
        site.output("audit", "verify")
        assert "archive stopped" not in "".join(bot.log for bot in site.bots)


def test_a_deploy_ends_the_tries_and_nothing_is_sent(site):
    site.erp.stop()
    alex = approved(site, call("add", group="deployed", user="u"))
    until(lambda: any(each["event"] == "started" and "deployed" in str(each) for each in site.audit()))
    site.edit("instructions: b", "instructions: c")
    site.bot.stop()
    site.erp.start()
    site.replicas[:] = [site.start()]
    assert alex.results()[0]["status"] == "failed"
    assert not any("deployed" in each.path for each in site.erp.received)


def test_a_cancel_ends_the_tries_and_nothing_is_sent(site):
    site.erp.stop()
    alex = approved(site, call("add", group="never", user="u"))
    until(lambda: any(each["event"] == "started" and "never" in str(each) for each in site.audit()))
    alex.say("cancel")
    alex.reads("Not done: ")
    site.erp.start()
    site.settle()
    assert not any("never" in each.path for each in site.erp.received)
