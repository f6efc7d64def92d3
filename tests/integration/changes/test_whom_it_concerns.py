"""concerns, of, otherwise, tables, an action's requesters and require_comment, with a running bot."""

import pytest

from tests.support.model import call
from tests.support.users import User

FLOW = """
    name: people
    instructions: You help HR.
    reviewers:
      leads: [megan@contoso.com, diego@contoso.com]
      hr: [adele@contoso.com, lee@contoso.com]
      manager: {entra: manager, of: args.order}
      owner: {table: owners.csv, match: {centre: args.order}, amount: args.amount}
    human_in_the_loop: {substitutes: anyone}
    tools:
      raise_pay:
        python: tools.py:refund
        concerns: [args.order]
        approval: {to: leads, allow_self: true, editable: [order]}
      escalated:
        python: tools.py:refund
        concerns: [args.order]
        approval: {to: diego@contoso.com, escalate: {after: 1s, to: hr}}
      leave: {python: "tools.py:refund", concerns: [args.order], approval: {to: manager, otherwise: hr}}
      spend: {python: "tools.py:refund", approval: {to: owner, otherwise: hr, editable: [amount]}}
      hire: {python: "tools.py:refund", requesters: [hr], approval: {to: leads, require_comment: true, batch: true}}
      twice: {python: "tools.py:refund", approval: {to: [pat@contoso.com, pat@contoso.onmicrosoft.com]}}
"""
OWNERS = "centre,over,up_to,approver\noffice,,100,megan@contoso.com\noffice,100,,nestor@contoso.com\n"


def _opened(site):
    site.with_graph().write("owners.csv", OWNERS)
    site.graph.other_addresses[site.megan] = ["m.bowen@contoso.com"]
    return site.open()


@pytest.fixture(scope="module")
def site(shared_site):
    return _opened(shared_site(FLOW))


@pytest.mark.parametrize("named", ["megan@contoso.com", " Megan@Contoso.com", "m.bowen@contoso.com", "object_id"])
def test_megan_does_not_approve_her_own_raise_however_she_is_named(site, alex, named):
    alex.ask(call("raise_pay", order=getattr(site.megan, named, named), amount=5))
    card = site.diego.card(alex)
    site.settle()
    assert not site.megan.cards_about(alex)
    assert "about you" in site.megan.click(card, "Approve")
    assert site.effects(alex) == []
    site.diego.approve(alex)
    assert alex.results()[0]["status"] == "ran"


@pytest.mark.parametrize(("named", "cause"), [("Megan", "must be an e-mail address"), ("x@contoso.com", "not know")])
def test_a_call_about_someone_unknown_is_denied(site, alex, named, cause):
    alex.ask(call("raise_pay", order=named, amount=5))
    assert cause in str(alex.results())


def test_an_escalation_passes_them_by(site, alex):
    alex.ask(call("escalated", order="lee@contoso.com", amount=5))
    site.adele.card(alex)
    site.settle()
    assert not site.lee.cards_about(alex)


def test_an_edit_cannot_make_it_about_its_editor(site, alex):
    alex.ask(call("raise_pay", order="lee@contoso.com", amount=5))
    assert "would be about you" in site.megan.click(site.megan.card(alex), "Approve", **{"arg.order": site.megan.email})
    assert site.effects(alex) == []


def test_the_employees_manager_is_asked_and_otherwise_hr(site, alex):
    site.graph.managers[site.diego] = site.nestor
    alex.ask(call("leave", order="diego@contoso.com", amount=1))
    site.nestor.card(alex)
    (sam := site.newcomer()).ask(call("leave", order="lee@contoso.com", amount=1))
    assert "because nobody is named as" in site.adele.card(sam).text
    site.settle()
    assert not site.lee.cards_about(sam)


def test_an_edit_into_another_row_needs_both_and_the_audit_names_the_row(site, alex):
    alex.ask(call("spend", order="Office", amount=500))
    run_id = site.nestor.card(alex).run_id
    site.nestor.approve(alex, **{"arg.amount": "50"})
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == "ran"
    assert [each["rows"] for each in site.audit("--run", run_id) if each["event"] == "proposed"] == [["owners.csv:3"]]


def test_only_its_requesters_have_the_tool_and_approve_needs_a_comment(site, alex):
    alex.ask(call("hire", order="1", amount=1))
    assert alex.results()[0]["status"] != "ran"
    assert "hire" not in site.model.offered(alex.asked)
    site.adele.ask([call("hire", order="1", amount=1), call("hire", order="2", amount=1)])
    first, second = site.megan.cards(site.adele, 2)
    assert "Write why you approve" in site.megan.click(first, "Approve", comment=" ")
    site.megan.click(first, "Approve", comment="In the plan")
    site.megan.click(second, "Reject")
    assert sorted(each["status"] for each in site.adele.results()) == ["ran", "rejected"]


def test_one_person_under_two_addresses_gets_one_card(site, alex):
    pat = User(site, "Pat Ng", "pat@contoso.com", "pat@contoso.onmicrosoft.com").install()
    site.settle()
    alex.ask(call("twice", order="1", amount=1))
    pat.card(alex)
    site.settle()
    assert len(pat.cards_about(alex)) == 1


def test_a_requester_who_is_removed_meanwhile_gets_nothing_run(new_site):
    site = _opened(new_site(FLOW))
    site.lee.ask(call("hire", order="1", amount=1))
    site.megan.card(site.lee)
    site.edit(", lee@contoso.com", "")
    site.restart()
    assert site.lee.results()[0]["status"] == "denied"
    assert site.effects() == []


def test_otherwise_stays_when_the_table_gains_a_row(new_site):
    site = _opened(new_site(FLOW))
    (alex := site.newcomer()).ask(call("spend", order="lab", amount=1))
    site.adele.card(alex)
    site.write("owners.csv", OWNERS + "lab,,,diego@contoso.com\n")
    site.restart()
    site.settle()
    site.adele.approve(alex)
    assert alex.results()[0]["status"] == "ran"
