"""The examples in docs/examples, on the real SDKs. `make sdks` installs those in an environment of their own."""

import re
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.bots import run_command
from tests.support.model import LAST_WORD, call
from tests.support.relay import Relay
from tests.support.site import ROOT
from tests.support.waiting import until

EXAMPLES = ROOT / "docs" / "examples"
KEY = "the-key-of-the-billing-agent"


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(EXAMPLES / "flow.yaml", APPROVAL_BOT_KEY=KEY)
    site.model.serves_the_bot = False
    return site.open()


@pytest.fixture
def waiters(site):
    """The way to the bot, which counts the long polls that pass."""
    with Relay(int(site.bot.url.rpartition(":")[2])) as relay:
        relay.seen = []
        relay.loses_reply_to = lambda sent: relay.seen.extend(re.findall(rb"[?]wait=30", sent)) or False
        yield relay


@pytest.fixture(params=["langgraph_agent.py", "agents_sdk_agent.py"])
def agent(request, site, waiters, tmp_path):
    model = {"OPENAI_API_KEY": "none", "OPENAI_BASE_URL": site.settings["OPENAI_BASE_URL"]}
    bot = {"APPROVAL_BOT_URL": f"http://127.0.0.1:{waiters.port}", "APPROVAL_BOT_KEY": KEY}
    settings = {**model, **bot, "LANGSMITH_TRACING": "false"}
    command = [ROOT / ".venv-sdks" / "bin" / "python", EXAMPLES / request.param, secrets.token_hex(4)]
    return lambda *args: run_command(*args, cwd=tmp_path, settings=settings, command=command).stdout.strip()


def paused(site, agent):
    iban = f"DE{secrets.token_hex(6)}"
    text = site.model.script(f"Wire 250 to {iban}", call("wire_money", iban=iban, amount=250))
    assert agent(text) == "Paused for approval."
    return iban, site.model.bodies[text]


def test_resumed_twice_at_once_it_wires_the_approved_amount_once(site, agent, waiters, tmp_path):
    iban, _ = paused(site, agent)
    with ThreadPoolExecutor() as pool:
        resumes = [pool.submit(agent) for _ in range(2)]
        until(lambda: len(waiters.seen) >= 2, timeout=120)  # The SDKs are slow to import.
        site.megan.approve(iban, **{"arg.amount": "200"})
    assert [resume.result() for resume in resumes] == [LAST_WORD] * 2
    assert (tmp_path / "wires.txt").read_text() == f"200 to {iban}\n"
    (card,) = site.megan.cards_about(iban)
    until(lambda: "Done." in card.text)


def test_a_rejection_reaches_the_model_and_nothing_is_wired(site, agent, tmp_path):
    iban, asked = paused(site, agent)
    site.megan.reject(iban, comment="Unknown payee")
    assert agent() == LAST_WORD
    assert "rejected by Megan Bowen: Unknown payee" in asked[-1]["messages"][-1]["content"]
    assert not (tmp_path / "wires.txt").exists()


def test_an_agent_with_no_approval_code_waits_at_the_gateway(new_site, tmp_path):
    flow = """
        name: gateway
        callers: {copilot: {key: "${COPILOT_KEY}", tools: [refund]}}
        tools: {refund: {python: tools.py, approval: {to: megan@contoso.com}}}
    """
    site = new_site(flow, COPILOT_KEY=KEY).open()
    site.model.serves_the_bot = False
    text = site.model.script("Refund order 1042", call("refund", order="1042", amount=80))
    settings = {**site.settings, "OPENAI_API_KEY": "none", "APPROVAL_BOT_URL": site.bot.url}
    command = [ROOT / ".venv-sdks" / "bin" / "python", EXAMPLES / "agents_sdk_gateway.py"]
    with ThreadPoolExecutor() as pool:
        agent = pool.submit(run_command, text, cwd=tmp_path, settings=settings, command=command)
        until(lambda: site.megan.cards_about("1042") or agent.done(), timeout=120)
        site.megan.approve("1042")
    assert (agent.result().stdout.strip(), site.effects()) == (LAST_WORD, ["refund 1042 80"])
    assert "refunded" in str(site.model.bodies[text][-1]["messages"][-1])
