"""approval-bot test, and what check says about a policy."""

import pytest

from tests.support.site import EXAMPLES, Site

FLOW = """
    name: a
    instructions: b
    tools:
      refund:
        python: tools.py
        approval:
          - {name: Small, when: args.amount * 2.0 < 100, do: log}
          - {name: Large, to: megan@contoso.com}
      book:
        description: Books it.
        http: {method: POST, url: "https://example.com/"}
        parameters: {type: object, properties: {at: {type: string, format: date-time}}}
        approval: log
"""
CASE = "- {name: Eighty, call: refund, args: {order: '1', amount: 80}, expect: %s}"


@pytest.fixture
def site(tmp_path):
    with Site(tmp_path, None, FLOW) as site:
        yield site


def result_of(site, cases):
    site.write("policy_tests.yaml", cases)
    done = site.run("test", ".")
    return done.returncode, done.stdout + done.stderr


@pytest.mark.parametrize("flow", sorted(EXAMPLES.glob("*/flow.yaml")), ids=lambda flow: flow.parent.name)
def test_every_example_passes_its_cases(site, flow):
    assert "passed" in site.output("test", flow.parent)


def test_a_failure_says_what_was_expected_what_came_out_and_why(site):
    code, said = result_of(site, CASE % "{do: log, stages: []}")
    assert code == 1
    for part in "Eighty", "expected log, and got ask", "megan@contoso.com", "args.amount * 2.0 < 100 is false":
        assert part in said


def test_the_rules_that_no_case_reached_are_listed(site):
    code, said = result_of(site, CASE % "{rule: Large}")
    assert (code, "refund.approval[1]" in said, "refund.approval[2]" in said) == (0, True, False)
    assert site.effects() == []


@pytest.mark.parametrize(("expect", "cause"), [("{}", "expects nothing"), ("{doo: ask}", "doo"), ("{do: }", "empty")])
def test_a_case_that_could_not_fail_is_an_error(site, expect, cause):
    code, said = result_of(site, CASE % expect)
    assert (code != 0, cause in said) == (True, True)


def test_arithmetic_with_a_whole_number_works_or_is_refused_with_its_remedy(site):
    site.edit("* 2.0", "* 2")
    done = site.run("check", ".", "--call", "refund", "--args", '{"order": "1", "amount": 7.5}')
    assert "2.0" in done.stderr if done.returncode else "Result: log" in done.stdout


def test_a_time_must_be_one(site):
    explain = "check", ".", "--call", "book", "--args"
    assert "Result: log" in site.output(*explain, '{"at": "2027-01-05T09:00:00Z"}')
    assert "date-time" in site.run(*explain, '{"at": "next Tuesday"}').stderr


def test_the_holidays_of_the_uk_point_to_englands(site):
    site.edit("name: a", "name: a\nworking_hours: {days: mon-fri, hours: '08:00-18:00', holidays: UK}")
    site.edit("name: Large,", "name: Large, expires_after: 1d,")
    done = site.run("check", ".")
    assert "GB-ENG" in done.stdout + done.stderr


def test_a_group_that_is_looked_up_is_never_silently_left_out_of_what_is_expected(site):
    site.edit("name: a", "name: a\nreviewers: {boss: {entra: manager}}")
    code, said = result_of(site, CASE % "{stages: [[megan@contoso.com, boss]]}")
    assert (code, "it is looked up" in said) == (1, True)
