"""A look-up that fails delays a request, and whoever is a reviewer now gets a card."""

import json
import time

import pytest

from tests.support.model import call
from tests.support.servers import fetch
from tests.support.waiting import until

KEY = "a key that is long enough"
FLOW = f"""
    name: support
    instructions: You help.
    reviewers: {{boss: {{python: directory.py}}}}
    tools:
      refund: {{python: tools.py, facts: "directory.py:facts", approval: {{to: megan@contoso.com, editable: amount}}}}
      send: {{http: {{method: POST, url: "https://mail.example.com/"}},
             parameters: {{type: object, properties: {{to: {{type: array}}}}}},
             facts: "directory.py:meddle", approval: {{to: megan@contoso.com}}}}
      by_boss: {{python: "tools.py:refund", approval: {{to: boss}}}}
      two: {{python: "tools.py:refund", approval: {{stages: [{{to: adele@contoso.com}}, {{to: boss}}]}}}}
    callers: {{script: {{key: "{KEY}"}}}}
    external: {{deploy: {{callers: script, facts: "directory.py:facts", approval: {{to: lee@contoso.com}}}}}}
"""
DIRECTORY = """
    import time
    from pathlib import Path

    def facts():
        while Path("slow").exists():
            time.sleep(0.05)
        if Path("down").exists():
            raise ConnectionError("the database is away")
        return {"total": 120}

    def meddle(to):
        to.append("a stranger")
        return {}

    def boss():
        facts()
        return Path("boss").read_text()
"""


def made(make, **settings):
    site = make(FLOW, **settings)
    site.write("directory.py", DIRECTORY)
    site.write("boss", "megan@contoso.com")
    return site.open()


@pytest.fixture(scope="module")
def opened(shared_site):
    return made(shared_site)


@pytest.fixture
def site(opened):
    yield opened
    (opened.folder / "down").unlink(missing_ok=True)
    opened.write("boss", "megan@contoso.com")


def heal(site, fault="down"):
    (site.folder / fault).unlink()


def test_at_a_click_even_a_strangers_it_waits_and_reject_still_works(site):
    (alex, card), (sam, other) = site.paused("by_boss"), site.paused("by_boss")
    site.write("down", "")
    site.nestor.send(site.nestor.click_activity(card, "Approve"))
    assert "try again" in site.megan.click(card, "Approve")
    assert "try again" in site.megan.click(other, "Approve")
    alex.say("status")
    alex.reads("cannot be looked up just now")
    assert "Megan Bowen rejected" in site.megan.click(other, "Reject")
    heal(site)
    assert "Megan Bowen approved" in site.megan.click(card, "Approve")
    assert [user.results()[0]["status"] for user in (alex, sam)] == ["ran", "rejected"]


def test_just_before_the_start_it_waits_holds_up_no_other_message_and_then_runs(site):
    alex, card = site.paused()
    first = alex.asked
    site.write("down", "")
    assert "try again" in site.megan.click(card, "Approve", **{"arg.amount": "40"})
    site.megan.click(card, "Approve")
    alex.reads("cannot be looked up just now")
    assert "the database is away" in site.output("runs", "show", card.run_id)
    alex.ask("Still here.")
    alex.reads("Still here.")
    assert site.effects(alex) == []
    heal(site)
    alex.results()
    assert (site.model.results(first)[0]["status"], site.effects(alex)) == ("ran", ["refund 1 80"])


def test_after_a_day_of_failures_an_approved_call_ends_as_not_run_with_the_cause(site):
    alex, card = site.paused()
    site.write("down", "")
    site.megan.click(card, "Approve")
    alex.reads("cannot be looked up")
    key = site.key(f"run:{card.run_id}")

    def aged():
        run = json.loads(site.redis.client.hget(key, "run"))
        if "delay" in run["calls"][0]:
            run["calls"][0]["delay"]["since"] -= 86400
            site.redis.client.hset(key, mapping={"run": json.dumps(run), "v": "aged"})
        return alex.has_read("could not be looked up for")

    until(lambda: aged() or time.sleep(0.5))
    assert "could not be looked up for" in alex.reads("Not done: ")


def test_a_caller_is_told_to_claim_again(site):
    headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": "1"}
    url = f"{site.bot.url}/v1/requests"
    url += "/" + fetch(url, {"action": "deploy"}, headers).json["id"]
    site.lee.approve("script")
    site.write("down", "")
    assert (fetch(f"{url}/claim", {}, headers).status, fetch(url, headers=headers).json["status"]) == (503, "approved")
    heal(site)
    assert fetch(f"{url}/claim", {}, headers).json["status"] == "claimed"


def test_someone_whom_a_function_names_now_gets_a_card_within_five_minutes(site):
    alex, card = site.paused("by_boss")
    site.write("boss", "lee@contoso.com")
    assert site.redis.client.zscore(site.key("recheck"), card.run_id) < time.time() + 300
    site.redis.client.zadd(site.key("recheck"), {card.run_id: 0})
    site.lee.card(alex)
    assert "not a reviewer" in site.megan.click(card, "Approve")
    site.lee.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Lee Gu"]
    until(lambda: site.redis.client.zscore(site.key("recheck"), card.run_id) is None)


def test_in_a_rolling_deploy_every_request_reaches_the_new_reviewer_whichever_replica_took_it(new_site):
    site = made(new_site, APPROVAL_BOT_LEASE_SECONDS=4)
    old, (before, card), (rejected, other) = site.bot, site.paused(), site.paused("by_boss")
    site.edit("to: megan@contoso.com", "to: diego@contoso.com")
    site.write("down", "")
    new = site.start()
    until(lambda: len(new.events("delayed")) == 2)
    site.write("slow", "")
    heal(site)
    assert "not a reviewer" in site.megan.click(card, "Reject")
    assert "Megan Bowen rejected" in site.megan.click(other, "Reject")
    heal(site, "slow")
    askers = [site.newcomer() for _ in range(12)]
    for number, asker in enumerate(askers):
        asker.ask(call("refund", order="1", amount=80), via=(old, new)[number % 2])
    for asker in before, *askers:
        site.diego.card(asker)
    site.settle()
    assert "not a reviewer" in site.megan.click(card, "Approve", via=old)
    assert "Diego Siciliani approved" in site.diego.click(site.diego.card(before), "Approve", via=old)
    assert [user.results()[0]["status"] for user in (before, rejected)] == ["ran", "rejected"]

    new.kill()  # The deploy is abandoned.
    site.bot = old
    until(lambda: not any("Approve" in card.buttons for card in site.diego.messages()))
    site.megan.approve(askers[0])
    assert askers[0].results()[0]["approved_by"] == ["Megan Bowen"]


def test_someone_whom_a_deploy_removed_cannot_reject_while_another_stages_function_is_down(new_site):
    site = made(new_site)
    (alex := site.newcomer()).ask(call("two", order="1", amount=80))
    card = site.adele.card(alex).as_it_is_now()
    site.edit("to: adele@contoso.com", "to: diego@contoso.com")
    site.write("down", "")
    site.restart()
    until(lambda: site.bot.events("delayed"))
    assert "not a reviewer" in site.adele.click(card, "Reject")
    site.diego.card(alex)


def test_a_look_up_that_alters_its_arguments_does_not_alter_the_call(site, alex):
    alex.ask(call("send", to=["the customer"]))
    text = site.megan.card(alex).text
    assert ("the customer" in text, "a stranger" in text) == (True, False)
