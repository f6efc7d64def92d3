"""`batch` and `wait_for_all`: many requests on one card, each decided on its own."""

import pytest

from tests.support.model import call
from tests.support.users import EmulatorUser, Room
from tests.support.waiting import until

CHANNEL = "19:leads@thread.tacv2"
FLOW = f"""
    name: support
    instructions: You help with orders.
    reviewers:
      leads: [megan@contoso.com, diego@contoso.com]
      desk: {{members: [adele@contoso.com, lee@contoso.com], channel: "{CHANNEL}"}}
    human_in_the_loop: {{to: leads, batch: true, title: "Refund ${{args.amount}} on ${{args.order}}"}}
    tools:
      refund:
        python: tools.py
        warnings: [{{when: args.amount > 1000, text: That is a lot.}}]
        approval: {{editable: [amount], remember: true}}
      eager: {{python: "tools.py:refund", approval: {{wait_for_all: false}}}}
      both:
        python: tools.py:refund
        approval: {{to: [adele@contoso.com, lee@contoso.com], quorum: 2, editable: [amount]}}
      single: {{python: "tools.py:refund", approval: {{to: nestor@contoso.com}}}}
      shared: {{python: "tools.py:refund", approval: {{to: desk}}}}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    return shared_site(FLOW, APPROVAL_BOT_OPEN_REQUESTS=100).open()


def refunds(count, tool="refund", **more):
    return [call(tool, order=f"N{number}", amount=number, **more) for number in range(1, count + 1)]


def checklists(reader, marker, rows):
    def found():
        lists = [card for card in reader.cards_about(marker) if "Approve all" in card.buttons]
        return sum(len(card.inputs) - 1 for card in lists) == rows and lists

    return until(found, about=lambda: [card.text for card in reader.cards_about(marker)])


def ticks(card, *numbers):
    return {name: "true" for name, each in card.inputs.items() if each.get("title") in map(str, numbers)}


def test_fifty_requests_are_one_card_and_one_click_and_each_is_on_record(site, alex):
    alex.ask(refunds(50))
    [card] = checklists(site.megan, alex, 50)
    [other] = checklists(site.diego, alex, 50)
    assert list(card.buttons) == ["Approve all", "Approve selected", "Reject selected"]
    assert not any(each.get("value") for each in card.inputs.values())
    assert "Order: N50\nAmount: 50\nReason: Goodwill" in card.text
    shown = card.as_it_is_now()
    assert "Nothing is ticked" in site.megan.click(shown, "Approve selected")
    assert "50 did not count" in site.lee.click(shown, "Approve all")
    assert site.megan.click(shown, "Approve all", comment="Checked") == "You approved 50 requests."
    assert "Already approved" in site.megan.click(shown, "Approve all")
    assert [result["status"] for result in alex.results()] == ["ran"] * 50
    site.settle()
    assert (len(site.effects(alex)), card.buttons, other.buttons, site.keys("checklist:*")) == (50, {}, {}, [])
    run = site.ledger(alex)[0]["key"][:16]
    decided = [e for e in site.audit() if e["event"] == "decided" and e["run"] == run]
    assert len({entry["digest"] for entry in decided}) == 50
    assert {(entry["checklist"], entry["comment"], entry.get("remember")) for entry in decided} == {
        (True, "Checked", None)
    }


def test_a_request_with_a_warning_has_its_own_card_and_a_checklist_cannot_decide_it(site, alex):
    alex.ask([*refunds(2), call("refund", order="Big", amount=5000)])
    [card], own = checklists(site.megan, alex, 2), site.megan.card((alex, "⚠ That is a lot."))
    forged = f"pick.{own.request_id}.{own.buttons['Approve']['data']['digest'][:12]}.0"
    assert "1 did not count" in site.megan.click(card, "Approve selected", **{forged: "true"})


def test_without_waiting_for_all_the_approved_are_paid_and_only_the_readers_own_list_is_redrawn(site, alex):
    alex.ask(refunds(4, "eager"))
    [card], [other] = checklists(site.megan, alex, 4), checklists(site.diego, alex, 4)
    untouched = other.activity
    site.megan.click(card, "Approve selected", **ticks(card, 1, 2, 4))
    assert alex.reads("Done: ").count("Done: ") == 3
    site.settle()
    assert (site.effects(alex), len(site.model.bodies[alex.asked])) == (
        ["refund N1 1", "refund N2 2", "refund N4 4"],
        1,
    )
    assert (len(card.inputs), other.activity) == (2, untouched)
    answer = site.diego.click(other, "Reject selected", **ticks(other, 2, 3))
    assert answer.startswith("You rejected 1 request.\n1 did not count:\n• Refund 2 on N2: Already approved by Megan")
    assert [result["status"] for result in alex.results()] == ["ran", "ran", "rejected", "ran"]


def test_a_row_that_has_changed_does_not_count_and_gets_a_new_card(site, alex):
    alex.ask(refunds(2, "both"))
    shown = checklists(site.adele, alex, 2)[0].as_it_is_now()
    site.lee.click(card := checklists(site.lee, alex, 2)[0], "Reject selected", **ticks(card, 2))
    first = next(iter(shown.inputs)).split(".")[1]
    site.nestor.say(f"pending {first}")
    site.nestor.reads("No request with that ID")
    site.lee.say(f"pending {first}")
    site.lee.approve(alex, **{"arg.amount": "9"})
    assert "has changed since" in site.adele.click(shown, "Approve all")
    site.adele.approve((alex, "Refund 9"))
    alex.results()
    assert site.effects(alex) == ["refund N1 9"]


def test_pending_lists_the_requests_of_many_messages_and_a_list_that_is_too_big_is_split(site):
    askers = [site.newcomer() for _ in range(6)]
    for asker in askers:
        asker.ask(call("single", order="P", amount=1, reason="word " * 2000))
        site.nestor.card(asker)
    site.nestor.say("pending")
    lists = checklists(site.nestor, "wait for you", 6)
    assert len(lists) == 2
    for card in lists:
        site.nestor.click(card, "Approve all")
    assert [asker.results()[0]["status"] for asker in askers] == ["ran"] * 6


def test_in_a_channel_the_list_is_left_alone_until_nothing_on_it_waits(site, alex):
    channel = Room(site, CHANNEL, [site.adele, site.lee])
    alex.ask(refunds(2, "shared"))
    [card] = checklists(channel, alex, 2)
    shown = card.as_it_is_now()
    site.adele.click(card, "Approve selected", **ticks(card, 1))
    site.settle()
    assert (card.activity, len(card.mentioned)) == (shown.activity, 2)
    site.lee.click(card, "Reject selected", **ticks(card, 2))
    until(lambda: not card.buttons)
    assert ("Adele Vance approved" in card.text, "Lee Gu rejected" in card.text) == (True, True)


def test_in_the_emulator_its_user_gets_a_list_for_each_reviewer_whom_they_play(new_site):
    site = new_site(FLOW)
    site.start(mode="dev")
    you = site.newcomer(EmulatorUser)
    you.ask(refunds(2, "both"))
    for address in "adele@", "lee@":
        you.click(checklists(you, f"For {address}", 2)[0], "Approve all")
    assert [result["status"] for result in you.results()] == ["ran", "ran"]
