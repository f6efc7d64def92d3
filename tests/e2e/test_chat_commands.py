"""The commands that never reach the model, and each person's limits."""

import pytest

from tests.support.model import LAST_WORD, call
from tests.support.users import Room

FLOW = """
    name: support
    instructions: You help with orders.
    default_approval: ask
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      refund: {python: tools.py}
      for_diego: {python: "tools.py:refund", approval: {to: diego@contoso.com}}
      for_lee: {python: "tools.py:refund", approval: {to: lee@contoso.com}}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    return shared_site(FLOW, APPROVAL_BOT_MESSAGES_PER_MINUTE=30, APPROVAL_BOT_OPEN_REQUESTS=200).open()


def refund(order="1", tool="refund"):
    return call(tool, order=order, amount=80)


@pytest.mark.parametrize(
    ("typed", "answer"),
    [
        ("help", "Tell me what you need"),
        ("/Pending", "Nothing waits for you."),
        (" status ", "You have no open requests."),
        ("cancel", "You have nothing open to cancel."),
        ("whoami", "@contoso.com\nObject ID: "),
    ],
)
def test_a_command_never_reaches_the_model(site, alex, typed, answer):
    alex.say(typed)
    alex.reads(answer)
    assert typed.strip() not in site.model.bodies


def test_a_sentence_that_starts_with_a_command_is_for_the_model(site, alex):
    alex.ask("Which one?", text="cancel my order")
    assert alex.reads("Which one?")


def test_pending_pages_through_200_requests_with_live_buttons_and_one_more_is_refused(site, alex):
    for batch in range(4):
        alex.ask([refund(f"{batch}-{number}", "for_diego") for number in range(50)])
    site.diego.cards(alex, 200)
    alex.ask(refund("one too many"))
    assert "Too many of your requests are open" in alex.results()[0]["reason"]
    site.settle()
    before = len(site.diego.messages())

    site.diego.say("pending")

    site.diego.cards(alex, 205)
    heading, *cards = site.diego.messages()[before:]
    assert (heading.text, len(cards)) == ("200 waiting for you\nHere are the oldest 5.", 5)
    assert "Diego Siciliani approved" in site.diego.click(cards[0], "Approve")
    site.diego.send(site.diego.activity("message", value=heading.buttons["pending 2"]["data"]))
    site.diego.reads("199 waiting for you\nHere are the next 5.")
    site.nestor.say("pending")
    site.nestor.reads("Nothing waits for you.")


def test_in_a_shared_chat_nobody_sees_requests_that_are_not_from_there(site, alex):
    alex.ask(refund("in private", "for_lee"))
    site.lee.card(alex)
    room = Room(site, "19:everyone@thread.v2", [alex, site.lee])
    site.lee.say("pending", room.chat)
    alex.say("status", room.chat)
    site.lee.cards(alex, 2)
    site.settle()
    assert sorted(room.texts()) == ["I have answered in our private chat.", "You have no open requests from this chat."]


def test_cancel_lists_several_runs_and_then_withdraws_one_of_ones_own(site, alex):
    alex.ask(refund("A"))
    alex.ask(refund("B"))
    first, second = (card.as_it_is_now() for card in site.megan.cards(alex, 2))
    alex.say("status")
    assert "Refund (Order: B, Amount: 80, Reason: Goodwill)\nNow: Megan Bowen." in alex.reads(second.request_id)
    alex.say("cancel")
    assert first.run_id in alex.reads("Which one should I cancel?")
    other = site.newcomer()
    other.say(f"cancel {first.run_id}")
    other.reads("None of your open requests has the ID")

    alex.say(f"cancel {first.run_id}")

    assert f"{alex.name} cancelled it." in alex.reads("Not done: Refund")
    assert "cancelled it" in site.megan.click(first, "Approve")
    site.megan.click(second, "Approve")
    alex.results()
    assert site.effects(alex) == ["refund B 80"]


def test_reset_forgets_the_conversation(site, alex):
    first = alex.ask()
    alex.say("reset")
    alex.ask()
    alex.results(2)
    assert first not in str(site.model.bodies[alex.asked])


def test_history_is_bounded_and_messages_are_answered_in_order(site, alex):
    texts = [alex.ask(f"Answer {number}.") for number in range(25)]
    alex.reads("Answer 24.")
    assert alex.texts() == [f"Answer {number}." for number in range(25)]
    asked = [each["content"] for each in site.model.bodies[alex.asked][0]["messages"] if each["role"] == "user"]
    assert asked == texts[-21:]


def test_past_the_limit_of_messages_a_minute_the_rest_are_refused(site, alex):
    for _ in range(33):
        alex.ask()
    alex.reads("more than 30 messages in a minute")
    site.settle()
    assert alex.has_read(LAST_WORD) == 30


def test_more_calls_in_a_turn_than_the_limit_run_nothing(site, alex):
    alex.ask([refund(str(number)) for number in range(51)])
    alex.reads("more than 50 actions")
    assert site.megan.cards_about(alex) == []


def test_only_the_flows_requesters_may_chat(new_site):
    site = new_site(FLOW + "    requesters: [Asker1@contoso.com]\n").open()
    allowed, refused = site.newcomer(), site.newcomer()
    allowed.ask()
    refused.ask()
    allowed.reads(LAST_WORD)
    refused.reads("You are not among the people who may use this bot")
    assert refused.asked not in site.model.bodies
