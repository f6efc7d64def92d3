"""A model or a tool that misbehaves."""

import pytest
from aiohttp import web

from tests.support.model import LAST_WORD, call, completion
from tests.support.servers import Latch
from tests.support.waiting import until


@pytest.fixture
def site(pair):
    return pair


def error(status, code="", **headers):
    return web.json_response({"error": {"message": "sk-secret", "code": code}}, status=status, headers=headers)


def answering(*makers):
    """A turn that gives these responses in order, and then the last for ever."""
    left = list(makers)

    async def turn(body):
        return (left.pop(0) if len(left) > 1 else left[0])()

    return turn


async def hang(body):
    await Latch().hold()


def test_a_429_and_a_5xx_are_retried(site, alex):
    soon = {"retry-after-ms": "10"}
    alex.ask(answering(lambda: error(429, **soon), lambda: error(503, **soon), lambda: completion(LAST_WORD)))
    alex.results()
    assert len(site.model.bodies[alex.asked]) == 3


@pytest.mark.parametrize(
    ("turn", "cause"),
    [
        (answering(lambda: error(500, **{"retry-after-ms": "10"})), "answered with an error (500)"),
        (answering(lambda: error(400, "context_length_exceeded")), "more text than the model can read"),
        (answering(lambda: completion(" ")), "an empty answer"),
        (answering(lambda: completion("Half a", "content_filter")), "content filter"),
        (answering(lambda: web.Response(text="<html>")), "not a model's answer"),
        (hang, "did not answer within 5s"),
    ],
    ids=["down", "too long", "empty", "filtered", "not json", "hangs"],
)
def test_when_the_model_fails_after_a_tool_the_requester_is_told_both_and_nothing_runs_again(site, alex, turn, cause):
    alex.ask(call("refund", order="1", amount=80), turn)
    site.megan.approve(alex)
    assert cause in alex.reads("I could not finish")
    assert alex.has_read("Done: ") == 1
    assert not alex.has_read("sk-secret")
    assert site.effects(alex) == ["refund 1 80"]


def test_a_context_that_is_too_long_is_tried_without_the_history(site, alex):
    alex.ask("An earlier answer.")
    alex.ask(answering(lambda: error(400, "context_length_exceeded"), lambda: completion(LAST_WORD)))
    alex.results()
    assert [len(body["messages"]) for body in site.model.bodies[alex.asked]] == [4, 2]


@pytest.mark.parametrize("tool", ["gated", "blocks_its_loop"])
def test_tools_that_block_hold_up_no_click_and_no_other_run(site, alex, tool):
    blocked = [site.newcomer() for _ in range(40 if tool == "gated" else 1)]
    for user in blocked:
        user.ask(call(tool, gate=tool))
        site.megan.approve(user)
    until(lambda: all(map(site.effects, blocked)))
    alex.ask(call("refund", order="1", amount=80))
    assert "Megan Bowen approved" in site.megan.approve(alex)
    assert alex.results()[0]["status"] == "ran"
    site.write(tool, "")
    assert all(user.results()[0]["status"] == "ran" for user in blocked)


@pytest.mark.parametrize(("tool", "tries"), [("hangs", 1), ("hangs_safely", 3)])
def test_past_its_timeout_a_tools_outcome_is_unknown_and_the_model_cannot_call_it_again(site, alex, tool, tries):
    alex.ask(call(tool, gate="never"), call(tool, gate="never"))
    site.megan.approve(alex)
    assert [result["status"] for result in alex.results()] == ["unknown", "unknown"]
    assert alex.has_read("Outcome unknown: ")
    assert len(site.ledger(alex)) == tries
    assert len({entry["key"] for entry in site.ledger(alex)}) == 1
