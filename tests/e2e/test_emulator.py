"""`dev`, as the Bot Framework Emulator uses it, and what keeps it to this machine."""

import pytest

from tests.support.model import call
from tests.support.servers import fetch
from tests.support.users import EmulatorUser, User

FLOW = """
    name: support
    instructions: You help with orders.
    reviewers:
      leads: [megan@contoso.com, diego@contoso.com]
      finance: [adele@contoso.com, lee@contoso.com]
    tools:
      refund:
        python: tools.py
        approval:
          - {when: "args.amount > 500", stages: [{to: leads}, {to: finance, quorum: 2}]}
          - {to: leads}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    return shared_site(FLOW).open(mode="dev")


@pytest.fixture
def you(site):
    return site.newcomer(EmulatorUser)


def test_two_refunds_one_approved_and_one_rejected_in_the_one_window(site, you):
    you.ask([call("refund", order="em-1", amount=5), call("refund", order="em-2", amount=6)])
    first, second = you.cards("For megan@contoso.com", 2)
    you.click(first, "Approve")
    you.reads("Your answer is counted")
    you.click(second, "Reject", comment="No")
    assert [result["status"] for result in you.results()] == ["ran", "rejected"]
    assert "megan@contoso.com approved." in you.reads("Done: Refund")
    you.click(first, "Approve")
    you.reads("Already approved")
    assert [effect for effect in site.effects() if "em-" in effect] == ["refund em-1 5"]
    assert not [path for _, method, path in site.teams.calls if you.chat in path and method != "POST"]


def test_the_one_user_plays_every_reviewer_in_turn(site, you):
    you.ask(call("refund", order="big", amount=900))
    for reviewer in "megan", "adele", "lee":
        card = you.card(f"For {reviewer}@contoso.com")
        assert "refund big 900" not in site.effects()
        you.click(card, "Approve")
    assert you.results()[0]["approved_by"] == ["megan@contoso.com", "adele@contoso.com", "lee@contoso.com"]


def test_the_emulator_cannot_decide_a_request_from_teams(site, alex, you):
    alex.ask(call("refund", order="1", amount=5))
    data = {**site.megan.card(alex).data("Approve", {}), "for": "megan@contoso.com"}
    you.send(you.activity("message", value=data))
    you.reads("nothing was decided")
    assert site.effects(alex) == []


def test_people_are_known_only_within_their_tenant(site, alex):
    twin = User(site, "Megan Elsewhere", "megan@contoso.com", tenant="another-tenant").install()
    alex.ask(call("refund", order="1", amount=5))
    card = site.megan.card(alex).as_it_is_now()
    card.chat = twin.chat
    assert "nothing was decided" in twin.click(card, "Approve")
    assert twin.cards_about(alex) == []


def test_dev_replies_only_to_this_machine(site, you):
    response = site.bot.post(you.activity("message", text="help", serviceUrl="https://teams.invalid/"))
    assert (response.status, "serviceUrl" in response.text) == (403, True)


@pytest.mark.parametrize("headers", [{"Origin": "https://page.invalid"}, {"Origin": "null"}, {"Host": "page.invalid"}])
def test_dev_refuses_other_peoples_pages(site, you, headers):
    assert fetch(f"{site.bot.url}/api/messages", you.activity("message", text="help"), headers).status == 403
    assert fetch(f"{site.bot.url}/", headers=headers).status == 403


def test_dev_refuses_a_store_that_serve_has_used(new_site):
    site = new_site(FLOW)
    site.start().kill()
    done = site.run("dev", ".", "--no-browser", "--port", 0)
    assert (done.returncode, "serve has used this store" in done.stderr) == (1, True)
