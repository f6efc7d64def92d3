"""Who is asked about a call."""

import pytest

from flows.core.model.people import Person

CHAIN = "{stages: [{to: boss}, {to: owner, when: args.amount > 100}, {to: leads, quorum: 2, when: args.amount > 500}]}"


def asked(evaluation):
    return [[seat.address for seat in stage.seats] for stage in evaluation.rule.stages]


@pytest.mark.parametrize(("amount", "count"), [(100, 1), (101, 2), (501, 3)])
def test_a_stage_is_asked_only_if_its_condition_holds(evaluated, amount, count):
    assert asked(evaluated(CHAIN, amount)) == [["id-boss"], ["owner@x.io"], ["a@x.io", "b@x.io"]][:count]


@pytest.mark.parametrize(("payee", "cause"), [("Nobody", "named no one"), ("Broken", "must return e-mail addresses")])
def test_a_function_that_names_nobody_denies(evaluated, payee, cause):
    rule = evaluated("{to: [owner, leads]}", 5, payee=payee).rule
    assert (rule.do, cause in rule.reason) == ("deny", True)


def test_without_a_manager_another_group_of_the_stage_is_enough(evaluated):
    sam = Person(id="id-sam", name="Sam")
    assert evaluated("{to: boss}", 5, requester=sam).rule.do == "deny"
    assert asked(evaluated("{to: [boss, leads]}", 5, requester=sam)) == [["a@x.io", "b@x.io"]]
