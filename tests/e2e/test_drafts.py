"""Review of the agent's own reply."""

import pytest

from tests.support.model import call

FLOW = """
    name: letters
    instructions: You write letters.
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      look_up: {python: tools.py}
    reply_review: {REVIEW}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    return shared_site(FLOW.replace("REVIEW", "max_attempts: 3")).open()


@pytest.fixture(scope="module")
def by_tool(shared_site):
    return shared_site(FLOW.replace("REVIEW", "mode: tool, max_attempts: 1, on_exhausted: send")).open()


def test_a_draft_is_sent_once_as_edited_and_only_after_approval_across_a_restart(site, alex):
    alex.ask("Dear Dana, sory.")
    card = site.megan.card(alex)
    assert alex.asked in card.text
    assert list(card.buttons) == ["Approve", "Reject", "Request changes"]
    site.restart()
    site.megan.approve(alex, draft="Dear Dana,\r\nsorry.")
    alex.reads("Dear Dana,\nsorry.")
    site.settle()
    assert (alex.has_read("Dear Dana"), alex.has_read("sory")) == (1, 0)
    assert "Sent." in card.text


def test_changes_revise_a_draft_and_a_rejection_starts_afresh_and_no_tool_is_repeated(site, alex):
    alex.ask(call("look_up", order="1"), "Draft one", "Draft two", "Draft three")
    site.megan.click(site.megan.card(f'{alex.asked}"\nDraft one'), "Request changes", comment="Warmer")
    site.megan.reject(f'{alex.asked}"\nDraft two', comment="Not Draft two")
    site.megan.approve(f'{alex.asked}"\nDraft three')
    alex.reads("Draft three")
    _, revise, afresh = site.model.results(alex.asked)
    assert (revise["reason"], "Revise" in revise["note"], "from the start" in afresh["note"]) == ("Warmer", True, True)
    assert (alex.has_read("Draft"), site.effects(alex)) == (1, ["look_up 1"])


def test_after_the_last_attempt_nothing_is_sent_and_a_later_run_cannot_read_the_drafts(site, alex):
    alex.ask("Secret one", "Secret two", "Secret three", "Secret four")
    for _ in range(3):
        site.megan.reject(alex)
    alex.reads("No reply was approved after 3 attempts")
    alex.ask("Another")
    site.megan.card(alex)
    assert not alex.has_read("Secret")
    assert "Secret" not in str(site.model.bodies[alex.asked])


def test_as_a_tool_only_what_the_agent_submits_is_reviewed(by_tool):
    alex = by_tool.newcomer()
    alex.ask("Just chatting.")
    alex.reads("Just chatting.")
    alex.ask(call("submit_for_review", draft="A formal letter"))
    by_tool.megan.approve(alex)
    alex.reads("A formal letter")
    assert len(by_tool.megan.cards_about(alex)) == 1


def test_on_exhausted_send_marks_the_draft_as_not_approved(by_tool):
    alex = by_tool.newcomer()
    alex.ask(call("submit_for_review", draft="A poor letter"))
    by_tool.megan.reject(alex)
    assert alex.reads("A poor letter") == "This reply was not approved by a reviewer:\n\nA poor letter"


def test_the_model_gets_the_draft_as_a_reviewer_changed_it_when_they_request_changes(site, alex):
    alex.ask("Dear Dana, hello.", "Dear Dana, welcome.")
    site.megan.click(site.megan.card(alex), "Request changes", draft="Dear Ms Swope, hello.", comment="Like this")
    site.megan.card((alex, "welcome"))
    assert "Dear Ms Swope, hello." in str(site.model.results(alex.asked))
