"""kill -9 around each commit of a call that is scheduled, reviewed and undone, on two replicas."""

import shutil
import sys
from contextlib import suppress

import pytest

from tests.support.model import call
from tests.support.site import ROOT
from tests.support.waiting import until

FLOW = """
    name: desk
    instructions: You help.
    tools:
      grant:
        python: time_tools.py
        not_before: 0.5s
        timeout: 1s
        undo: {tool: revoke, after: 0.5s}
        approval: {do: review, to: megan@contoso.com}
      revoke: {python: time_tools.py, retry_safe: true, approval: deny}
"""
# Proposed and scheduled, ended, due, started, the review's card, outcome, the undo due, started and done.
COMMITS = range(2, 11)


@pytest.mark.parametrize("when", ["before", "after"])
@pytest.mark.parametrize("number", COMMITS)
def test_it_runs_once_or_is_reported_and_its_undo_runs(new_site, when, number):
    site = new_site(FLOW, APPROVAL_BOT_LEASE_SECONDS=1)
    shutil.copy(ROOT / "tests" / "support" / "time_tools.py", site.folder)
    doomed = site.open(command=[sys.executable, ROOT / "tests/faults/crashing.py"], CRASH=f"{when} {number}").bot
    alex = site.newcomer()
    with suppress(OSError):
        alex.ask(call("grant", user="a"))
    until(lambda: doomed.process.poll() is not None)
    site.edit("You help.", "You help a lot.")
    for replica in [site.launch(), site.launch()]:
        replica.ready()
    alex.reads("Undone: ")
    granted = site.effects().count("grant a")
    assert granted <= 1 if alex.has_read("Outcome unknown") else (granted, alex.has_read("Done: ") > 0) == (1, True)
    assert site.effects()[-1] == "revoke a"
    until(lambda: site.megan.cards_about(alex))
