"""What a release has stored opens whole in every later one."""

import json

import pytest

from flows.core.model.records import FORMAT
from tests.support.messages import Message
from tests.support.site import ROOT

SAMPLES = ROOT / "tests/migration/samples"


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_paused_run_resumes_from_the_card_that_an_earlier_release_sent(new_site, number):
    site, sample = new_site((SAMPLES / "flow.yaml").read_text()), json.loads((SAMPLES / f"{number}.json").read_text())
    for name, commands in sample["keys"].items():
        # Not the route, which names a port that the recording had and this test does not.
        for command, *args in commands if name != "tenants" else ():
            site.redis.client.execute_command(command, site.key(name), *args)
    site.start()
    alex = site.newcomer()

    assert "Diego Siciliani approved" in site.diego.click(Message(**sample["card"]), "Approve")

    assert "Megan Bowen changed the amount from 80" in alex.reads("Done: ")
    assert site.effects() == ["refund 1042 40.50"]
    assert "adele@contoso.com" in site.output("people", "list")
    assert "The chain verifies" in site.output("audit", "verify", "--head", sample["audit head"])


@pytest.mark.parametrize("args", [["serve", ".", "--port", 0, "--host", "127.0.0.1"], ["runs", "list"]])
def test_a_store_of_a_newer_format_is_refused_and_left_as_it_is(new_site, args):
    site = new_site((SAMPLES / "flow.yaml").read_text())
    site.redis.client.hset(site.key("meta"), "format", FORMAT + 1)
    done = site.run(*args)
    assert done.returncode == 1
    assert f"written in format {FORMAT + 1}" in done.stderr
    assert site.redis.client.hgetall(site.key("meta")) == {"format": str(FORMAT + 1)}


def test_a_run_with_a_field_that_this_release_does_not_know_is_refused_and_left_as_it_is(new_site):
    site = new_site((SAMPLES / "flow.yaml").read_text()).open()
    _, card = site.paused()
    site.settle()
    key = site.key(f"run:{card.run_id}")
    later = json.dumps({**json.loads(site.redis.client.hget(key, "run")), "second_factor": True})
    site.redis.client.hset(key, "run", later)
    assert "could not be confirmed" in site.megan.click(card, "Approve")
    assert site.redis.client.hget(key, "run") == later
