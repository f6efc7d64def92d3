"""replay."""

import json
import time

import pytest

from tests.support.history import FLOW, refund
from tests.support.model import call


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW).open()
    refund(site, 40, (site.megan.approve, {}))
    refund(site, 45, (site.megan.reject, {"comment": "Fraud"}))
    time.sleep(0.01)
    site.later = site.audit()[-1]["at"]
    refund(site, 48, (site.megan.approve, {"arg.amount": "20"}))
    refund(site, 5)
    (alex := site.newcomer()).ask(call("pay", payee="Shop", card_number="4111111111111111"))
    site.megan.approve(alex)
    alex.results()
    site.write(
        "tools.py", (site.folder / "tools.py").read_text() + "\ndef order_facts(order):\n    open('looked', 'w')"
    )
    return site


def replay(site, changes, *flags):
    flow = FLOW
    for old, new in changes.items():
        assert old in flow
        flow = flow.replace(old, new)
    site.write("new.yaml", flow)
    return site.output("replay", "new.yaml", *flags)


def test_the_same_flow_changes_nothing_and_nothing_runs(site):
    effects, found = site.effects(), json.loads(replay(site, {}, "--json"))
    assert (found["calls"], found["cards_saved"], found["cards_added"], found["cannot_judge"]["count"]) == (5, 0, 0, 0)
    assert all(change["was"] == change["now"] for change in found["changes"])
    assert site.effects() == effects
    assert not (site.folder / "looked").exists()


def test_a_looser_rule_names_what_people_rejected_or_changed(site):
    told = replay(site, {"args.amount < 10": "args.amount < 50 && facts.total > 500"})
    assert "Cards saved: 3." in told
    rejected, changed = told.partition("would now run unasked: 1")[2].split("would now run unchanged: 1")
    assert all(part in rejected for part in ('"amount":45', "Megan Bowen", "Fraud"))
    assert '"amount":20' in changed


@pytest.mark.parametrize(("most", "unasked"), [(65, 1), (66, 2), (134, 3), (139, 4)])
def test_totals_are_worked_out_in_order(site, most, unasked):
    """A rejected call gives its amount back and an edit counts as edited, unless they would now have run unasked."""
    total = {"        facts:": "        totals: {today: {sum: args.amount, within: 1d}}\n        facts:"}
    found = json.loads(replay(site, total | {"args.amount < 10": f"totals.today < {most}"}, "--json"))
    logged = sum(change["calls"] for change in found["changes"] if change["now"] == "log")
    assert logged == unasked


def test_calls_before_since_count_in_totals_and_are_not_reported(site):
    total = {"        facts:": "        totals: {today: {sum: args.amount, within: 1d}}\n        facts:"}
    found = json.loads(replay(site, total | {"args.amount < 10": "totals.today < 65"}, "--json", "--since", site.later))
    assert (found["calls"], found["cards_saved"], found["cards_added"]) == (3, 0, 1)


def test_it_says_what_it_cannot_judge(site):
    masked = "approval: [{when: \"args.card_number.startsWith('4')\", do: log}, {do: ask}], sensitive"
    found = json.loads(replay(site, {"args.amount < 10": "facts.new", "approval: ask, sensitive": masked}, "--json"))
    causes = [each["because"] for each in found["cannot_judge"]["calls"]]
    assert (len(causes), found["cards_saved"]) == (5, 0)
    assert "facts.new" in causes[0]
    assert "args.card_number, which is not on record" in causes[-1]


def test_it_does_not_judge_on_a_new_fact_a_pseudonym_or_a_total_with_an_erased_call(new_site):
    def causes(changes):
        return [each["because"] for each in json.loads(replay(site, changes, "--json"))["cannot_judge"]["calls"]]

    site = new_site(FLOW).open()
    first, second = (refund(site, amount, (site.megan.approve, {})) for amount in (40, 41))
    site.settle()
    assert causes({"args.amount < 10": "has(facts.total)"}) == []
    assert ["facts.fraud" in each for each in causes({"args.amount < 10": "has(facts.fraud)"})] == [True] * 2
    site.output("audit", "erase", "--person", second.email, "--yes")
    assert causes({"args.amount < 10": "requester.email == 'a@b.example'"}) == [
        "the flow reads requester.email, which is not on record"
    ]
    site.output("audit", "erase", "--run", first.run, "--yes")
    total = {"        facts:": "        totals: {today: {sum: args.amount, within: 1d}}\n        facts:"}
    assert "totals.today may count" in causes(total | {"args.amount < 10": "totals.today < 50"})[1]
