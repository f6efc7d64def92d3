"""The state-machine test's oracle finds bugs that are put back."""

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, run_state_machine_as_test

from flows.core.model import request, stages
from flows.core.transitions import decisions
from tests.unit.test_promises import Promises, Step


class WithTwoDeputies(Promises):
    """It starts from a flow in which the bug can show. What happens then is still up to Hypothesis."""

    requester_approves_and_teams_does_not_name_them = meet_the_requester = account_changes = None

    @initialize(staff=st.sampled_from("abcd"))
    def begin(self, staff):
        quick, slow = ([Step(frozenset(staff), 1, deputy, after)] for deputy, after in (("x", 300), ("y", 7 * 86400)))
        super().begin(flow=(quick, slow, slow), amounts=[0])


def test_it_finds_an_escalation_that_is_shared_between_rules(monkeypatch):
    def by_position_alone(asked, rule, requester):
        escalated = [wait.position for wait in asked.waits if wait.escalated]
        return stages.Chain(rule, [stages.Approver(approval.by) for approval in asked.approvals], requester, escalated)

    monkeypatch.setattr(request, "chain", by_position_alone)
    quick = settings(max_examples=2000, stateful_step_count=20, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError, match="the wrong people approved"):
        run_state_machine_as_test(WithTwoDeputies, settings=quick)


class WithChanges(Promises):
    @initialize(how=st.sampled_from(["usual", "unmet"]))
    def begin(self, how):
        chain = [Step(frozenset("abr"), 1, "x", 300), Step(frozenset("cd"), 1, "y", 300)]
        chain = [Step(frozenset("ar"), "all", "x", 300)] if how == "unmet" else chain
        super().begin(flow=(chain, chain, chain), amounts=[0], how=how)


@pytest.mark.parametrize(
    ("safeguard", "mutant", "finding"),
    [
        ("flows.core.model.facts.binding_changes", lambda *args: [], "an approver saw another account"),
        ("flows.core.transitions.revising._is_another_chain", lambda *args: False, "they saw another chain"),
        ("flows.core.transitions.decisions.settled_without_a_click", decisions.settled, "completed with no click"),
        ("flows.core.model.people.Person.may_be", lambda *args: False, "the requester approved"),
    ],
)
def test_it_finds_each_change_in_between_that_goes_unnoticed(monkeypatch, safeguard, mutant, finding):
    monkeypatch.setattr(safeguard, mutant)
    quick = settings(max_examples=4000, stateful_step_count=30, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError, match=finding):
        run_state_machine_as_test(WithChanges, settings=quick)
