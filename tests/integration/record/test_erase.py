"""audit erase."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.bots import COMMAND, environment, run_command
from tests.support.history import FLOW, refund, sql
from tests.support.model import call
from tests.support.users import User

URL = "APPROVAL_BOT_ARCHIVE_URL"
TABLES = ("audit_entries", "audit_calls", "audit_counts")
KILLED = """
import os, sys
from bot.cli import main
from flows.audit.archive import Archive
from flows.store.audit import Audit
setattr({"sql": Archive, "redis": Audit}[sys.argv.pop(1)], "rewrite", lambda *_: os._exit(9))
main()
"""


def all_that_is_kept(site):
    client, url = site.redis.client, site.settings.get(URL)
    reads = {
        "hash": client.hgetall,
        "string": client.get,
        "stream": client.xrange,
        "zset": lambda key: client.zrange(key, 0, -1),
        "list": lambda key: client.lrange(key, 0, -1),
    }
    keys = [site.key(name) for name in site.keys("*") if not name.startswith("pace:")]  # These last for a minute.
    in_redis = [(key, reads.get(client.type(key), str)(key)) for key in keys]
    in_sql = [tuple(row) for table in TABLES for row in sql(url, f"SELECT * FROM {table}")] if url else []
    file = Path(url.removeprefix("sqlite:///")).read_bytes() if url and url.startswith("sqlite") else b""
    return f"{in_redis} {in_sql} {file}".lower()


def history(site):
    """Megan asks, approves, rejects, and is named by someone else."""
    refund(site, 5, who=site.megan, text="My private plea")
    refund(site, 80, (site.megan.approve, {"comment": "My private praise"}))
    refund(site, 81, (site.megan.reject, {"comment": "My private scorn"}))
    refund(
        site, 6, reason="Asked by\nMEGAN BOWEN <megan@contoso.com>", text="For Megan Bowen, and o.megan@other.example"
    )
    site.settle()


@pytest.fixture(params=["postgresql", "sqlite", "none"])
def archive_url(request, tmp_path):
    if request.param == "postgresql":
        return request.getfixturevalue("postgres").new_database()
    return f"sqlite:///{tmp_path}/archive.sqlite" if request.param == "sqlite" else None


def test_a_person_is_gone_from_everywhere_and_the_chain_still_verifies(new_site, archive_url):
    site = new_site(FLOW, **{URL: archive_url}).open()
    history(site)
    before, traces = site.audit(), ["megan bowen", "megan@contoso.com", site.megan.object_id, "my private"]
    assert all(trace in all_that_is_kept(site) for trace in traces)
    done = site.run("audit", "erase", "--person", " Megan@Contoso.com", stdin="y\n")
    assert "replaces Megan Bowen" in done.stdout, done.stderr
    kept, after = all_that_is_kept(site), site.audit()
    assert [trace for trace in traces if trace in kept] == []
    assert "o.megan@other.example" in kept
    assert [entry["hash"] for entry in after[:-1]] == [entry["hash"] for entry in before]
    assert {entry["by"] for entry in after if entry["event"] == "decided"} == {after[-1]["pseudonym"]}
    assert after[-1]["event"] == "erased"
    assert "verifies" in site.output("audit", "verify", "--head", before[-1]["hash"])
    site.write("a.jsonl", "\n".join(json.dumps(each).replace('"reject"', '"approve"') for each in after))
    assert "was changed" in site.run("audit", "verify", "a.jsonl").stderr
    assert site.effects(refund(site, 7)) == ["refund 1042 7"]


def test_a_kill_at_any_step_is_safe_to_repeat(new_site, postgres):
    site = new_site(FLOW, **{URL: postgres.new_database()}).open()
    history(site)
    flags = ["audit", "erase", "--person", site.megan.email, "--yes"]
    for step in "sql", "redis":
        command = [sys.executable, "-c", KILLED, step]
        assert run_command(*flags, cwd=site.folder, settings=site.settings, command=command).returncode == 9
        assert "verifies" in site.output("audit", "verify")
    site.output(*flags)
    assert not any(trace in all_that_is_kept(site) for trace in ("megan bowen", "my private", site.megan.object_id))
    assert "nothing about" in site.run(*flags).stderr


def test_it_reaches_an_earlier_address_and_what_is_recorded_while_the_operator_reads(new_site, postgres):
    site = new_site(FLOW, **{URL: postgres.new_database()}).open()
    dana = refund(site, 5, who=User(site, "Dana Quill", "dana.quill@contoso.com"))
    site.archived()
    dana.name, dana.email, dana.upn = "Dana Marsh", "dana.marsh@contoso.com", "dana.marsh@contoso.com"
    site.redis.client.hdel(site.key(f"people:{dana.tenant}"), dana.object_id)  # So that she is looked up again.
    refund(site, 6, who=dana)
    site.archived()
    command, pipes = [*COMMAND, "audit", "erase", "--person", dana.email], {"stdin": -1, "stdout": -1, "text": True}
    with subprocess.Popen(command, cwd=site.folder, env=environment(site.settings), **pipes) as asking:
        assert "dana.quill@contoso.com" in asking.stdout.readline()
        refund(site, 7, who=dana, text="A late plea")
        site.archived()
        assert "Erased." in asking.communicate("y\n")[0]
    assert [trace for trace in ("quill", "marsh", "late plea") if trace in all_that_is_kept(site)] == []


def test_it_refuses_and_changes_nothing(new_site, postgres):
    site = new_site(FLOW, **{URL: (url := postgres.new_database())}).open()
    alex, card = site.paused()
    for flags in ("--person", alex.email), ("--person", site.megan.email), ("--run", card.run_id):
        assert f"still open: {card.run_id}" in site.run("audit", "erase", *flags, "--yes").stderr
    site.megan.approve(alex, comment="Mine")
    alex.results()
    site.archived()
    assert "Nothing was erased" in site.run("audit", "erase", "--person", alex.email, stdin="n\n").stderr
    assert "takes an e-mail" in site.run("audit", "erase", "--person", "Megan", "--yes").stderr
    sql(url, "UPDATE audit_entries SET line = replace(line, 'Mine', 'Forged')")
    assert "Erasing would hide that" in site.run("audit", "erase", "--run", card.run_id, "--yes").stderr
    assert not any("erased" in entry for entry in site.audit())


def test_a_run_loses_its_content_and_a_namesake_keeps_their_name(new_site, postgres):
    site = new_site(FLOW, **{URL: postgres.new_database()}).open()
    alex = refund(site, 80, (site.megan.approve, {"comment": "Secret comment"}), text="Secret message", order="secret")
    namesake = User(site, "Another Lee", "lee.gu@contoso.com")
    namesake.name = site.lee.name
    for lee in site.lee, namesake:
        refund(site, 5, who=lee)
    namesake.ask(call("refund", order="still-open", amount=80))
    site.megan.card("still-open")
    site.archived()
    site.output("audit", "erase", "--run", alex.run, "--yes")
    site.output("people", "forget", site.lee.email)
    site.output("audit", "erase", "--person", site.lee.email, "--yes")
    assert not any(trace in all_that_is_kept(site) for trace in ('"secret', site.lee.object_id))
    calls = site.audit("--by", "call")
    assert (calls[0]["args"], calls[0]["facts"], calls[0]["status"]) == ("", "", "ran")
    assert [each["requester"][:6] for each in calls] == ["Asker ", "erased", "Lee Gu", "Lee Gu"]
    assert "by Megan Bowen" in site.output("runs", "show", alex.run)
    assert "verifies" in site.output("audit", "verify")
