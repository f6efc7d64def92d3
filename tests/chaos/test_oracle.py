"""The state-machine test's oracle finds a bug that is put back."""

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import initialize, run_state_machine_as_test

from flows.core import request, stages
from tests.unit.test_promises import Promises, Step


class WithTwoDeputies(Promises):
    """It starts from a flow in which the bug can show. What happens then is still up to Hypothesis."""

    @initialize(staff=st.sampled_from("abcd"))
    def begin(self, staff):
        quick, slow = ([Step(frozenset(staff), 1, deputy, after)] for deputy, after in (("x", 300), ("y", 7 * 86400)))
        super().begin(flow=(quick, slow, slow), amounts=[0])


def test_it_finds_an_escalation_that_is_shared_between_rules(monkeypatch):
    def by_position_alone(asked, ruling, requester):
        escalated = [wait.position for wait in asked.waits if wait.escalated]
        return stages.Chain(
            ruling, [stages.Approver(approval.by) for approval in asked.approvals], requester, escalated
        )

    monkeypatch.setattr(request, "chain", by_position_alone)
    quick = settings(max_examples=2000, stateful_step_count=20, phases=[Phase.generate], report_multiple_bugs=False)
    with pytest.raises(AssertionError, match="the wrong people approved"):
        run_state_machine_as_test(WithTwoDeputies, settings=quick)
