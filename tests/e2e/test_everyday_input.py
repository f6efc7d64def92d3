"""What people type, paste and edit, and what providers answer."""

import csv
import io

import pytest
from aiohttp import web

from tests.support.model import LAST_WORD, call, response
from tests.support.users import BOT
from tests.support.waiting import until

FLOW = """
    name: support
    instructions: You help.
    human_in_the_loop: {to: megan@contoso.com, substitutes: [diego@contoso.com]}
    tools:
      refund: {python: tools.py, approval: {editable: [amount]}}
      urge: {python: "tools.py:refund", approval: {remind_every: 1s}}
      plan: {python: plan.py, approval: {editable: [subject, body, lines, due, size]}}
      note: {python: "plan.py:plan", approval: allow}
    handoffs:
      disputes: {flow: inner.yaml, description: Files disputes., approval: ask}
"""
INNER = "{name: d, instructions: You file., tools: {refund: {python: tools.py, approval: {to: diego@contoso.com}}}}"
PLAN = """
    from datetime import date
    from typing import Literal

    def plan(subject: str = "Hi", body: str = "Hello", lines: list[dict] = [], due: date | None = None,
             size: Literal["s", "m"] | None = None, tags: list[str] = [], number: int = 0):
        return {"size": size, "tags": tags}
"""
TABLE = "<table><tr><td><p>7702</p></td><td>18</td></tr>\n<tr><td>7703</td><td>4</td></tr></table>"


def made(make, flow=FLOW, **settings):
    site = make(flow, **settings)
    site.write("inner.yaml", INNER)
    site.write("plan.py", PLAN)
    return site.open(mode="dev")


@pytest.fixture(scope="module")
def site(shared_site):
    return made(shared_site, APPROVAL_BOT_MODEL_API="responses")


def answering(answer):
    async def turn(body):
        return answer()

    return turn


def read_by_the_model(site, alex, html="", **fields):
    before = {*site.model.bodies}
    alex.send(alex.activity("message", attachments=[{"contentType": "text/html", "content": html}], **fields))
    alex.reads(LAST_WORD)
    (text,) = {*site.model.bodies} - before
    return text


def test_a_hand_off_whose_action_was_rejected_gets_no_tick(site, alex):
    alex.ask(call("disputes", task=site.model.script("File it", call("refund", order="1", amount=1))))
    site.megan.approve(alex)
    site.diego.reject(alex)
    alex.results()
    assert alex.has_read("Answered: Hand over")
    assert not alex.has_read("✓")


def test_a_receipt_shows_what_an_edit_changed(site, alex):
    body = "We write to you about the parcel. " * 5 + "It comes on Monday, at noon."
    alex.ask(call("plan", body=body, lines=[{"sku": "A-1"}]))
    site.megan.approve(alex, **{"arg.body": body.replace("Monday", "Friday"), "arg.lines": '[{"sku": "B-7"}]'})
    receipt = alex.reads("Done: ").partition("changed")[2]
    assert 0 < receipt.index("on Monday") < receipt.index("on Friday")
    assert "from SKU A-1 to SKU B-7" in receipt


@pytest.mark.parametrize(
    ("inputs", "answer"),
    [
        ({"comment": "x" * 900}, "longer than 500 characters"),
        ({"arg.due": "soon"}, "is not a date"),
        ({"arg.subject": "Hi\nBcc: x@example.com"}, "Subject must stay on one line"),
    ],
)
def test_what_cannot_be_taken_as_typed_is_refused(site, alex, inputs, answer):
    alex.ask(call("plan"))
    card = site.megan.card(alex)
    assert card.inputs["arg.due"]["type"] == "Input.Text"
    assert answer in site.megan.click(card, "Approve", **inputs)
    assert "Megan Bowen changed" in site.megan.approve(alex, **{"arg.body": "Two\nlines"})


def test_a_doubtful_amount_gets_advice_that_a_person_would_give(site):
    _, card = site.paused()
    assert "For thousands, write 20555. If not, write 20.56" in site.megan.click(
        card, "Approve", **{"arg.amount": "20.555"}
    )


def test_an_optional_choice_can_be_cleared(site, alex):
    alex.ask(call("plan", size="m"))
    unset = site.megan.card(alex).inputs["arg.size"]["choices"][-1]
    site.megan.approve(alex, **{"arg.size": unset["value"]})
    assert (unset["title"], alex.results()[0]["result"]["size"]) == ("(not set)", None)


def test_the_card_that_confirms_an_emptied_input_is_the_only_live_one(site, alex):
    alex.ask(call("plan", due="2027-01-31"))
    site.megan.click(site.megan.card(alex), "Approve", **{"arg.due": ""})
    site.settle()
    (live,) = site.megan.cards(alex, 1)
    assert "You emptied Due" in live.text


@pytest.mark.parametrize("text", ["Dear Dana,\n\nsorry.\nYours", "Dear **Dana**,\n\nsorry.\nYours"])
def test_a_reply_keeps_its_paragraphs_and_only_it_is_labelled(site, alex, text):
    alex.ask(call("refund", order="1", amount=1), text)
    site.megan.approve(alex)
    alex.reads(text)
    assert [each.text for each in alex.messages() if each.is_labelled_as_ai] == [text]


def test_the_cells_and_rows_of_a_table_stay_apart(site):
    assert (
        read_by_the_model(site, site.newcomer(), f"<p>Pay</p>{TABLE}", text="Pay77021877034")
        == "Pay\n7702 | 18\n7703 | 4"
    )
    forward = f'<blockquote itemtype="http://schema.skype.com/Forward"><p>Lee</p>{TABLE}</blockquote>'
    assert "7702 | 18\n7703 | 4" in read_by_the_model(site, site.newcomer(), forward)


@pytest.mark.parametrize(
    ("html", "text", "read"),
    [
        (f"<p>Pay</p><blockquote>order 55</blockquote>{TABLE}", "Pay", "Pay\norder 55\n7702 | 18\n7703 | 4"),
        ("<style>p {}</style><h1>7702</h1><h2>18</h2><p>44</p>5", "", "7702\n18\n44\n5"),
        ("Refund<ul><li>7702</li><li>18</li></ul>", "Refund770218", "Refund\n7702\n18"),
    ],
)
def test_blocks_stay_apart_and_none_is_lost(site, alex, html, text, read):
    assert read_by_the_model(site, alex, html, text=text) == read


def test_a_receipt_shows_each_of_two_changes_that_lie_far_apart(site, alex):
    body = f"Come on Monday. {' '.join(f'word{n}' for n in range(100))} It costs 100 euros."
    alex.ask(call("plan", body=body))
    site.megan.approve(alex, **{"arg.body": body.replace("Monday", "Friday").replace("100 e", "900 e")})
    assert all(part in alex.reads("Done: ") for part in ("Friday", "costs 100 euros", "costs 900 euros"))


def test_a_long_forward_a_message_in_html_and_a_mention_without_text_are_read(site):
    forward = f'<blockquote itemtype="http://schema.skype.com/Forward">{"word " * 600}end</blockquote>See to it'
    assert "word end" in read_by_the_model(site, site.newcomer(), forward, text="See to it")
    assert read_by_the_model(site, site.newcomer(), "<p>Only &amp; here</p>") == "Only & here"
    mention = [{"type": "mention", "mentioned": BOT}]
    assert read_by_the_model(site, site.newcomer(), text="<at>Refunds</at> Hi there", entities=mention) == "Hi there"


@pytest.mark.parametrize(("kind", "text"), [("messageUpdate", "Refund 90"), ("messageDelete", None)])
def test_changing_a_message_changes_nothing_and_its_sender_hears_how_to_cancel(site, alex, kind, text):
    alex.send(
        first := alex.activity("message", text=site.model.script("Refund 900", call("refund", order="1", amount=900)))
    )
    card = site.megan.card(alex)
    alex.send(alex.activity(kind, id=first["id"], text=text))
    assert f"type cancel {card.run_id}" in alex.reads('I still have it as "Refund 900"')
    assert "Approve" in card.buttons


@pytest.mark.parametrize(
    ("code", "status"), [("cyber_policy", 400), ("bio_policy", 200), ("misalignment_policy_violation", 403)]
)
def test_a_refusal_under_a_policy_is_named_not_repeated_and_forgotten(site, alex, code, status):
    alex.ask("Hello.")
    refused = alex.ask(answering(lambda: web.json_response({"error": {"code": code, "message": "No."}}, status=status)))
    alex.reads(f"under one of its policies ({code})")
    alex.ask("Fine.")
    alex.reads("Fine.")
    assert len(site.model.bodies[refused]) == 1
    assert refused not in str(site.model.bodies[alex.asked])


@pytest.mark.parametrize("reason", ["max_messages", "steered", "reasoning_deadline_exceeded"])
def test_an_answer_that_stopped_early_says_why(site, alex, reason):
    alex.ask(answering(lambda: response("Half of", incomplete=reason)))
    assert reason in alex.reads("Half of")


def test_a_chat_provider_gets_the_privacy_fields_until_it_refuses_them(new_site):
    site = made(new_site)
    refusal = {"error": {"message": 'Unknown name "store": Cannot find field.'}}

    async def strict(body):
        return web.json_response(refusal, status=400) if "store" in body else await site.model.answer("", 0, body)

    (alex := site.newcomer()).ask(strict)
    alex.reads(LAST_WORD)
    first, second = site.model.bodies[alex.asked]
    assert (first["store"], len(first["safety_identifier"]), "safety_identifier" in second) == (False, 32, False)
    assert alex.object_id[:8] not in first["safety_identifier"]


def test_a_spreadsheet_is_kept_from_rewriting_numbers_and_has_the_questions(site, alex):
    alex.ask(call("plan", subject="2024E117", body="000123", number=402118830017264951, due="2027-01-31"))
    card = site.megan.card(alex)
    site.megan.click(card, "Ask the requester", comment="Why so?")
    (row,) = csv.DictReader(
        io.StringIO(site.output("audit", "export", "--by", "call", "--format", "csv", "--run", card.run_id))
    )
    cells = [row[f"args.{name}"] for name in ("subject", "body", "number", "due")]
    assert cells == ["'2024E117", "'000123", "'402118830017264951", "2027-01-31"]
    assert "Why so?" in row["comments"]


def test_an_open_question_reminds_the_requester_and_not_the_reviewer(site, alex):
    alex.ask(call("urge", order="1", amount=1))
    site.megan.click(card := site.megan.card(alex), "Ask the requester", comment="Why?")
    alex.reads("waits for your answer to the question of Megan Bowen")
    site.settle()
    before = len(site.megan.messages())
    alex.reads("waits for your answer", 3)
    assert len(site.megan.messages()) == before
    site.megan.click(card, "Reject")


def test_typed_calls_take_json_and_commands_take_german_and_english(new_site):
    site = made(new_site, FLOW + "    locale: de-DE\n", OPENAI_BASE_URL=None)
    (alex := site.newcomer()).say('/note tags=["a", "b c"] subject="x=[1"')
    alex.reads("Tags ist a, b c")
    assert not any(each.is_labelled_as_ai for each in alex.messages())
    for count, command in enumerate(["offen", "pending"], start=1):
        alex.say(command)
        alex.reads("wartet auf Sie", count)
    site.megan.say("away until tomorrow")
    assert until(lambda: [each for each in site.megan.messages() if "until" in each.inputs])[0].inputs["until"]["value"]
    site.megan.say("Abwesend bis Freitag an diego@contoso.com")
    site.megan.reads("Diego Siciliani vertritt Sie")
