"""Holidays, reassigning, working hours and reminders."""

import json
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.model import call
from tests.support.waiting import until

FLOW = """
    name: support
    instructions: You help.
    reviewers: {finance: [adele@contoso.com, lee@contoso.com]}
    human_in_the_loop: {to: megan@contoso.com, substitutes: [finance, diego@contoso.com, megan@contoso.com]}
    tools:
      refund: {python: tools.py, approval: ask}
      personal: {python: "tools.py:refund", approval: {substitutes: []}}
      open: {python: "tools.py:refund", approval: {substitutes: [diego@contoso.com]}}
      pair: {python: "tools.py:refund", approval: {to: [megan@contoso.com, diego@contoso.com], quorum: 2}}
      staged: {python: "tools.py:refund", approval: {stages: [{to: megan@contoso.com}, {to: finance}]}}
      tiered:
        python: tools.py:refund
        approval: [{when: args.amount > 1000, to: lee@contoso.com}, {editable: [amount]}]
      twice:
        python: tools.py:refund
        approval: {stages: [{to: megan@contoso.com}, {to: megan@contoso.com, if_already_approved: skip}]}
"""
NEXT_WEEK = (datetime.now(UTC) + timedelta(days=7)).date().isoformat()


@pytest.fixture(scope="module")
def shared(shared_site):
    return shared_site(FLOW).open()


@pytest.fixture
def site(shared):
    yield shared
    for key in shared.keys("away:*"):
        shared.redis.client.delete(shared.key(key))


def answer(site, user, text):
    site.settle()
    seen = len(user.messages())
    user.say(text)
    site.settle()
    return user.messages()[seen].text


def leave(site, user, substitute):
    return answer(site, user, f"away until {NEXT_WEEK} to {substitute.email}")


def ask(user, tool="refund"):
    user.ask(call(tool, order=user.name, amount=80))


def test_open_and_new_requests_reach_the_substitute_until_they_are_back(site, alex):
    sam, kim = site.newcomer(), site.newcomer()
    ask(alex)
    ask(kim, "personal")
    said = leave(site, site.megan, site.lee)
    assert f"This one stays yours alone:\n• Personal (Order: {kim.name}" in said
    site.lee.reads("You stand in for Megan Bowen until")
    assert "Lee Gu decides on behalf of Megan Bowen." in site.lee.card(alex).text
    ask(sam)
    card = site.lee.card(sam).as_it_is_now()
    site.lee.approve(alex)
    assert "Lee Gu (on behalf of Megan Bowen) approved." in alex.reads("Done: ")
    assert "Welcome back" in answer(site, site.megan, "back")
    assert "not a reviewer" in site.lee.click(card, "Approve")
    assert (site.lee.cards_about(kim), site.lee.cards_about(sam)[0].buttons) == ([], {})
    [decided] = [entry for entry in site.audit() if entry["event"] == "decided"]
    assert (decided["on_behalf_of"], decided["on_behalf_of_id"]) == ("Megan Bowen", site.megan.object_id)
    for user in sam, kim:
        user.say("cancel")


def test_the_form_sets_it_and_it_ends_by_itself(site, alex):
    answer(site, site.megan, "away")
    data = site.megan.messages()[-1].data("Save", {"until": NEXT_WEEK, "to": "Diego <Diego@Contoso.com>"})
    site.megan.send(site.megan.activity("message", value=data))
    site.megan.reads("Diego Siciliani stands in for you")
    for key in map(site.key, site.keys("away:*")):
        soon = json.loads(site.redis.client.get(key)) | {"until": (end := round(time.time()) + 3)}
        site.redis.client.set(key, json.dumps(soon), exat=end)
    ask(alex)
    card = site.diego.card(alex)
    until(lambda: not card.buttons)
    site.megan.approve(alex)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        ("until 03/04 to lee@contoso.com", "only one way"),
        ("until 2020-01-01 to lee@contoso.com", "in the past"),
        (f"until {NEXT_WEEK} to nobody@contoso.com", 'I do not know "nobody@contoso.com"'),
        (f"until {NEXT_WEEK} to megan@contoso.com", "for themselves"),
        (f"to nestor@contoso.com until {NEXT_WEEK}", "do not let Nestor Wilke"),
        ("until further notice", "Write it like"),
    ],
)
def test_bad_input_changes_nothing(site, typed, said):
    assert (said in answer(site, site.megan, f"away {typed}"), site.keys("away:*")) == (True, [])


def test_a_substitute_is_never_the_requester_fills_their_own_seat_first_and_only_one(site, alex):
    leave(site, site.megan, site.diego)
    leave(site, site.diego, site.megan)
    ask(site.diego, "open")
    assert "your own request" in site.diego.click(site.megan.card((site.diego, "(open)")), "Approve")
    ask(alex, "pair")
    card = site.diego.card(alex).as_it_is_now()
    assert "on behalf" not in site.diego.click(card, "Approve")
    assert "already approved" in site.diego.click(card, "Approve")
    site.megan.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Diego Siciliani", "Megan Bowen"]


def test_a_substitute_passes_nothing_on_and_has_no_second_seat_at_a_later_stage(site, alex):
    leave(site, site.lee, site.diego)
    assert "Lee Gu is away too" in leave(site, site.megan, site.lee)
    ask(alex, "staged")
    card, own = site.lee.card(alex).as_it_is_now(), site.megan.card(alex).as_it_is_now()
    assert "cannot pass that on" in site.lee.click(own, "Reassign", to=site.diego.email)
    site.lee.click(card, "Approve")
    assert "already approved" in site.lee.click(card, "Approve")
    assert "Your substitute has already" in site.megan.click(own, "Approve")
    site.adele.approve(alex)
    assert (alex.results()[0]["approved_by"], site.diego.cards_about(alex)) == (["Lee Gu", "Adele Vance"], [])


def test_a_substitutes_approval_is_not_carried_to_a_stage_that_skips(site, alex):
    leave(site, site.megan, site.lee)
    ask(alex, "twice")
    site.lee.approve(alex)
    site.settle()
    assert site.effects(alex) == []
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == "ran"


def test_after_a_reassignment_the_first_reviewer_no_longer_decides(site, alex):
    ask(alex)
    card = site.megan.card(alex).as_it_is_now()
    for to, said in ("", "Enter the e-mail"), (alex.email, "do not let"), ("x", "I do not know"):
        assert said in site.megan.click(card, "Reassign", to=to)
    for _ in range(2):
        assert "Reassigned from Megan Bowen to Lee Gu" in site.megan.click(
            card, "Reassign", to=site.lee.email, comment="Yours"
        )
    assert ('"Yours"' in site.lee.card(alex).text, "Reassign" in site.lee.card(alex).buttons) == (True, False)
    for button in "Approve", "Reject", "Reassign":
        assert "has been reassigned" in site.megan.click(card, button, to=site.adele.email)
    site.lee.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Lee Gu"]


def test_operators_can_do_both_and_are_held_to_the_rule(site, alex):
    ask(alex, "open")
    request = site.megan.card(alex).request_id
    assert (
        "does not allow Lee Gu"
        in site.run("requests", "reassign", request, "--from", site.megan.email, "--to", site.lee.email).stderr
    )
    assert request in site.output("people", "away", site.megan.email, "--until", NEXT_WEEK, "--to", site.lee.email)
    site.settle()
    [row] = [row for row in json.loads(site.output("requests", "list", "--stuck", "--json")) if row["id"] == request]
    assert (row["waits_for"], "away" in row["stuck"]) == ([site.megan.email], True)
    site.output("requests", "reassign", request, "--from", site.megan.email, "--to", site.diego.email)
    assert "no longer stands in" in site.output("people", "back", site.megan.email)
    site.diego.approve(alex)
    assert alex.results()[0]["status"] == "ran"


def test_the_card_shows_the_real_expiry_and_a_reviewer_gets_one_reminder_for_all(new_site):
    today = datetime.now(UTC).date()
    site = new_site(f"""
        name: support
        instructions: You help.
        working_hours: {{days: mon-sun, hours: "09:00-17:00", holidays: [{today}, {today + timedelta(1)}]}}
        human_in_the_loop: {{to: megan@contoso.com, remind_every: 2s, expires_after: 1d4h}}
        tools: {{refund: {{python: tools.py, approval: ask}}}}
    """).open()
    alex = site.newcomer()
    alex.ask([call("refund", order=str(number), amount=1) for number in range(20)])
    card, expiry = site.megan.cards(alex, 20)[0], today + timedelta(3)
    assert f"Expires {expiry:%a, %b} {expiry.day}, 1:00\u202fPM UTC." in card.text
    assert not site.megan.cards_about("Reminder")
    site.edit("working_hours:", "# working_hours:")
    site.restart()
    site.megan.reads("Reminder: 20 requests still wait for you", count=2)
    reminders = site.megan.cards_about("Reminder")
    assert ({each.text.partition("\n")[0] for each in reminders}, len(reminders) < 10) == (
        {"Reminder: 20 requests still wait for you"},
        True,
    )
    site.megan.send(site.megan.activity("message", value=reminders[0].buttons["Show the cards"]["data"]))
    site.megan.reads("20 waiting for you")


def test_an_edit_gives_a_substitute_no_second_seat(site, alex):
    leave(site, site.megan, site.lee)
    ask(alex, "tiered")
    card = site.lee.card(alex)
    site.lee.click(card, "Approve", **{next(name for name in card.inputs if "amount" in name): "5000"})
    site.settle()
    assert not site.effects(alex)
    site.lee.approve(alex)
    assert alex.reads("Done: ")
    assert site.effects(alex) == [f"refund {alex.name} 80"]


def test_a_removed_substitutes_approval_does_not_move_to_their_own_stage(new_site):
    site = new_site(FLOW).open()
    leave(site, site.megan, site.lee)
    ask(alex := site.newcomer(), "staged")
    site.lee.approve(alex)
    site.edit("substitutes: [finance, ", "substitutes: [")
    site.restart()
    site.settle()
    site.megan.approve(alex)
    site.settle()
    assert not site.effects(alex)
    site.lee.approve(alex)
    assert "on behalf" not in alex.reads("Done: ")


def test_a_substitute_cannot_reject_once_they_are_back(site, alex):
    leave(site, site.megan, site.lee)
    ask(alex)
    card = site.lee.card(alex).as_it_is_now()
    site.redis.client.delete(*map(site.key, site.keys("away:*")))  # As `back` does, before the recheck.
    site.lee.click(card, "Reject")
    site.megan.approve(alex)
    assert alex.reads("Done: ")


@pytest.mark.parametrize("typed", ["I'm away till {} to {}", "away {} to {}", "Away until {}\nto {}"])
def test_away_as_people_type_it(site, typed):
    assert "Lee Gu stands in for you" in answer(site, site.megan, typed.format(NEXT_WEEK, site.lee.email))
    assert "Welcome back" in answer(site, site.megan, "I am back!")
    assert "Write it like" in answer(site, site.megan, f"away from today until {NEXT_WEEK} to {site.lee.email}")
