"""Which rule a call meets."""

import pytest

RULES = """[
    {when: args.amount > facts.left, do: deny, reason: Too much.},
    {when: args.amount < 10, do: log},
    {when: "requester.email == 'sam@x.io'", do: allow},
    {when: args.amount > 500, to: [a@x.io, B@x.io], quorum: 2},
    {to: a@x.io},
]"""


@pytest.mark.parametrize(
    ("amount", "do", "number"), [(1001, "deny", 1), (5, "log", 2), (501, "ask", 4), (500, "ask", 5)]
)
def test_the_first_match_wins(evaluated, amount, do, number):
    rule = evaluated(RULES, amount).rule
    assert (rule.do, rule.path) == (do, f"tools.refund.approval[{number}]")


def test_a_condition_that_cannot_be_evaluated_denies_and_does_not_fall_through(evaluated):
    rule = evaluated("[{when: facts.missing, to: a@x.io}, {do: allow}]", 5).rule
    assert (rule.do, "could not be evaluated" in rule.reason) == ("deny", True)


def test_facts_that_cannot_be_looked_up_deny_even_an_allowed_call(evaluated):
    rule = evaluated("allow", 5, payee="Unknown").rule
    assert (rule.do, rule.because.values["said"]) == ("deny", "There is no such payee")


def test_the_terms_reach_the_stored_rule(evaluated):
    terms = "{to: leads, title: Hi, batch: true, remember: true, wait_for_all: false, expires_after: 2h}"
    rule = evaluated(terms, 5).rule
    assert (rule.title, rule.batch, rule.remember, rule.wait_for_all, rule.expires_after) == (
        "Hi",
        True,
        True,
        False,
        7200,
    )


def test_a_warning_that_cannot_be_checked_says_so(evaluated):
    warnings = (
        "warnings: [{when: args.amount > 9, text: A}, {when: facts.no, text: B}, {when: args.amount > 1, text: C}],"
    )
    found = evaluated("{to: leads}", 5, warnings).warnings
    assert [(each.text, each.checked) for each in found] == [("B", False), ("C", True)]
