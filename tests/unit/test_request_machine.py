"""Who may decide a request, and when."""

import json

import pytest

STAGES = "{stages: [{to: [a@x.io, b@x.io]}, {to: [b@x.io, c@x.io, d@x.io], quorum: 2}]}"
TIERS = "[{when: args.amount > 500, to: c@x.io, editable: amount}, {to: a@x.io, editable: amount}]"


@pytest.mark.parametrize(("who", "why"), [("z", "stranger"), ("alex", "own"), ("c", "not_yet")])
def test_only_those_who_are_asked_now_can_decide(story, who, why):
    assert story(STAGES).propose(80).click(who) == why


def test_stages_go_in_order_and_one_person_counts_once(story):
    told = story(STAGES).propose(80)
    assert [told.click(who) for who in "bbac"] == [None, "counted", "not_yet", None]
    assert told.perform_all() == []
    told.click("d")
    assert told.perform_all() == [80]


def test_one_rejection_rejects_a_quorum_and_closes_the_request(story):
    told = story("{to: [a@x.io, b@x.io, c@x.io], quorum: all}").propose(80)
    assert [told.click("a"), told.click("b", "reject"), told.click("c")] == [None, None, "closed"]
    assert told.outcomes == ["rejected"]


def test_an_approval_leaves_the_cards_of_those_still_asked_alone_until_the_next_one_would_decide(story):
    told = story("{to: [a@x.io, b@x.io, c@x.io, d@x.io], quorum: 3}").propose(80)
    told.click("a")
    assert told.redrawn == {"a@x.io"}
    told.click("b")
    assert told.redrawn == {"a@x.io", "b@x.io", "c@x.io", "d@x.io"}


def test_an_edit_reaches_the_cards_of_those_still_asked(story):
    told = story("{to: [a@x.io, b@x.io], quorum: 2, editable: amount}").propose(80)
    told.click("a", edit=70)
    assert "b@x.io" in told.redrawn


def test_a_click_on_another_version_decides_nothing(story):
    assert story("{to: a@x.io}").propose(80).click("a", digest="other") == "outdated"


@pytest.mark.parametrize(("amount", "edit", "order"), [(80, 900, "ac"), (900, 80, "ca")])
def test_an_edit_must_satisfy_both_rules(story, amount, edit, order):
    told = story(TIERS).propose(amount)
    told.click(order[0], edit=edit)
    assert told.perform_all() == []
    told.click(order[1])
    assert told.perform_all() == [edit]


def test_an_escalation_adds_people_when_it_is_due_and_an_outage_costs_one_reminder(story):
    told = story("{to: a@x.io, remind_every: 1h, escalate: {after: 1d, to: d@x.io}}").propose(80)
    assert told.click("d") == "not_yet"
    told.wait(86400)
    assert [entry["event"] for entry in told.audit[-2:]] == ["escalated", "reminded"]
    assert told.click("d") is None


def test_a_request_has_expired_even_before_its_timer_fires(story):
    told = story("{to: a@x.io, expires_after: 1h}").propose(80)
    told.now += 3600
    assert (told.click("a"), told.outcomes) == ("closed", ["expired"])
    assert "nobody decided within 60 minutes" in told.said[-1]


def test_whom_the_last_stage_needs_is_also_found_for_many_stages_over_groups_that_overlap(story):
    groups = [["m@x.io", *(f"p{n}@x.io" for n in range(64) if n >> bit & 1)] for bit in range(6)]
    told = story(json.dumps({"stages": [*({"to": group, "quorum": 3} for group in groups), {"to": "m@x.io"}]}))
    assert [told.propose(80).click("m"), told.click("p1")] == ["not_yet", None]


def test_someone_whom_a_later_stage_needs_is_kept_for_it(story):
    told = story("{stages: [{to: [a@x.io, b@x.io]}, {to: a@x.io}]}").propose(80)
    assert [told.click(who) for who in "aba"] == ["not_yet", None, None]
    assert told.perform_all() == [80]
