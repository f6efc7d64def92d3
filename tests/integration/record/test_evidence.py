"""Revisions of the policy, and evidence packs."""

import csv
import io
import json
import shutil
import subprocess
import zipfile

import pytest

from tests.support import pdfs
from tests.support.model import call

SECRETS = ("header-secret", "query-secret", "url-password", "4111111111111111", "an audit key for the tests")
FLOW = """
    name: pay
    instructions: You pay.
    attachments: true
    reviewers:
      leads: [megan@contoso.com]
      legal: [adele@contoso.com, lee@contoso.com]
    tools:
      pay:
        python: tools.py
        sensitive: [card_number]
        approval: {name: Any payment, stages: [{to: leads}, {to: legal}]}
      crm:
        description: Never called.
        http:
          method: POST
          url: "https://crm.example.com/a?code=query-secret"
          headers: {X-Key: header-secret}
        approval: deny
      # It was at https://url-password@crm.example.com
      # headers:
      #   X-Auth: header-secret
"""
PAY = call("pay", payee="<b>Shop</b>", card_number="4111111111111111")


@pytest.fixture(scope="module")
def site(shared_site):
    """A request is made under revision 1, and decided under 2."""
    site = shared_site(FLOW).open()
    site.alex = site.newcomer()
    site.alex.ask(PAY, files=[("F 1.pdf", pdfs.pdf(pdfs.page("Invoice")))])
    site.request = site.megan.card(site.alex).request_id
    site.edit("lee@contoso.com", "nestor@contoso.com")
    site.restart()
    site.settle()
    site.megan.opens(site.megan.card(site.alex))
    site.megan.approve(site.alex, comment="As ordered")
    site.adele.approve(site.alex)
    site.alex.results()
    site.other = site.newcomer()
    site.other.ask([PAY, call("pay", payee="B", card_number="1111")])
    site.other_request = site.megan.cards(site.other, 2)[0].request_id
    site.settle()
    return site


def test_each_revision_is_on_record_without_its_secrets(site):
    first, second = json.loads(site.output("policy", "list", "--json"))
    assert (first["revision"], first["until"], second["until"]) == (1, second["from"], "")
    shown = site.output("policy", "show", "1")
    assert "legal: [adele@contoso.com, lee@contoso.com]" in shown
    assert [secret for secret in SECRETS if secret in shown + json.dumps(site.audit())] == []
    rules, _, text = site.output("policy", "diff", "1", "2").partition("The text:")
    assert all("lee@" in part and "nestor@" in part for part in (rules, text))
    assert site.output("policy", "diff", "2", ".").count("No change.") == 2
    assert "no revision 9" in site.run("policy", "show", "9").stderr


def test_a_call_names_the_revision_that_it_was_made_under_and_the_one_it_was_decided_under(site):
    exported = site.output("audit", "export", "--by", "call", "--format", "csv", "--run", site.request)
    (row,) = csv.DictReader(io.StringIO(exported.removeprefix("\ufeff")))
    assert (row["revision"], row["decided_revision"]) == ("1", "2")


def test_export_takes_several_ids_and_a_requests_and_refuses_an_unknown_one(site):
    both = site.audit("--run", site.request, "--run", site.other_request)
    assert {each["request"] for each in both if "request" in each} == {site.request, site.other_request}
    unknown = site.run("audit", "export", "--run", "feedfacecafe0001")
    assert (unknown.returncode, "feedfacecafe0001" in unknown.stderr) == (1, True)


def test_verify_says_that_a_file_is_partial_or_in_another_encoding(site):
    lines = site.output("audit", "export").splitlines(keepends=True)
    (site.folder / "part.jsonl").write_text("".join(lines[3:]))
    (site.folder / "wide.jsonl").write_text("".join(lines), encoding="utf-16")
    assert "part" in site.run("audit", "verify", "part.jsonl").stderr.replace("part.jsonl", "")
    assert "UTF-16" in site.run("audit", "verify", "wide.jsonl").stderr


@pytest.mark.parametrize(("old", "new"), [("{to: leads}", "{to: diego@contoso.com}"), ("legal}", "legal, quorum: 2}")])
def test_replay_sees_other_reviewers_and_another_quorum(site, old, new):
    site.write("new.yaml", FLOW.replace("sensitive: [card_number]", "").replace(old, new))
    found = json.loads(site.output("replay", "new.yaml", "--json"))
    assert found["other_reviewers"]["count"] >= 1


def test_a_pack_tells_the_story_and_any_changed_byte_fails_its_check(site, tmp_path):
    def passes(folder):
        signature = "openssl pkeyutl -verify -pubin -inkey ../key.pem -rawin -in SHA256SUMS -sigfile SHA256SUMS.sig"
        commands = signature, "sha256sum --check --strict SHA256SUMS"
        assert all(command.replace("../", "") in page for command in commands)
        return not any(
            subprocess.run(c.split(), cwd=folder, capture_output=True, check=False).returncode for c in commands
        )

    site.output("audit", "evidence", site.request, "-o", tmp_path / "pack.zip")
    (tmp_path / "key.pem").write_text(site.output("audit", "public-key"))
    with zipfile.ZipFile(tmp_path / "pack.zip") as pack:
        pack.extractall(tmp_path / "pack")
        files = {name: pack.read(name) for name in pack.namelist()}
    page = files["index.html"].decode()
    told = [site.alex.name, "As ordered", "Adele Vance", "opened", "Any payment", "revision 2", "&lt;b&gt;Shop"]
    assert [part for part in told if part not in page] == []
    assert {"documents/1-F_1.pdf", "policies/1.json", "policies/2.json", "entries.jsonl"} <= files.keys()
    assert [secret for secret in SECRETS if secret.encode() in b"".join(files.values())] == []
    assert passes(tmp_path / "pack")
    for name, content in files.items():
        shutil.copytree(tmp_path / "pack", tmp_path / "changed", dirs_exist_ok=True)
        (tmp_path / "changed" / name).write_bytes(content[:9] + bytes([content[9] ^ 1]) + content[10:])
        assert not passes(tmp_path / "changed"), name


def test_no_pack_is_made_of_nothing_or_under_another_key(site):
    assert "nothing about" in site.run("audit", "evidence", "feedfacecafe0001", "-o", "no.zip").stderr
    assert site.run("audit", "evidence", site.request, "-o", "no.zip", APPROVAL_BOT_AUDIT_KEY="x" * 20).returncode
    assert not (site.folder / "no.zip").exists()
