"""Rivals on two replicas."""

import time
from functools import partial

import pytest

from tests.support.model import LAST_WORD, call
from tests.support.servers import at_once
from tests.support.users import answer_in


@pytest.fixture
def site(pair):
    return pair


def test_forty_clicks_at_once_run_the_tool_once(site):
    alex, card = site.paused()
    clicks = [partial(user.click, card, "Approve", bot) for user in (site.megan, site.diego) for bot in site.replicas]
    answers = at_once(*clicks * 10)
    alex.results()
    site.settle()
    assert sum(answer.startswith("Already approved") for answer in answers) == 39
    assert site.effects(alex) == ["refund 1 80"]
    assert alex.has_read("Done: ") == 1


def test_of_approve_and_reject_one_wins_and_the_other_sees_who(site):
    for _ in range(15):
        alex, card = site.paused()
        first, second = site.replicas
        megan, diego = at_once(
            partial(site.megan.click, card, "Approve", first), partial(site.diego.click, card, "Reject", second)
        )
        alex.results()
        approved = diego.startswith("Already approved by Megan Bowen")
        assert approved != megan.startswith("Already rejected by Diego Siciliani")
        assert len(site.effects(alex)) == alex.has_read("Done: ") == approved
        assert alex.has_read("Not done: ") == (not approved)


def test_a_click_against_a_cancel_has_one_ending(site):
    for _ in range(15):
        alex, card = site.paused()
        first, second = site.replicas
        at_once(partial(site.megan.click, card, "Approve", first), partial(alex.say, "cancel", via=second))
        site.settle()
        assert len(site.effects(alex)) == alex.has_read("Done: ") == 1 - alex.has_read("Not done: ")


def test_a_click_against_expiry_has_one_ending(site):
    def click_near_expiry(seconds):
        alex, card = site.paused("expiring")
        expiry = site.redis.client.zscore(site.key("timers"), card.run_id) or 0  # It may have fired already.
        time.sleep(max(expiry + seconds - time.time(), 0))
        return alex, site.megan.click(card, "Approve")

    for alex, answer in at_once(*(partial(click_near_expiry, n * 0.02) for n in range(-10, 10))):
        (result,) = alex.results()
        assert result["status"] == ("expired" if "It expired" in answer else "ran")
        assert len(site.effects(alex)) == (result["status"] == "ran")


def test_a_message_and_a_click_redelivered_with_the_same_and_with_new_ids_count_once(site, alex):
    def deliver(activity):
        copies = [{**activity, "id": f"{activity['id']}-{n % 3}"} for n in range(6)]
        return at_once(*(partial(alex.send, each, bot) for each in copies for bot in site.replicas))

    alex.asked = site.model.script(f"Refund {alex.name}", call("refund", order="1", amount=80))
    deliver(alex.activity("message", text=alex.asked, timestamp="2026-03-01T10:00:00.1234567Z"))
    answers = map(answer_in, deliver(site.megan.click_activity(site.megan.card(alex), "Approve")))
    alex.results()
    site.settle()
    assert sum(answer.startswith("Already") for answer in answers) == 11
    assert site.effects(alex) == ["refund 1 80"]
    assert alex.has_read(LAST_WORD) == len(site.megan.cards_about(alex)) == 1
