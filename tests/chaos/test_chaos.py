"""The short form of `make chaos`, and proof that each of its checks can fail."""

import sys

from tests.chaos.trial import HERE, trial


def test_a_short_trial_breaks_no_promise(tmp_path):
    tally, findings = trial(tmp_path, "short", cycles=275)
    assert {name: found for name, found in findings.items() if found} == {}
    assert [name for name, count in tally.items() if not count] == []
    assert tally.keys() >= {"calls that ended as unknown", "rolling deploys", "PostgreSQL outages", "replicas killed"}


def found_without(safeguards, folder, cycles=48, **harm):
    command = [sys.executable, HERE / "mutant.py", safeguards]
    findings = trial(folder, "mutant", cycles, command=command, patience=60, **{"blow_every": 1000} | harm)[1]
    return {name for name, found in findings.items() if found}, {*findings}


def test_without_the_version_check_and_the_stored_intent_decisions_are_lost_and_effects_repeated(tmp_path):
    found, _ = found_without("version,intent", tmp_path)
    assert found >= {"acknowledged decisions lost", "repeated requests or effects"}


CHANGES_IN_BETWEEN = {
    "effects on facts that an approver's card did not show",
    "requests that their own requester approved",
    "effects that began after their outcome was called unknown",
    "old flows that came into force again",
}


def test_without_the_safeguards_against_changes_in_between_their_checks_fail(tmp_path):
    blows = "cut_off", "cut_off", "restart_an_old_flow"
    found, _ = found_without("facts,identity,lease,in_force", tmp_path, 200, blow_every=40, blows=blows)
    assert found >= CHANGES_IN_BETWEEN


FILES_TIMES_AND_PEOPLE = {
    "effects with another file than was sent",
    "effects that the table's row did not approve",
    "requests decided by the person whom they concern",
    "scheduled calls that ran early",
    "effects that were not undone afterwards",
    "effects whose review is not on record",
    "calls that started during a freeze",
    "requests that another signed-in person could see",
}


def test_without_the_safeguards_of_files_times_and_people_their_checks_fail(tmp_path):
    safeguards = "files,table,concerns,schedule,undo,review,freeze,owners"
    found, _ = found_without(safeguards, tmp_path, 150, blow_every=40, blows=["stop_everything"])
    assert found >= FILES_TIMES_AND_PEOPLE


def test_without_the_other_safeguards_every_other_check_fails(tmp_path):
    found, checks = found_without("quorum,edits,cancel,delays,receipts,totals,turns,archive", tmp_path, 90)
    assert checks - found - FILES_TIMES_AND_PEOPLE <= {
        "acknowledged decisions lost",
        "repeated requests or effects",
        *CHANGES_IN_BETWEEN,
    }
