"""Totals and lines, where processes die and where calls meet in any order."""

import itertools
import secrets
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.crashes import cycle_with_a_crash
from tests.support.limits import KEY, limited, total_for
from tests.support.model import call
from tests.support.servers import at_once, fetch
from tests.support.waiting import until


# Approved: received, proposed, delivered, decided, started, outcome. Rejected: the amount goes back at "decided".
@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize(("button", "number"), [*(("Approve", n) for n in (2, 4, 5, 6)), ("Reject", 4)])
def test_kill_9_leaves_no_amount_or_key_held_and_gives_none_back_early(new_site, when, button, number):
    site = limited(new_site, APPROVAL_BOT_LEASE_SECONDS=1.5)
    site.edit("python: tools.py:refund\n", "python: tools.py:refund\n    one_at_a_time: true\n    timeout: 1s\n")
    cycle_with_a_crash(site, f"{when} {number}", "Pay", call("pay", order="1", amount=700), button)
    until(lambda: not site.keys("line:*"))
    assert total_for(site, "1") == (700 if button == "Approve" else 0)
    assert [site.redis.client.hget(site.key(key), "open") for key in site.keys("total:*") if key.count(":") == 1] == [
        "0"
    ]


def test_the_line_moves_on_when_the_process_at_its_head_dies(new_site):
    site = limited(new_site, APPROVAL_BOT_LEASE_SECONDS=1.5).open()
    first, second = site.newcomer(), site.newcomer()
    site.write("open", "")
    first.ask(call("slow", gate="shut"))
    until(site.effects)
    second.ask(call("slow", gate="open"))
    site.bot.kill()
    site.start()
    assert (first.results()[0]["status"], second.results()[0]["status"]) == ("unknown", "ran")


@pytest.fixture(scope="module")
def strict(shared_site):
    site = limited(shared_site, APPROVAL_BOT_OPEN_REQUESTS=1000, APPROVAL_BOT_MESSAGES_PER_MINUTE=10_000)
    overall = "overall: {sum: args.amount, per: args.batch, within: 1d}"
    site.edit("per: args.payee, within: 1d}}", f"per: args.payee, within: 1d}}, {overall}}}")
    site.edit(
        "[{when: totals.today <= 500, do: log}, {do: ask}]",
        "[{when: totals.overall > 1500, do: deny}, {when: totals.today <= 500, do: log}, {do: ask}]",
    )
    return site.open(replicas=2)


def one_after_the_other(calls):
    counted, verdicts = [], {}
    for index, (payee, amount) in calls:
        if sum(each for _, each in counted) + amount > 1500:
            verdicts[index] = "denied"
        else:
            counted.append((payee, amount))
            verdicts[index] = "approved" if sum(each for to, each in counted if to == payee) <= 500 else "pending"
    return [verdicts[index] for index in sorted(verdicts)]


@settings(max_examples=40)
@given(
    st.lists(st.tuples(st.sampled_from("ab"), st.sampled_from([1, 200, 260, 490, 700, 1400])), min_size=3, max_size=6)
)
def test_calls_that_race_get_the_verdicts_of_some_order(strict, calls):
    batch = secrets.token_hex(4)

    def request(bot, payee, amount):
        headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": secrets.token_hex(4)}
        args = {"batch": batch, "payee": batch + payee, "amount": amount}
        return fetch(f"{bot.url}/v1/requests", {"action": "payout", "args": args}, headers).json["status"]

    verdicts = at_once(*(partial(request, strict.replicas[n % 2], *each) for n, each in enumerate(calls)))
    assert list(verdicts) in map(one_after_the_other, itertools.permutations(enumerate(calls)))
