"""not_before and not_after."""

import time
from datetime import datetime

import pytest

from tests.support.mcp_agents import PythonAgent
from tests.support.model import call
from tests.support.servers import at_once
from tests.support.times import ahead, press, with_button
from tests.support.waiting import until


def test_it_leaves_its_turn_and_runs_at_its_time(site, alex):
    alex.ask(call("pay", payee="A", on=(on := ahead(4))), call("now", payee="B"))
    assert "It runs on" in site.megan.card(alex).text
    site.megan.approve(alex)
    assert [each["status"] for each in alex.results()] == ["scheduled", "ran"]
    assert "Megan Bowen approved" in alex.reads("Scheduled: ")
    alex.reads("Done: Pay")
    assert site.effects(alex) == ["pay B", "pay A"]
    assert site.ledger(alex)[1]["at"] >= datetime.fromisoformat(on).timestamp()
    until(lambda: "Done." in site.megan.cards_about(alex)[0].text)


def test_a_wait_counts_from_the_approval(site, alex):
    alex.ask(call("cool", payee="A"))
    site.megan.card(alex)
    time.sleep(1)
    before = time.time()
    site.megan.approve(alex)
    alex.reads("Done: ")
    assert site.ledger(alex)[0]["at"] >= before + 1


def test_it_counts_as_waiting_until_its_requester_or_an_approver_stops_it(site, alex):
    small = call("pay", payee="small", on=(on := ahead(3600)))
    alex.ask(small, small, call("pay", payee="A", on=on), call("pay", payee="B", on=on))
    site.megan.approve(alex)
    assert [each["status"] for each in alex.results()] == ["scheduled", "duplicate", "scheduled", "denied"]
    alex.say("status")
    assert "It runs on" in alex.reads("2 open requests")
    card = with_button(site.megan, "Stop it", alex.name)
    assert "still open" in site.run("audit", "erase", "--run", card.run_id, "--yes").stderr
    assert "Only its requester" in site.diego.click(card, "Stop it")
    assert "It is stopped" in site.megan.click(card, "Stop it")
    alex.reads("Megan Bowen cancelled it")
    press(alex, with_button(alex, "Stop it", "Scheduled: Pay (Payee: small"), "Stop it")
    alex.reads(f"{alex.name} cancelled it")
    site.settle()
    assert site.effects(alex) == []
    assert site.redis.client.ttl(site.key(f"run:{card.run_id}")) > 0


def test_a_fact_that_changes_before_its_time_asks_again(site, alex):
    alex.ask(call("pay", payee=f"{alex.email}", on=ahead(3)))
    site.megan.approve(alex)
    site.write(alex.email, "DE99")
    site.megan.card((alex, "DE99"))
    assert site.effects(alex) == []
    site.megan.approve((alex, "DE99"))
    alex.reads("Done: ")


@pytest.mark.parametrize(
    ("on", "by", "said"),
    [
        ("next Tuesday", 60, "not a date or a time"),
        (None, None, "not a date or a time"),
        (400 * 86400, 401 * 86400, "more than a year ahead"),
        (120, 60, "end before it begins"),
        (None, -60, "has passed"),
    ],
)
def test_a_bad_time_denies_the_call_and_says_why(site, alex, on, by, said):
    on, by = (ahead(each) if isinstance(each, int) else each for each in (on, by))
    alex.ask(call("window", payee="A", on=on, by=by))
    assert alex.results()[0]["status"] == "denied"
    alex.reads(said)


def test_one_that_is_not_approved_in_time_does_not_run(site, alex):
    alex.ask(call("window", payee="A", by=ahead(2)))
    card = site.megan.card(alex).as_it_is_now()
    assert alex.results()[0]["status"] == "expired"
    assert "has passed" in site.megan.click(card, "Approve")


def test_stop_it_and_the_due_time_give_one_outcome(site):
    people, due = [site.newcomer() for _ in range(10)], time.time() + 4
    for each in people:
        each.ask(call("pay", payee="small", on=ahead(due - time.time())))
    cards = [with_button(each, "Stop it") for each in people]

    def stop(number):
        time.sleep(max(due + 0.04 * number - time.time(), 0))
        press(people[number], cards[number], "Stop it")

    at_once(*(lambda number=number: stop(number) for number in range(len(people))))
    for each in people:
        until(lambda each=each: each.has_read("Done: ") or each.has_read("cancelled it"))
    site.settle()
    for each in people:
        ran = len(site.effects(each))
        assert (each.has_read("Done: "), each.has_read("It is stopped"), each.has_read("Not done: ")) == (
            ran,
            1 - ran,
            1 - ran,
        )


def test_the_gateway_answers_scheduled_and_then_gives_the_result(site):
    agent, args = PythonAgent(site, site.api_key), {"payee": "small", "on": ahead(3)}
    first = agent.call("pay", **args)["structuredContent"]
    assert first["status"] == "scheduled"
    assert agent.call("pay", **args)["structuredContent"]["request_id"] == first["request_id"]
    assert "Paid." in str(agent.call("wait_for_approval", request_id=first["request_id"]))


def test_it_runs_once_after_a_kill_and_a_deploy_over_its_time(own_site):
    site, alex = own_site, own_site.newcomer()
    alex.ask([call("pay", payee="A", on=ahead(4)), call("brief", user="b", seconds=0)])
    site.megan.approve(alex)
    alex.results()
    site.bot.kill()
    site.edit("You help.", "You help a lot.")
    time.sleep(4)
    site.start()
    alex.reads("Done: Pay")
    alex.reads("Undone: ")
    assert site.effects().count("pay A") == 1


def test_a_wait_that_would_pass_its_end_promises_nothing(site, alex):
    alex.ask(call("brink", payee="A", by=ahead(120)))
    assert alex.results()[0]["status"] == "expired"
