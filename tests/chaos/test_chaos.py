"""The short form of `make chaos`, and proof that each of its checks can fail."""

import sys

from tests.chaos.trial import HERE, trial


def test_a_short_trial_breaks_no_promise(tmp_path):
    tally, findings = trial(tmp_path, "short", cycles=200)
    assert {name: found for name, found in findings.items() if found} == {}
    assert [name for name, count in tally.items() if not count] == []
    assert tally.keys() >= {"calls that ended as unknown", "rolling deploys", "PostgreSQL outages", "replicas killed"}


def found_without(safeguards, folder):
    command = [sys.executable, HERE / "mutant.py", safeguards]
    findings = trial(folder, "mutant", cycles=48, command=command, patience=60, blow_every=1000)[1]
    return {name for name, found in findings.items() if found}, {*findings}


def test_without_the_version_check_and_the_stored_intent_decisions_are_lost_and_effects_repeated(tmp_path):
    found, _ = found_without("version,intent", tmp_path)
    assert found >= {"acknowledged decisions lost", "repeated requests or effects"}


def test_without_the_other_safeguards_every_other_check_fails(tmp_path):
    found, checks = found_without("quorum,edits,cancel,delays,receipts,totals,turns,archive", tmp_path)
    assert checks - found <= {"acknowledged decisions lost", "repeated requests or effects"}
