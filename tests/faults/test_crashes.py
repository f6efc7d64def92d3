"""Processes that die, freeze or are told to stop."""

import json
import signal
import time
from datetime import datetime, timedelta
from itertools import pairwise

import pytest

from tests.support.crashes import cycle_with_a_crash
from tests.support.model import LAST_WORD, call, completion
from tests.support.servers import Latch
from tests.support.waiting import until

# In a cycle with one card: received, proposed, delivered, decided, started, outcome, ended, and the card's closing.
COMMITS = 8


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("number", range(1, COMMITS + 1))
def test_kill_9_at_each_commit_repeats_nothing_and_loses_nothing(fragile, when, number):
    site = fragile()
    site.edit("{to: leads}", "{to: megan@contoso.com}")
    alex, card = cycle_with_a_crash(site, f"{when} {number}", "Refund", call("refund", order="1", amount=80))
    site.settle()
    assert "Already approved by Megan Bowen" in site.megan.click(card, "Approve")
    site.settle()

    (result,) = site.model.results("Refund")
    assert len(site.effects()) == 1 if result["status"] == "ran" else len(site.effects()) <= 1
    assert alex.has_read({"ran": "Done: ", "unknown": "Outcome unknown: "}[result["status"]])
    assert site.keys("run:*") == [f"run:{card.run_id}"]
    # A click can overtake the note of where its card is. If the crash takes that note, the card cannot be closed.
    noted = any(entry["event"] == "delivered" for entry in site.audit())
    assert ("Approve" not in site.megan.cards_about(alex)[-1].buttons) == noted


def in_a_tool(site, tool="gated", *more):
    alex = site.newcomer()
    alex.ask([call(tool, gate="open"), *more])
    for card in site.megan.cards(alex, 1 + len(more)):
        site.megan.click(card, "Approve")
    until(site.effects)
    return alex


def test_after_a_crash_in_a_tool_everyone_is_told_that_the_outcome_is_unknown(fragile):
    site = fragile().open()
    alex = in_a_tool(site, "gated", call("refund", order="1", amount=80))
    site.bot.kill()
    site.start()  # No further traffic comes.
    assert [result["status"] for result in alex.results()] == ["unknown", "skipped"]
    assert site.effects() == ["gated open"]
    assert alex.has_read("It may or may not have happened")
    assert "Outcome unknown: Gated" in site.megan.reads("You approved this")
    assert "gated (unknown)" in site.output("runs", "list")


def test_a_retry_safe_tool_is_tried_again_with_the_same_key(fragile):
    site = fragile().open()
    alex = in_a_tool(site, "safe")
    site.bot.kill()
    site.write("open", "")
    site.start()
    assert alex.results()[0]["status"] == "ran"
    first, second = site.ledger()
    assert first["key"] == second["key"]


def test_a_retry_safe_tool_is_not_tried_again_once_the_flow_denies_it(fragile):
    site = fragile().open()
    alex = in_a_tool(site, "safe")
    site.bot.kill()
    site.edit('gated", retry_safe: true}', 'gated", retry_safe: true, approval: deny}')
    site.start()
    assert alex.results()[0]["status"] == "unknown"
    assert site.effects() == ["gated open"]


def test_a_crash_in_a_model_call_and_another_in_a_send_lose_nothing(fragile):
    site, in_model, in_send = fragile().open(), Latch(), Latch()

    async def slow_at_first(body):
        if not in_model.reached:
            await in_model.hold()
        return completion(call("refund", order="1", amount=80))

    async def hold_the_receipt(request, body):
        if body.get("summary") == "Receipt" and not in_send.reached:
            await in_send.hold()

    alex, site.teams.fault = site.newcomer(), hold_the_receipt
    alex.ask(slow_at_first)
    until(lambda: in_model.reached)
    site.bot.kill()
    site.start()
    site.megan.click(site.megan.card(alex), "Approve")
    until(lambda: in_send.reached)
    site.bot.kill()
    site.start()
    alex.results()
    assert alex.has_read("Done: ") == 1
    assert site.effects() == ["refund 1 80"]


def test_a_replica_that_wakes_past_its_lease_repeats_nothing_and_reports_what_it_knows(fragile):
    site = fragile().open()
    alex, frozen = in_a_tool(site, "gated", call("refund", order="1", amount=80)), site.bot
    frozen.process.send_signal(signal.SIGSTOP)
    site.start()
    assert [result["status"] for result in alex.results()] == ["unknown", "skipped"]
    site.write("open", "")
    frozen.process.send_signal(signal.SIGCONT)
    assert "Done: " in alex.reads("is now known")
    site.settle()
    assert site.effects() == ["gated open"]
    assert alex.has_read(LAST_WORD) == 1


def test_a_replica_that_wakes_with_a_stale_answer_from_the_model_is_fenced_off(fragile):
    site, latch = fragile().open(), Latch()

    async def answer(body):
        if latch.reached:
            return completion(LAST_WORD)
        await latch.hold()
        return completion(call("refund", order="1", amount=80))

    alex, frozen = site.newcomer(), site.bot
    alex.ask(answer)
    until(lambda: latch.reached)
    frozen.process.send_signal(signal.SIGSTOP)
    latch.release()
    site.start()
    alex.results()
    assert frozen.stop() == 0  # It wakes, and finishes the step in hand.
    site.settle()
    assert site.megan.cards_about(alex) == []


def test_sigterm_finishes_the_tool_in_hand_and_hands_the_rest_over_without_waiting_for_a_lease(fragile):
    site = fragile(APPROVAL_BOT_LEASE_SECONDS=3600).open()
    alex, leaving = in_a_tool(site, "gated", call("refund", order="1", amount=80)), site.bot
    leaving.process.send_signal(signal.SIGTERM)
    site.start()
    site.write("open", "")
    assert leaving.process.wait(30) == 0
    assert [result["status"] for result in alex.results()] == ["ran", "ran"]
    assert site.effects() == ["gated open", "refund 1 80"]


def test_sigterm_does_not_wait_for_ever_for_a_tool_that_hangs(fragile):
    site = fragile(APPROVAL_BOT_LEASE_SECONDS=3600).open()
    alex = in_a_tool(site)
    assert site.bot.stop() == 0
    site.start()
    assert alex.results()[0]["status"] == "unknown"


def test_a_job_that_always_fails_is_set_aside_and_blocks_nothing(fragile):
    site = fragile().open()
    alex, site.expects_tracebacks = site.newcomer(), True
    site.redis.client.rpush(site.key(f"lane:replies:{alex.chat}"), "abc123 0 0 Say {}")
    site.redis.client.xadd(site.key("jobs:replies"), {"lane": alex.chat})
    alex.ask()
    alex.results()
    assert [job["id"] for job in json.loads(site.output("jobs", "list", "--json"))] == ["abc123"]
    assert [event["level"] for event in site.bot.events("job_set_aside")] == ["error"]
    assert "job_set_aside" in [entry["event"] for entry in site.audit()]
    site.output("jobs", "drop", "abc123")
    assert site.keys("aside") == []


def test_after_an_outage_two_replicas_send_one_reminder_and_escalate_once(fragile):
    site = fragile().open()
    alex, card = site.paused("reminding")
    site.bot.kill()
    time.sleep(7)  # Two reminders are missed.
    site.bot, _ = [bot.ready() for bot in (site.launch(), site.launch())]
    site.lee.approve(alex)
    alex.results()
    entries = site.audit("--run", card.run_id)
    reminded = [datetime.fromisoformat(entry["at"]) for entry in entries if entry["event"] == "reminded"]
    assert reminded
    assert all(after - before >= timedelta(seconds=2.99) for before, after in pairwise(reminded)), "one was made up for"
    assert [entry["event"] for entry in entries].count("escalated") == len(site.lee.cards_about((alex, "asks:"))) == 1
