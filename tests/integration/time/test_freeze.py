"""freeze and unfreeze."""

import json
import time

from tests.support.model import call
from tests.support.servers import fetch
from tests.support.times import ahead, press, with_button
from tests.support.waiting import until


def test_people_still_decide_and_nothing_starts_until_it_ends(site, alex):
    assert "grant" in site.run("freeze", "grnt", "--reason", "x").stderr
    site.output("freeze", "--reason", "An incident")
    assert [each["reason"] for each in json.loads(site.output("freeze", "--list", "--json"))] == ["An incident"]
    alex.ask([call("pay", payee="A"), call("pay", payee="B")])
    for card in site.megan.cards(alex, 2):
        site.megan.click(card, "Approve")
    assert "It waits" in alex.reads("An incident")
    alex.say("status")
    assert "An incident" in alex.reads("2 open requests")
    assert "Still frozen: everything" in site.run("unfreeze", "pay").stderr
    assert site.effects(alex) == []
    site.output("unfreeze")
    alex.results()
    assert site.effects(alex) == ["pay A", "pay B"]
    assert [each["event"] for each in site.audit() if "frozen" in each["event"]] == ["frozen", "unfrozen"]


def test_only_an_operator_freezes_from_a_chat_and_only_its_own_name_holds_an_undo(site, alex):
    alex.ask(call("urgent", user=alex.email))
    first = with_button(alex, "Undo now")
    (sam := site.newcomer()).ask(call("urgent", user=sam.email), text="freeze")
    second = with_button(sam, "Undo now")
    site.diego.say("freeze because of a leak")
    site.diego.reads("Frozen: everything")
    press(alex, first, "Undo now")
    alex.reads("Undone: ")
    site.diego.say("Freeze revoke")
    site.diego.reads("Frozen: revoke")
    press(sam, second, "Undo now")
    sam.reads("Diego Siciliani has frozen revoke")
    assert len(site.effects(sam)) == 1
    site.diego.say("unfreeze revoke")
    sam.reads("Undone: ")
    site.diego.say("unfreeze")
    site.diego.reads("No longer frozen: everything")


def test_a_start_either_comes_before_the_freeze_or_is_held(site):
    people, due = [site.newcomer() for _ in range(12)], time.time() + 3
    for number, each in enumerate(people):
        each.ask(call("pay", payee="small", on=ahead(due + 0.1 * number - time.time())))
    time.sleep(max(due + 0.6 - time.time(), 0))
    site.diego.say("freeze pay")
    for each in people:
        until(lambda each=each: each.has_read("Done: ") or each.has_read("has frozen"))
    events = [each["event"] for each in site.audit()]
    assert "started" not in events[len(events) - events[::-1].index("frozen") :]
    site.output("unfreeze", "pay")
    for each in people:
        each.reads("Done: ")
    assert [site.effects(each) for each in people] == [["pay small"]] * len(people)


def test_a_claim_gets_503_and_its_approval_is_not_used_up(site):
    headers = {"Authorization": f"Bearer {site.api_key}", "Idempotency-Key": "one"}
    site.output("freeze", "deploy", "--reason", "Friday")
    made = fetch(f"{site.bot.url}/v1/requests", {"action": "deploy", "args": {}}, headers).json
    claim = f"{site.bot.url}/v1/requests/{made['id']}/claim"
    refused = fetch(claim, {}, headers)
    assert (refused.status, "Friday" in refused.text) == (503, True)
    time.sleep(2.5)
    site.output("unfreeze", "deploy")
    assert fetch(claim, {}, headers).status == 200
