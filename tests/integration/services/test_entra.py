"""Reviewers from Entra, under `serve` with its tokens."""

import uuid

import pytest

from tests.support.graph import error
from tests.support.model import call
from tests.support.users import EmulatorUser, Room, User
from tests.support.waiting import until

TREASURY, NESTED, HUGE, STAFF = (str(uuid.UUID(int=number)) for number in range(1, 5))
CHANNEL = "19:everyone@thread.tacv2"
FLOW = f"""
    name: support
    instructions: You help.
    reviewers:
      manager: {{entra: manager}}
      treasury: {{entra_group: {TREASURY}}}
      huge: {{entra_group: {HUGE}}}
      huge_channel: {{entra_group: {HUGE}, channel: "{CHANNEL}"}}
    tools:
      refund: {{python: tools.py, approval: {{to: manager, substitutes: treasury}}}}
      pay: {{python: "tools.py:refund", approval: {{to: treasury}}}}
      either: {{python: "tools.py:refund", approval: {{to: [manager, treasury]}}}}
      everyone: {{python: "tools.py:refund", approval: {{to: huge}}}}
      posted: {{python: "tools.py:refund", approval: {{to: huge_channel}}}}
"""
DEVICES = [{"@odata.type": "#microsoft.graph.device", "id": str(number)} for number in range(250)]


@pytest.fixture(scope="module")
def shared(shared_site):
    site = shared_site(FLOW).with_graph()
    site.graph.groups[HUGE] = [site.diego, *(User(site, f"Clerk {n}", f"clerk{n}@contoso.com") for n in range(500))]
    return site.open()


@pytest.fixture
def site(shared):
    graph = shared.graph
    graph.groups |= {TREASURY: [shared.adele, *DEVICES, NESTED], NESTED: [shared.lee, shared.diego, shared.nestor]}
    graph.guests, graph.disabled, graph.fault = {shared.diego}, {shared.nestor}, None
    graph.permissions = {"User.Read.All", "GroupMember.Read.All"}
    minutes_pass(shared)
    return shared


def minutes_pass(site, card=None):
    for key in site.keys("directory:*"):
        site.redis.client.delete(site.key(key))
    if card:
        site.redis.client.zadd(site.key("recheck"), {card.run_id: 0})


def ask(user, tool):
    user.ask(call(tool, order="1", amount=80))


def test_the_manager_is_asked_by_name_and_a_click_does_not_wait_for_graph(site, alex):
    ask(alex, "refund")
    card = site.megan.card(alex)
    assert "Now: Megan Bowen (Manager)." in card.text
    site.graph.fault = lambda: error(503, "ServiceNotAvailable")
    assert "Megan Bowen approved" in site.megan.click(card, "Approve")
    assert alex.results()[0]["approved_by"] == ["Megan Bowen"]


def test_a_group_has_its_nested_people_from_every_page_but_no_guest_or_disabled_account_despite_throttling(site, alex):
    answers = iter([error(429, "TooManyRequests", **{"Retry-After": "1"})])
    site.graph.fault = lambda: next(answers, None)
    ask(alex, "pay")
    card = site.lee.card(alex)
    alex.reads("Waiting for")
    assert {"Adele Vance", "Lee Gu"} == {user.name for user in site.staff if user.name in alex.reads("Waiting for")}
    for stranger in site.diego, site.nestor:
        assert "not a reviewer" in stranger.click(card, "Approve")


def test_whoever_leaves_can_no_longer_decide_and_whoever_joins_gets_the_card(site, alex):
    ask(alex, "pay")
    card = site.adele.card(alex).as_it_is_now()
    site.graph.groups[TREASURY] = [site.megan]
    minutes_pass(site, card)
    site.megan.card(alex)
    assert "not a reviewer" in site.adele.click(card, "Approve")
    site.megan.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Megan Bowen"]


def test_graph_being_down_delays_and_denies_nothing_that_waits(site, alex):
    ask(alex, "pay")
    card = site.adele.card(alex).as_it_is_now()
    site.graph.fault = lambda: error(503, "ServiceNotAvailable")
    minutes_pass(site)
    assert "try again" in site.adele.click(card, "Approve")
    assert card.request_id in site.output("requests", "list", "--stuck")
    site.graph.fault = None
    until(lambda: "Adele Vance approved" in site.adele.click(card, "Approve"))
    assert alex.results()[0]["status"] == "ran"


@pytest.mark.parametrize("manager", ["none", "contact", "disabled"])
def test_someone_without_a_manager_is_told_so_unless_others_can_be_asked(site, alex, manager):
    contact = {"@odata.type": "#microsoft.graph.orgContact", "id": "1"}
    site.graph.managers[alex] = {"none": None, "contact": contact, "disabled": site.nestor}[manager]
    ask(alex, "refund")
    assert "names no manager" in alex.reads("Not done: ")
    ask(alex, "either")
    site.lee.card(alex)


def test_over_five_hundred_people_need_a_channel(site, alex):
    site.graph.guests = set()
    channel = Room(site, CHANNEL, [site.diego])
    ask(alex, "everyone")
    assert "Give the group a channel" in alex.results()[0]["reason"]
    ask(alex, "posted")
    site.diego.click(channel.card(alex), "Approve")
    assert alex.results(2)[0]["approved_by"] == ["Diego Siciliani"]


def test_substitutes_can_come_from_a_group(site, alex):
    ask(alex, "refund")
    card = site.megan.card(alex)
    assert "do not let Diego" in site.megan.click(card, "Reassign", to=site.diego.email)
    site.megan.click(card, "Reassign", to=site.lee.object_id)
    assert "Lee Gu (on behalf of Megan Bowen) approved" in site.lee.approve(alex)


@pytest.mark.parametrize("missing", ["User.Read.All", "GroupMember.Read.All", None])
def test_doctor_names_the_permission_that_is_missing(site, missing):
    site.graph.permissions -= {missing}
    done = site.run("doctor", ".", "--only", "entra")
    assert (done.returncode, f"Grant {missing}," in done.stdout) == ((1, True) if missing else (0, False)), done.stdout


def test_a_group_can_say_who_may_chat_and_dev_sends_no_token_and_only_to_this_machine(new_site):
    site = new_site(f"name: a\ninstructions: b\nreviewers: {{staff: {{entra_group: {STAFF}}}}}\nrequesters: staff")
    site.with_graph().graph.wants_a_token, site.graph.groups[STAFF] = False, [site.lee]
    assert (
        "only on this machine" in site.run("dev", ".", "--port", 0, APPROVAL_BOT_GRAPH_URL="https://x.invalid").stderr
    )
    site.start(mode="dev")
    for user, answer in (site.lee, "Hello"), (site.adele, "not among the people"):
        user.ask("Hello")
        user.reads(answer)
    assert [request.headers.get("Authorization") for request in site.graph.requests] == [None]


def test_under_dev_a_sample_directory_stands_in(new_site):
    site = new_site(FLOW)
    site.start(mode="dev")
    you = site.newcomer(EmulatorUser)
    ask(you, "either")
    assert "For megan@contoso.com" in you.card("(either)").text
