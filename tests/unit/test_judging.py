"""Which rule a call meets."""

import pytest

RULES = """[
    {when: args.amount > facts.left, do: deny, reason: Too much.},
    {when: args.amount < 10, do: log},
    {when: "requester.email == 'sam@x.io'", do: allow},
    {when: args.amount > 500, to: [a@x.io, B@x.io], quorum: 2},
    {to: a@x.io},
]"""


@pytest.mark.parametrize(("amount", "do", "rule"), [(1001, "deny", 1), (5, "log", 2), (501, "ask", 4), (500, "ask", 5)])
def test_the_first_match_wins(story, amount, do, rule):
    ruling = story(RULES, "facts: 'tools.py:facts',").judged(amount).ruling
    assert (ruling.do, ruling.rule) == (do, f"tools.refund.approval[{rule}]")


def test_a_condition_that_cannot_be_evaluated_denies_and_does_not_fall_through(story):
    ruling = story("[{when: facts.missing, to: a@x.io}, {do: allow}]", "facts: 'tools.py:facts',").judged(5).ruling
    assert (ruling.do, "could not be evaluated" in ruling.reason) == ("deny", True)


def test_what_no_card_can_show_whole_is_denied(story):
    assert "too big" in story("{to: a@x.io}").judged(5, note="x" * 40_000).ruling.reason
