"""A bot whose calls run later, are undone, or are reviewed afterwards."""

import shutil

import pytest

from tests.support.site import ROOT

KEY = "the-key-of-the-one-caller"
FLOW = """
    name: desk
    instructions: You help.
    time_zone: Europe/Berlin
    auditors: [nestor@contoso.com]
    operators: [diego@contoso.com]
    human_in_the_loop: {to: megan@contoso.com}
    callers:
      app: {key: "%s", tools: [pay], hold_for: 20s}
    external:
      deploy: {callers: [app], approval: log, valid_for: 2s}
    tools:
      pay:
        python: time_tools.py
        facts: time_tools.py:account
        not_before: args.on
        totals: {today: {per: requester.id, within: 1d}}
        approval: [{when: totals.today > 2, do: deny, reason: Enough.}, {when: "args.payee == 'small'", do: log}, {}]
      cool: {python: "time_tools.py:pay", not_before: 1s, approval: ask}
      window: {python: "time_tools.py:pay", not_before: args.on, not_after: args.by, approval: ask}
      now: {python: "time_tools.py:pay", approval: log}
      grant: {python: time_tools.py, undo: {tool: revoke, at: args.until}, approval: ask}
      brief: {python: "time_tools.py:grant", undo: {tool: revoke, after: 0.2s}, timeout: 1s, approval: log}
      safe: {python: "time_tools.py:grant", undo: {tool: revoke, after: 0.2s}, timeout: 1s, retry_safe: true}
      slow: {python: "time_tools.py:grant", approval: log}
      brink: {python: "time_tools.py:pay", not_before: 10m, not_after: args.by, approval: log}
      urgent:
        python: time_tools.py:grant
        concerns: [args.user]
        undo: {tool: revoke, after: 1h}
        approval: {do: review, to: [megan@contoso.com, adele@contoso.com], allow_self: false}
      unread: {python: "time_tools.py:pay", approval: {do: review, expires_after: 1s}}
      sampled: {python: "time_tools.py:pay", approval: {do: review, sample: 0.5}}
      revoke: {python: time_tools.py, retry_safe: true, approval: deny}
      reset: {python: time_tools.py, sensitive: [result.password], approval: log}
"""


def _opened(make, replicas=2):
    site = make(FLOW % KEY, APPROVAL_BOT_LEASE_SECONDS=2)
    shutil.copy(ROOT / "tests" / "support" / "time_tools.py", site.folder)
    site.api_key = KEY
    return site.open(replicas=replicas)


@pytest.fixture(scope="module")
def site(shared_site):
    return _opened(shared_site)


@pytest.fixture
def own_site(new_site):
    return _opened(new_site, replicas=1)
