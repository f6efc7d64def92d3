"""Turns, waiting for all, and what happens to a call that has started."""

import pytest

from flows.core.model.run import Outcome
from flows.core.signals import events
from tests.unit.conftest import person

SMALL_ONES_FREE = "[{when: args.amount < 10, do: log}, {to: a@x.io, remember: true}]"


def test_unprotected_calls_run_first_and_the_others_wait_for_the_last_answer(story):
    told = story(SMALL_ONES_FREE).propose(80, 5, 90, 95)
    assert told.click("a") == "closed"
    assert told.perform_all() == [5]
    told.click("a", number=4)
    told.click("a", "reject", number=3)
    assert (told.start(4), told.perform_all()) == ("wrong_state", [])
    told.click("a")
    assert told.perform_all() == [80, 95]


def test_a_call_starts_once(story):
    told = story("log").propose(5)
    assert [told.start(1), told.start(1)] == [None, "wrong_state"]


@pytest.mark.parametrize(("retry_safe", "tries"), [(False, 1), (True, 3)])
def test_an_interrupted_call_ends_as_unknown_and_stops_its_turn(story, retry_safe, tries):
    told = story("log").propose(5, 6)
    told.start(1)
    while not told.apply(events.Interrupted(1, retry_safe)):
        pass
    assert (told.run.call(1).tries, told.outcomes) == (tries, ["unknown", "skipped"])


@pytest.mark.parametrize("status", ["failed", "skipped"])
def test_a_second_try_that_fails_says_nothing_about_the_first(story, status):
    told = story("log").propose(5)
    told.start(1)
    told.apply(events.Interrupted(1, retry_safe=True))
    told.apply(events.Finished(1, Outcome(status=status, detail="No")))
    assert told.said[0].startswith("Outcome unknown: Refund")


def test_a_late_result_replaces_an_unknown_one(story):
    told = story("log").propose(5)
    told.start(1)
    told.apply(events.Interrupted(1, retry_safe=False))
    told.apply(events.Finished(1, Outcome(status="ran", detail="1")))
    assert (told.outcomes, told.said[-1].startswith("Done: Refund")) == (["ran"], True)


def test_a_rejected_call_is_not_asked_about_again(story):
    told = story("{to: a@x.io}").propose(80)
    told.click("a", "reject")
    assert (told.propose(80).outcomes, told.run.call(2).request) == (["rejected", "rejected"], None)


def test_a_cancel_lets_a_running_call_finish_and_starts_no_other(story):
    told = story("log").propose(5, 6)
    told.start(1)
    told.apply(events.Cancelled(person("alex")))
    assert not told.run.ended
    told.apply(events.Finished(1, Outcome(status="ran", detail="1")))
    assert (told.outcomes, told.said[-1]) == (
        ["ran", "cancelled"],
        "Cancelled. I will do nothing more for that message.",
    )


def test_a_remembered_run_is_given_back_only_for_its_own_text_and_as_a_copy(story):
    story = story("{to: megan@x.io}").propose(80, 90)
    assert story.recent.get(story.text.replace("80", "81")) is None
    story.recent.get(story.text).call(1).state = "running"
    assert story.recent.get(story.text).call(1).state == "ready"


def test_an_amount_has_the_same_type_before_it_is_stored_as_after(story):
    run = story("{to: megan@x.io}").propose(80).run
    stored = type(run).model_validate_json(run.model_dump_json())
    assert repr(run.call(1).evaluation.action.args) == repr(stored.call(1).evaluation.action.args)
