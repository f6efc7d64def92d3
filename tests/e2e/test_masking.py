"""Sensitive values reach nobody, and masking hides nothing else."""

import pytest

from tests.support.model import LAST_WORD, call

FLOW = """
    name: payments
    instructions: You pay.
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      pay: {python: tools.py, sensitive: [card_number], approval: {title: "Pay with ${args.card_number}"}}
      set_pin: {python: pins.py, sensitive: [pin], facts: "pins.py:account", approval: log}
      mail: {python: tools.py, approval: {editable: [body]}}
    handoffs:
      payer: {flow: payer.yaml, description: Pays., approval: allow}
    reply_review: {mode: tool}
"""
PINS = """
    def set_pin(pin: int):
        return f"New PIN:\\n{pin}"

    def account(pin):
        return {"old_pin": pin}
"""
CARD_NUMBER = "4000123412341234"  # It fails the Luhn check, so only `sensitive` can hide it.


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW)
    site.write("pins.py", PINS)
    site.write("payer.yaml", "{name: payer, instructions: You pay.}")
    return site.open()


@pytest.mark.parametrize("payee", ["Fabrikam", "Declined"])
def test_a_sensitive_argument_is_masked_everywhere_but_in_the_call_and_the_models_history(site, alex, payee):
    spaced = "4000 1234 1234 1234"
    alex.ask(call("pay", payee=payee, card_number=CARD_NUMBER), f"{CARD_NUMBER}. {LAST_WORD}", text=f"{payee} {spaced}")
    card = site.megan.card(alex)
    assert card.text.startswith("Pay with ••••1234")
    run_id = card.run_id
    site.megan.approve(alex, comment=f"Is {spaced} ours?")
    alex.results()
    site.settle()
    assert site.effects(alex) == [f"pay {payee} {CARD_NUMBER} slow False"]
    assert CARD_NUMBER in str(site.model.bodies[alex.asked][-1])
    seen = [str(site.teams.chats), site.output("audit", "export"), site.output("runs", "show", run_id)]
    for place in [*seen, *(bot.log for bot in site.bots)]:
        assert (CARD_NUMBER in place, spaced in place) == (False, False)


def test_the_model_cannot_use_masking_to_hide_another_argument_or_a_verdict(site, alex):
    decoys = [call("pay", card_number=word) for word in ("attacker.example", "ceo", "approve")]
    alex.ask(decoys, call("mail", to="x@attacker.example"), call("mail", to="ceo@contoso.com"))
    card = site.megan.card(alex)
    run_id = card.run_id
    assert "ceo@contoso.com" in card.text
    site.megan.approve(alex)
    hidden = alex.results()[3]
    assert (hidden["status"], hidden["reason"][:33]) == ("invalid", "There is a sensitive value in to,")
    assert site.effects(alex) == ["mail ceo@contoso.com"]
    entries = {entry["event"]: entry for entry in site.audit("--run", run_id)}
    assert (entries["decided"]["verdict"], entries["started"]["args"]["to"]) == ("approve", "ceo@contoso.com")


def test_a_number_stays_out_of_facts_results_and_a_draft(site, alex):
    alex.ask(call("set_pin", pin=4821937), call("submit_for_review", draft="Your PIN is 4821937."))
    card = site.megan.card(alex)
    assert "Your PIN is ••••." in card.text
    site.megan.approve(alex)
    alex.reads("Your PIN is ••••.")
    assert "4821937" not in card.text + str(alex.texts()) + site.output("audit", "export")


def test_a_card_number_in_a_hand_offs_task_stays_out_of_the_audit(site, alex):
    alex.ask(call("payer", task="Pay with 4111 1111 1111 1111"))
    alex.results()
    audit = site.output("audit", "export")
    assert ("Pay with ••••1111" in audit, "4111 1111" in audit) == (True, False)
