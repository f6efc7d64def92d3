"""Every kind of call takes the same path: nothing before approval, nothing after rejection, once after approval."""

import asyncio
import json
import socket
import subprocess
import sys
from contextlib import suppress

import pytest
from aiohttp import web

from tests.support.bots import environment
from tests.support.model import LAST_WORD, call
from tests.support.servers import Receiver, free_port
from tests.support.site import ROOT
from tests.support.waiting import until

TOKEN = "crm/token/in-confidence"
SERVER = ROOT / "tests" / "support" / "mcp_server.py"
FLOW = f"""
    name: support
    instructions: You help with orders.
    reviewers:
      leads: [megan@contoso.com]
      finance: {{members: [adele@contoso.com], description: Large amounts}}
    human_in_the_loop: {{to: leads, remember: true}}
    default_approval: ask
    tools:
      update_crm:
        http:
          method: PUT
          url: "${{CRM}}/customers/{{id}}"
          headers: {{Authorization: "Bearer ${{CRM_TOKEN}}"}}
        parameters: &id {{type: object, properties: {{id: {{type: string}}, tier: {{type: string}}}}, required: [id]}}
        timeout: 1s
      find_customer: {{http: {{method: GET, url: "${{CRM}}/find"}}, parameters: *id, risk: low}}
      edit_issue:
        http: {{method: PUT, url: "${{CRM}}/issue/{{key}}?notifyUsers={{notify}}&jql=id%3D{{key}}&v=2"}}
        parameters: {{properties: {{key: {{type: string}}, notify: {{type: boolean}}, title: {{type: string}}}}}}
        risk: low
      closed_door: {{http: {{method: POST, url: "http://127.0.0.1:${{CLOSED}}/"}}, risk: low}}
      logged: {{python: "tools.py:look_up", risk: medium}}
      risky: {{python: "tools.py:look_up", risk: high}}
      confirm: {{python: "tools.py:look_up", approval: {{to: requester}}}}
      routed: {{python: "tools.py:look_up", approval: {{to: auto}}}}
      templated: {{python: "tools.py:look_up", approval: {{template: card.json}}}}
    mcp:
      local:
        command: [python, "{SERVER}"]
        env: {{LEDGER: "${{LEDGER}}"}}
        tools: {{read_file: {{approval: allow}}}}
      remote: {{url: "http://127.0.0.1:${{MCP_PORT}}/mcp"}}
      down: {{url: "http://127.0.0.1:${{CLOSED}}/mcp"}}
    handoffs:
      disputes: {{flow: disputes.yaml, description: Files a dispute.}}
      call_customer: {{voice: {{url: "${{CRM}}/voice"}}, description: Phones a customer.}}
    skills:
      write_off: {{path: write-off}}
"""
DISPUTES = """
    name: disputes
    instructions: You file disputes.
    tools:
      refund: {python: tools.py, approval: {to: adele@contoso.com}}
"""
SKILL = "---\nname: write-off\ndescription: Writes off a debt.\n---\nThe body of the skill.\n"


class Crm(Receiver):
    async def answer(self, request):
        match request.match_info["path"].rpartition("/")[2].partition(" ")[0]:
            case "drop":
                request.transport.abort()
            case "hang":
                await asyncio.Event().wait()
            case status if status.isdigit():
                return web.Response(status=int(status), text="No.", headers={"Location": "/followed"})
        echo = json.dumps({"echo": request.headers.get("Authorization")})
        return web.json_response(text=echo.replace("/", "\\/"))  # As PHP spells it.


def listens(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


@pytest.fixture(scope="module")
def site(shared_site):
    port = free_port()
    with Crm() as crm:
        site = shared_site(FLOW, CRM=crm.url, CRM_TOKEN=TOKEN, MCP_PORT=port, CLOSED=free_port())
        site.crm = crm
        site.write("disputes.yaml", DISPUTES)
        site.write("write-off/SKILL.md", SKILL)
        site.write("card.json", '[{"type": "TextBlock", "text": "Order ${args.order} for ${requester.name}"}]')
        with subprocess.Popen([sys.executable, SERVER, str(port)], env=environment(site.settings)) as remote:
            try:
                until(lambda: listens(port))
                yield site.open()
            finally:
                remote.kill()


def skill_reads(site, who):
    return [result for result in site.model.results(who.asked) if result.get("result") == "The body of the skill."]


def task_reads(site, who):
    return [body for text in list(site.model.bodies) if text.startswith(who.name) for body in site.model.bodies[text]]


# Each kind's call for a person, where `n` makes it another call of the same tool, and what has reached its target.
KINDS = {
    "http": (lambda who, n="": call("update_crm", id="c7", tier=who.name + n), lambda s, who: s.crm.about(who.name)),
    "stdio": (lambda who, n="": call("local__delete_file", path=who.name, force=bool(n)), lambda s, w: s.ledger(w)),
    "streamable": (lambda w, n="": call("remote__delete_file", path=w.name, force=bool(n)), lambda s, w: s.ledger(w)),
    "hand-off": (lambda who, n="": call("disputes", task=who.name + n), task_reads),
    "voice": (
        lambda who, n="": call("call_customer", phone_number="+44 20 7946 0000", brief=who.name + n),
        lambda site, who: site.crm.about(who.name),
    ),
    "skill": (lambda who, n="": call("use_skill", name="write_off"), skill_reads),
}


@pytest.fixture(scope="module")
def paused(site):
    """For each kind, two people whose requests were waiting when the bot was killed."""
    people = {kind: (site.newcomer(), site.newcomer()) for kind in KINDS}
    for kind, pair in people.items():
        for who in pair:
            who.ask(KINDS[kind][0](who))
            site.megan.card(who)
    site.restart()
    return people


@pytest.mark.parametrize("kind", KINDS)
def test_it_happens_once_after_approval_and_never_otherwise_across_a_restart(site, paused, kind):
    (approved, rejected), reached = paused[kind], KINDS[kind][1]
    assert (reached(site, approved), reached(site, rejected)) == ([], [])
    card = site.megan.card(approved).as_it_is_now()
    site.megan.click(card, "Approve")
    site.megan.reject(rejected)
    assert (approved.results()[0]["status"], rejected.results()[0]["status"]) == ("ran", "rejected")
    assert "Already approved" in site.megan.click(card, "Approve")
    site.settle()
    assert (len(reached(site, approved)), reached(site, rejected)) == (1, [])


@pytest.mark.parametrize("kind", KINDS)
def test_remember_covers_a_later_call_of_any_kind(site, alex, kind):
    proposed, reached = KINDS[kind]
    alex.ask(proposed(alex), proposed(alex, " again"))
    site.megan.approve(alex)
    assert [result["status"] for result in alex.results()] == ["ran", "ran"]
    assert (len(site.megan.cards_about(alex)), len(reached(site, alex))) == (1, 2)


def test_an_http_tool_sends_its_key_keeps_arguments_in_one_segment_and_leaks_no_secret(site, alex):
    alex.ask(call("update_crm", id="../a b?c#d", tier=alex.name))
    site.megan.approve(alex)
    assert alex.results()[0]["result"] == {"echo": "Bearer ${CRM_TOKEN}"}
    (request,) = site.crm.about(alex.name)
    assert (request.method, request.path) == ("PUT", "/customers/..%2Fa%20b%3Fc%23d")
    assert json.loads(request.body) == {"tier": alex.name}
    assert request.headers["Authorization"] == f"Bearer {TOKEN}"
    assert request.headers["Idempotency-Key"]
    stored = b"".join(path.read_bytes() for path in site.redis.folder.rglob("*.aof")).decode(errors="replace")
    assert alex.name in stored
    for place in stored, site.bot.log, str(site.model.bodies), str(site.teams.chats):
        assert TOKEN not in place


def test_a_get_puts_its_arguments_in_the_query_and_the_schema_is_closed(site, alex):
    alex.ask(
        [call("find_customer", id="a&b=c"), call("find_customer", id="1", admin=True), call("update_crm", id="..")]
    )
    assert [result["status"] for result in alex.results()] == ["ran", "invalid", "invalid"]
    assert [each.path for each in site.crm.about("/find")] == ["/find?id=a%26b%3Dc"]


def test_an_argument_in_the_query_is_encoded_and_left_out_when_it_is_not_set(site, alex):
    alex.ask([call("edit_issue", key="A&v=1", notify=False, title="T"), call("edit_issue", key="B")])
    alex.results()
    assert [(each.path, each.body) for each in site.crm.about("/issue/")] == [
        ("/issue/A%26v%3D1?notifyUsers=false&jql=id%3DA%26v%3D1&v=2", b'{"title":"T"}'),
        ("/issue/B?jql=id%3DB&v=2", b"{}"),
    ]


@pytest.mark.parametrize(
    ("answer", "status"),
    [("404", "failed"), ("307", "failed"), ("503", "unknown"), ("drop", "unknown"), ("hang", "unknown")],
)
def test_what_an_http_answer_means_and_that_nothing_is_sent_twice(site, alex, answer, status):
    alex.ask(call("update_crm", id=answer, tier=alex.name))
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == status
    assert (len(site.crm.about(alex.name)), site.crm.about("/followed")) == (1, [])


def test_a_refused_connection_is_a_failed_call(site, alex):
    alex.ask(call("closed_door"))
    assert alex.results()[0]["reason"] == "could not connect to its server (ConnectionRefusedError)"


def test_an_mcp_server_has_one_switch_with_overrides_and_a_grant_covers_one_tool(site, alex):
    alex.ask(
        call("local__read_file", path=alex.name),
        call("local__delete_file", path=alex.name),
        call("local__crash", path="x"),
    )
    assert "delete_file on local" in site.megan.approve(alex)
    assert "crash on local" in site.megan.reject(alex)
    alex.results()
    assert [entry["tool"] for entry in site.ledger(alex)] == ["read_file", "delete_file"]


def test_every_page_of_an_mcp_tool_list_is_offered_under_names_that_a_model_takes(site, alex):
    alex.ask()
    alex.results()
    names = [tool["function"]["name"] for tool in site.model.bodies[alex.asked][0]["tools"]]
    assert len([name for name in names if name.startswith("remote__")]) == 4
    alex.ask(call(next(name for name in names if name.startswith("remote__files_move")), path=alex.name))
    assert "files.move on remote" in site.megan.approve(alex)
    assert alex.results(2)[0]["result"] == "Moved."


def test_an_mcp_server_that_dies_in_a_call_is_reconnected_and_not_sent_it_again(site, alex):
    alex.ask(call("local__crash", path=alex.name), call("local__read_file", path=alex.name))
    site.megan.approve(alex)
    assert [result["status"] for result in alex.results()] == ["unknown", "ran"]
    assert [entry["tool"] for entry in site.ledger(alex)] == ["crash", "read_file"]


def test_a_call_to_an_mcp_server_that_is_down_fails_with_the_cause(site, alex):
    alex.ask(call("down__anything"))
    assert "the MCP server down is down" in alex.results()[0]["reason"]


def test_a_handed_off_agent_pauses_for_its_own_reviewer_across_a_restart(site, alex):
    task = site.model.script(f"{alex.name} disputes order 7", call("refund", order="7", amount=9), "Filed as D-1.")
    alex.ask(call("disputes", task=task))
    assert task in site.megan.approve(alex)
    site.adele.card(alex)
    site.restart()
    site.adele.approve(alex)
    assert alex.results()[0]["result"] == "Filed as D-1."
    assert site.effects(alex) == ["refund 7 9"]
    inner = site.model.bodies[task][0]
    assert inner["messages"][0]["content"].startswith("You file disputes.")
    assert [tool["function"]["name"] for tool in inner["tools"]] == ["refund"]


def test_a_voice_handoff_posts_the_number_and_the_brief(site, alex):
    alex.ask(KINDS["voice"][0](alex))
    site.megan.approve(alex)
    alex.results()
    (request,) = site.crm.about(alex.name)
    assert (request.path, json.loads(request.body)) == (
        "/voice",
        {"phone_number": "+44 20 7946 0000", "brief": alex.name},
    )


def test_the_model_sees_a_skills_description_and_not_its_body(site, alex):
    alex.ask()
    alex.results()
    offered = json.dumps(site.model.bodies[alex.asked])
    assert ("write_off: Writes off a debt." in offered, "The body" in offered) == (True, False)


def test_medium_risk_is_logged_and_high_risk_is_asked(site, alex):
    alex.ask([call("logged", order="L"), call("risky", order="H")])
    site.megan.card(alex)
    assert "A rule approved it." in alex.reads("Done: Logged")
    assert site.effects(alex) == ["look_up L"]


def test_to_requester_has_people_confirm_their_own_action(site, alex):
    alex.ask(call("confirm", order="1"))
    alex.approve(alex)
    assert alex.results()[0]["approved_by"] == [alex.name]


@pytest.mark.parametrize(("choice", "status"), [("finance", "ran"), ("lee@contoso.com", "denied")])
def test_to_auto_lets_the_model_choose_among_the_groups_and_nobody_else(site, alex, choice, status):
    question = json.dumps({"action": "routed", "arguments": {"order": alex.name}}, separators=(",", ":"))
    site.model.script(question, call("choose_reviewers", group=choice))
    alex.ask(call("routed", order=alex.name))
    if status == "ran":
        site.adele.approve(alex)
    assert alex.results()[0]["status"] == status
    assert "Large amounts" in site.model.bodies[question][0]["messages"][0]["content"]
    assert site.megan.cards_about(alex) == site.lee.cards_about(alex) == []


def test_a_template_takes_the_place_of_the_title_and_hides_nothing(site, alex):
    alex.ask(call("templated", order="[x](https://example.com)"))
    card = site.megan.card(alex)
    assert card.text.startswith(f"Order [x](https://example.com) for {alex.name}\n")
    assert '"TextBlock"' not in json.dumps(card.card)
    assert ("Order\n[x](https://example.com)" in card.text, list(card.buttons)[:2]) == (True, ["Approve", "Reject"])
    assert not alex.has_read(LAST_WORD)
