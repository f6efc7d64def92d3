"""Rules, facts, edits, several people and clocks."""

import re

import pytest

from tests.support.model import call, raw_call
from tests.support.waiting import until

FLOW = """
    name: support
    instructions: You help with orders.
    reviewers:
      leads: [megan@contoso.com, diego@contoso.com]
      finance: [diego@contoso.com, adele@contoso.com, lee@contoso.com]
      manager: {python: tools.py}
    human_in_the_loop: {to: leads}
    tools:
      refund:
        python: tools.py
        facts: tools.py:order_facts
        approval:
          - {when: "args.amount > facts.total", do: deny, reason: More than the order.}
          - {when: "args.amount < 10", do: log}
          - {when: "args.amount > 500", stages: [{to: leads}, {to: finance, quorum: 2}], editable: [amount]}
          - {editable: [amount], remember: true, title: "Refund ${args.amount} to ${facts.customer}"}
      doubtful: {python: "tools.py:refund", approval: [{when: "args.order > args.amount"}, {do: allow}]}
      mistyped:
        python: tools.py:refund
        facts: tools.py:order_facts
        approval: [{when: "facts.total == '1000.00'"}, {do: allow}]
      watched: {python: "tools.py:refund", approval: [{when: "args.amount == 1234567890123456789"}, {do: allow}]}
      by_manager: {python: "tools.py:refund", approval: {to: manager}}
      unanimous: {python: "tools.py:refund", approval: {quorum: all}}
      pair: {python: "tools.py:refund", approval: {quorum: 2}}
      reminded: {python: "tools.py:refund", approval: {remind_every: 1s}}
      escalating: {python: "tools.py:refund", approval: {escalate: {after: 1s, to: nestor@contoso.com}}}
      expiring: {python: "tools.py:refund", approval: {expires_after: 2s}}
      pay:
        python: tools.py
        sensitive: [card_number]
        approval: {title: "Pay with ${args.card_number}", editable: [payee, speed, insured]}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    return shared_site(FLOW).open(replicas=2)


def refund(amount, tool="refund", order="1"):
    return call(tool, order=order, amount=amount)


def test_the_first_rule_that_matches_wins(site, alex):
    alex.ask([refund(5), refund(1001)])
    logged, denied = alex.results()
    assert (logged["status"], denied["reason"]) == ("ran", "More than the order.")
    assert site.effects(alex) == ["refund 1 5"]
    assert site.megan.cards_about(alex) == []


def test_facts_stand_apart_from_the_models_claims(site, alex):
    alex.ask(refund(80))
    text = site.megan.card(alex).text
    assert text.startswith("Refund 80 to Dana Swope")
    assert "Checked by the bot\nTotal\n1,000.00" in text


@pytest.mark.parametrize(
    ("proposed", "cause"),
    [
        (refund(5, order="missing"), "order_facts failed: LookupError: no such order"),
        (refund(5, "doubtful"), 'The condition "args.order > args.amount" could not be evaluated'),
        (refund(5, "mistyped"), "facts.total is a number, and '1000.00' is text"),
        (refund("500.000000000000000001"), "could not be evaluated"),
        (refund(12345678901234567891234, "watched"), "amount has more digits than a condition can compare"),
        (refund(5, "by_manager", "nobody"), "named no one"),
        (refund(5, "by_manager", "broken"), "must return e-mail addresses"),
    ],
)
def test_doubt_denies_and_says_why(site, alex, proposed, cause):
    alex.ask(proposed)
    [result] = alex.results()
    assert (result["status"], cause in result["reason"], site.effects(alex)) == ("denied", True, [])
    assert not re.search(r"Error|\.py|args\.|facts\.", alex.reads("Not done: "))


def test_an_edit_runs_as_edited_grants_nothing_and_is_in_the_models_history(site, alex):
    alex.ask(refund(100), refund(60))
    site.megan.approve(alex, **{"arg.amount": "40.10"})
    site.megan.reject(alex)
    edited, _ = alex.results()
    assert site.effects(alex) == ["refund 1 40.10"]
    assert "Megan Bowen changed amount." in edited["edited"]
    assert edited["approved_arguments"]["amount"] == 40.10


def test_an_amount_keeps_digits_that_a_float_would_lose(site, alex):
    alex.ask(raw_call("by_manager", '{"order": "1", "amount": 80.000000000000000001}'))
    site.diego.approve(alex)
    alex.results()
    assert site.effects(alex) == ["refund 1 80.000000000000000001"]


def test_a_bad_edit_decides_nothing_and_never_blocks_reject(site, alex):
    alex.ask(refund(100))
    card = site.megan.card(alex)
    causes = {"1,000": "two ways", "ten": "not a number", "": "cannot be empty", "2000": "More than the order"}
    for typed, cause in causes.items():
        answer = site.megan.click(card, "Approve", **{"arg.amount": typed})
        assert (answer.startswith("Nothing was decided"), cause in answer) == (True, True)
    site.megan.click(card, "Reject", **{"arg.amount": "ten"})
    assert alex.results()[0]["status"] == "rejected"


def test_an_edit_cannot_slip_under_a_stricter_rule(site, alex):
    alex.ask(refund(100))
    assert "Now: 2 of Finance" in site.megan.approve(alex, **{"arg.amount": "900"})
    site.adele.approve(alex)
    site.settle()
    assert site.effects(alex) == []
    site.lee.approve(alex)
    alex.results()
    assert site.effects(alex) == ["refund 1 900"]


def test_an_edit_cannot_escape_to_a_weaker_rule_and_voids_earlier_approvals(site, alex):
    alex.ask(refund(900))
    site.megan.approve(alex)
    assert "Megan Bowen approved an earlier version" in site.adele.approve(alex, **{"arg.amount": "5"})
    site.settle()
    assert site.effects(alex) == []
    site.megan.approve(alex)
    site.lee.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Adele Vance", "Megan Bowen", "Lee Gu"]
    assert site.effects(alex) == ["refund 1 5"]


def test_a_grant_does_not_reach_a_call_under_another_rule(site, alex):
    alex.ask(refund(20), refund(30), refund(900))
    site.megan.approve(alex)
    site.megan.reject(alex)
    alex.results()
    assert site.effects(alex) == ["refund 1 20", "refund 1 30"]


def test_stages_are_asked_in_turn_and_one_person_counts_once(site, alex):
    alex.ask(refund(900))
    diegos = site.diego.card(alex).as_it_is_now()
    site.settle()
    assert site.adele.cards_about(alex) == []
    site.diego.click(diegos, "Approve")
    assert "already approved" in site.diego.click(diegos, "Approve")
    text = site.adele.approve(alex)
    assert ("Diego Siciliani approved" in text, "Now: one of Finance" in text) == (True, True)
    site.lee.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Diego Siciliani", "Adele Vance", "Lee Gu"]


def test_one_rejection_rejects_a_quorum(site, alex):
    alex.ask(refund(80, "unanimous"))
    site.megan.approve(alex)
    site.diego.reject(alex)
    assert (alex.results()[0]["status"], site.effects(alex)) == ("rejected", [])


def test_a_quorum_that_the_requester_would_be_needed_for_is_denied(site):
    site.megan.ask(refund(80, "pair"))
    assert "It needs 2 more of leads, and 1 can be asked" in site.megan.results()[0]["reason"]


def test_a_function_names_the_reviewer(site, alex):
    alex.ask(refund(80, "by_manager"))
    site.diego.approve(alex)
    assert (alex.results()[0]["status"], site.megan.cards_about(alex)) == ("ran", [])


def test_reminders_go_to_those_who_can_still_decide(site, alex):
    alex.ask(refund(80, "reminded"))
    site.diego.reads(f"From {alex.name}.", count=2)
    site.megan.approve(alex)
    alex.results()
    site.settle()
    assert not site.redis.client.zscore(site.key("timers"), site.ledger(alex)[0]["key"][:16])


def test_escalation_adds_people_once_and_the_first_can_still_decide(site, alex):
    alex.ask(refund(80, "escalating"))
    run_id = site.nestor.card(alex).run_id
    site.megan.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Megan Bowen"]
    assert len([line for bot in site.bots for line in bot.events("escalated") if line["run"] == run_id]) == 1


def test_a_request_that_expires_does_not_run_and_a_late_click_says_so(site, alex):
    alex.ask(refund(80, "expiring"))
    card = site.megan.card(alex).as_it_is_now()
    assert "Expires" in card.text
    assert alex.results()[0]["status"] == "expired"
    assert "It expired" in site.megan.click(card, "Approve")
    assert (alex.has_read("expired"), site.effects(alex)) == (1, [])


def test_inputs_fit_their_types(site, alex):
    alex.ask(call("pay", payee="A", card_number="123456789"))
    kinds = {name: each["type"] for name, each in site.megan.card(alex).inputs.items()}
    assert [kinds[f"arg.{name}"] for name in ("payee", "speed", "insured")] == [
        "Input.Text",
        "Input.ChoiceSet",
        "Input.Toggle",
    ]
    assert "slow or fast" in site.megan.click(site.megan.card(alex), "Approve", **{"arg.speed": "warp"})
    site.megan.approve(alex, **{"arg.speed": "fast", "arg.insured": "true"})
    until(lambda: site.effects(alex) == ["pay A 123456789 fast True"])


def test_a_condition_tells_apart_two_ids_that_are_one_double(site, alex):
    alex.ask([refund(1234567890123456789, "watched"), refund(1234567890123456788, "watched")])
    site.megan.reject(alex)
    assert [result["status"] for result in alex.results()] == ["rejected", "ran"]


def test_a_reviewer_function_that_is_slower_than_a_click_does_not_block_the_decision(site, alex):
    alex.ask(refund(80, "by_manager", "slow"))
    site.diego.approve(alex)
    assert alex.results()[0]["status"] == "ran"


def test_an_edit_keeps_the_invisible_characters_that_were_left_in_place(site, alex):
    alex.ask(call("pay", payee="Thx \u2764\ufe0f 80\u00a0EUR", card_number="123456789"))
    shown = site.megan.card(alex).inputs["arg.payee"]["value"]
    site.megan.approve(alex, **{"arg.payee": shown.replace("Thx", "Thanks")})
    alex.results()
    assert site.effects(alex) == ["pay Thanks \u2764\ufe0f 80\u00a0EUR 123456789 slow False"]


def test_a_handed_off_flow_keeps_its_own_requesters_and_its_stages_take_the_default_quorum(new_site):
    site = new_site("{name: outer, instructions: You help., handoffs: {inner: {flow: inner.yaml, description: Pays.}}}")
    site.write(
        "inner.yaml",
        """
        name: inner
        instructions: You refund.
        requesters: nestor@contoso.com
        human_in_the_loop: {quorum: 2}
        tools:
          refund: {python: tools.py, approval: {stages: [{to: [megan@contoso.com, diego@contoso.com]}]}}
        """,
    )
    alex, hand_off = site.open().newcomer(), call("inner", task=site.model.script("Refund it", refund(80)))
    alex.ask(hand_off)
    assert "not among the people" in alex.results()[0]["reason"]
    site.nestor.ask(hand_off)
    assert "Now: 2 of" in site.megan.card(site.nestor).text
