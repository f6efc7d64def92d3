"""The MCP gateway, with the official clients, in front of the reference filesystem server and Python tools."""

import base64
import json
import secrets
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
from mcp import MCPError

from tests.support.mcp_agents import CURRENT, PREVIOUS, PythonAgent, TypeScriptAgent, bare_call, result_in, text_of
from tests.support.npm import reference
from tests.support.servers import at_once, fetch
from tests.support.site import ROOT
from tests.support.users import User
from tests.support.waiting import until

FLOW = """
    name: gateway
    human_in_the_loop: {to: megan@contoso.com}
    callers:
      copilot: {key: "${QUICK}", tools: [look_up, refund, small, gated, misbehave, "files__*"], hold_for: 0.5s}
      patient: {key: "${PATIENT}", tools: [refund, "files__read_*"]}
      personal: {key: "${PERSONAL}", tools: [refund], requester: alex@contoso.com, hold_for: 0.5s}
      script: {key: "${SCRIPT}"}
    external:
      refund: {callers: [copilot], approval: ask}
    tools:
      look_up: {python: tools.py, approval: allow}
      mail: {python: tools.py, approval: allow}
      misbehave: {python: tools.py, approval: allow}
      gated: {python: tools.py, approval: log, timeout: 1s}
      refund: {python: tools.py, approval: {to: [megan@contoso.com, alex@contoso.com], editable: [amount]}}
      small:
        python: tools.py:refund
        totals: {today: {sum: args.amount, within: 1d}}
        approval: [{when: totals.today > 30, do: deny, reason: Enough for today.}, {do: log}]
    mcp:
      files:
        command: ["%s", ./share]
        approval: deny
        tools: {"read_*": {approval: allow}, write_file: {approval: ask}}
"""
KEYS = {name: f"the-key-of-the-{name}-one" for name in ("QUICK", "PATIENT", "PERSONAL", "SCRIPT")}


def opened(make, replicas=1, **settings):
    site = make(FLOW % reference("filesystem"), **KEYS, OPENAI_BASE_URL=None, **settings)
    site.write("share/note.txt", "Hello.")
    return site.open(replicas=replicas)


@pytest.fixture(scope="module")
def site(shared_site):
    return opened(shared_site, replicas=2, APPROVAL_BOT_MESSAGES_PER_MINUTE=1000)


@pytest.fixture
def agent(site):
    return PythonAgent(site, KEYS["QUICK"])


@pytest.fixture
def order():
    return f"order-{secrets.token_hex(4)}"


def effects(site, order):
    return [entry["what"] for entry in site.ledger() if order in entry["what"]]


def ended_ago(site, result, seconds):
    key = site.key(f"run:{result['structuredContent']['request_id'][:16]}")
    run = json.loads(site.redis.client.hget(key, "run"))
    site.redis.client.hset(key, "run", json.dumps(run | {"ended_at": run["ended_at"] - seconds}))


def stored(site, result):
    return json.loads(site.redis.client.hget(site.key(f"run:{result['structuredContent']['request_id'][:16]}"), "run"))


def test_each_client_reads_and_writes_once_approved_although_a_replica_is_killed(new_site):
    site = opened(new_site, replicas=2)
    share, waiting = site.folder / "share", {}
    for kind, version in ((k, v) for k in (PythonAgent, TypeScriptAgent) for v in (CURRENT, PREVIOUS)):
        agent, name = kind(site, KEYS["QUICK"], version), f"{kind.__name__}-{version}"
        assert text_of(agent.wait(agent.call("files__read_text_file", path=str(share / "note.txt")))) == "Hello."
        waiting[agent] = {
            f"{name}-{verdict}": agent.call("files__write_file", path=str(share / f"{name}-{verdict}"), content="New.")
            for verdict in ("yes", "no")
        }
        told = waiting[agent][f"{name}-yes"]["structuredContent"]
        assert (told["status"], told["waiting_for"]) == ("waiting", ["Megan Bowen"])
        assert any(told["request_id"] in message for message in agent.progress)
        assert "The program copilot asks." in site.megan.card(f"{name}-yes").text
    site.settle()
    site.bot.kill()
    site.bot = site.replicas[1]
    assert [path.name for path in share.iterdir()] == ["note.txt"]
    for agent, calls in waiting.items():
        yes, no = calls
        site.megan.approve(yes)
        site.megan.reject(no, comment="Not there")
        until((share / yes).exists)  # With no client there.
        assert "Successfully wrote" in text_of(agent.wait(calls[yes]))
        refusal = agent.wait(calls[no])
        assert (refusal["isError"], "Not there" in text_of(refusal), (share / no).exists()) == (True, True, False)
    assert [each["tool"] for each in site.audit() if each["event"] == "started"].count("files__write_file") == 4


def test_a_caller_is_offered_its_share_and_no_other_tool_exists(site, agent):
    tools = agent.tools()
    assert {name for name in tools if not name.startswith("files__read")} == {
        *("look_up", "refund", "small", "gated", "misbehave", "files__write_file"),
        *("wait_for_approval", "withdraw_request"),
    }
    assert tools["files__write_file"]["inputSchema"]["required"] == ["path", "content"]
    assert not any("outputSchema" in tool for tool in tools.values())
    for key, name in [
        *(("QUICK", name) for name in ("mail", "files__move_file", "files__nothing", "nothing")),
        *(("PATIENT", name) for name in ("files__write_file", "files__read_write_file")),
        ("SCRIPT", "look_up"),
    ]:
        with pytest.raises(MCPError, match=f"^Unknown tool: {name}$"):
            PythonAgent(site, KEYS[key]).call(name)


def test_results_are_the_tools_own(site, agent, order):
    picture = (ROOT / "bot/teams/icons/color.png").read_bytes()
    (site.folder / "share/a.png").write_bytes(picture)
    site.write("share/long.txt", "a" * 100_000)

    def call(name, **args):
        return agent.wait(agent.call(name, **args))

    assert base64.b64decode(call("files__read_media_file", path="a.png")["content"][0]["data"]) == picture
    assert len(text_of(call("files__read_text_file", path="long.txt"))) == 100_000
    assert call("files__read_text_file", path="missing.txt")["isError"]
    assert call("misbehave", how="raise")["isError"]
    assert [call("look_up", order=order)["structuredContent"] for _ in range(2)] == [{"order": order, "total": 120}] * 2
    assert effects(site, order) == [order] * 2
    invalid = call("refund", order=order, amount="much")
    assert (invalid["isError"], "amount" in text_of(invalid), site.megan.cards_about(order)) == (True, True, [])


def test_a_held_call_returns_from_any_replica_and_tells_of_an_edit(site, order):
    with ThreadPoolExecutor() as pool:
        held = pool.submit(PythonAgent(site, KEYS["PATIENT"]).call, "refund", site.replicas[1], order=order, amount=80)
        site.megan.approve(order, **{"arg.amount": "20.50"})
    data = held.result()["structuredContent"]
    assert (data["refunded"], data["approval"]["approved_arguments"]["amount"]) == (order, 20.5)
    assert "Megan Bowen changed amount" in text_of(held.result())
    again = PythonAgent(site, KEYS["PATIENT"]).call("refund", order=order, amount=80)
    assert ("is a repeat" in text_of(again), effects(site, order)) == (True, [f"{order} 20.50"])


def test_repeats_join_the_first_call_for_as_long_as_a_retry_is_likely(site, agent, order):
    spellings = [{"amount": 80}, {"amount": 80.0}, {"amount": "80", "reason": "Goodwill"}]
    calls = [partial(agent.call, "refund", bot, order=order, **each) for each in spellings for bot in site.replicas]
    first, *others = sorted(at_once(*calls), key=lambda result: "repeat" in result["structuredContent"])
    assert {each["structuredContent"]["request_id"] for each in others} == {first["structuredContent"]["request_id"]}
    assert ["repeat" in each["structuredContent"] for each in (first, *others)] == [False, *[True] * 5]
    site.megan.approve(order)
    site.settle()
    ended_ago(site, first, 1800)
    assert "is a repeat" in text_of(calls[0]())  # Nobody had collected it.
    until(lambda: stored(site, first).get("collected"))
    assert len(site.megan.cards_about(order)) == 1
    assert effects(site, order) in ([f"{order} 80"], [f"{order} 80.0"])  # Whichever came first.
    assert calls[0]()["structuredContent"]["request_id"] != first["structuredContent"]["request_id"]


def test_an_unknown_outcome_takes_repeats_after_it_was_collected(site, agent, order):
    first = agent.wait(agent.call("gated", gate=order))
    assert (first["isError"], first["structuredContent"]["status"]) == (True, "unknown")
    until(lambda: stored(site, first).get("collected"))
    ended_ago(site, first, 1800)
    assert ("is a repeat" in text_of(agent.call("gated", gate=order)), effects(site, order)) == (True, [order])


def test_an_outcome_that_becomes_known_is_a_new_result_to_collect(site, agent, order):
    first = agent.wait(agent.call("gated", gate=order))
    until(lambda: stored(site, first).get("collected"))
    ended_ago(site, first, 7200)
    site.output("runs", "resolve", first["structuredContent"]["request_id"], "--as", "done", "--note", "It is there")
    assert ("is a repeat" in text_of(agent.call("gated", gate=order)), effects(site, order)) == (True, [order])


def test_a_result_that_was_held_for_an_earlier_protocol_may_not_have_been_read(site, order):
    agent = PythonAgent(site, KEYS["PATIENT"], PREVIOUS)
    with ThreadPoolExecutor() as pool:
        held = pool.submit(agent.call, "refund", order=order, amount=80)
        request = {"structuredContent": {"request_id": site.megan.card(order).request_id}}
        time.sleep(1.1)
        site.megan.approve(order)
    assert held.result()["structuredContent"]["refunded"] == order
    ended_ago(site, request, 1800)
    assert "is a repeat" in text_of(agent.call("refund", order=order, amount=80))


def test_a_closed_stream_ends_only_the_wait_and_numbers_stay_exact(site, order):
    body, headers = bare_call(KEYS["PATIENT"], "refund", {"order": order, "amount": "AMOUNT"})
    body = json.dumps(body).replace('"AMOUNT"', "12345678901234567.89")
    headers |= {"Host": "localhost", "Content-Type": "application/json", "Content-Length": len(body)}
    with socket.create_connection(("127.0.0.1", int(site.bot.url.rpartition(":")[2]))) as stream:
        lines = ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
        stream.sendall("\r\n".join(lines).encode())
        request = {"structuredContent": {"request_id": site.megan.card(order).request_id}}
    site.megan.approve(order)
    site.settle()
    assert effects(site, order) == [f"{order} 12345678901234567.89"]
    assert "collected" not in stored(site, request)


def test_totals_hold_for_calls_at_once(site, agent, order):
    calls = [partial(agent.call, "small", site.replicas[n % 2], order=f"{order}-{n}", amount=10) for n in range(6)]
    refusals = [text_of(result) for result in map(agent.wait, at_once(*calls)) if result.get("isError")]
    assert (len(effects(site, order)), ["Enough for today" in each for each in refusals]) == (3, [True] * 3)


def test_only_its_caller_collects_or_withdraws_a_request_and_the_api_cannot_claim_it(site, agent, order):
    request_id = agent.call("refund", order=order, amount=80)["structuredContent"]["request_id"]
    for name in "wait_for_approval", "withdraw_request":
        assert "no request" in text_of(PythonAgent(site, KEYS["PATIENT"]).call(name, request_id=request_id))
    own = {"Authorization": f"Bearer {KEYS['QUICK']}"}
    assert fetch(f"{site.bot.url}/v1/requests/{request_id[:16]}/claim", b"", own).status == 404
    card = site.megan.card(order).as_it_is_now()
    assert agent.call("withdraw_request", request_id=request_id)["structuredContent"]["status"] == "cancelled"
    until(lambda: stored(site, {"structuredContent": {"request_id": request_id}}).get("collected"))
    assert "copilot cancelled it" in site.megan.click(card, "Approve")
    assert (agent.call("wait_for_approval", request_id=request_id)["isError"], effects(site, order)) == (True, [])


def test_the_requester_follows_answers_and_cancels_and_cannot_approve(site, order):
    agent, alex = PythonAgent(site, KEYS["PERSONAL"]), User(site, "Alex Wilber", "alex@contoso.com")
    early = agent.call("refund", order=f"early-{order}", amount=1)  # The bot has not met Alex yet.
    alex.install()
    site.settle()
    waiting = agent.call("refund", order=f"late-{order}", amount=80)
    card = site.megan.card(f"late-{order}")
    assert ("It works for Alex Wilber." in card.text, alex.cards_about(f"late-{order}")) == (True, [])
    site.megan.click(card, "Ask the requester", comment="Why so much?")
    alex.reads("Why so much?")
    alex.click(alex.cards_about("Why so much?")[0], "Send answer", answer="It broke")
    assert "Alex Wilber answers" in site.megan.reads("It broke")
    alex.say("status")
    assert waiting["structuredContent"]["request_id"] in alex.reads(early["structuredContent"]["request_id"])
    for each in early, waiting:
        alex.say(f"cancel {each['structuredContent']['request_id']}")
        assert agent.wait(each)["structuredContent"]["status"] == "cancelled"
    alex.reads("Your agent is told", 2)


def test_bad_requests_are_refused(site, order):
    body, headers = bare_call(KEYS["QUICK"], "look_up", {"order": order})

    def status(body=body, **more):
        return fetch(f"{site.bot.url}/mcp", body, headers | more).status

    assert [status(Authorization=each) for each in ("", "Bearer wrong", KEYS["QUICK"])] == [401] * 3
    assert [status(Origin=each) for each in ("https://other.example", "null")] == [403] * 2
    assert [status(each) for each in (b"{", b"[" * 5000, b"[]", b"\xff", b" " * 300_000, None)] == [
        *[400] * 4,
        413,
        405,
    ]
    assert effects(site, order) == []


def test_limits_a_stop_and_a_deploy_that_takes_a_tool_away(new_site, order):
    site = opened(new_site, APPROVAL_BOT_MESSAGES_PER_MINUTE=2, APPROVAL_BOT_OPEN_REQUESTS=1)
    send = partial(fetch, f"{site.bot.url}/mcp")
    with ThreadPoolExecutor() as pool:
        held = pool.submit(send, *bare_call(KEYS["PATIENT"], "refund", {"order": order, "amount": 80}))
        site.megan.card(order)
        another = bare_call(KEYS["PATIENT"], "refund", {"order": "2", "amount": 80})
        assert "You have 1 open requests" in text_of(result_in(send(*another).text))
        assert (send(*another).status, "Retry-After" in send(*another).headers) == (429, True)
        assert site.bot.stop() == 0
    waiting = result_in(held.result().text)
    assert waiting["structuredContent"]["status"] == "waiting"
    site.edit('[refund, "files__read_*"]', "[look_up]")
    site.start()
    assert PythonAgent(site, KEYS["PATIENT"]).wait(waiting)["structuredContent"]["status"] == "denied"
