"""A start needs a live lease, and a key covers every try."""

import pytest

from tests.support.model import call
from tests.support.relay import A_START, Relay
from tests.support.waiting import until

FLOW = """
    name: support
    instructions: You help.
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      refund: {python: tools.py, approval: ask}
      slow: {python: slow.py, approval: log, retry_safe: true, one_at_a_time: true, timeout: 2s}
"""
SLOW = """
    import time
    from pathlib import Path
    import tools

    def slow(seconds: float, requester, then: str = "returns"):
        is_first = not Path(requester["name"]).exists()
        Path(requester["name"]).touch()
        tools._note("slow", "begins", requester)
        time.sleep(seconds * is_first)
        tools._note("slow", "ends", requester)
        if is_first and then == "drops":
            raise ConnectionResetError
"""


def test_a_replica_that_is_cut_off_as_it_commits_a_start_never_begins(new_site, redis):
    site = new_site(FLOW, APPROVAL_BOT_LEASE_SECONDS=1.5)
    site.write("slow.py", SLOW)
    with Relay(redis.port) as relay:
        site.open(REDIS_URL=f"redis://127.0.0.1:{relay.port}")
        cut_off, (alex, card) = site.bot, site.paused()
        relay.cut_after(A_START)
        cut_off.post(site.megan.click_activity(card, "Approve"))
        until(lambda: relay.is_cut)
        site.start()
        assert alex.results()[0]["status"] == "unknown"
        alex.ask(call("refund", order="1", amount=80))
        site.megan.approve(alex)
        alex.results(2)
        relay.mend()
        alex.reads("It never began")
        assert site.effects() == ["refund 1 80"]
        cut_off.kill()


@pytest.mark.parametrize(("seconds", "then", "tries"), [(3, "returns", 1), (3, "drops", 2), (5, "returns", 1)])
def test_neither_a_retry_nor_the_next_call_overlaps_a_slow_first_try(new_site, seconds, then, tries):
    site = new_site(FLOW)
    site.write("slow.py", SLOW)
    alex, sam = site.open(replicas=2).newcomer(), site.newcomer()
    alex.ask(call("slow", seconds=seconds, then=then))
    until(site.effects)
    sam.ask(call("slow", seconds=0), via=site.replicas[1])
    sam.results()
    alex.reads("Done: Slow" if seconds < 4 else "Outcome unknown")
    assert site.effects() == ["slow begins", "slow ends"] * (tries + 1)
    assert len(site.effects(alex)) == 2 * tries
