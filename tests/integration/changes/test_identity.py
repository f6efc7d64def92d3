"""One person is one person, before and after the bot has met them. So is one payee."""

import uuid
from datetime import UTC, datetime, timedelta

import pytest

from bot.client import Approvals
from tests.support.graph import error
from tests.support.model import call
from tests.support.redis_server import RedisServer
from tests.support.teams import refusal
from tests.support.users import Room, User
from tests.support.waiting import until

KEY = "a key that is long enough"
BIG, SMALL = (str(uuid.UUID(int=number)) for number in (1, 2))
CHANNEL = "19:everyone@thread.tacv2"
PRADEEP = str(uuid.uuid5(uuid.NAMESPACE_DNS, "Pradeep Gupta"))
FLOW = f"""
    name: payables
    instructions: You help.
    human_in_the_loop: {{to: adele@contoso.com}}
    callers: {{script: {{key: "{KEY}"}}}}
    external:
      by_id: {{callers: script, approval: {{to: [adele@contoso.com, {PRADEEP}], substitutes: anyone}}}}
      by_all: {{callers: script, approval: {{to: [adele@contoso.com, {PRADEEP}], quorum: all}}}}
      by_adele: {{callers: script, approval: {{substitutes: anyone}}}}
      own:
        callers: script
        parameters: &payment {{type: object, properties: {{amount: {{}}, payee: {{}}}}}}
        totals: {{today: {{sum: args.amount, per: requester.id, within: 1d}}}}
        approval: &limited [{{when: totals.today > 1000, do: deny}}, {{do: log}}]
      payee:
        callers: script
        parameters: *payment
        totals: {{today: {{sum: args.amount, per: args.payee, within: 1d}}}}
        approval: *limited
"""
WITH_ENTRA = f"""{FLOW}
      posted: {{callers: script, approval: {{to: big}}}}
    reviewers: {{big: {{entra_group: {BIG}, channel: "{CHANNEL}"}}, small: {{entra_group: {SMALL}}}}}
    tools: {{refund: {{python: tools.py, approval: {{to: small}}}}}}
"""


def ask(site, action, replica=0, **args):
    return Approvals(site.replicas[replica].url, KEY).ask(action, args, requester="pradeep@contoso.com")


def status(site, request):
    site.settle()
    return Approvals(site.bot.url, KEY).get(request.id).status


def pradeep_of(site):
    return User(site, "Pradeep Gupta", "pradeep@contoso.com")


@pytest.fixture
def site(new_site):
    return new_site(FLOW).open(replicas=2)


@pytest.mark.parametrize("graph_knows_him", [True, False])
def test_an_unmet_requester_in_a_big_channel_group_cannot_approve_although_teams_does_not_name_him(
    new_site, graph_knows_him
):
    site = new_site(WITH_ENTRA).with_graph()
    pradeep, clerks = pradeep_of(site), [User(site, f"Clerk {n}", f"clerk{n}@contoso.com") for n in range(748)]
    site.graph.groups[BIG] = [pradeep, site.diego, *clerks]
    channel = Room(site, CHANNEL, [site.diego])
    site.open(replicas=2).diego.install(CHANNEL)
    if not graph_knows_him:
        site.graph.fault = lambda: error(404, "No") if "/users" in site.graph.requests[-1].path else None

    async def no_such_member(request, body):
        return refusal(404, "MemberNotFoundInConversation") if "/members/" in request.path else None

    site.teams.fault = no_such_member
    request = ask(site, "posted")
    card = channel.card("script")
    pradeep.install()
    answer = pradeep.click(card, "Approve", via=site.replicas[1])
    assert ("your own request" if graph_knows_him else "could not learn your e-mail") in answer
    assert status(site, request) == "pending"
    site.diego.click(card, "Approve")
    assert status(site, request) == "approved"


def test_a_requester_who_is_met_late_stands_in_for_nobody(site):
    request, pradeep = ask(site, "by_adele"), pradeep_of(site).install()
    site.settle()
    assert "made this request" in site.adele.click(site.adele.card("script"), "Reassign", to=pradeep.email)
    site.adele.say(f"away until {tomorrow()} to {pradeep.email}")
    site.adele.reads("stays yours alone")
    assert (status(site, request), pradeep.cards_about("script")) == ("pending", [])


def test_nobody_stands_in_for_a_requester_whose_seat_is_by_object_id(site):
    request, pradeep = ask(site, "by_id"), pradeep_of(site).install()
    card = site.adele.card("script")
    site.settle()
    pradeep.say(f"away until {tomorrow()} to diego@contoso.com")
    pradeep.reads("stands in for you")
    assert (status(site, request), site.diego.cards_about("script")) == ("pending", [])
    for user in site.diego, pradeep:
        user.send(user.click_activity(card, "Approve") | {"conversation": user.activity("message")["conversation"]})
    assert status(site, request) == "pending"
    assert not any(card.buttons for card in pradeep.cards_about("script"))


def test_meeting_the_requester_completes_nothing(site):
    request = ask(site, "by_all")
    site.adele.approve("script")
    pradeep = pradeep_of(site).install()
    site.settle()
    pradeep.say("pending")
    assert "your own request" in pradeep.click(pradeep.card("script"), "Approve")
    assert status(site, request) == "pending"
    site.adele.approve("script")
    assert status(site, request) == "approved"
    assert site.keys("asked:*") == []


def tomorrow():
    return (datetime.now(UTC) + timedelta(days=1)).date()


def test_a_total_per_requester_goes_on_counting_once_they_are_met(site):
    first = ask(site, "own", amount=700)
    pradeep_of(site).install()
    site.settle()
    assert [first.status, ask(site, "own", 1, amount=700).status] == ["approved", "denied"]
    Approvals(site.bot.url, KEY).claim(first.id)  # This moves it to the total of the person who is now known.
    assert [ask(site, "own", 1, amount=amount).status for amount in (301, 300)] == ["denied", "approved"]


@pytest.mark.parametrize("hidden", ["\u200d", "\u200b", "\u00ad", "\ufe0f", "\u202e", "\u3164"])
def test_an_invisible_character_makes_no_other_payee(shared, hidden):
    payee = f"globex {ord(hidden)}"
    statuses = [ask(shared, "payee", amount=700, payee=name).status for name in (payee, f"glo{hidden}{payee[3:]}")]
    assert statuses == ["approved", "denied"]


@pytest.fixture(scope="module")
def shared(shared_site):
    return shared_site(FLOW).open()


def test_a_total_that_began_after_redis_came_back_empty_outlasts_a_restart(new_site, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        site = new_site(FLOW, redis).open()
        ask(site, "payee", amount=1, payee="globex")
        site.settle()
        redis.client.flushall()
        site.adele.install()
        first = ask(site, "payee", amount=700, payee="globex")
        until(lambda: status(site, first) == "approved")
        site.replicas = [site.restart()]
        assert ask(site, "payee", amount=700, payee="globex").status == "denied"
        site.bot.kill()


@pytest.mark.parametrize("rechecked", [True, False])
def test_the_last_member_who_is_removed_from_a_group_cannot_reject(new_site, rechecked):
    site = new_site(WITH_ENTRA).with_graph()
    site.graph.groups |= {SMALL: [site.lee], BIG: []}
    (alex := site.open(replicas=2).newcomer()).ask(call("refund", order="1", amount=80))
    card = site.lee.card(alex).as_it_is_now()

    def members_become(*members):
        site.graph.groups[SMALL] = [*members]
        site.redis.client.delete(*(site.key(key) for key in site.keys("directory:*")))

    members_become()
    if rechecked:
        site.redis.client.zadd(site.key("recheck"), {card.run_id: 0})
        until(lambda: not site.lee.cards_about(alex)[0].buttons)
    assert "not a reviewer" in site.lee.click(card, "Reject", via=site.replicas[1])
    members_become(site.diego)
    site.diego.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Diego Siciliani"]
