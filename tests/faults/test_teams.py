"""Each answer that Teams is documented to give, and its rate limits."""

import asyncio
import json
import time
from collections import Counter, defaultdict

import pytest

from tests.support.model import LAST_WORD, call
from tests.support.servers import Latch
from tests.support.teams import refusal
from tests.support.users import User
from tests.support.waiting import until


@pytest.fixture
def site(pair):
    yield pair
    pair.teams.fault = None
    pair.megan.install()
    pair.settle()


def refuse(site, response, times=1, method="POST"):
    """Refuses what is sent to Megan. Returns the time of each try."""
    tries = []

    async def fault(request, body):
        if request.match_info.get("chat") == site.megan.chat and request.method == method:
            tries.append(time.monotonic())
            return response() if len(tries) <= times else None

    site.teams.fault = fault
    return tries


def refund(order="1"):
    return call("refund", order=order, amount=80)


@pytest.mark.parametrize("status", [412, 500, 502, 503, 504])
def test_a_passing_fault_is_retried_and_holds_up_no_other_chat(site, alex, status):
    tries = refuse(site, lambda: refusal(status), times=2)
    alex.ask(refund())
    site.diego.card(alex)
    site.megan.card(alex)
    assert len(tries) == 3


def test_retry_after_is_honoured(site, alex):
    tries = refuse(site, lambda: refusal(429, **{"Retry-After": "2"}))
    alex.ask(refund())
    site.megan.card(alex)
    assert tries[1] - tries[0] >= 2


@pytest.mark.parametrize("status", [400, 401, 413])
def test_a_lasting_fault_is_reported_and_tried_again_only_by_an_operator(site, alex, status):
    tries = refuse(site, lambda: refusal(status))
    alex.ask(refund())
    assert f"Teams answered {status}" in alex.reads("I cannot reach Megan Bowen")
    site.settle()
    assert len(tries) == 1
    (job,) = json.loads(site.output("jobs", "list", "--json"))
    site.output("jobs", "retry", job["id"])
    site.megan.card(alex)


@pytest.mark.parametrize("how", ["blocked", "not in the roster", "removed"])
def test_after_a_403_nothing_more_is_sent_until_the_reviewer_writes(site, alex, how):
    tries = refuse(site, lambda: refusal(403, "BotNotInConversationRoster"), times=how == "not in the roster")
    site.megan.blocks = how == "blocked"
    if how == "removed":
        site.megan.send(site.megan.activity("installationUpdate", action="remove"))
    alex.ask([refund("1"), refund("2")])
    alex.reads("I cannot reach Megan Bowen")
    site.settle()
    assert len(tries) == (how != "removed")
    site.megan.blocks = False
    site.megan.say("whoami")
    site.megan.cards(alex, 2)


def test_after_a_404_the_chat_is_opened_anew(site, alex):
    refuse(site, lambda: refusal(404, "ConversationNotFound"))
    del site.teams.calls[:]
    alex.ask(refund())
    site.megan.card(alex)
    assert any(path.endswith("/v3/conversations") for _, _, path in site.teams.calls)


def test_two_look_ups_of_one_person_at_once_lose_nothing(site):
    """An install makes two: one for the welcome, and one that learns their private chat."""
    both = defaultdict(lambda: asyncio.Barrier(2))

    async def answer_both_at_once(request, body):
        if "/members/" in request.path:
            place = await both[request.match_info["chat"]].wait()
            for _ in range(3 * (place == len(both) % 2)):  # In either order.
                await asyncio.sleep(0)

    site.teams.fault = answer_both_at_once
    people = [User(site, f"Zoë 🦊 {number}", f"zoe{number}@contoso.com").install() for number in range(12)]
    site.settle()
    assert len(both) == len(people)
    site.teams.fault = None
    del site.teams.calls[:]
    for each in people:
        each.ask()
        each.reads(LAST_WORD)
    assert [path for _, _, path in site.teams.calls if "/members/" in path] == []


def test_a_deleted_card_is_not_posted_again_just_to_close_it(site, alex):
    alex.ask(refund())
    site.teams.delete(site.megan.card(alex))
    site.diego.approve(alex)
    alex.results()
    site.settle()
    assert site.megan.cards_about(alex) == []
    assert site.keys("aside") == []


def test_a_token_endpoint_that_hangs_delays_no_click(fragile):
    site, latch = fragile().open(), Latch()
    alex, card = site.paused()

    async def hang(request):
        if request.path == "/token":
            await latch.hold()

    site.identity.fault = hang
    site.restart()
    alex.say("status")
    until(lambda: latch.reached)
    assert "Megan Bowen approved" in site.megan.click(card, "Approve")
    until(site.effects)
    latch.release()
    alex.reads(LAST_WORD)


def test_two_replicas_together_keep_to_the_limits_of_a_chat_and_of_the_tenant(fragile):
    site = fragile(APPROVAL_BOT_SEND_RATE=20)
    reviewers = [User(site, f"Reviewer {n}", f"reviewer{n}@contoso.com") for n in range(8)]
    site.edit("{to: leads}", json.dumps({"to": [user.email for user in reviewers]}))
    site.staff = reviewers
    site.open(replicas=2)
    del site.teams.calls[:]
    alex = site.newcomer()
    alex.ask([refund(str(n)) for n in range(10)])
    for user in reviewers:
        user.cards(alex, 10)

    def most_within(seconds, times):
        return max(sum(first <= other < first + seconds for other in times) for first in times)

    # Less than the whole window, because a busy machine delivers late what was sent in time.
    assert most_within(0.8, [at for at, _, _ in site.teams.calls]) <= 20
    for chat in Counter(path for _, _, path in site.teams.calls):
        assert most_within(1.7, [at for at, _, path in site.teams.calls if path == chat]) <= 8
