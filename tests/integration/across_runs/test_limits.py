"""Limits that hold across runs, people and two replicas."""

import json
import secrets
from decimal import Decimal
from functools import partial

import pytest

from tests.support.limits import KEY, all_ask, limited, total_for
from tests.support.model import LAST_WORD, call
from tests.support.servers import at_once, fetch
from tests.support.waiting import until


@pytest.fixture(scope="module")
def site(shared_site):
    return limited(shared_site).open(replicas=2)


@pytest.fixture
def order():
    return secrets.token_hex(4)


def paid(site, order):
    return [Decimal(effect.split()[2]) for effect in site.effects() if effect.split()[1] == order]


def test_of_twenty_small_refunds_at_once_one_runs_unasked(site, order):
    all_ask(site, [call("refund", order=order, amount=9)] * 20)
    site.megan.cards(order, 19)
    site.settle()
    assert paid(site, order) == [9]


def test_two_approved_refunds_cannot_both_spend_one_order(site, order):
    people = all_ask(site, [call("refund", order=order, amount=100)] * 2)
    cards = [site.megan.card(each).as_it_is_now() for each in people]
    at_once(*(partial(site.megan.click, card, "Approve", bot) for card, bot in zip(cards, site.replicas, strict=True)))
    assert sorted(each.results()[0]["status"] for each in people) == ["denied", "ran"]
    assert paid(site, order) == [100]


def test_six_payments_under_the_limit_at_once_pay_one_and_ask_about_five(site, order):
    all_ask(site, [call("pay", order=spelling, amount=490) for spelling in [order, order.upper(), f"{order} "] * 2])
    cards = until(lambda: len(found := [m for m in site.megan.messages() if order in m.text.lower()]) == 5 and found)
    site.settle()
    assert len([effect for effect in site.effects() if order in effect.lower()]) == 1
    assert all(any(f"Today, in all\n{total}" in card.text for card in cards) for total in (980, 1470, 1960, 2450, 2940))


def test_calls_of_one_turn_count_each_other(site, alex, order):
    alex.ask([call("pay", order=order, amount=amount) for amount in (300, 250)])
    assert "Today, in all\n550" in site.megan.card(alex).text


def test_what_is_rejected_or_cancelled_is_given_back_and_an_edit_counts_as_edited(site, order):
    edited, cancelled = all_ask(site, [call("pay", order=order, amount=amount) for amount in (700, 800)])
    site.megan.cards(order, 2)
    assert total_for(site, order) == 1500
    cancelled.say("cancel")
    cancelled.reads("ancelled")
    site.megan.approve(edited, **{"arg.amount": "650.50"})
    edited.results()
    assert total_for(site, order) == 650.5


def test_a_negative_amount_makes_no_room(site, alex, order):
    alex.ask(call("pay", order=order, amount=-5000))
    alex.results()
    assert total_for(site, order) == 0


def test_the_audit_has_the_rule_its_condition_and_the_totals(site, alex, order):
    alex.ask(call("pay", order=order, amount=20))
    alex.results()
    site.settle()
    (entry,) = [entry for entry in site.audit() if entry["event"] == "proposed" and order in json.dumps(entry)]
    assert (entry["rule_name"], entry["condition"], entry["totals"]) == ("Small", "totals.today <= 500", {"today": 20})


def test_api_callers_share_a_total_and_a_missing_value_is_denied(site, order):
    def request(bot=site.bot, **args):
        headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": secrets.token_hex(4)}
        return fetch(f"{bot.url}/v1/requests", {"action": "payout", "args": args}, headers).json

    answers = at_once(*(partial(request, bot, payee=order, amount=490) for bot in site.replicas * 2))
    assert sorted(answer["status"] for answer in answers) == ["approved", "pending", "pending", "pending"]
    for args, cause in [({"amount": 5}, "args.payee"), ({"payee": order, "amount": "5"}, "args.amount")]:
        answer = request(**args)
        assert answer["status"] == "denied"
        assert cause in json.dumps(answer)


def test_no_key_holds_a_sensitive_value(site, alex):
    number = "4111111111111111"
    alex.ask(call("card", payee="A", card_number=number), call("card", payee="B", card_number=number))
    assert [result["status"] for result in alex.results()] == ["ran", "denied"]
    shared = [site.key(key) for key in site.keys("total*")]
    assert shared
    assert number not in str(site.keys()) + str(
        [site.redis.client.execute_command("DUMP", key, NEVER_DECODE=True) for key in shared]
    )


def test_waiting_calls_start_in_order_and_block_no_other_key(site, order):
    _, *waiting = people = [site.newcomer() for _ in range(4)]
    for count, each in enumerate(people, start=1):
        each.ask(call("gated", gate=order), via=site.replicas[count % 2])
        until(lambda n=count: [site.redis.client.llen(site.key(key)) for key in site.keys("line:*")] == [n])
    site.write(f"other-{order}", "")
    (other := site.newcomer()).ask(call("gated", gate=f"other-{order}"))
    assert other.results()[0]["status"] == "ran"
    until(lambda: len(site.keys("lane:*")) == 1)  # Only the call that runs has a job.
    assert not any(each.has_read(LAST_WORD) or site.effects(each) for each in waiting)
    site.write(order, "")
    waiting[-1].results()
    assert [entry["requester"] for entry in site.ledger() if entry["what"] == order] == [each.name for each in people]


def test_a_call_that_timed_out_keeps_its_key_until_its_tool_has_ended(site, alex, order):
    alex.ask(call("slow", gate=order))
    assert alex.results()[0]["status"] == "unknown"
    assert site.keys("line:*")
    site.write(order, "")
    alex.reads("Done: ")
    until(lambda: not site.keys("line:*"))


def test_totals_survive_a_deploy_and_leave_nothing_after_their_window(new_site, order):
    site = limited(new_site).open()
    alex = site.newcomer()
    alex.ask(call("brief", order=order, amount=1), call("brief", order=order, amount=2))
    assert [result["status"] for result in alex.results()] == ["ran", "denied"]
    until(lambda: site.restart() and not site.keys("total*"))

    alex.ask(call("pay", order=order, amount=400))
    alex.results(2)
    site.edit("totals.today <= 500", "totals.today <= 450")
    site.restart()
    assert total_for(site, order) == 400


def test_renaming_a_total_is_logged_and_takes_no_stage_from_a_waiting_request(new_site):
    stages = "[{to: megan@contoso.com}, {to: diego@contoso.com, when: totals.today > 100}]"
    tool = "python: tools.py, totals: {today: {sum: args.amount, within: 1d}}"
    site = new_site(f"name: a\ninstructions: b\ntools: {{refund: {{{tool}, approval: {{stages: {stages}}}}}}}").open()
    first, _ = site.paused()
    site.megan.approve(first)
    first.results()
    second, _ = site.paused()
    site.megan.approve(second)
    site.diego.card(second)
    site.edit("today", "daily")
    site.restart()
    site.settle()
    assert [event["total"] for event in site.bot.events("total starts empty")] == ["refund.daily"]
    assert site.effects(second) == []
    site.diego.approve(second)
    assert second.results()[0]["status"] == "ran"


def test_a_hand_off_that_was_entered_keeps_counting_after_a_cancel_and_a_move_of_its_file(new_site):
    rules = "totals: {n: {within: 1d}}, approval: [{when: totals.n > 1, do: deny}, {do: log}]"
    site = new_site(f"name: a\ninstructions: b\nhandoffs: {{other: {{flow: other.yaml, description: c, {rules}}}}}")
    other = "name: o\ninstructions: b\ntools: {refund: {python: tools.py, approval: {to: megan@contoso.com}}}"
    site.write("other.yaml", other)
    alex = site.open().newcomer()
    alex.ask(call("other", task=site.model.script("Refund it", call("refund", order="1", amount=80))))
    site.megan.card(alex)
    alex.say("cancel")
    alex.reads("ancelled")
    site.write("moved.yaml", other)
    site.edit("other.yaml", "moved.yaml")
    site.restart()
    alex.ask(call("other", task="Again"))
    assert alex.results()[0]["status"] == "denied"
