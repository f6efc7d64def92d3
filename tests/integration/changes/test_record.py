"""The record after a restore, an erasure or a full Redis."""

import shutil
import time
import urllib.error
import urllib.request
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.history import FLOW, refund, sql
from tests.support.mcp_agents import PythonAgent
from tests.support.model import call
from tests.support.postgres import Postgres
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

URL = "APPROVAL_BOT_ARCHIVE_URL"
KEY = "a key that is long enough"
UNKNOWN = f"""
    name: support
    instructions: You help.
    retain_for: 1s
    human_in_the_loop: {{to: megan@contoso.com, substitutes: anyone}}
    callers: {{agent: {{key: "{KEY}", tools: [gated, refund]}}}}
    tools:
      gated: {{python: tools.py, approval: [{{when: args.gate == "agent", do: log}}, {{do: ask}}], timeout: 0.3s}}
      refund: {{python: tools.py, approval: log}}
"""


def add_filler(site, commits, size=0):
    line = f'{{"at":"2026-01-01T00:00:00.000Z","event":"filler","text":"{"x" * size}"}}'
    with site.redis.client.pipeline() as pipeline:
        for _ in range(commits):
            pipeline.xadd(site.key("audit:inbox"), {"lines": line})
        pipeline.execute()


@pytest.mark.parametrize(("tool", "args"), [("gated", {"gate": "agent"}), ("refund", {"order": "1", "amount": 1})])
def test_a_retry_at_the_gateway_joins_its_call_however_short_retain_for_is(new_site, tool, args):
    site = new_site(UNKNOWN).open()
    PythonAgent(site, KEY).call(tool, **args)
    time.sleep(2)
    PythonAgent(site, KEY).call(tool, **args)
    assert len(site.effects()) == 1


def test_a_run_with_an_unknown_outcome_outlasts_retain_for_and_holds_up_an_erasure(new_site):
    site = new_site(UNKNOWN).open()
    (alex := site.newcomer()).ask(call("gated", gate="never"))
    request = site.megan.card(alex).request_id
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == "unknown"
    time.sleep(2)
    refused = site.run("audit", "erase", "--person", site.megan.email, "--yes")
    assert (refused.returncode, "unknown outcome" in refused.stderr, request[:16] in refused.stderr) == (1, True, True)
    site.output("runs", "resolve", request, "--as", "done", "--note", "Found it")
    site.settle()
    assert "Erased" in site.output("audit", "erase", "--person", site.megan.email, "--yes")
    assert site.keys("run:*") == []


@pytest.mark.parametrize(
    ("erased", "told", "words"), [("lee", "megan", "nobody stands in"), ("megan", "lee", "no longer")]
)
def test_an_absence_that_an_erasure_ends_does_not_end_in_silence(new_site, erased, told, words):
    site = new_site(UNKNOWN).open()
    site.megan.say(f"away until {(datetime.now(UTC) + timedelta(days=2)).date()} to lee@contoso.com")
    site.lee.reads("You stand in for")
    site.output("audit", "erase", "--person", getattr(site, erased).email, "--yes")
    getattr(site, told).reads(words)
    assert site.keys("away:*") == []
    assert getattr(site, erased).name not in site.output("audit", "export")


def test_a_gap_between_a_restored_archive_and_redis_is_named_by_all_that_read_the_record(new_site, tmp_path):
    file = tmp_path / "archive.sqlite"
    site = new_site(FLOW, **{URL: f"sqlite:///{file}"}).open()
    refund(site, 5)
    site.archived()
    site.bot.kill()
    sql(site.settings[URL], "PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copy(file, tmp_path / "backup")
    [(last,)] = sql(site.settings[URL], "SELECT max(seq) FROM audit_entries")
    site.start()
    lost = refund(site, 80, (site.megan.approve, {}))
    add_filler(site, 1300)
    later = refund(site, 90, (site.megan.approve, {}))
    site.archived()
    until(lambda: site.redis.client.xlen(site.key("audit:chain")) < 1200)
    site.bot.kill()
    for each in tmp_path.glob("archive.sqlite*"):
        each.unlink()
    shutil.copy(tmp_path / "backup", file)
    site.start()
    export = ("audit", "export", "--by", "call", "--format", "csv")
    for command in export, ("audit", "verify"), ("replay", "."), ("audit", "erase", "--run", later.run, "--yes"):
        done = site.run(*command)
        assert (done.returncode, f"The audit has a gap: entries {last + 1} to " in done.stderr) == (1, True), command
    assert (later.run in site.run(*export).stdout, lost.run in site.run(*export).stdout) == (True, False)
    assert "has a gap" in site.run("doctor", ".").stdout
    until(lambda: "has a gap" in site.bot.log)


def test_entries_that_are_missing_inside_the_archive_are_named_too(new_site, archive_url):
    site = new_site(FLOW, **{URL: archive_url}).open()
    refund(site, 80, (site.megan.approve, {}))
    site.archived()
    sql(archive_url, "DELETE FROM audit_entries WHERE seq IN (3, 4)")
    assert "entries 3 to 4" in site.run("audit", "export").stderr


@pytest.mark.parametrize("then", ["paid again", "resolved"])
def test_a_call_that_goes_on_after_redis_is_restored_has_whole_rows(new_site, postgres, tmp_path, then):
    with RedisServer(tmp_path / "redis", appendfsync="always") as redis:
        site = new_site(FLOW, redis, **{URL: postgres.new_database()}).open()
        alex, card = site.paused()
        site.archived()
        shutil.copytree(redis.folder, tmp_path / "backup")
        site.megan.click(card, "Approve")
        alex.results()
        site.archived()
        site.bot.kill()
        redis.stop()
        shutil.rmtree(redis.folder)
        shutil.copytree(tmp_path / "backup", redis.folder)
        redis.start()
        site.start()
        if then == "resolved":
            site.output("runs", "resolve", card.request_id, "--as", "done", "--note", "Paid before the restore")
        else:
            site.megan.click(card, "Approve")
        alex.results(2)
        site.archived()
        rows = [
            (r["requester"], r["args"]["amount"], r["status"], len(r["approved_by"]))
            for r in site.audit("--by", "call")
        ]
        assert rows == [(alex.name, 80, "ran", 1)] * len(site.effects())
        assert len(sql(site.settings[URL], "SELECT 1 FROM audit_calls")) == len(rows)
        site.bot.kill()


def test_a_redis_that_filled_up_during_an_archive_outage_drains_by_itself(new_site, tmp_path):
    with RedisServer(tmp_path / "redis") as redis, Postgres() as postgres:
        site = new_site(FLOW, redis, **{URL: postgres.new_database()}).open()
        refund(site, 5)
        site.archived()
        postgres.stop()
        add_filler(site, 4000, size=2000)
        until(lambda: not redis.client.xlen(site.key("audit:inbox")))
        add_filler(site, 10)
        redis.client.config_set("maxmemory", redis.client.info("memory")["used_memory"] - 2**20)
        assert site.bot.post(site.newcomer().activity("message", text="Hello")).status == 503
        postgres.start()
        until(lambda: redis.client.xlen(site.key("audit:chain")) < 1200)
        refund(site, 80, (site.megan.approve, {}))
        assert "verifies" in site.output("audit", "verify")
        site.bot.kill()


def test_an_api_request_that_is_under_way_as_redis_fills_gets_its_503_without_waiting_a_minute(new_site, tmp_path):
    with RedisServer(tmp_path / "redis") as redis:
        flow = f"""
            name: a
            callers: {{b: {{key: {KEY}}}}}
            external: {{c: {{callers: b, approval: log, facts: "f.py:fill"}}}}
        """
        site = new_site(flow, redis)
        site.write(
            "f.py",
            f"import redis\ndef fill(): return {{'full': redis.from_url('{redis.url}').config_set('maxmemory', 1)}}",
        )
        site.open()
        headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": "1"}
        request = urllib.request.Request(f"{site.bot.url}/v1/requests", b'{"action": "c"}', headers)
        with pytest.raises(urllib.error.HTTPError, match="503"):
            urllib.request.urlopen(request, timeout=30)
        site.bot.kill()


def test_dev_names_the_store_in_which_a_renamed_flows_requests_wait(new_site):
    site = new_site(FLOW, redis=None)
    site.start(mode="dev")
    site.megan.install()
    for _ in range(5):
        site.paused()
    site.bot.stop()
    site.edit("name: support", "name: store")
    site.start(mode="dev")
    (event,) = until(lambda: site.bot.events("requests wait in another flow's store"))
    assert (event["flow"], event["waiting"]) == ("support", 5)
