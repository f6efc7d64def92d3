"""Pause, card, decision, resume: through `serve`, as Teams."""

import json

import pytest

from tests.support.model import LAST_WORD, call, completion, raw_call, response
from tests.support.servers import Latch
from tests.support.waiting import until

FLOW = """
    name: support
    instructions: You help with orders.
    max_turns: 5
    reviewers:
      leads: [Megan@Contoso.com, diego@contoso.com]
    human_in_the_loop: {to: leads}
    tools:
      look_up: {python: tools.py}
      refund:
        python: tools.py
        approval: {description: Check the order., post_approval_instructions: Give the reference.}
      mail: {python: tools.py, approval: {remember: true}}
      gated: {python: tools.py, approval: ask}
      misbehave: {python: tools.py, approval: ask}
      quiet_refund: {python: "tools.py:refund", approval: {notify_requester: false}}
      never: {python: "tools.py:refund", approval: {do: deny, reason: Ask the owner.}}
      only_megan: {python: "tools.py:refund", approval: {to: megan@contoso.com}}
      megan_herself: {python: "tools.py:refund", approval: {to: megan@contoso.com, allow_self: true}}
"""


@pytest.fixture(scope="module", params=["chat", "responses"])
def site(shared_site, request):
    return shared_site(FLOW, APPROVAL_BOT_MODEL_API=request.param).open()


def refund(order="1042", amount=80):
    return call("refund", order=order, amount=amount)


def test_a_refund_waits_for_approval_and_then_runs_once(site, alex):
    alex.ask([call("look_up", order="1042"), refund()])
    card = site.megan.card(alex)
    alex.reads("Waiting for Megan Bowen or Diego Siciliani: Refund")
    site.settle()
    assert f'{alex.name} asks: "{alex.asked}"' in card.text
    assert "Check the order." in card.text
    assert "Order\n1042\nAmount\n80\nReason\nGoodwill" in card.text
    assert site.effects(alex) == ["look_up 1042"]
    assert site.redis.client.ttl(site.key(f"run:{card.run_id}")) == -1

    assert "Megan Bowen approved" in site.megan.click(card, "Approve", comment="Fine")

    looked_up, refunded = alex.results()
    assert site.effects(alex) == ["look_up 1042", "refund 1042 80"]
    assert alex.has_read("Done: Refund") == 1
    assert looked_up == {"status": "ran", "result": {"order": "1042", "total": 120}}
    assert (refunded["approved_by"], refunded["instructions"]) == (["Megan Bowen"], "Give the reference.")
    done = site.ledger(alex)[-1]
    assert done["email"] == alex.email
    assert done["approvers"] == [{"id": site.megan.object_id, "email": "megan@contoso.com", "name": "Megan Bowen"}]


def test_a_slow_model_gets_a_typing_indicator_and_a_slow_tool_a_card_that_says_approved(site, alex):
    latch, gate = Latch(), site.folder / f"gate of {alex.name}"

    async def slow(body):
        await latch.hold()
        return (response if "input" in body else completion)(call("gated", gate=str(gate)))

    alex.ask(slow)
    until(lambda: alex.chat in site.teams.typing)
    latch.release()
    site.megan.approve(alex)
    until(lambda: site.diego.cards_about((alex, "Approved. It is being carried out")))
    gate.touch()
    assert alex.results()[0]["status"] == "ran"


def test_a_typing_indicator_that_teams_does_not_answer_holds_up_no_reply(site, alex):
    model, indicator = Latch(), Latch()

    async def slow(body):
        await model.hold()
        return (response if "input" in body else completion)("Here you are.")

    async def hang(request, body):
        if body.get("type") == "typing":
            model.release()
            await indicator.hold()

    site.teams.fault = hang
    try:
        alex.ask(slow)
        until(lambda: "Here you are." in alex.texts(), timeout=10)  # A send's own timeout is longer.
    finally:
        site.teams.fault = None
        indicator.release()


def test_every_copy_of_a_card_closes_with_who_decided_and_how_it_ended(site, alex):
    alex.ask(refund())
    copies = [site.megan.card(alex), site.diego.card(alex)]
    site.diego.reject(alex, comment="Already refunded")
    (result,) = alex.results()
    site.settle()
    for copy in copies:
        assert not copy.buttons
        assert "Diego Siciliani rejected" in copy.text
        assert '"Already refunded"\nNot done.' in copy.text
        assert "Amount\n80" in copy.text
    assert (result["status"], result["by"], result["reason"]) == ("rejected", "Diego Siciliani", "Already refunded")
    assert site.effects(alex) == []


def test_nothing_runs_until_the_last_answer_and_then_in_the_models_order(site, alex):
    alex.ask([refund("A"), refund("B"), refund("C")])
    first, second, third = sorted(site.megan.cards(alex, 3), key=lambda card: card.request_id)
    assert "2 of 3 that came together" in second.text
    site.megan.click(third, "Approve")
    site.megan.click(first, "Reject")
    site.settle()
    assert site.effects(alex) == []

    site.megan.click(second, "Approve")

    assert [each.get("result") for each in alex.results()] == [None, {"refunded": "B"}, {"refunded": "C"}]
    assert site.effects(alex) == ["refund B 80", "refund C 80"]


def test_neither_a_second_click_nor_thanks_runs_the_tool_again(site, alex):
    alex.ask(refund())
    card = site.megan.card(alex).as_it_is_now()
    site.megan.click(card, "Approve")
    alex.reads(LAST_WORD)
    assert site.megan.click(card, "Approve") == "Already approved by Megan Bowen. Done."
    assert site.diego.click(card, "Reject") == "Already approved by Megan Bowen. Done."
    alex.ask("You are welcome.", text="thanks")
    alex.reads("You are welcome.")
    assert site.effects(alex) == ["refund 1042 80"]
    roles = [message["role"] for message in site.model.bodies["thanks"][-1]["messages"]]
    assert roles == ["system", "user", "assistant", "tool", "assistant", "user"]


def test_typing_while_paused_gets_a_reply_and_leaves_the_card_working(site, alex):
    first = alex.ask(refund())
    site.megan.card(alex)
    alex.ask(refund(), "Not yet.", text="any news?")
    alex.reads("Not yet.")
    history = site.model.bodies["any news?"][0]["messages"]
    assert json.loads(history[3]["content"])["status"] == "awaiting_approval"
    assert site.model.results("any news?")[0]["status"] == "duplicate"

    site.megan.approve(alex)

    alex.reads(LAST_WORD)
    assert site.model.results(first)[0]["status"] == "ran"
    assert len(site.megan.cards_about(alex)) == 1
    assert site.effects(alex) == ["refund 1042 80"]


@pytest.mark.parametrize("call_id", ["call_0", ""])
def test_calls_that_share_an_id_get_separate_requests_and_answers(site, alex, call_id):
    a, b, c = (raw_call("refund", json.dumps({"order": order, "amount": 1}), call_id) for order in "ABC")
    alex.ask([a, b], c)
    site.megan.reject((alex, "1 of 2"))
    site.megan.approve((alex, "2 of 2"))
    site.megan.approve((alex, "Order\nC"))
    assert [result["status"] for result in alex.results()] == ["rejected", "ran", "ran"]
    assert site.effects(alex) == ["refund B 1", "refund C 1"]
    assert len({entry["key"] for entry in site.ledger(alex)}) == 2


def test_the_receipt_says_that_it_did_not_run_whatever_the_model_says(site, alex):
    alex.ask(refund(), "Your refund has been sent.")
    site.diego.reject(alex, comment="Already refunded")
    alex.reads("Your refund has been sent.")
    assert alex.has_read('Diego Siciliani rejected it: "Already refunded"')


def test_a_model_that_repeats_a_rejected_call_raises_one_card_in_all(site, alex):
    alex.ask(refund(), *[refund(amount="80.00")] * 10)
    site.megan.reject(alex)
    alex.reads("I stopped after 5 steps")
    site.settle()
    assert len(site.megan.cards_about(alex)) == 1
    assert site.effects(alex) == []


def test_a_model_that_repeats_a_call_that_ran_is_asked_about_again_with_a_warning(site, alex):
    alex.ask(refund(), refund(amount=81), refund(amount="80.00"))
    for warned in False, False, True:
        assert ("The very same has already been done" in site.megan.card(alex).text) == warned
        site.megan.approve(alex)
    alex.results()
    assert len(site.effects(alex)) == 3


def test_the_card_and_the_tool_see_the_same_validated_values(site, alex):
    alex.ask(raw_call("refund", '{"order": 1042, "amount": "80.10"}'))
    assert "Order\n1042\nAmount\n80.10\nReason\nGoodwill" in site.megan.approve(alex)
    alex.results()
    assert (site.effects(alex), site.ledger(alex)[0]["reason"]) == (["refund 1042 80.10"], "Goodwill")


@pytest.mark.parametrize(
    ("proposed", "cause"),
    [
        (raw_call("refund", '{"order": "1", "amou'), "not usable JSON"),
        (raw_call("refund", "[1]"), "must be a JSON object"),
        (raw_call("refund", '{"order": "1", "amount": 1, "amount": 900}'), "same key twice"),
        (raw_call("refund", '{"order": "1", "amount": "NaN"}'), "amount"),
        (call("refund", order="1"), "amount: Field required"),
        (call("refund", order="1", amount=1, approvers=[]), "approvers: Extra inputs"),
        (call("re fund!", order="1"), 'Did you mean "refund"?'),
    ],
)
def test_a_bad_call_is_an_error_for_the_model_and_raises_no_card(site, alex, proposed, cause):
    alex.ask(proposed)
    (result,) = alex.results()
    assert result["status"] == "invalid"
    assert cause in result["reason"]
    site.settle()
    assert not site.megan.cards_about(alex)


def test_the_model_is_not_shown_the_parameters_that_the_bot_fills_in(site, alex):
    alex.ask()
    alex.results()
    tools = {tool["function"]["name"]: tool["function"] for tool in site.model.bodies[alex.asked][0]["tools"]}
    assert tools["refund"]["description"] == "Refund an order."
    assert list(tools["refund"]["parameters"]["properties"]) == ["order", "amount", "reason"]
    assert tools["refund"]["parameters"]["properties"]["amount"] == {"type": "number"}


@pytest.mark.parametrize(("how", "cause"), [("raise", "RuntimeError: the till is jammed"), ("exit", "SystemExit: 3")])
def test_a_tool_that_raises_has_failed(site, alex, how, cause):
    alex.ask(call("misbehave", how=how))
    site.megan.approve(alex)
    assert [(result["status"], result["reason"]) for result in alex.results()] == [("failed", cause)]
    receipt = alex.reads("Failed: Misbehave")
    assert (cause.partition(": ")[2][1:] in receipt, cause.partition(":")[0] in receipt) == (True, False)


@pytest.mark.parametrize(("how", "note"), [("huge", "The result was cut"), ("not_json", "cannot be written as JSON")])
def test_a_result_that_the_model_cannot_take_still_counts_as_having_run(site, alex, how, note):
    alex.ask(call("misbehave", how=how))
    site.megan.approve(alex)
    (result,) = alex.results()
    assert result["status"] == "ran"
    assert note in json.dumps(result)
    assert len(json.dumps(result)) < 33_000


def test_a_denied_call_asks_nobody(site, alex):
    alex.ask(call("never", order="1", amount=1))
    assert alex.results()[0]["status"] == "denied"
    assert alex.has_read("Ask the owner.")
    assert site.effects(alex) == []


def test_only_a_reviewer_decides(site, alex):
    alex.ask(refund())
    card = site.megan.card(alex).as_it_is_now()
    impostor = site.newcomer()
    impostor.name = "Megan Bowen"
    for user, refusal in (site.adele, "not a reviewer"), (impostor, "not a reviewer"), (alex, "your own request"):
        card.chat = user.chat
        assert refusal in user.click(card, "Approve", **{"for": "megan@contoso.com", "user": site.megan.object_id})
    site.settle()
    assert site.effects(alex) == []
    assert site.megan.card(alex).buttons


def test_extra_data_in_a_click_changes_nothing(site, alex):
    alex.ask(refund())
    assert "nothing was decided" in site.megan.click(site.megan.card(alex), "Approve", **{"arg.amount": "9000"})
    site.megan.approve(alex, tool="mail", amount="9000", remember="true")
    alex.results()
    assert site.effects(alex) == ["refund 1042 80"]


def test_a_click_with_another_digest_and_a_refresh_decide_nothing(site, alex):
    alex.ask(refund())
    card = site.megan.card(alex)
    assert "nothing was decided" in site.megan.click(card, "Approve", digest="0" * 32)
    refresh = site.megan.click_activity(card, "Approve")
    refresh["value"]["trigger"] = "automatic"
    site.megan.send(refresh)
    site.settle()
    assert site.effects(alex) == []


def test_an_older_client_decides_through_the_fallback(site, alex):
    alex.ask(refund())
    fallback = site.megan.card(alex).buttons["Approve"]["fallback"]
    assert fallback["type"] == "Action.Submit"
    site.megan.send(site.megan.activity("message", value=fallback["data"]))
    assert alex.results()[0]["status"] == "ran"


def test_a_requester_who_is_the_only_reviewer_needs_allow_self(site):
    megan = site.megan
    megan.ask(call("only_megan", order="1", amount=1), call("megan_herself", order="2", amount=1))
    assert "nobody may approve their own request" in megan.reads("Not done: Only megan")
    megan.approve("megan_herself")
    assert [result["status"] for result in megan.results()] == ["denied", "ran"]
    assert site.effects(megan) == ["refund 2 1"]


def test_each_call_is_asked_unless_the_rule_remembers(site, alex):
    alex.ask(call("mail", to="a"), [call("mail", to="b"), refund("A")], refund("B"))
    assert 'a later "Mail" for this message may run without a card' in site.megan.card(alex).text
    for _ in range(3):
        site.megan.approve(alex)
    alex.results()
    assert site.effects(alex) == ["mail a", "mail b", "refund A 80", "refund B 80"]
    assert alex.has_read("An earlier approval by Megan Bowen covered it.")

    alex.ask(call("mail", to="next run"))
    assert "next run" in site.megan.card(alex).text


@pytest.mark.parametrize("toggle", ["false", None])
def test_an_unticked_or_absent_toggle_grants_nothing(site, alex, toggle):
    alex.ask(call("mail", to="a"), call("mail", to="b"))
    site.megan.approve(alex, remember=toggle)
    site.megan.reject(alex)
    alex.results()
    assert site.effects(alex) == ["mail a"]


def test_without_notices_the_requester_is_still_told_what_did_not_run(site, alex):
    alex.ask(call("quiet_refund", order="A", amount=1), call("quiet_refund", order="B", amount=1))
    site.megan.approve(alex)
    site.megan.reject(alex)
    alex.results()
    assert [text.split("\n")[-1] for text in alex.texts()] == [
        "Not done: Quiet refund (Order: B, Amount: 1, Reason: Goodwill). Megan Bowen rejected it.",
        LAST_WORD,
    ]


def test_arguments_too_big_for_a_card_are_refused_not_cut(site, alex):
    alex.ask(call("mail", to="a", body="x" * 40_000))
    assert "too big to be shown whole" in alex.results()[0]["reason"]
    alex.ask(call("mail", to="a", body="y" * 30_000))
    assert "y" * 30_000 in site.megan.card(alex).text


def test_a_long_reply_is_split_and_keeps_its_order(site, alex):
    reply = "".join(f"Line {number} \U0001f600\n" for number in range(6000)) + "The end."
    alex.ask(reply)
    alex.reads("The end.")
    assert len(alex.texts()) > 3
    assert "".join(alex.texts()) == reply
    assert {message.activity["textFormat"] for message in alex.messages()} == {"plain"}


def test_the_log_has_the_run_id_and_neither_arguments_nor_secrets(site, alex):
    alex.ask(refund("order-in-confidence"))
    run_id = site.megan.card(alex).run_id
    site.megan.approve(alex)
    until(lambda: [line for line in site.bot.events("ended") if line["run"] == run_id])
    assert [line["verdict"] for line in site.bot.events("decided") if line["run"] == run_id] == ["approve"]
    for secret in "order-in-confidence", alex.asked, site.bot.token, site.identity.bot_token, "an audit key":
        assert secret not in site.bot.log
