"""From each real release to this code: stopped first, and side by side."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import pytest

from flows.core.model.records import FORMAT
from tests.support.bots import environment
from tests.support.mcp_agents import PythonAgent
from tests.support.model import LAST_WORD, call
from tests.support.release import COMMITS, released
from tests.support.servers import Receiver, fetch
from tests.support.site import ROOT
from tests.support.teams import refusal
from tests.support.users import Room
from tests.support.waiting import until

KEY = "a key that is long enough"
CHANNEL = "19:finance@thread.tacv2"
FLOW = f"""
    name: support
    instructions: You help.
    reviewers:
      finance: {{members: [adele@contoso.com], channel: "{CHANNEL}"}}
      manager: {{python: tools.py}}
    human_in_the_loop: {{to: megan@contoso.com}}
    default_approval: ask
    tools:
      refund: {{python: tools.py, approval: {{editable: [amount]}}}}
      gated: {{python: tools.py}}
      pair:
        python: tools.py:refund
        approval: {{to: [megan@contoso.com, diego@contoso.com], quorum: 2, editable: amount}}
      in_channel: {{python: "tools.py:refund", approval: {{to: finance}}}}
      by_manager: {{python: "tools.py:refund", approval: {{to: manager}}}}
      escalating: {{python: "tools.py:refund", approval: {{escalate: {{after: 0.1s, to: lee@contoso.com}}}}}}
      post: {{http: {{method: POST, url: "${{CRM}}/post"}}}}
    mcp:
      files: {{command: [python, "{ROOT}/tests/support/mcp_server.py"], env: {{LEDGER: "${{LEDGER}}"}}}}
    handoffs:
      inner: {{flow: inner.yaml, description: Refunds., approval: allow}}
      asked_first: {{flow: inner.yaml, description: Refunds.}}
      phone: {{voice: {{url: "${{CRM}}/voice"}}, description: Phones.}}
    skills:
      write_off: {{path: write-off}}
    reply_review: {{mode: tool}}
    callers: {{script: {{key: "{KEY}"}}}}
    external: {{deploy: {{callers: script}}}}
"""
INNER = "{name: inner, instructions: a, tools: {refund: {python: tools.py, approval: {to: megan@contoso.com}}}}"
OLD_CLIENT = """
import sys, bot.client as client
assert "release" in client.__file__
print(client.Approvals(sys.argv[1], sys.argv[2]).run("deploy", {}, lambda: "deployed", idempotency_key="once"))
"""


@pytest.fixture(params=COMMITS)
def site(new_site, request):
    with Receiver() as crm:
        site = new_site(FLOW, CRM=crm.url, APPROVAL_BOT_LEASE_SECONDS=3)
        site.write("inner.yaml", INNER)
        site.write("write-off/SKILL.md", "---\nname: write-off\ndescription: Writes off.\n---\nThe body.\n")
        site.crm, site.channel = crm, Room(site, CHANNEL, [site.adele])
        site.release = released(request.param)
        site.open(**site.release)
        assert site.redis.client.hget(site.key("meta"), "format") == str(request.param)
        yield site


def refund(tool="refund"):
    return call(tool, order="1", amount=80)


def test_all_that_the_release_left_is_finished(site):
    task = site.model.script("Refund it", refund(), "Refunded.")
    waiting = [
        (site.megan, refund()),
        (site.megan, call("post")),
        (site.megan, call("files__delete_file", path="p")),
        (site.megan, call("inner", task=task)),
        (site.megan, call("asked_first", task="Say hello")),
        (site.megan, call("phone", phone_number="+44 20 7946 0000", brief="Hello")),
        (site.megan, call("use_skill", name="write_off")),
        (site.megan, call("submit_for_review", draft=LAST_WORD)),
        (site.diego, refund("by_manager")),
        (site.lee, refund("escalating")),
        (site.diego, refund("pair")),
    ]
    askers = [site.newcomer() for _ in waiting]
    remembered = askers[0].ask(refund(), "Noted.")
    site.megan.reject(askers[0])
    askers[0].reads("Noted.")
    for asker, (_, proposed) in zip(askers, waiting, strict=True):
        asker.ask(proposed)
    site.megan.approve(askers[-1], **{"arg.amount": "40"})
    in_channel, queued = site.newcomer(), site.newcomer()
    in_channel.ask(refund("in_channel"))
    asked = fetch(
        f"{site.bot.url}/v1/requests",
        {"action": "deploy", "requester": None},
        {"Authorization": f"Bearer {KEY}", "Idempotency-Key": "once"},
    )
    assert asked.status == 201
    site.lee.card(askers[-2])
    site.settle()
    cards = [
        (reviewer, reviewer.card(asker).as_it_is_now()) for asker, (reviewer, _) in zip(askers, waiting, strict=True)
    ]
    cards += [
        (site.adele, site.channel.card(in_channel).as_it_is_now()),
        (site.megan, site.megan.card("script").as_it_is_now()),
    ]

    async def away(request, body):
        return refusal(503)

    site.teams.fault = away
    queued.ask(refund())
    until(lambda: [line for line in site.bot.events("job put off") if line["job"] == "Show"])
    head = site.output("audit", "verify", **site.release).split()[-1]
    site.bot.stop()
    site.teams.fault = None
    site.start()

    for reviewer, card in cards:
        assert f"{reviewer.name} approved" in reviewer.click(card, "Approve")
    site.megan.approve(queued)
    for asker in *askers, in_channel, queued:
        asker.reads(LAST_WORD)
    command = [sys.executable, "-c", OLD_CLIENT, site.bot.url, KEY]
    assert subprocess.check_output(command, cwd=site.folder, env=environment(site.release)) == b"deployed\n"
    site.settle()
    assert sorted(site.effects()) == ["delete_file p", "refund 1 40", *["refund 1 80"] * 6]
    assert sorted(each.path for each in site.crm.received) == ["/post", "/voice"]
    assert remembered in json.dumps(site.model.bodies[askers[0].asked][-1])
    assert site.output("runs", "list", "--open") == "There are no runs.\n"
    assert not [card for user in (*site.staff, site.channel) for card in user.messages() if "Approve" in card.buttons]
    assert "The chain verifies" in site.output("audit", "verify", "--head", head)


def test_side_by_side_nothing_is_lost_stripped_or_run_twice(site):
    site.expects_tracebacks = True  # The release logs one when it meets a timer of a later format.
    old, busy = site.bot, site.newcomer()
    busy.ask(call("gated", gate="gate"))
    running = site.megan.card(busy).as_it_is_now()
    site.megan.click(running, "Approve")
    until(lambda: site.effects(busy))
    new = site.start()
    assert "Already approved" in site.megan.click(running, "Approve", via=new)
    site.write("gate", "")
    assert busy.results()[0]["status"] == "ran"

    askers = [site.newcomer() for _ in range(8)]
    for number, asker in enumerate(askers):
        asker.ask(refund(), via=(old, new)[number % 2])
    for asker in askers:
        card = site.megan.card(asker).as_it_is_now()
        answers = [site.megan.click(card, "Approve", via=bot, **{"arg.amount": "40"}) for bot in (old, new)]
        assert sum("Megan Bowen approved" in answer for answer in answers) == 1
    old.stop()
    for asker in askers:
        assert asker.results()[0]["status"] == "ran"
        assert site.effects(asker) == ["refund 1 40"]
    assert site.output("jobs", "list") == "No job is set aside.\n"
    assert f"written in format {FORMAT}" in site.run("runs", "list", **site.release).stderr
    assert "The chain verifies" in site.output("audit", "verify")


def test_a_card_that_the_release_could_not_redraw_after_an_edit_is_replaced(site):
    async def away(request, body):
        return refusal(503)

    alex, old = site.paused("pair")
    card = site.diego.card(alex)
    site.settle()
    site.teams.fault = away
    site.diego.click(card, "Approve", **{"arg.amount": "40"})
    site.bot.kill()
    site.teams.fault = None
    site.start()
    until(lambda: site.megan.card(alex).id != old.id)
    site.megan.approve(alex)
    alex.results()
    assert site.effects() == ["refund 1 40"]


SECOND = f"""
    name: support
    instructions: You help.
    human_in_the_loop: {{to: megan@contoso.com, substitutes: anyone, batch: true}}
    callers: {{agent: {{key: "{KEY}", tools: [refund], hold_for: 0.5s}}}}
    tools:
      refund:
        python: tools.py
        facts: tools.py:order_facts
        totals: {{today: {{sum: args.amount, per: requester.id, within: 1d}}}}
        approval: [{{when: totals.today > 200, do: deny}}, {{do: ask}}]
"""


def test_the_second_releases_totals_checklists_absences_archive_and_repeats_go_on(new_site, archive_url):
    site = new_site(SECOND, APPROVAL_BOT_ARCHIVE_URL=archive_url).open(**released(2))
    site.megan.say(f"away until {datetime.now(UTC).date() + timedelta(days=3)} to lee@contoso.com")
    site.lee.reads("You stand in for")
    (alex := site.newcomer()).ask([call("refund", order=order, amount=80) for order in "12"])
    waiting = PythonAgent(site, KEY).call("refund", order="3", amount=5)["structuredContent"]
    site.archived()
    (checklist,) = site.lee.cards_about(alex)
    head = site.output("audit", "verify", **released(2)).split()[-1]
    site.bot.stop()
    site.replicas = [site.start()]
    site.settle()

    assert site.lee.click(checklist, "Approve all") == "You approved 2 requests."
    alex.results()
    alex.ask(call("refund", order="4", amount=41))
    assert alex.results(2)[0]["status"] == "denied"
    again = PythonAgent(site, KEY).call("refund", order="3", amount=5)["structuredContent"]
    assert again["request_id"] == waiting["request_id"]
    (sam := site.newcomer()).ask(call("refund", order="5", amount=1))
    site.lee.approve(sam)
    sam.results()
    site.archived()
    assert site.effects() == ["refund 1 80", "refund 2 80", "refund 5 1"]
    assert sorted(row["status"] for row in site.audit("--by", "call")) == ["denied", "pending", "ran", "ran", "ran"]
    assert "The chain verifies" in site.output("audit", "verify", "--head", head)
