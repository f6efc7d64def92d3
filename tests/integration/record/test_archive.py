"""The archive, on PostgreSQL and on SQLite."""

import csv
import io
import json
import shutil
import time
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from uvloop import run

from flows.audit import tables
from flows.audit.database import Database
from tests.support.history import FLOW, refund, sql
from tests.support.metrics import missed_by_alerts, samples_in
from tests.support.model import call
from tests.support.postgres import Postgres
from tests.support.redis_server import RedisServer
from tests.support.release import released
from tests.support.servers import fetch, free_port
from tests.support.waiting import until

URL = "APPROVAL_BOT_ARCHIVE_URL"


def archived_seqs(url):
    return [seq for (seq,) in sql(url, "SELECT seq FROM audit_entries ORDER BY seq")]


def add_filler(site, commits):
    with site.redis.client.pipeline() as pipeline:
        for _ in range(commits):
            pipeline.xadd(site.key("audit:inbox"), {"lines": '{"at":"2026-01-01T00:00:00.000Z","event":"filler"}'})
        pipeline.execute()


def test_the_migrations_make_the_tables_that_the_code_uses(archive_url):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": "audit_version"})
        return compare_metadata(context, tables.metadata)

    with closing(Database(archive_url)) as database:
        assert run(database.run(differences)) == []


def test_the_releases_chain_moves_whole_and_redis_keeps_a_tail(new_site, archive_url):
    site = new_site(FLOW.replace("auditors: [nestor@contoso.com]", "retain_for: 3s").replace("name: Large, ", ""))
    old = refund(site.open(**released()), 80, (site.megan.approve, {"comment": "Fine"}), text="Refund the lamp")
    add_filler(site, 3000)
    site.bot.stop()
    before = site.audit()
    site.settings[URL] = archive_url
    site.open(replicas=2)
    refund(site, 5)
    site.archived()
    until(lambda: site.redis.client.xlen(site.key("audit:chain")) < 1200)
    after = site.audit()
    assert after[: len(before)] == before
    assert archived_seqs(archive_url) == [entry["seq"] for entry in after] == list(range(1, len(after) + 1))
    assert f"{len(after)} entries" in site.output("audit", "verify", "--head", before[5]["hash"])
    until(lambda: not site.keys(f"run:{old.run}"))
    told = site.output("runs", "show", old.run)
    assert all(part in told for part in ("answered", "Refund the lamp", "by Megan Bowen", '"Fine"'))
    assert "APPROVAL_BOT_ARCHIVE_URL is not set" in site.run("audit", "verify", **{URL: None}).stderr
    sql(archive_url, "UPDATE audit_entries SET line = replace(line, 'Fine', 'Good')")
    assert "was changed" in site.run("audit", "verify").stderr


def test_with_sql_down_approvals_go_on_and_the_archive_catches_up(new_site):
    with Postgres() as postgres:
        url, port = postgres.new_database(), free_port()
        site = new_site(FLOW, **{URL: url}).open()
        refund(site, 5)
        site.archived()
        postgres.stop()
        site.bot.kill()
        site.start("--metrics-port", port)

        def metrics():
            return samples_in(fetch(f"http://127.0.0.1:{port}/metrics").text)

        alex = refund(site, 80, (site.megan.approve, {}))
        assert site.effects(alex) == ["refund 1042 80"]
        until(lambda: metrics()["archive_up",] == 0 < metrics()["archive_lag_seconds",])
        assert "by Megan Bowen" in site.output("runs", "show", alex.run)
        refused = site.run("audit", "export")
        assert (refused.stdout, "The archive cannot be used" in refused.stderr) == ("", True)
        assert "FAIL  Archive" in site.run("doctor", ".", "--only", "store").stdout
        postgres.start()
        site.archived()
        assert archived_seqs(url) == [entry["seq"] for entry in site.audit()]
        assert (metrics()["archive_up",], missed_by_alerts(metrics())) == (1, set())
        assert len(site.bot.events("archive stopped")) >= 1
        assert "not-for-logs" not in site.bot.log + refused.stderr
        site.bot.kill()


def test_kills_in_the_middle_of_the_move_lose_and_double_nothing(new_site, postgres):
    site = new_site(FLOW).open()
    add_filler(site, 20_000)
    site.bot.stop()
    url = site.settings[URL] = postgres.new_database()
    for _ in range(2):
        reached = site.redis.client.hget(site.key("meta"), "archived_to")
        site.start()
        until(lambda reached=reached: site.redis.client.hget(site.key("meta"), "archived_to") != reached)
        site.bot.kill()
    assert 0 < len(archived_seqs(url)) < 20_000
    assert "20001 entries" in site.output("audit", "verify")  # With the flow's revision.
    site.start()
    site.archived()
    assert archived_seqs(url) == list(range(1, 20_002))


def test_the_archive_of_another_store_is_refused(new_site, postgres):
    first, second = (new_site(FLOW, **{URL: url}) for url in [postgres.new_database()] * 2)
    refund(first.open(), 5)
    first.archived()
    assert "belongs to another store" in second.run("serve", ".", "--port", 0).stderr
    assert "names an empty database" in first.run("serve", ".", "--port", 0, **{URL: postgres.new_database()}).stderr
    for wrong, cause in ("mysql://x/y", "it must be postgresql://"), ("postgresql://a:b@c@d/e", "percent-encode"):
        assert cause in first.run("audit", "verify", **{URL: wrong}).stderr


@pytest.mark.parametrize("sql_is_back_first", [True, False])
def test_after_redis_is_restored_sealing_goes_on_from_the_archives_head(
    new_site, postgres, tmp_path, sql_is_back_first
):
    with RedisServer(tmp_path / "redis", appendfsync="always") as redis:
        url = postgres.new_database()
        site = new_site(FLOW, redis, **{URL: url}).open()
        refund(site, 5)
        site.archived()
        shutil.copytree(redis.folder, tmp_path / "backup")
        lost = refund(site, 80, (site.megan.approve, {}))
        site.archived()
        head = site.output("audit", "verify").split()[-1]
        site.bot.kill()
        redis.stop()
        shutil.rmtree(redis.folder)
        shutil.copytree(tmp_path / "backup", redis.folder)
        redis.start()
        site.start(**{} if sql_is_back_first else {URL: None})
        later = refund(site, 90, (site.megan.reject, {}))
        time.sleep(1.2)
        site.restart()
        until(lambda: sql(url, "SELECT 1 FROM audit_entries WHERE line LIKE '%\"restored\"%'"))
        site.archived()
        assert "verifies" in site.output("audit", "verify", "--head", head)
        decided = [entry["run"] for entry in site.audit() if entry["event"] == "decided"]
        assert decided == [lost.run, later.run]
        site.bot.kill()


def test_the_export_by_call_has_every_call_with_its_stages_and_arguments(new_site):
    site = new_site(FLOW).open()
    refund(site, 5, reason="=1+1")
    refund(site, 900, (site.megan.approve, {}), (site.adele.approve, {}))
    refund(site, 9000)
    (alex := site.newcomer()).ask([call("look_up", order="7"), call("nothing")])
    alex.results()
    text = site.output("audit", "export", "--by", "call", "--format", "csv")
    rows = list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))
    assert [(row["do"], row["status"], row["args.amount"]) for row in rows] == [
        ("log", "ran", "5"),
        ("ask", "ran", "900"),
        ("deny", "denied", "9000"),
        ("", "invalid", ""),
        ("allow", "ran", ""),
    ]
    small, large = rows[:2]
    assert (small["args.reason"], small["seconds_to_decide"]) == ("'=1+1", "")
    assert (large["stage_1"], large["stage_2_approved_by"]) == (
        site.megan.email,
        f"Adele Vance ({site.adele.object_id})",
    )
    assert float(large["stage_2_seconds"]) <= float(large["seconds_to_decide"]) <= float(large["seconds_in_all"])
    as_json = [json.loads(line) for line in site.output("audit", "export", "--by", "call").splitlines()]
    assert [stage["name"] for stage in as_json[1]["stages"]] == [site.megan.email, site.adele.email]
