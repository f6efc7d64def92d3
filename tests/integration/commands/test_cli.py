"""The commands that an engineer types, and what they say when something is wrong."""

import json
import socket

import pytest
from aiosmtpd.controller import Controller

from tests.support.model import call
from tests.support.servers import free_port

FLOW = """
    name: support
    instructions: You help.
    reviewers: {leads: [megan@contoso.com, diego@contoso.com], finance: [adele@contoso.com, lee@contoso.com]}
    human_in_the_loop: {to: leads}
    tools:
      look_up: {python: tools.py}
      mail: {python: tools.py, approval: {remember: true}}
      refund:
        python: tools.py
        facts: tools.py:order_facts
        approval:
          - {when: "args.amount < 10", do: log}
          - {when: "args.amount > 500", stages: [{to: leads}, {to: finance, quorum: 2}]}
"""


@pytest.fixture
def site(new_site):
    return new_site(FLOW)


def refused(site, *args, **settings):
    done = site.run(*args, **settings)
    assert done.returncode == 1
    return done.stderr


@pytest.mark.parametrize("args", [["--help"], ["--version"], ["serve", "--help"]])
def test_help_and_version_load_neither_botbuilder_nor_openai(site, args):
    done = site.run(*args, PYTHONPROFILEIMPORTTIME=1)
    loaded = {line.split("|")[-1].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "approval-bot" in done.stdout
    assert "typer" in loaded
    assert not loaded & {"botbuilder", "botframework", "openai", "redis", "aiohttp"}


def test_check_prints_who_approves_what_and_warns_about_what_nothing_protects(site):
    lines = [" ".join(line.split()) for line in site.output("check", ".").splitlines()]
    assert lines[lines.index("refund python args.amount > 500 ask leads") + 1] == "then 2 of finance"
    assert "refund python otherwise ask leads" in lines
    assert lines[-1].startswith("Warning: nothing protects look_up")


def test_output_is_utf_8_whatever_the_locale(site):
    site.edit("do: log}", "do: log, name: Beträge unter 10 €}")
    assert "Beträge unter 10 €" in site.output("check", ".", LC_ALL="C", PYTHONUTF8=0, PYTHONCOERCECLOCALE=0)


def test_check_explains_the_rule_of_one_call_and_never_runs_it(site):
    args = "--call", "refund", "--args", '{"order": "1", "amount": "750"}'
    told = site.output("check", ".", *args)
    assert "args.amount < 10 is false" in told
    assert "Stage 2: 2 of finance (adele@contoso.com, lee@contoso.com)" in told
    assert json.loads(site.output("check", ".", *args, "--requester", "Lee@contoso.com", "--json"))["do"] == "deny"
    assert "amount: Field required" in refused(site, "check", ".", "--call", "refund")
    assert site.effects() == []


def test_the_faults_of_the_flow_and_of_the_settings_come_together(site):
    site.edit("look_up: {python", "look_up: {pyton")
    site.write(".env", "APPROVAL_BOT_LEASE_SECONDS=soon")
    faults = refused(site, "dev", ".").splitlines()
    assert faults[0].startswith(".env:1: APPROVAL_BOT_LEASE_SECONDS")
    assert 'flow.yaml:7: tools.look_up has no setting "pyton". Did you mean "python"?' in faults


def test_serve_names_everything_that_it_lacks(site):
    faults = refused(site, "serve", ".", **dict.fromkeys(site.settings))
    needed = (
        "MicrosoftAppId",
        "MicrosoftAppTenantId",
        "MicrosoftAppPassword",
        "REDIS_URL",
        "AUDIT_KEY",
        "OPENAI_API_KEY",
    )
    assert all(f"{name}: it is not set" in faults for name in needed)


def test_a_busy_port_and_an_unreachable_redis_are_explained(site):
    with socket.create_server(("127.0.0.1", 0)) as busy:
        assert "is in use" in refused(site, "dev", ".", "--port", busy.getsockname()[1])
    faults = refused(site, "dev", ".", "--port", 0, REDIS_URL=f"redis://:hunter2@127.0.0.1:{free_port()}")
    assert "REDIS_URL: cannot reach Redis" in faults
    assert "hunter2" not in faults


def test_init_overwrites_nothing(site):
    assert "already there, so nothing was written" in refused(site, "init", ".")
    assert not (site.folder / ".env.example").exists()


def test_in_chat_only_y_or_yes_approves_and_the_end_of_input_rejects(site):
    answers = ["y", " YES ", "", "n", "yes please", "ok"]
    text = site.model.script("Go", [call("refund", order=str(n), amount=80) for n in range(len(answers) + 1)])
    shown = site.output("chat", ".", stdin="\n".join([text, *answers, ""]))
    assert site.effects() == ["refund 0 80", "refund 1 80"]
    assert shown.count("[y/N]") == len(answers) + 1
    assert "Amount: 80\n| Reason: Goodwill" in shown
    assert "does not wait" not in shown
    assert site.keys() == []


def test_chat_takes_typed_calls_plays_every_stage_and_keeps_escape_codes_off_the_terminal(site):
    typed = '/refund order=\x1b[2J amount=750 \\\n/look_up order="two words"\ny\ny\ny\n'
    shown = site.output("chat", ".", stdin=typed, OPENAI_BASE_URL=None)
    assert site.effects() == ["look_up two words", "refund \x1b[2J 750"]
    assert "Approve, as lee@contoso.com?" in shown
    assert "\x1b" not in shown


def test_the_shop_sends_its_mail_by_smtp_if_that_is_set(new_site):
    class Inbox(list):
        async def handle_DATA(self, server, session, envelope):  # noqa: N802
            self.append(envelope)
            return "250 OK"

    server = Controller(inbox := Inbox(), "127.0.0.1", free_port())
    server.start()
    typed = "/send_email to=dana@example.com subject=Hello body=There\ny\nn\n"
    new_site().output("chat", stdin=typed, OPENAI_BASE_URL=None, SHOP_SMTP=f"127.0.0.1:{server.port}")
    server.stop()
    assert [(mail.rcpt_tos, b"Subject: Hello" in mail.content) for mail in inbox] == [(["dana@example.com"], True)]


@pytest.mark.parametrize(("base", "key"), [("/openai/v1/", "an-azure-key"), ("/v1", None)], ids=["azure", "local"])
def test_the_documented_model_settings_reach_their_server(site, base, key):
    settings = {"OPENAI_BASE_URL": site.model.url + base, "OPENAI_API_KEY": key, "OPENAI_MODEL": "my-deployment"}
    assert "Hello back" in site.output("chat", ".", stdin=site.model.script("Hello", "Hello back"), **settings)
    assert site.model.bodies["Hello"][0]["model"] == "my-deployment"
    assert site.model.headers["Authorization"] == f"Bearer {key or 'none'}"
