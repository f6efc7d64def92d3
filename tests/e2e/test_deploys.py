"""Paused runs across a restart, under a flow that has changed."""

import pytest

from flows.values import digest
from tests.support.model import call
from tests.support.site import ROOT
from tests.support.waiting import until

MCP_SERVER = ROOT / "tests" / "support" / "mcp_server.py"
FLOW = """
    name: support
    instructions: You help with orders.
    human_in_the_loop: {to: megan@contoso.com}
    default_approval: ask
    tools:
      look_up: {python: tools.py, approval: allow}
      reworded: {python: "tools.py:refund", approval: {description: Old words.}}
      removed: {python: "tools.py:refund"}
      denied: {python: "tools.py:refund", approval: ask}
      loosened: {python: "tools.py:refund", approval: {do: ask}}
      reassigned: {python: "tools.py:refund", approval: {to: [megan@contoso.com, diego@contoso.com]}}
      stricter: {python: "tools.py:refund", approval: {to: [adele@contoso.com, lee@contoso.com], quorum: 1}}
      retargeted: {python: "tools.py:refund", timeout: 5s}
"""
CHANGES = {
    "Old words.": "New words.",
    '  removed: {python: "tools.py:refund"}\n': "",
    'denied: {python: "tools.py:refund", approval: ask}': 'denied: {python: "tools.py:refund", approval: deny}',
    "{do: ask}": "{do: allow}",
    "[megan@contoso.com, diego@contoso.com]": "[diego@contoso.com, nestor@contoso.com]",
    "quorum: 1": "quorum: 2",
    '"tools.py:refund", timeout': '"other.py:refund", timeout',
}
TOOLS = ("reworded", "removed", "denied", "loosened", "reassigned", "stricter", "retargeted")


@pytest.fixture(scope="module")
def site(shared_site):
    """Each tool has a run of its own, paused under the old flow. Two of them have one approval already."""
    site = shared_site(FLOW).open()
    site.askers, site.old_cards = {tool: site.newcomer() for tool in TOOLS}, {}
    for tool, asker in site.askers.items():
        held_up = [call("reworded", order="other", amount=1)] if tool in ("stricter", "retargeted") else []
        asker.ask([call("look_up", order="1"), call(tool, order="1", amount=80), *held_up])
        reviewer = site.adele if tool == "stricter" else site.megan
        site.old_cards[tool] = reviewer.card((asker, f"({tool})")).as_it_is_now()
        if held_up:
            reviewer.click(site.old_cards[tool], "Approve")
    site.write("other.py", (site.folder / "tools.py").read_text())
    for old, new in CHANGES.items():
        site.edit(old, new)
    site.restart()
    site.settle()
    return site


def test_an_unrelated_edit_strands_nothing_and_the_old_card_still_works(site):
    alex = site.askers["reworded"]
    assert site.megan.card(alex).activity == site.old_cards["reworded"].activity
    assert "New words." in site.megan.click(site.old_cards["reworded"], "Approve")
    alex.results()
    assert site.effects(alex) == ["look_up 1", "refund 1 80"]


@pytest.mark.parametrize("tool", ["removed", "denied"])
def test_a_call_whose_tool_is_gone_or_denied_does_not_run(site, tool):
    alex = site.askers[tool]
    assert "Not done" in site.megan.click(site.old_cards[tool], "Approve")
    assert alex.results()[1]["status"] == "denied"
    assert site.effects(alex) == ["look_up 1"]


def test_a_rule_that_no_longer_asks_leaves_the_question_with_its_reviewer(site):
    alex = site.askers["loosened"]
    assert site.effects(alex) == ["look_up 1"]
    site.megan.reject(alex)
    assert alex.results()[1]["status"] == "rejected"


def test_someone_removed_cannot_decide_and_someone_added_can(site):
    alex = site.askers["reassigned"]
    assert "not a reviewer" in site.megan.click(site.old_cards["reassigned"], "Approve")
    assert not site.megan.cards_about(alex)[0].buttons
    site.nestor.approve(alex)
    assert alex.results()[1]["approved_by"] == ["Nestor Wilke"]


def test_a_stricter_rule_asks_again(site):
    alex = site.askers["stricter"]
    site.megan.approve(alex)
    site.adele.approve(alex)
    site.settle()
    assert site.effects(alex) == ["look_up 1"]
    site.lee.approve(alex)
    assert alex.results()[1]["approved_by"] == ["Adele Vance", "Lee Gu"]


def test_a_changed_target_voids_the_approval_and_the_old_card(site):
    alex = site.askers["retargeted"]
    assert "has changed since that card" in site.megan.click(site.old_cards["retargeted"], "Approve")
    site.megan.approve((alex, "(reworded)"))
    site.settle()
    assert site.effects(alex) == ["look_up 1"]
    site.megan.approve(alex)
    until(lambda: site.effects(alex) == ["look_up 1", "refund 1 80", "refund other 1"])


def test_an_mcp_tool_whose_name_is_abbreviated_is_known_again_before_its_server_has_answered(new_site):
    site = new_site(FLOW + f'    mcp: {{files: {{command: [python, "{MCP_SERVER}"], env: {{LEDGER: "${{LEDGER}}"}}}}}}')
    alex = site.open().newcomer()
    alex.ask(call(f"files__files_move_{digest('files.move', length=6)}", path="p"))
    card = site.megan.card(alex).as_it_is_now()
    site.edit("You help with orders.", "You help.")
    site.restart()
    site.settle()
    assert "Megan Bowen approved" in site.megan.click(card, "Approve")
    assert alex.results()[0]["status"] == "ran"
