"""Old and new flows side by side, and what a deploy does to a request's stages."""

import asyncio
import signal
import threading
import time

import pytest

from bot.client import Approvals
from tests.support.model import call, completion
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

KEY = "a key that is long enough"
LEASE = 2
FLOW = f"""
    name: support
    instructions: You help.
    reviewers:
      finance: [megan@contoso.com, diego@contoso.com, adele@contoso.com]
      legal: [lee@contoso.com]
      board: [nestor@contoso.com]
    callers: {{script: {{key: "{KEY}"}}}}
    tools:
      refund: {{python: tools.py, approval: {{to: finance, quorum: 2, substitutes: board}}}}
      staged: {{python: "tools.py:refund", approval: {{stages: [{{to: finance}}, {{to: legal}}], expires_after: 1d}}}}
      everyone: {{python: "tools.py:refund", approval: {{to: finance, quorum: all}}}}
      single: {{python: "tools.py:refund", approval: {{to: megan@contoso.com}}}}
    external:
      deploy: {{callers: script, approval: log}}
"""


@pytest.fixture
def site(new_site):
    return new_site(FLOW, APPROVAL_BOT_LEASE_SECONDS=LEASE)


def ask(site, tool, via=None):
    (alex := site.newcomer()).ask(call(tool, order="1", amount=80), via=via)
    return alex


def approve(site, alex, *reviewers):
    for reviewer in reviewers:
        site.settle()
        reviewer.approve(alex)
    site.settle()


def in_force(site):
    flow, revision = site.redis.client.hmget(site.key("meta"), "flow", "revision")
    return flow, int(revision)


def stricter_beside_an_old_copy(site):
    """The new flow needs three approvals, and a request has two of them. Returns its requester."""
    site.open().bot.stop()
    site.write("old.yaml", (site.folder / "flow.yaml").read_text())
    site.edit("quorum: 2", "quorum: 3")
    site.start()
    approve(site, alex := ask(site, "refund"), site.megan, site.diego)
    return alex


def start_the_old_flow(site):
    new = (site.folder / "flow.yaml").read_text()
    site.write("flow.yaml", (site.folder / "old.yaml").read_text())
    old = site.launch().ready()
    site.write("flow.yaml", new)
    return old


def still_needs_three(site, alex, old):
    time.sleep(2 * LEASE)  # Long enough for a wrong take-over.
    assert (site.effects(), in_force(site)[0]) == ([], site.bot.events("serving")[0]["digest"])
    approve(site, sam := ask(site, "refund", via=old), site.megan, site.diego)
    assert site.effects() == []
    site.adele.click(site.adele.card(alex), "Approve", via=old)
    assert len(alex.results()[0]["approved_by"]) == 3
    assert site.effects(sam) == []


def test_an_old_replica_that_restarts_changes_nothing(site):
    alex = stricter_beside_an_old_copy(site)
    still_needs_three(site, alex, start_the_old_flow(site))
    assert in_force(site)[1] == 2


@pytest.mark.parametrize("late_by", [0.3 * LEASE, 2.5 * LEASE])
def test_an_old_replica_that_is_the_first_back_after_an_outage_completes_nothing(new_site, tmp_path, late_by):
    with RedisServer(tmp_path / "redis", appendfsync="always") as redis:
        site = new_site(FLOW, redis, APPROVAL_BOT_LEASE_SECONDS=LEASE)
        alex = stricter_beside_an_old_copy(site)
        old = start_the_old_flow(site)
        site.bot.process.send_signal(signal.SIGSTOP)
        redis.stop()
        time.sleep(1.5 * LEASE)
        redis.start()
        time.sleep(late_by)
        site.bot.process.send_signal(signal.SIGCONT)
        if late_by > LEASE:  # The old flow was in force for a while, and each change of quorum asks again.
            until(lambda: in_force(site)[1] == 4)
            approve(site, alex, site.megan, site.diego)
        still_needs_three(site, alex, old)
        for bot in site.bots:
            bot.kill()


def test_a_rollback_counts_once_the_newer_replicas_are_gone_and_asks_again(site):
    alex = stricter_beside_an_old_copy(site)
    old = start_the_old_flow(site)
    site.bot.kill()
    site.bot = old
    until(lambda: in_force(site)[1] == 3)
    approve(site, alex, site.adele)
    assert site.effects() == []
    approve(site, alex, site.megan)
    assert site.effects() == ["refund 1 80"]


def test_after_a_clean_stop_a_known_flow_need_not_wait(new_site):
    site = new_site(FLOW, APPROVAL_BOT_LEASE_SECONDS=600)
    stricter_beside_an_old_copy(site)
    site.bot.stop()
    assert start_the_old_flow(site).events("flow in force")[0]["revision"] == 3


def test_what_an_old_replica_goes_on_to_propose_is_judged_by_the_flow_in_force(new_site):
    site = new_site(FLOW).open()
    old, alex, thinking, may_answer = site.bot, site.newcomer(), threading.Event(), threading.Event()

    async def slowly(body):
        thinking.set()
        await asyncio.to_thread(may_answer.wait)
        return completion(call("single", order="1", amount=80))

    alex.ask(slowly)
    thinking.wait()
    site.edit("to: megan@contoso.com", "to: diego@contoso.com")
    site.edit("approval: log", "approval: {to: legal}")
    site.start()
    may_answer.set()
    assert Approvals(old.url, KEY).ask("deploy", {}).status == "pending"
    site.lee.card("script")
    approve(site, alex, site.diego)
    assert (site.effects(), site.megan.cards_about(alex)) == (["refund 1 80"], [])


@pytest.mark.parametrize(
    ("stages", "reviewers"),
    [
        ("{to: finance}", ["megan"]),
        ("{to: legal}, {to: finance}", ["lee", "megan"]),
        ("{to: finance}, {to: board}", ["megan", "nestor"]),
        ("{to: finance}, {to: legal}, {to: board}", ["megan", "lee", "nestor"]),
    ],
)
def test_a_changed_chain_is_asked_again_from_its_start(site, stages, reviewers):
    half, untouched = ask(site.open(), "staged"), ask(site, "staged")
    approve(site, half, site.megan)
    card = site.megan.card(untouched).as_it_is_now()
    assert "Then: Lee Gu (Legal)" in card.text
    before = site.redis.client.zscore(site.key("timers"), card.run_id)
    site.edit("{to: finance}, {to: legal}", stages)
    site.restart()
    site.settle()
    assert "the rules for approving it have changed" in site.megan.cards_about("Staged")[1].text
    for button in "Approve", "Reject":
        site.megan.click(card, button)
    assert site.redis.client.zscore(site.key("timers"), card.run_id) > before
    for alex in half, untouched:
        for name in reviewers:
            assert site.effects(alex) == []
            approve(site, alex, getattr(site, name))
        assert site.effects(alex) == ["refund 1 80"]


def test_when_the_one_who_is_missing_is_removed_the_last_stage_is_asked_again(site):
    approve(site, alex := ask(site.open(), "everyone"), site.megan, site.diego)
    site.edit(", adele@contoso.com]", "]")
    site.restart()
    assert "because its reviewers have changed" in site.megan.card(alex).text
    approve(site, alex, site.megan)
    assert site.effects() == []
    approve(site, alex, site.diego)
    assert site.effects() == ["refund 1 80"]


def test_a_card_whose_approval_would_now_pay_is_replaced_and_a_click_under_way_still_counts(site):
    alex = ask(site.open(replicas=2), "refund")
    site.adele.click(site.adele.card(alex), "Reassign", to="nestor@contoso.com")
    old = site.nestor.card(alex).as_it_is_now()
    assert "Now: 2 of Finance" in old.text
    approve(site, alex, site.megan)
    for reviewer in site.diego, site.nestor:
        (card,) = reviewer.cards(alex, 1)
        assert ("Now: one of Finance" in card.text, "Megan Bowen approved" in card.text) == (True, True)
    site.nestor.click(old, "Approve", via=site.replicas[1])
    assert alex.results()[0]["status"] == "ran"


def test_an_old_replica_asks_for_patience_until_the_new_flow_has_checked_the_request(new_site):
    site = new_site(FLOW).open()
    _, card = site.paused()
    site.settle()
    site.redis.client.hset(site.key("meta"), mapping={"flow": "a newer one", "revision": 2, "chosen_at": 2})
    for button, inputs in ("Approve", {}), ("Reject", {}), ("Reassign", {"to": site.nestor.email}):
        assert "try again" in site.megan.click(card, button, **inputs)
