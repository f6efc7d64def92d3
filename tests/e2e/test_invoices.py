"""The invoices example as accounts payable uses it, on two replicas."""

import itertools
import json
import sqlite3
from contextlib import closing

import pytest

from tests.support.limits import all_ask
from tests.support.model import call
from tests.support.site import EXAMPLES
from tests.support.waiting import until

_numbers = itertools.count(1)


@pytest.fixture(scope="module")
def site(shared_site):
    return shared_site(EXAMPLES / "invoices").open(replicas=2)


def invoice(amount, supplier="Northwind Traders", cost_centre="engineering", number=None):
    number = number or f"N-{next(_numbers)}"
    return call(
        "pay_invoice", supplier=supplier, invoice_no=number, amount=amount, currency="EUR", cost_centre=cost_centre
    )


def payments(site, supplier):
    with closing(sqlite3.connect(site.folder / ".approval-bot/invoices-data/ledger.db")) as db:
        return [amount for (amount,) in db.execute("SELECT amount FROM payments WHERE supplier_id = ?", [supplier])]


def test_an_invoice_that_two_clerks_submit_is_refused_the_second_time(site):
    people = all_ask(site, [invoice(800, "Fabrikam", number="F-100"), invoice(800, "fabrikam ", number="f 100")])
    site.settle()
    (refused,) = [each for each in people if each.has_read("This invoice was already submitted")]
    (asked,) = [each for each in people if each is not refused]
    assert not site.megan.cards_about(refused)
    site.megan.approve(asked)
    assert asked.results()[0]["status"] == "ran"
    refused.ask(invoice(800, "Fabrikam", number="F100"))
    assert refused.results(2)[0]["status"] == "denied"
    assert payments(site, "S-1") == ["800"]


def test_a_manager_who_owns_the_cost_centre_is_asked_once(site, alex):
    alex.ask(invoice(8000, cost_centre="office"))
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == "ran"


def test_an_edit_adds_the_stage_that_then_applies(site, alex):
    alex.ask(invoice(600))
    site.megan.approve(alex, **{"arg.amount": "6000"})
    site.diego.approve(alex)
    assert alex.results()[0]["status"] == "ran"
    assert "6000" in payments(site, "S-2")


def test_an_edit_removes_no_stage(site, alex):
    alex.ask(invoice(7000))
    site.megan.approve(alex, **{"arg.amount": "700"})
    site.diego.card(alex)
    site.settle()
    assert "700" not in payments(site, "S-2")


def test_a_large_sum_to_a_changed_account_passes_all_four(site, alex):
    alex.ask(invoice(61912.5, "Müller & Söhne GmbH"))
    for reviewer in site.megan, site.diego, site.lee, site.nestor:
        assert payments(site, "S-3") == []
        reviewer.approve(alex)
    assert alex.results()[0]["status"] == "ran"
    site.settle()
    (row,) = [row for row in site.audit("--by", "request") if "Müller" in json.dumps(row, ensure_ascii=False)]
    assert row["rule_name"] == "Delegation of authority"
    assert row["totals"] == {"today": 61912.5, "copies": 1, "same_file": 1, "alike": 1, "alike_in_one": 1}
    assert [label in json.dumps(row["stages"]) for label in ("manager", "owner", "treasury", "cfo")] == [True] * 4


def test_check_explains_a_call_on_given_totals(site):
    args = {"supplier": "Fabrikam", "invoice_no": "9", "amount": 20, "currency": "EUR", "cost_centre": "office"}
    explain = "check", site.flow, "--call", "pay_invoice", "--args", json.dumps(args), "--totals"
    assert "Result: log" in site.output(*explain, '{"today": 20}')
    assert "of cfo" in site.output(*explain, '{"today": 60000}')
    assert "yesterday" in site.run(*explain, '{"yesterday": 1}').stderr


def test_the_duplicate_key_is_right_both_ways_and_a_supplier_needs_its_whole_name(site):
    def status(number, supplier="Müller & Söhne GmbH"):
        (alex := site.newcomer()).ask(invoice(1, supplier, number=number))
        site.settle()
        return "asked" if site.megan.cards_about(alex) else alex.results()[0]["status"]

    assert [status("B-000123"), status("B-123")] in (["asked", "denied"], ["ran", "denied"])
    assert "denied" not in [status("2026-1-12"), status("2026-11-2")]
    assert status("C-1", "Müller") == "denied"
    assert [status("AB-7"), status("A-B-\uff10\uff17")][1] == "denied"
    for number in "INV-2026-001", "INV2026001":
        status(number)
    assert site.megan.cards_about(("INV2026001", "nearly this number"))
    assert not site.megan.cards_about(("2026-11-2", "nearly this number"))


def test_a_checklist_has_its_total_and_approve_all_is_refused_when_some_are_ticked(site, alex):
    alex.ask(
        [invoice(600 + number, number=f"L-{number}") for number in range(3)], text="Pay 600, 601, 602 for L-0, L-1, L-2"
    )
    card = until(lambda: site.megan.cards_about("for L-2"))[0]
    assert "Together: €1,803.00" in card.text
    ticked = {next(name for name in card.inputs if name.startswith("pick.")): "true"}
    assert "you ticked 1 of 3" in site.megan.click(card, "Approve all", **ticked)
    assert "You approved 3 requests" in site.megan.click(card, "Approve all")
