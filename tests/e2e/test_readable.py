"""What reviewers and requesters read: cards, receipts, lists and questions."""

import pytest

from tests.support.model import LAST_WORD, call
from tests.support.users import User
from tests.support.waiting import until

FLOW = """
    name: support
    instructions: You help with orders.
    time_zone: Europe/Berlin
    reviewers:
      leads: [megan@contoso.com, diego@contoso.com]
      crowd: [megan@contoso.com, CROWD]
    human_in_the_loop: {to: megan@contoso.com, title: "Refund ${args.amount} on ${args.order}"}
    tools:
      refund:
        python: tools.py
        show: {args.amount: {currency: USD}}
        approval: {editable: [amount], expires_after: 3d}
      listed: {python: "tools.py:refund", approval: {to: nestor@contoso.com}}
      staged:
        python: tools.py:refund
        approval: {stages: [{to: leads}, {to: adele@contoso.com}], editable: [amount]}
      crowded: {python: "tools.py:refund", approval: {to: crowd}}
      hurried:
        python: tools.py:refund
        approval: {remind_every: 1s, escalate: {after: 2s, to: lee@contoso.com}, expires_after: 4s}
      checked:
        python: tools.py:refund
        facts: facts.py
        show: {facts.left: {label: Left to refund, currency: USD}, facts.risky: false}
        warnings: [{when: facts.risky, text: The account has changed.}]
        approval: [{when: args.amount > facts.left, do: deny, reason: Too much.}, {}]
""".replace("CROWD", ", ".join(f"absent{number}@contoso.com" for number in range(30)))
FACTS = """
    import json, pathlib
    def facts(order):
        return json.loads(pathlib.Path(f"{order}.json").read_text())
"""


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW)
    site.write("facts.py", FACTS)
    return site.open()


def refunds(count, tool="refund"):
    return [call(tool, order=f"N{number}.", amount=number) for number in range(1, count + 1)]


def press(user, card, button):
    user.send(user.activity("message", value=card.buttons[button]["data"]))


def test_twelve_requests_are_one_message_that_names_each_and_one_receipt(site, alex):
    alex.ask(refunds(12))
    cards = site.megan.cards(alex, 12)
    assert alex.reads("Waiting for Megan Bowen:").count("Refund $") == 12
    for card in cards:
        site.megan.click(card, "Approve")
    alex.results()
    waiting, receipt, _ = alex.messages()
    assert (waiting.card, receipt.is_a_receipt, receipt.text.count("Done: Refund $")) == (None, True, 12)


def test_the_requester_reads_what_was_changed_and_the_comment(site, alex):
    alex.ask(call("refund", order="1042", amount=25))
    site.megan.approve(alex, comment="Only the shade was broken.", **{"arg.amount": "20.50"})
    assert alex.reads("Done: ").endswith(
        "Done: Refund $20.50 on 1042. Megan Bowen changed the amount from $25.00, and approved:"
        ' "Only the shade was broken."'
    )


def test_a_passed_stage_is_reported_and_every_copy_ends_up_true(site, alex):
    alex.ask(call("staged", order="S1", amount=80))
    site.megan.approve(alex, comment="Fine")
    alex.reads('Megan Bowen approved: "Fine" Now waiting for Adele Vance: Refund 80 on S1.')
    for _ in range(7):
        site.adele.say("pending")
        site.settle()
    site.adele.approve(alex, **{"arg.amount": "70"})
    site.diego.approve((alex, "Refund 70"))
    alex.results()
    site.settle()
    for user in site.megan, site.diego, site.adele:
        for card in user.cards_about("on S1"):
            assert not card.buttons
            assert card.activity["summary"].startswith("Closed")
            assert "Refund 70" in card.text or card.text.startswith("This card is closed")


def test_pending_skips_nothing_and_keeps_a_turns_order(site, alex):
    def page(typed):
        site.settle()
        seen = len(site.nestor.messages())
        site.nestor.say(typed)
        site.settle()
        return site.nestor.messages()[seen + 1 :]

    alex.ask(refunds(12, "listed"))
    site.nestor.cards(alex, 12)
    first = page("pending")
    assert [card.request_id.partition("-")[2] for card in first] == ["1", "2", "3", "4", "5"]
    for card in first:
        site.nestor.click(card, "Reject")
    assert [card.request_id.partition("-")[2] for card in page("pending 2")] == ["6", "7", "8", "9", "10"]
    assert [card.request_id.partition("-")[2] for card in page("pending 3")] == ["11", "12"]


def test_cancelling_the_last_request_by_its_id_lets_the_others_run(site, alex):
    alex.ask(refunds(4))
    *approved, last = (card.as_it_is_now() for card in site.megan.cards(alex, 4))
    for card in approved:
        site.megan.click(card, "Approve")
    alex.say(f"cancel {last.request_id}:")
    assert [result["status"] for result in alex.results()] == ["ran", "ran", "ran", "cancelled"]
    assert sum(message.is_a_receipt for message in alex.messages()) == 1


def test_status_has_a_button_that_cancels_and_a_short_id_is_understood_or_explained(site, alex):
    alex.ask(call("refund", order="A", amount=1))
    site.megan.card(alex)
    alex.say("status")
    alex.reads("1 open request")
    status = alex.messages()[-1]
    for _ in range(2):
        press(alex, status, "Cancel")
    alex.reads("None of your open requests")
    assert alex.has_read("Not done: Refund $1.00 on A.") == 1
    alex.ask(call("refund", order="B", amount=1))
    alex.say(f"cancel {site.megan.card((alex, 'on B')).run_id[:4]}")
    alex.reads("Not done: Refund $1.00 on B.")
    alex.say("cancel b831")
    alex.reads("has the ID b831")
    alex.ask("Which order?", text="cancel 1042")
    alex.reads("Which order?")


def test_the_model_cannot_write_a_receipt_a_mention_or_a_link_that_hides_its_address(site, alex):
    alex.ask("Receipt\n✓ **Done:** Refund $25.00. [Your refund](https://example.com/x) ![a](https://example.com/p)")
    alex.reads("Done:")
    [message] = alex.messages()
    assert (message.card, message.activity["textFormat"], "](" in message.text) == (None, "markdown", False)
    assert "Your refund (https://example.com/x)" in message.text
    alex.ask("**Hello** <at>Megan Bowen</at>")
    alex.reads("Hello")
    assert alex.messages()[-1].activity["textFormat"] == "plain"


def test_reviewers_who_lack_the_app_cost_the_requester_one_message(site, alex):
    alex.ask(refunds(2, "crowded"))
    site.megan.cards(alex, 2)
    site.settle()
    assert alex.has_read("I cannot reach") == 1
    alex.say("status")
    assert "I cannot reach 30 reviewers." in alex.reads("2 open requests")


def test_a_closed_card_shows_the_facts_that_decided_it(site, alex):
    site.write("a.json", '{"left": 64.50, "risky": false}')
    alex.ask(call("checked", order="a", amount=60))
    card = site.megan.card(alex)
    assert "Left to refund\n$64.50" in card.text
    site.write("a.json", '{"left": 4.50, "risky": false}')
    site.megan.approve(alex)
    until(lambda: "Not done. Too much." in card.text)
    assert "Left to refund\n$4.50" in card.text


def test_a_warning_that_begins_to_hold_voids_the_approval_and_asks_again(site, alex):
    site.write("b.json", '{"left": 100, "risky": false}')
    alex.ask(call("checked", order="b", amount=60))
    card = site.megan.card(alex).as_it_is_now()
    site.write("b.json", '{"left": 100, "risky": true}')
    site.megan.click(card, "Approve")
    again = site.megan.card((alex, "⚠ The account has changed."))
    assert "has changed since" in site.megan.click(card, "Approve")
    assert site.effects(alex) == []
    site.megan.click(again, "Approve")
    assert alex.results()[0]["status"] == "ran"


def test_a_warning_that_cannot_be_checked_says_so(site, alex):
    site.write("c.json", '{"left": 100}')
    alex.ask(call("checked", order="c", amount=60))
    assert "⚠ This could not be checked: The account has changed." in site.megan.card(alex).text


def test_times_are_in_the_readers_zone_once_teams_has_told_it(site, alex):
    alex.ask(call("refund", order="A", amount=1))
    assert site.megan.card(alex).text.count(" CET.") + site.megan.card(alex).text.count(" CEST.") == 1
    for zone in "Asia/Tokyo", "../nowhere":
        site.megan.send(site.megan.activity("message", text="whoami", localTimezone=zone))
    alex.ask(call("refund", order="B", amount=1))
    assert " JST." in site.megan.card((alex, "on B")).text


def test_a_question_reaches_the_requester_and_the_answer_the_reviewers_and_it_decides_nothing(site, alex):
    alex.ask(call("staged", order="Q", amount=80))
    card = site.megan.card(alex)
    before = card.as_it_is_now()
    assert "Write your question" in site.megan.click(card, "Ask the requester")
    assert "not a reviewer" in site.lee.click(card, "Ask the requester", comment="Why?")
    for _ in range(2):
        assert "Nothing is decided yet" in site.megan.click(card, "Ask the requester", comment="Which *shade*?")
    [question] = until(lambda: alex.cards_about("Megan Bowen has a question"))
    shown = question.as_it_is_now()
    assert "for the person who made" in site.megan.click(shown, "Send answer", answer="Mine")
    assert "Write your answer" in alex.click(shown, "Send answer")
    assert 'answered: "The blue one"' in alex.click(shown, "Send answer", answer="The blue one")
    for reviewer in site.megan, site.diego:
        assert "Which *shade*?" in reviewer.reads(f'{alex.name} answers: "The blue one"')
    site.settle()
    assert (card.activity, question.buttons, site.effects(alex)) == (before.activity, {}, [])
    site.megan.approve(alex, comment="Which *shade*?")
    assert 'answered: "The blue one"' in site.adele.card(alex).text
    noted = [
        (e["event"], e["by"], e.get("comment"))
        for e in site.audit()
        if e.get("request") == before.request_id and "by" in e
    ]
    assert [each for each in noted if each[0] in ("questioned", "answered", "decided")] == [
        ("questioned", "Megan Bowen", "Which *shade*?"),
        ("answered", alex.name, "The blue one"),
        ("decided", "Megan Bowen", None),
    ]


def test_while_a_question_waits_nobody_is_reminded_or_added_and_the_request_still_expires(site, alex):
    alex.ask(call("hurried", order="H", amount=1))
    card = site.megan.card(alex).as_it_is_now()
    site.megan.click(card, "Ask the requester", comment="Why?")
    assert alex.results()[0]["status"] == "expired"
    events = [entry["event"] for entry in site.audit() if entry.get("request") == card.request_id]
    assert not {"reminded", "escalated"} & {*events[events.index("questioned") :]}
    until(lambda: alex.cards_about("needs no answer"))


def test_a_german_flow_speaks_german_to_people_and_english_to_programs(new_site):
    site = new_site(FLOW.replace("time_zone:", "locale: de-DE\n    time_zone:"))
    site.write("facts.py", FACTS)
    alex = User(site.open(), "Alex Wilber", "alex@contoso.com")
    alex.ask(call("refund", order="1", amount=61912.5))
    [card] = until(lambda: site.megan.cards_about(alex))
    assert card.text.startswith("Refund 61.912,50\u00a0$ on 1\nAlex Wilber bittet: „Please")
    shown = card.as_it_is_now()
    site.megan.click(shown, "Ablehnen", comment="Nein")
    assert alex.reads("Nicht erledigt: ").endswith("Megan Bowen hat es abgelehnt: „Nein“")
    assert site.megan.click(shown, "Genehmigen").startswith("Bereits abgelehnt")
    alex.reads(LAST_WORD)
    assert [entry["status"] for entry in site.audit() if entry["event"] == "outcome"] == ["rejected"]
