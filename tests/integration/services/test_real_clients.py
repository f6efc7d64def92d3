"""What real MCP clients and servers need of the gateway."""

import pytest

from bot.gateway.schemas import portable
from tests.support.mcp_agents import CURRENT, PREVIOUS, PythonAgent, bare_call, connected, text_of
from tests.support.servers import fetch, free_port, in_background
from tests.support.site import ROOT
from tests.support.users import User
from tests.support.waiting import until

KEY = "the-key-of-the-agent"
FLOW = """
    name: gateway
    human_in_the_loop: {to: megan@contoso.com}
    callers:
      agent: {key: "${KEY}", tools: [refund, "rough__*", "slow__*"], requester: alex@contoso.com, hold_for: 0.2s}
    tools:
      refund: {python: tools.py, approval: ask}
    mcp:
      rough: {command: [python, SERVER], env: {MODE: "${MODE}"}, approval: allow, tools: {rows: {approval: ask}}}
      slow: {command: [python, SERVER, started], approval: allow}
""".replace("SERVER", str(ROOT / "tests/support/rough_mcp_server.py"))


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW, KEY=KEY, MODE="production", https_proxy="http://127.0.0.1:9", no_proxy="127.0.0.1").open()
    site.agent = PythonAgent(site, KEY)
    until(lambda: "rough__rows" in site.agent.tools())
    return site


def test_a_slow_server_does_not_hold_up_the_list_and_the_agent_learns_of_it(site):
    tools = site.agent.tools()
    assert ("slow__rows" in tools, "slow__*" in tools["wait_for_approval"]["description"]) == (False, True)
    site.write("started", "")
    until(lambda: "slow__rows" in site.agent.tools())


def test_each_wait_differs_and_a_requester_whose_agent_has_gone_is_told(site):
    alex = User(site, "Alex Wilber", "alex@contoso.com").install()
    site.settle()
    first = site.agent.call("refund", order="1", amount=5, wait_for_previous=True)["structuredContent"]
    again = site.agent.call("wait_for_approval", request_id=first["request_id"], waits=first["waits"])
    assert (first["waits"], again["structuredContent"]["waits"]) == (1, 2)
    site.megan.approve(alex)
    alex.reads("Done: Refund")


def test_a_wrong_key_is_named_and_leads_to_no_sign_in(site):
    for _ in range(3):
        challenge = fetch(f"{site.bot.url}/mcp", *bare_call("wrong", "refund", {})).headers["WWW-Authenticate"]
    assert ("No caller has that key" in challenge, "resource_metadata" in challenge) == (True, False)
    assert fetch(f"{site.bot.url}/.well-known/oauth-protected-resource/mcp").status == 404
    assert site.bot.log.count("caller refused") == 1


@pytest.mark.parametrize("version", [CURRENT, PREVIOUS])
def test_a_servers_instructions_pass_and_it_gets_the_proxy_but_no_key(site, version):
    async def instructions():
        async with connected(f"{site.bot.url}/mcp", KEY, version) as client:
            return client.instructions

    assert "Mind the gap. Proxy: http://127.0.0.1:9. Key: None." in in_background(instructions()).result()


def test_annotations_and_meta_pass_and_ordinary_words_stay(site):
    tools = site.agent.tools()
    assert tools["rough__bare"]["annotations"] == {"readOnlyHint": True, "title": "A title"}
    assert tools["rough__rows"]["annotations"]["readOnlyHint"] is False
    assert tools["rough__rows"]["inputSchema"]["properties"]["rows"]["items"] == {"type": "array", "items": {}}
    own = {"content": [{"type": "text", "text": "The production line stopped."}], "_meta": {"trace": "7"}}
    result = site.agent.call("rough__anything", result=own)
    assert (text_of(result), result["_meta"]["trace"]) == ("The production line stopped.", "7")


def test_a_url_of_the_old_transport_is_named(site):
    site.write("old.yaml", f"{{name: a, instructions: b, mcp: {{old: {{url: 'http://127.0.0.1:{free_port()}/sse'}}}}}}")
    assert "old SSE transport" in site.run("doctor", "old.yaml", "--only", "mcp").stdout


def test_a_schema_loses_what_some_clients_cannot_read():
    node = {"type": "object", "properties": {"next": {"$ref": "#/$defs/Node"}}}
    given = {
        "count": {"type": "integer", "exclusiveMinimum": 5},
        "price": {"type": ["number", "null"], "exclusiveMinimum": 0},
        "node": {"$ref": "#/$defs/Node"},
        "$ref": {"type": ["string", "array"]},
    }
    assert portable({"properties": given, "$defs": {"Node": node}})["properties"] == {
        "count": {"type": "integer", "minimum": 6},
        "price": {"type": "number", "minimum": 0, "description": "Above 0."},
        "node": {"type": "object", "properties": {"next": {}}},
        "$ref": {"anyOf": [{"type": "string"}, {"type": "array", "items": {}}]},
    }
