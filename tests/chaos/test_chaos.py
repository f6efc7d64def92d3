"""The short form of `make chaos`, and proof that its checker can fail."""

import sys

from tests.chaos.trial import HERE, trial


def test_a_short_trial_breaks_no_promise(tmp_path):
    tally, findings = trial(tmp_path, "short", cycles=200)
    assert {name: found for name, found in findings.items() if found} == {}
    assert tally["cycles"] >= 200
    assert tally["requests that ended as unknown"] >= 1
    assert tally["replicas killed"] + tally["replicas killed inside a tool"] >= 2


def without(safeguard, folder):
    return trial(folder, "mutant", cycles=40, command=[sys.executable, HERE / "mutant.py", safeguard], patience=30)[1]


def test_without_the_version_check_the_checker_finds_lost_decisions(tmp_path):
    assert without("version", tmp_path)["acknowledged decisions lost"]


def test_without_the_stored_intent_the_checker_finds_a_repeated_effect(tmp_path):
    assert "case-24a" in without("intent", tmp_path)["repeated effects"]
