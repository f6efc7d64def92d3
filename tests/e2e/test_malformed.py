"""Seeded damage to genuine activities: no 500, no traceback and no decision."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.model import call

FLOW = """
    name: support
    instructions: You help.
    tools:
      refund: {python: tools.py, approval: {to: megan@contoso.com, editable: [amount]}}
"""
TEXT = st.text(st.characters(codec=None), max_size=12) | st.sampled_from(["", "approve", "-1", "9" * 5000, "\ud800"])
JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(TEXT, inner, max_size=2),
    max_leaves=4,
)


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW, APPROVAL_BOT_MESSAGES_PER_MINUTE=10_000).open()
    site.alex = site.newcomer()
    site.alex.ask(call("refund", order="1", amount=80))
    site.card = site.megan.card(site.alex).as_it_is_now()
    return site


def places(node):
    for key, value in node.items() if isinstance(node, dict) else enumerate(node) if isinstance(node, list) else ():
        yield node, key
        yield from places(value)


def damaged(activity, data):
    activity = copy.deepcopy(activity)
    for _ in range(data.draw(st.integers(1, 3))):
        spots = list(places(activity))
        node, key = spots[data.draw(st.integers(0, len(spots) - 1))]
        if data.draw(st.integers(0, 3)):
            node[key] = data.draw(JUNK)
        else:
            del node[key]
    return activity


def is_undecided(site):
    return site.redis.client.zscore(site.key("waiting"), site.card.request_id) and not site.effects()


@settings(max_examples=500)
@given(st.data())
def test_a_damaged_activity(site, data):
    mention = {"type": "mention", "text": "<at>Refunds</at>", "mentioned": site.diego.activity("")["recipient"]}
    genuine = [
        site.diego.activity("message", text="<at>Refunds</at> status", entities=[mention], timestamp="10:00:00.5"),
        site.diego.activity("message", value=site.card.data("Approve", {})),
        site.diego.activity("conversationUpdate", "19:a@thread.tacv2", membersAdded=[{"id": "29:a"}]),
        site.diego.activity("installationUpdate", action="remove"),
        site.diego.click_activity(site.card, "Approve"),
    ]
    response = site.bot.post(damaged(genuine[data.draw(st.integers(0, len(genuine) - 1))], data))
    assert response.status in (200, 400, 401, 403), response.text
    assert is_undecided(site)


@settings(max_examples=300)
@given(st.sampled_from(["request", "digest", "arg.amount"]), JUNK, JUNK)
def test_a_reviewers_click_with_damaged_data(site, field, junk, comment):
    activity = site.megan.click_activity(site.card, "Approve", comment=comment)
    activity["value"]["action"]["data"][field] = f"x{json.dumps(junk)}" if field == "arg.amount" else junk
    assert site.bot.post(activity).status in (200, 400)
    assert is_undecided(site)
