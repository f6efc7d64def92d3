"""undo, do: review, and sensitive results."""

import json

import pytest

from tests.support.model import call
from tests.support.times import ahead, press, with_button
from tests.support.users import Room
from tests.support.waiting import until


def row_of(site, card):
    site.settle()
    (row,) = site.audit("--by", "call", "--run", card.run_id)
    return row


def test_an_undo_runs_at_its_time_with_its_calls_key_and_result(site, alex):
    alex.ask(call("grant", user="a", until=ahead(4)))
    card = site.megan.card(alex)
    assert "will be undone on" in card.text
    site.megan.approve(alex)
    alex.reads("Undone: Grant")
    grant, revoke = site.ledger(alex)
    assert revoke["undoes"] == {"idempotency_key": grant["key"], "result": {"id": 7}}
    assert revoke["key"] != grant["key"]
    until(lambda: "It has been undone" in card.text and not card.buttons)
    assert [row_of(site, card)[name] for name in ("status", "undo")] == ["ran", "done"]


@pytest.mark.parametrize("who", ["requester", "approver"])
def test_undo_now_brings_it_forward_and_cancel_does_not_remove_it(site, alex, who):
    alex.ask(call("grant", user="a", until=ahead(3600)))
    site.megan.approve(alex)
    alex.results()
    alex.say("cancel all")
    alex.reads("nothing open to cancel")
    if who == "requester":
        alex.say("status")
        press(alex, with_button(alex, "Undo now", "1 open request"), "Undo now")
    else:
        site.megan.click(with_button(site.megan, "Undo now", alex.name), "Undo now")
    alex.reads("Undone: ")
    assert site.effects(alex) == ["grant a", "revoke a"]


def test_an_undo_that_fails_is_stuck_and_is_tried_until_it_succeeds(site, alex):
    site.write("flaky.down", "")
    alex.ask(call("brief", user="flaky"))
    alex.reads("I keep trying")
    assert "directory is down" in site.output("requests", "list", "--stuck", "--json")
    (site.folder / "flaky.down").unlink()
    alex.reads("Undone: ")
    assert json.loads(site.output("requests", "list", "--stuck", "--json")) == []


def test_a_result_that_comes_after_its_undo_owes_it_again(site, alex):
    alex.ask(call("brief", user="slow", seconds=4))
    alex.reads("Undone: ", count=2)
    assert site.effects(alex) == ["revoke slow", "grant slow", "revoke slow"]


def test_a_deploy_without_the_undos_tool_says_so_and_drops_nothing(own_site):
    site, alex = own_site, own_site.newcomer()
    alex.ask(call("urgent", user=alex.email))
    card, whole = with_button(alex, "Undo now"), (site.folder / "flow.yaml").read_text()
    site.write("flow.yaml", "{name: desk, instructions: You help.}")
    assert "undos are owed to a tool" in site.restart().log
    assert "1 are owed to revoke" in site.run("doctor", ".", "--only", "store").stdout
    press(alex, card, "Undo now")
    alex.reads("I keep trying")
    site.write("flow.yaml", whole)
    site.restart()
    alex.reads("Undone: ")


def test_a_review_holds_nothing_up_and_is_not_its_requesters(site, alex):
    alex.ask(call("urgent", user="adele@contoso.com"))
    assert alex.results()[0]["status"] == "ran"
    card = with_button(site.megan, "Looks right", alex.name)
    assert row_of(site, card)["review"] == "not reviewed"
    assert not site.adele.cards_about(alex)
    alex.say(f"cancel {card.request_id}")
    assert "Reviewed" in site.megan.click(card, "Looks right")
    row = row_of(site, card)
    assert (row["review"], row["approved_by"], site.effects(alex)) == ("reviewed", [], ["grant adele@contoso.com"])


def test_a_flag_tells_the_requester_and_the_auditors_and_undoes_it(site, alex):
    alex.ask(call("urgent", user="lee@contoso.com"))
    card = with_button(site.adele, "Flag", alex.name)
    site.adele.click(card, "Flag", comment="No ticket")
    assert "No ticket" in alex.reads("Flagged: ")
    site.nestor.reads(f"{alex.name} asked for it")
    alex.reads("Undone: ")
    assert row_of(site, card)["review"] == "flagged"


def test_a_review_that_expires_is_not_reviewed(site, alex):
    alex.ask(call("unread", payee="A"))
    card = until(lambda: site.megan.cards_about((alex, "Not reviewed")))[0]
    assert card.buttons == {}


def test_a_call_that_nobody_could_review_is_denied(site):
    site.megan.ask(call("sampled", payee="A"))
    assert site.megan.results()[0]["status"] == "denied"


def test_only_a_sample_is_reviewed(site, alex):
    alex.ask([call("sampled", payee=f"{number}") for number in range(40)])
    alex.results()
    site.settle()
    assert len(site.effects(alex)) == 40
    assert 3 < len(site.megan.cards_about(alex)) < 37


@pytest.mark.parametrize("user", ["a", "bare", "raises"])
def test_a_sensitive_result_reaches_only_the_requesters_private_chat(site, alex, user):
    room = Room(site, f"19:{user}@thread.v2", [alex.install()])
    alex.ask(call("reset", user=user), chat=room.chat)
    room.reads("That is all")
    site.settle()
    stored = [site.redis.client.dump(site.key(key)) for key in site.keys("*")]
    elsewhere = [room.texts(), site.model.bodies[alex.asked], site.audit(), stored, site.bot.log]
    assert "hunter2" not in str(elsewhere)
    assert alex.has_read("Password: hunter2-is-new") == (user == "a")


def test_without_a_private_chat_it_does_not_start(site, alex):
    room = Room(site, "19:open@thread.v2", [alex])
    alex.ask(call("reset", user="a"), chat=room.chat)
    room.reads("Write to me in a private chat first")


def test_a_first_try_that_ends_after_the_undo_of_the_second_owes_it_again(site, alex):
    alex.ask(call("safe", user="twice", seconds=5))
    alex.reads("Undone: ", count=2)
    assert site.effects(alex) == ["grant twice", "revoke twice"] * 2


def test_a_later_messages_slow_tool_does_not_hold_up_an_undo(site, alex):
    alex.ask(call("urgent", user=alex.email))
    alex.results()
    alex.ask(call("slow", user="slow", seconds=5))
    press(alex, with_button(alex, "Undo now"), "Undo now")
    alex.results(2)
    assert site.effects(alex)[1:] == [f"revoke {alex.email}", "grant slow"]
