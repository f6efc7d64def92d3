"""What operators and auditors see of a store: runs, people, the audit and the metrics."""

import csv
import io
import json

import pytest

from tests.support.metrics import missed_by_alerts, samples_in
from tests.support.model import call
from tests.support.servers import fetch, free_port

FLOW = """
    name: support
    instructions: You help with orders.
    tools:
      refund: {python: tools.py, approval: {to: megan@contoso.com, editable: [amount]}}
      stuck: {python: "tools.py:refund", approval: {to: absent@contoso.com, expires_after: 3d}}
"""
FORMULA = '=HYPERLINK("https://example.com","Grüße")'


@pytest.fixture(scope="module")
def site(shared_site):
    """One refund that was edited and ran, one that was rejected, and one that waits."""
    site = shared_site(FLOW)
    site.metrics_port = free_port()
    site.open("--metrics-port", site.metrics_port)
    alex = site.asker = site.newcomer()
    alex.ask(call("refund", order="1", amount=100), call("refund", order="2", amount=7))
    card = site.megan.card(alex).as_it_is_now()
    site.run_id = card.run_id
    site.lee.click(card, "Approve")
    site.megan.approve(alex, **{"arg.amount": "40"})
    site.megan.reject(alex, comment=FORMULA)
    alex.results()
    alex.ask(call("stuck", order="3", amount=1))
    alex.reads("I cannot reach")
    site.settle()
    return site


def test_the_audit_has_every_step_with_who_when_and_what(site):
    entries = [entry for entry in site.audit("--run", site.run_id) if entry.get("request", "").endswith("-1")]
    events = {entry["event"]: entry for entry in entries}
    assert sorted(events) == sorted(
        ["proposed", "asked", "delivered", "click_refused", "edited", "decided", "started", "outcome"]
    )
    assert (events["proposed"]["args"]["amount"], events["started"]["args"]["amount"]) == (100, 40)
    assert (events["decided"]["by"], events["decided"]["by_id"]) == ("Megan Bowen", site.megan.object_id)
    assert events["click_refused"]["by_id"] == site.lee.object_id
    assert events["decided"]["digest"] == events["started"]["digest"]
    assert all(entry["flow"] and entry["at"].endswith("Z") for entry in entries)


def test_the_csv_has_a_row_for_each_request_and_no_cell_is_a_formula(site):
    text = site.output("audit", "export", "--format", "csv", "--by", "request")
    assert text.startswith("\ufeff")
    rows = list(csv.DictReader(io.StringIO(text[1:])))
    assert [row["status"] for row in rows[:2]] == ["ran", "rejected"]
    assert (len(rows), rows[0]["approved_by"]) == (3, f"Megan Bowen ({site.megan.object_id})")
    cells = [cell for row in csv.reader(io.StringIO(site.output("audit", "export", "--format", "csv"))) for cell in row]
    assert f"'{FORMULA}" in cells
    assert not [cell for cell in cells if cell.startswith(("=", "+", "-", "@"))]


def test_an_export_can_be_limited_in_time(site):
    assert site.audit("--since", "1h") == site.audit() != []
    assert site.audit("--until", "2001-01-01") == []
    assert "is not a time" in site.run("audit", "export", "--since", "yesterday").stderr


def test_verify_names_the_line_of_a_damaged_export_and_a_kept_head_exposes_a_cut_tail(site):
    lines, head = site.output("audit", "export").splitlines(), site.output("audit", "verify").split()[-1]

    def verified(lines, *flags):
        (site.folder / "export.jsonl").write_text("\r\n".join(lines), encoding="utf-8-sig")
        done = site.run("audit", "verify", "export.jsonl", *flags, REDIS_URL=None)
        return done.returncode, done.stdout + done.stderr

    assert verified(lines, "--head", head) == (0, f"The chain verifies: {len(lines)} entries.\nHead: {head}\n")
    assert "line 2: entry 2 was changed" in verified([lines[0], lines[1].replace('"at":"2', '"at":"1'), *lines[2:]])[1]
    status, said = verified(lines[:-1], "--head", head)
    assert (status, "its tail was cut off" in said) == (1, True)


def test_runs_show_says_why_a_run_waits_and_runs_cancel_ends_it(site):
    waiting, ended = json.loads(site.output("runs", "list", "--json"))
    assert (waiting["status"], ended["calls"]) == ("paused", ["refund (ran)", "refund (rejected)"])
    story = site.output("runs", "show", waiting["id"])
    assert story.index("received") < story.index("proposed") < story.index("delivery_failed")
    assert "No card has reached absent@contoso.com: they have not installed this app" in story

    other = site.newcomer()
    other.ask(call("refund", order="4", amount=1))
    run_id = site.megan.card(other).run_id
    assert "is cancelled" in site.output("runs", "cancel", run_id)
    assert "cancelled it." in other.reads("Not done: Refund")
    assert site.run("runs", "cancel", run_id).returncode == site.run("runs", "show", "nothing").returncode == 1


def test_people_list_says_who_can_be_reached(site):
    site.nestor.send(site.nestor.activity("installationUpdate", action="remove"))
    people = {row["name"]: row for row in json.loads(site.output("people", "list", "--json"))}
    assert (people["Megan Bowen"]["addresses"], people["Megan Bowen"]["reachable"]) == (["megan@contoso.com"], "yes")
    assert people["Nestor Wilke"]["reachable"] == "no: they have removed this app"


def test_the_metrics_count_what_happened_name_nobody_and_cover_every_alert(site):
    text = fetch(f"http://127.0.0.1:{site.metrics_port}/metrics").text
    samples = samples_in(text)
    assert samples["requests_total", "approved"] == samples["requests_total", "rejected"] == 1
    assert (samples[("decision_seconds_count",)], samples[("waiting_requests",)]) == (2, 1)
    assert (samples[("delivery_failures_total",)], samples[("unknown_outcomes_total",)]) == (1, 0)
    assert samples["model_tokens_total", "in"] == 100 * samples[("model_seconds_count",)] > 0
    assert samples[("oldest_request_seconds",)] > 0
    assert ("Megan" in text, "refund" in text) == (False, False)
    assert missed_by_alerts(samples) == {"archive_up", "archive_lag_seconds"}  # This bot has no archive.


def test_the_audit_key_is_rotated_by_keeping_the_old_one(new_site):
    site = new_site(FLOW).open()
    site.megan.ask()
    site.megan.results()
    assert site.bot.stop() == 0
    old, site.settings["APPROVAL_BOT_AUDIT_KEY"] = site.settings["APPROVAL_BOT_AUDIT_KEY"], "the new audit key, long"
    assert "APPROVAL_BOT_AUDIT_OLD_KEYS" in site.run("serve", ".", "--port", 0, "--host=127.0.0.1").stderr
    site.settings["APPROVAL_BOT_AUDIT_OLD_KEYS"] = old
    site.start()
    site.megan.ask()
    site.megan.results(2)
    assert "verifies: 5 entries" in site.output("audit", "verify")
