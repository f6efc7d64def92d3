"""The approval API on two replicas, its client, and `ask`. Every answer is checked against the OpenAPI document."""

import json
import re
import secrets
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import jsonschema
import pytest
from standardwebhooks import Webhook

from bot.client import AlreadyClaimed, Approvals, NotApproved
from tests.support.bots import Bot
from tests.support.servers import Receiver, at_once, fetch
from tests.support.waiting import until

KEYS = {name: f"the-key-of-the-{name}-caller" for name in ("billing", "other", "hooked", "greedy")}
SECRET = "whsec_c2VjcmV0IGZvciB0aGUgdGVzdHMgb25seQ=="
FLOW = """
    name: treasury
    callers:
      billing: {key: "${billing}"}
      other: {key: "${other}"}
      greedy: {key: "${greedy}"}
      hooked: {key: "${hooked}", callback: {url: "${HOOK}", secret: "${HOOK_SECRET}"}}
    human_in_the_loop: {to: [megan@contoso.com, diego@contoso.com]}
    external:
      wire:
        callers: [billing, hooked, greedy]
        parameters: &wire
          type: object
          properties: {iban: {type: string}, amount: {type: number}, currency: {type: string, default: EUR}}
          required: [iban, amount]
        approval:
          - {when: "args.amount > 9000", do: deny, reason: Too much.}
          - {when: "args.amount < 1", do: log}
          - {editable: [amount]}
      hurried: {callers: [billing], parameters: *wire, valid_for: 1s, approval: ask}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    hook = Receiver()
    limits = {"APPROVAL_BOT_OPEN_REQUESTS": 20, "APPROVAL_BOT_MESSAGES_PER_MINUTE": 60}
    site = shared_site(FLOW, **KEYS, **limits, HOOK=hook.url, HOOK_SECRET=SECRET, OPENAI_BASE_URL=None)
    site.hook = hook
    site.open(replicas=2)
    site.document = fetch(f"{site.bot.url}/v1/openapi.json").json
    return site


def api(site, path="", body=None, caller="billing", replica=0, key=None):
    headers = {"Authorization": f"Bearer {KEYS.get(caller, caller)}", "Idempotency-Key": key or secrets.token_hex(8)}
    response = fetch(f"{site.replicas[replica].url}/v1/requests{path}", body, headers)
    route = "/v1/requests" + re.sub(r"^/\w+", "/{id}", path.partition("?")[0])
    documented = site.document["paths"][route]["get" if body is None else "post"]["responses"][str(response.status)]
    schema = documented["content"][response.headers["Content-Type"].partition(";")[0]]["schema"]
    jsonschema.validate(response.json, {**schema, "components": site.document["components"]})
    return response


@pytest.fixture
def iban():
    return f"DE{secrets.token_hex(6)}"


def ask(site, iban, action="wire", amount=100, caller="billing", **more):
    response = api(site, body={"action": action, "args": {"iban": iban, "amount": amount}, **more}, caller=caller)
    assert response.status == 201, response.text
    return "/" + response.json["id"]


def test_a_repeated_post_makes_one_card_and_another_body_conflicts(site, iban):
    body = {"action": "wire", "args": {"iban": iban, "amount": 100}}
    answers = at_once(*(lambda n=n: api(site, body=body, key=iban, replica=n % 2) for n in range(6)))
    assert len({(answer.status, answer.json["id"]) for answer in answers}) == 1
    assert api(site, body={**body, "context": "Changed"}, key=iban).status == 409
    site.settle()
    assert len(site.megan.cards_about(iban)) == 1


def test_an_edit_reaches_the_caller_and_one_of_twenty_claims_wins(site, iban):
    request = ask(site, iban, requester="Diego@contoso.com", context="Invoice 7")
    card = site.megan.card(iban)
    assert "The program billing asks. It says that this is for Diego Siciliani; that is not verified." in card.text
    assert api(site, f"{request}/claim", {}).status == 409
    assert "your own request" in site.diego.click(card, "Approve")
    with ThreadPoolExecutor() as pool:
        waiter = pool.submit(api, site, f"{request}?wait=30", replica=1)
        site.megan.approve(iban, **{"arg.amount": "40.50"})
    assert (waiter.result().json["status"], waiter.result().json["decisions"][0]["by"]) == ("approved", "Megan Bowen")

    claims = at_once(*(lambda n=n: api(site, f"{request}/claim", {}, replica=n % 2) for n in range(20)))

    assert sorted(claim.status for claim in claims) == [200, *[409] * 19]
    assert f'"args":{{"iban":"{iban}","amount":40.50,"currency":"EUR"}}' in min(claims, key=lambda c: c.status).text
    assert api(site, f"{request}/cancel", {}).status == 409
    assert api(site, f"{request}/result", {"ok": True, "summary": "Sent as W-1"}).json["status"] == "done"
    assert api(site, f"{request}/result", {"ok": False}).status == 409
    until(lambda: 'Done. billing reports: "Sent as W-1"' in card.text)


def test_waiters_share_one_redis_connection(site, iban):
    request = ask(site, iban)
    connected = site.redis.client.info()["total_connections_received"]
    waited = at_once(*[lambda: api(site, f"{request}?wait=1")] * 50)
    assert {answer.json["status"] for answer in waited} == {"pending"}
    assert site.redis.client.info()["total_connections_received"] - connected < 10


def test_an_approval_that_is_not_claimed_in_time_expires(site, iban):
    request = ask(site, iban, "hurried")
    site.megan.approve(iban)
    until(lambda: api(site, request).json["status"] == "expired")
    assert api(site, f"{request}/claim", {}).status == 409


def test_a_claim_without_a_result_is_unknown_and_a_late_result_still_counts(site, iban):
    request = ask(site, iban, "hurried")
    card = site.megan.card(iban)
    site.megan.click(card, "Approve")
    assert api(site, f"{request}/claim", {}).status == 200
    until(lambda: "Outcome unknown" in card.text)
    assert api(site, request).json["status"] == "unknown"
    assert api(site, f"{request}/result", {"ok": False, "summary": "Bounced"}).json["status"] == "failed"
    until(lambda: "Failed. Bounced." in card.text)


def test_rules_deny_or_approve_without_a_card_and_cancel_closes_one(site, iban):
    assert api(site, ask(site, iban, amount=9001)).json["reason"] == "Too much."
    assert api(site, ask(site, iban, amount=0.5)).json["status"] == "approved"
    request = ask(site, iban)
    card = site.megan.card(iban)
    assert api(site, f"{request}/cancel", {}).json["status"] == "cancelled"
    until(lambda: "billing cancelled it" in card.text)
    assert len(site.megan.cards_about(iban)) == 1


def test_a_callback_arrives_after_the_receiver_was_down_and_its_signature_verifies(site, iban):
    request = ask(site, iban, caller="hooked")
    site.megan.reject(iban)
    until(lambda: any(bot.events("job put off") for bot in site.bots))
    with site.hook:
        (received,) = until(lambda: site.hook.received)
        site.settle()
    assert Webhook(SECRET).verify(received.body, dict(received.headers))["data"] == {
        "id": request[1:],
        "status": "rejected",
    }


def test_a_caller_needs_its_key_and_sees_only_its_own_requests(site, iban):
    request = ask(site, iban)
    for path, body in (request, None), (f"{request}/claim", {}), (f"{request}/cancel", {}):
        assert [api(site, path, body, caller).status for caller in ("", "wrong", "other")] == [401, 401, 404]


@pytest.mark.parametrize(
    ("changes", "status", "field"),
    [
        ({"action": "hurried"}, 403, "action"),
        ({"args": {"iban": "refused"}}, 422, "args.amount"),
        ({"args": {"iban": "refused", "amount": "eighty"}}, 422, "args.amount"),
        ({"args": {"iban": "refused", "amount": 1, "fee": 1}}, 422, "args.fee"),
        ({"requester": "Megan"}, 422, "requester"),
        ({"callback": "http://127.0.0.1:1/"}, 422, "callback"),
    ],
)
def test_a_bad_request_names_its_field_and_raises_no_card(site, changes, status, field):
    answer = api(site, body={"action": "wire", "args": {"iban": "refused", "amount": 5}, **changes}, caller="hooked")
    assert (answer.status, answer.json["fields"]) == (status, [field])
    site.settle()
    assert site.megan.cards_about("refused") == []


def test_past_its_open_requests_and_then_its_rate_a_caller_is_told_when_to_retry(site):
    answers = [
        api(site, body={"action": "wire", "args": {"iban": "x", "amount": 5}}, caller="greedy") for _ in range(61)
    ]
    assert [answer.status for answer in answers] == [201] * 20 + [429] * 41
    assert ("20 open requests" in answers[20].text, "in a minute" in answers[-1].text) == (True, True)
    assert 0 < int(answers[-1].headers["Retry-After"]) <= 60


def test_the_client_runs_a_function_once_with_the_approved_arguments(site, iban):
    approvals, paid = Approvals(site.bot.url, KEYS["billing"]), []

    def wire():
        try:
            return approvals.run("wire", {"iban": iban, "amount": Decimal("9.90")}, pay, idempotency_key=iban)
        except AlreadyClaimed:
            return "claimed elsewhere"

    def pay(iban, amount, currency):
        paid.append(amount)
        return "paid"

    *results, _ = at_once(wire, wire, lambda: site.megan.approve(iban, **{"arg.amount": "8.80"}))
    assert (sorted(results), paid) == (["claimed elsewhere", "paid"], [Decimal("8.80")])
    with pytest.raises(NotApproved, match="is cancelled"):
        approvals.run("wire", {"iban": iban, "amount": 5}, pay, timeout=0)


def test_importing_the_client_loads_none_of_the_bot():
    code = "import sys, bot.client; print([n for n in ('botbuilder', 'openai', 'aiohttp') if n in sys.modules])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"


def test_ask_prints_the_approved_arguments_and_exits_0_only_if_approved(site, iban):
    def command(*more):
        args = json.dumps({"iban": iban, "amount": 5})
        settings = {"APPROVAL_BOT_URL": site.bot.url, "APPROVAL_BOT_KEY": KEYS["billing"]}
        return site.run("ask", "wire", "--args", args, *more, **settings)

    approved, _ = at_once(command, lambda: site.megan.approve(iban, **{"arg.amount": "4"}))
    assert (approved.returncode, json.loads(approved.stdout)["amount"]) == (0, 4)
    rejected, _ = at_once(command, lambda: site.megan.reject(iban, comment="Not today"))
    assert (rejected.returncode, rejected.stdout, "Not today" in rejected.stderr) == (1, "", True)
    failed, _ = at_once(lambda: command("--", "sh", "-c", "exit 7"), lambda: site.megan.approve(iban))
    assert failed.returncode == 7
    site.megan.reads("Failed. The command exited with status 7.")
    assert "Nobody decided within 0.5 seconds" in command("--timeout", 0.5).stderr


def test_ask_withdraws_its_request_when_it_is_told_to_stop(site, iban):
    settings = {"APPROVAL_BOT_URL": site.bot.url, "APPROVAL_BOT_KEY": KEYS["billing"]}
    args = ["ask", "wire", "--args", json.dumps({"iban": iban, "amount": 5})]
    asking = Bot(args, site.folder, settings, site.folder / "ask.log")
    card = site.megan.card(iban)
    until(lambda: "Waiting for approval" in asking.log)
    assert asking.stop() != 0
    until(lambda: "billing cancelled it" in card.text)
