"""Who may decide, the order of what people do, true receipts, and limits that hold."""

import json
from functools import partial

import pytest

from tests.support.model import LAST_WORD, call, completion, raw_call
from tests.support.servers import Latch, at_once, fetch
from tests.support.teams import refusal
from tests.support.users import Room
from tests.support.waiting import until

KEY = "a key that is long enough"
CHANNEL, SHARED = "19:finance@thread.tacv2", "19:shared@thread.tacv2"
IBAN = "DE89370400440532013000"
FLOW = f"""
    name: support
    instructions: You help.
    reviewers:
      finance: {{members: [adele@contoso.com, lee@contoso.com], channel: "{CHANNEL}"}}
      crowd: {{members: [adele@contoso.com, lee@contoso.com, diego@contoso.com], channel: "{CHANNEL}"}}
      sales: {{members: [adele@contoso.com], channel: "{SHARED}"}}
      audit: {{members: [diego@contoso.com], channel: "{SHARED}"}}
      boss: {{python: bank.py}}
    human_in_the_loop: {{to: megan@contoso.com}}
    tools:
      refund: {{python: tools.py, approval: ask}}
      tiered:
        python: tools.py:refund
        approval:
          - {{when: args.amount > 500, to: lee@contoso.com, escalate: {{after: 7d, to: nestor@contoso.com}}}}
          - {{editable: amount, escalate: {{after: 0.1s, to: diego@contoso.com}}}}
      by_amount:
        python: tools.py:refund
        approval: {{to: boss, editable: amount, escalate: {{after: 2s, to: nestor@contoso.com}}}}
      risky:
        python: tools.py:refund
        facts: bank.py:risk
        show: {{facts.risky: false}}
        approval: [{{when: facts.risky, to: audit}}, {{to: sales}}]
      twice: {{python: "tools.py:refund", approval: {{stages: [{{to: requester}}, {{to: megan@contoso.com}}]}}}}
      three:
        python: tools.py:mail
        approval: {{stages: [{{to: megan@contoso.com}}, {{to: diego@contoso.com}}, {{to: lee@contoso.com}}]}}
      in_channel: {{python: "tools.py:refund", approval: {{to: crowd, quorum: 3, editable: amount}}}}
      gated: {{python: tools.py, timeout: 0.5s, approval: ask}}
      transfer: {{python: bank.py, sensitive: ibans, facts: "bank.py:balances", approval: ask}}
      bounce: {{python: bank.py, sensitive: iban, approval: log}}
      misbehave: {{python: tools.py}}
    handoffs:
      disputes: {{flow: inner.yaml, description: Files a dispute., approval: ask}}
    callers: {{script: {{key: "{KEY}"}}}}
    external: {{deploy: {{callers: script, approval: {{to: nestor@contoso.com}}}}}}
"""
BANK = """
    from pathlib import Path

    def boss(args):
        return "adele@contoso.com" if args["amount"] > 500 else "lee@contoso.com"


    def risk(order):  # It turns risky after the look-ups at the proposal and at Approve.
        with Path(order).open("a") as look_ups:
            look_ups.write(".")
        return {"risky": len(Path(order).read_text()) > 2}

    def transfer(ibans: dict[str, int] | list[str]):
        return {iban: "sent" for iban in ibans}

    def balances(ibans):
        return {"balances": dict.fromkeys(list(ibans)[:3], 5)}

    def bounce(iban: str, padding: int):
        raise ValueError("x" * padding + " " + iban)
"""


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW, APPROVAL_BOT_OPEN_REQUESTS=10)
    site.write("bank.py", BANK)
    site.write(
        "inner.yaml",
        "{name: a, instructions: b, tools: {refund: {python: tools.py, approval: {to: adele@contoso.com}}}}",
    )
    return site.open(replicas=2)


def refund(tool="refund", order="1"):
    return call(tool, order=order, amount=80)


def test_a_deputy_cannot_edit_past_the_person_whom_a_function_then_names(site, alex):
    alex.ask(refund("by_amount"))
    site.nestor.click(site.nestor.card(alex), "Approve", **{"arg.amount": "90000"})
    site.adele.card(alex)


def test_a_request_that_opens_again_gets_a_new_card_though_the_old_one_was_never_updated(site, alex):
    channel = Room(site, SHARED, [site.adele, site.diego])
    alex.ask(refund("risky", order="now-risky"))
    card = channel.card(alex)
    site.settle()

    async def no_updates(request, body):
        return refusal(429, **{"Retry-After": "1"}) if request.method == "PUT" else None

    site.teams.fault = no_updates
    site.adele.click(card, "Approve")
    until(lambda: "asked_again" in site.output("runs", "show", card.run_id))
    site.teams.fault = None
    until(lambda: channel.card(alex).id != card.id)
    site.diego.click(channel.card(alex), "Approve")
    alex.results()
    site.settle()


def test_an_edit_does_not_inherit_another_rules_escalation(site, alex):
    alex.ask(refund("tiered"))
    site.diego.approve(alex, **{"arg.amount": "90000"})
    card = site.lee.card(alex).as_it_is_now()
    card.chat = site.nestor.chat
    assert "other reviewers first" in site.nestor.click(card, "Approve")
    site.lee.approve(alex)
    assert alex.results()[0]["approved_by"] == ["Diego Siciliani", "Lee Gu"]


def test_a_chain_that_cannot_be_completed_asks_nobody_and_check_says_so(site):
    site.megan.ask(refund("twice", "own order"))
    assert site.megan.results()[0]["status"] == "denied"
    assert site.megan.cards_about("own order") == []
    args = "--args", '{"order": "1", "amount": 1}', "--requester", "megan@contoso.com"
    assert "Result: deny" in site.output("check", ".", "--call", "twice", *args)


def test_a_channels_card_is_left_alone_and_progress_goes_into_its_thread(site, alex):
    channel = Room(site, CHANNEL, [site.adele, site.lee, site.diego])
    alex.ask(refund("in_channel"))
    card = channel.card(alex)
    shown = card.activity
    assert "Your approval is counted" in site.adele.click(card, "Approve")
    (progress,) = until(lambda: channel.cards_about("Adele Vance approved"))
    site.settle()
    assert (card.activity, progress.chat, progress.mentioned) == (
        shown,
        card.chat,
        [site.lee.member_id, site.diego.member_id],
    )
    site.lee.click(card, "Approve", **{"arg.amount": "60"})
    until(lambda: "This card is closed" in card.text)
    site.adele.click(channel.card(alex), "Approve")
    site.diego.click(channel.card((alex, "Now: one of")), "Approve")
    alex.results()
    assert site.effects(alex) == ["refund 1 60"]


def test_cancel_takes_effect_while_the_requesters_chat_is_throttled(site):
    alex, card = site.paused()

    async def throttled(request, body):
        return refusal(429, **{"Retry-After": "1"}) if alex.chat in request.path else None

    site.teams.fault = throttled
    alex.say("help")
    alex.say("cancel")
    assert "cancelled it" in site.megan.click(card, "Approve")
    site.teams.fault = None
    alex.reads("Cancelled. I will do nothing more")
    assert site.effects(alex) == []


def test_cancel_stops_a_run_that_is_still_with_the_model_and_its_redelivery_stops_no_other(site, alex):
    latch = Latch()

    async def slow(body):
        await latch.hold()
        return completion(call("misbehave", how="raise"))

    alex.ask(slow)
    until(lambda: latch.reached)
    alex.send(cancel := alex.activity("message", text="cancel"))
    latch.release()
    alex.ask(refund())
    site.megan.card(alex)
    alex.send(cancel)
    site.megan.approve(alex)
    alex.results()
    assert site.effects(alex) == ["refund 1 80"]


def test_what_was_reset_stays_forgotten_when_its_request_is_approved(site):
    alex, card = site.paused()
    forgotten = alex.asked
    alex.say("reset")
    site.megan.click(card, "Approve")
    alex.results()
    alex.ask()
    alex.results(2)
    assert forgotten not in str(site.model.bodies[alex.asked])


def test_a_hand_off_whose_action_was_rejected_does_not_read_as_done(site, alex):
    alex.ask(call("disputes", task=site.model.script(f"File it for {alex.name}", refund(), "Not filed.")))
    site.megan.approve(alex)
    site.adele.reject(alex)
    alex.results()
    site.settle()
    assert alex.has_read("Answered: Hand over to Disputes")
    assert "Done" not in str(alex.texts()) + site.megan.cards_about(alex)[0].text


def test_an_operator_settles_an_unknown_outcome_on_record_and_everyone_is_told(site, alex):
    alex.ask(call("gated", gate="never"))
    card = site.megan.card(alex)
    run_id = card.run_id
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == "unknown"
    assert "is recorded as not-done" in site.output(
        "runs", "resolve", run_id, "--as", "not-done", "--note", "Not at the bank"
    )
    for user in alex, site.megan:
        user.reads('recorded that it was not done: "Not at the bank"')
    until(lambda: "was not done" in card.text)
    assert "nothing changed" in site.run("runs", "resolve", run_id, "--as", "done", "--note", "Again").stderr
    (entry,) = [entry for entry in site.audit("--run", run_id) if entry["event"] == "resolved"]
    assert (entry["status"], entry["comment"], entry["by_id"][:9]) == ("not-done", "Not at the bank", "operator:")


def test_after_a_restore_an_operator_closes_as_done_what_has_run_since(site):
    alex, card = site.paused()
    site.output("runs", "resolve", card.request_id, "--as", "done", "--note", "RF-7, paid on Monday")
    assert alex.results()[0]["result"] == "RF-7, paid on Monday"
    assert "recorded that it was done" in site.megan.click(card, "Approve")
    assert (alex.has_read("Not done"), site.effects(alex)) == (0, [])


def test_a_sensitive_value_is_masked_as_a_key_when_it_is_cut_and_from_an_invalid_call(site, alex):
    alex.ask(call("transfer", ibans={IBAN: 5}), *(call("bounce", iban=IBAN, padding=n) for n in (475, 575, 1975)))
    site.megan.approve(alex)
    alex.results()
    for number, broken in enumerate(
        ['{"iban": "GB29NWBK60161331926819", "pad', '{"iabn": "FR7630006000011234567890189"}']
    ):
        secret = json.loads(broken.partition(",")[0].rstrip("}") + "}").popitem()[1]
        alex.ask(raw_call("bounce", broken), text=f"Pay {secret}")
        alex.ask(f"It was {secret}. Echo {number}.")
        assert alex.reads(f"Echo {number}.").startswith("It was ••••")
    site.settle()
    seen = str(site.teams.chats) + site.output("audit", "export")
    assert [start for start in (IBAN[:6], "GB29NW", "FR7630") if start in seen] == []


def test_600_sensitive_values_are_all_masked(site, alex):
    ibans = [f"NL91ABNA04171{number:05}" for number in range(600)]
    alex.ask(call("transfer", ibans=ibans), " ".join([*ibans, LAST_WORD]))
    site.megan.approve(alex)
    assert alex.reads(LAST_WORD) == "•••• " * 600 + LAST_WORD


def test_the_limit_of_open_requests_holds_for_100_at_once_and_across_chats(site, alex):
    def ask(number):
        headers = {"Authorization": f"Bearer {KEY}", "Idempotency-Key": str(number)}
        return fetch(f"{site.replicas[number % 2].url}/v1/requests", {"action": "deploy"}, headers).status

    assert sorted(at_once(*(partial(ask, number) for number in range(100)))) == [201] * 10 + [429] * 90
    rooms = [Room(site, f"19:room{number}@thread.v2", [alex]) for number in range(8)]
    texts = [site.model.script(room.chat, [refund(order=f"{room.chat} {n}") for n in range(3)]) for room in rooms]
    at_once(*(partial(alex.say, text, text, site.replicas[n % 2]) for n, text in enumerate(texts)))
    site.settle()
    assert len(site.megan.cards_about(alex)) == 10


def test_every_card_of_a_long_request_fits_and_each_stage_is_on_record_as_asked(site, alex):
    alex.ask(call("three", to="a", body="x" * 31_000))
    run_id = site.megan.card(alex).run_id
    for reviewer in site.megan, site.diego, site.lee:
        assert "x" * 31_000 in reviewer.approve(alex, comment="\u200b" * 500)
    assert alex.results()[0]["status"] == "ran"
    asked = [entry["to"] for entry in site.audit("--run", run_id) if entry["event"] == "asked"]
    assert asked == [[reviewer.email] for reviewer in (site.megan, site.diego, site.lee)]


def test_one_huge_run_is_shortened_in_the_history(site, alex):
    first = alex.ask([call("misbehave", how="huge")] * 50)
    alex.results()
    alex.ask()
    alex.results(2)
    sent = json.dumps(site.model.bodies[alex.asked][0]["messages"])
    assert (first in sent, len(sent) < 80_000) == (True, True)


def test_check_warns_of_terms_with_no_effect_and_an_empty_export_does_not_verify(site):
    terms = {
        "to": "lee@contoso.com",
        "remember": True,
        "expires_after": "1d",
        "escalate": {"after": "2d", "to": "a@x.io"},
    }
    external = {"deploy": {"callers": "script", "approval": terms}}
    site.write("idle.yaml", json.dumps({"name": "a", "callers": {"script": {"key": KEY}}, "external": external}))
    said = site.output("check", "idle.yaml")
    assert ("remember has no effect on deploy" in said, "deploy never escalates" in said) == (True, True)
    site.write("empty.jsonl", "\n")
    done = site.run("audit", "verify", "empty.jsonl")
    assert (done.returncode, "empty.jsonl is empty" in done.stderr) == (1, True)
