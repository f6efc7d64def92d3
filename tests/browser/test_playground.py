"""The shipped examples in the playground, with no model, key or REDIS_URL."""

import itertools
import json
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.servers import free_port
from tests.support.site import EXAMPLES
from tests.support.waiting import until

ALEX, MEGAN, DIEGO = "Alex Wilber", "Megan Bowen", "Diego Siciliani"
NOTHING_SET = dict.fromkeys(["OPENAI_BASE_URL", "APPROVAL_BOT_AUDIT_KEY", "APPROVAL_BOT_NAMESPACE"])


@pytest.fixture(scope="module")
def shop(shared_site):
    site = shared_site(redis=None, **NOTHING_SET)
    site.flow = None
    site.start(mode="dev")
    return site


def rows(site, database, query):
    with closing(sqlite3.connect(site.folder / ".approval-bot" / database)) as db:
        return db.execute(query).fetchall()


def run_id(site):
    return json.loads(site.output("runs", "list", "--flow", "mine", "--json"))[0]["id"]


def test_of_two_refunds_the_approved_one_is_in_the_shops_database_and_a_reload_loses_nothing(shop, visit):
    playground = visit(shop)
    playground.offered("Refund $25 on order 1043")
    playground.click(MEGAN, "Refund $25.00 to Omar Haddad", "Approve")
    expect(playground.card(DIEGO, "Refund $25.00")).to_contain_text("Megan Bowen approved")
    playground.page.reload()
    playground.card(DIEGO, "Refund $45.00").get_by_placeholder("Comment").fill("Already refunded")
    playground.click(DIEGO, "Refund $45.00 to Dana Swope", "Reject")

    expect(playground.chat(ALEX)).to_contain_text("Done: Refund $25.00 to Omar Haddad. Megan Bowen approved.")
    expect(playground.chat(ALEX)).to_contain_text('Diego Siciliani rejected it: "Already refunded"')
    expect(playground.page.locator("#audit")).to_contain_text("Diego Siciliani rejected it")
    query = "SELECT order_id, amount, approved_by FROM refunds WHERE order_id IN ('1043', '1044')"
    assert rows(shop, "shop-data/shop.db", query) == [("1043", 2500, MEGAN)]
    assert "issue_refund (rejected)" in shop.output("runs", "list", "--flow", "shop")


def test_an_amount_is_edited_and_approved_by_keyboard_on_a_phone(shop, visit):
    playground = visit(shop, viewport={"width": 375, "height": 700}, color_scheme="dark")
    playground.type("/issue_refund order_id=1042 amount=80")
    playground.card(MEGAN, "Refund $80").get_by_placeholder("amount").focus()
    keyboard = playground.page.keyboard
    keyboard.press("ControlOrMeta+A")
    keyboard.type("40.50")
    for key in "Tab", "Tab", "Enter":
        keyboard.press(key)
    expect(playground.chat(ALEX)).to_contain_text(
        "Refund $40.50 to Dana Swope. Megan Bowen changed the amount from $80.00"
    )
    assert rows(shop, "shop-data/shop.db", "SELECT amount FROM refunds WHERE order_id = '1042'") == [(4050,)]
    assert playground.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_chat_opens_for_whoever_is_asked_at_the_second_stage(shop, visit):
    playground = visit(shop)
    playground.offered("Refund $750")
    for reviewer in MEGAN, "Adele Vance", "Lee Gu":
        playground.click(reviewer, "Refund $750", "Approve")
    expect(playground.chat(ALEX)).to_contain_text("Megan Bowen, Adele Vance and Lee Gu approved.")


def test_every_other_offered_call_succeeds_on_the_shops_data(shop, visit):
    playground = visit(shop)
    steps = [
        ("Refund $5 ", [], "A rule approved it."),
        ("Tell Dana", [(MEGAN, "E-mail dana")], "Done: E-mail dana@example.com."),
        ("Dispute the", [(MEGAN, "Hand over to Disputes"), ("Adele Vance", "Dispute order")], "DS-0001"),
        ("Reserve two", [(MEGAN, "Reserve stock (Warehouse)")], "Reserved 2."),
        ("Write off", [(MEGAN, "write_off_debt")], "Done: Use skill (Name: write_off_debt)"),
        ("Delete the customer", [(MEGAN, "Delete casey"), (DIEGO, "Delete casey")], "Deleted."),
    ]
    for offer, clicks, end in steps:
        playground.offered(offer)
        for reviewer, card in clicks:
            playground.click(reviewer, card, "Approve")
        expect(playground.chat(ALEX)).to_contain_text(end)
    assert len(list((shop.folder / ".approval-bot/shop-data").glob("*.eml"))) == 1


def test_text_stays_text_in_microsofts_renderer(shop, visit):
    playground = visit(shop)
    tricks = "[invoice](https://example.com/x) **1**00 {{DATE(2026-01-01T00:00:00Z)}} <at>Megan</at> <img src=x>"
    playground.type(f'/send_email to=tricks@example.com subject=a body="{tricks} a\u202eb"')
    playground.click(MEGAN, "E-mail tricks", "Reject")
    card = playground.card(MEGAN, "E-mail tricks")
    expect(card).to_contain_text("Megan Bowen rejected")
    expect(card).to_contain_text(f"Body{tricks} a<U+202E>b")
    assert (
        playground.page.locator("main").locator("img, strong, a:not([href=''])").count()
        == card.locator("a").count()
        == 0
    )


def test_a_plain_message_is_answered_with_calls_to_click_and_the_requester_can_be_chosen(shop, visit):
    playground = visit(shop)
    playground.page.get_by_label("Ask as").select_option(label="Nestor Wilke")
    expect(playground.chat("Nestor Wilke")).to_contain_text("Asks the agent")
    playground.type("Hello?", "Nestor Wilke")
    expect(playground.chat("Nestor Wilke").locator("article").last).to_contain_text("With no model")


def test_a_letter_is_reviewed_in_a_channel(new_site, visit):
    site = new_site(EXAMPLES / "letters", OPENAI_BASE_URL=None)
    site.start(mode="dev")
    playground, channel = visit(site), "editors channel"
    playground.offered("Write to Dana")
    playground.click(channel, "came late", "Request changes")
    expect(playground.chat(channel).locator("article.card")).to_have_count(2)
    playground.card(channel, "delivery is free").get_by_label("Edit it").fill("Dear Dana, sorry.")
    expect(playground.chat(ALEX).locator("article.text:not(.mine)").filter(has_text="Dear Dana")).to_have_count(0)
    playground.click(channel, "delivery is free", "Approve")
    expect(playground.chat(ALEX).locator("article").last).to_have_text("Dear Dana, sorry.")


def test_a_payment_shows_amount_and_payee_and_never_the_card_number(new_site, visit):
    site = new_site(EXAMPLES / "payments", OPENAI_BASE_URL=None)
    site.start(mode="dev")
    playground = visit(site)
    playground.offered("Only check")
    expect(playground.page.locator("#audit")).to_contain_text("Done")
    playground.offered("Pay 249.50")
    playground.click(MEGAN, "€249.50 to Fabrikam", "Approve")
    expect(playground.chat(ALEX)).to_contain_text("PAY-0001")
    for place in playground.chat(MEGAN), playground.page.locator("#audit"):
        expect(place).to_contain_text("••••1111")
        expect(place).not_to_contain_text("4111111111111111")
    assert rows(site, "payments-data/payments.db", "SELECT payee, amount FROM payments") == [("Fabrikam", "249.50")]


def test_dev_reloads_keeps_paused_runs_and_keeps_the_last_good_flow(new_site, visit):
    site = new_site(redis=None, **NOTHING_SET)
    site.output("init", "mine")
    site.flow = "mine"
    site.start(mode="dev")
    playground = visit(site)
    playground.offered("Refund 80")
    expect(playground.card(MEGAN, "Refund 80 on order 1042")).to_be_visible()

    site.edit("title: Refund", "titel: Give back", "mine/flow.yaml")
    expect(playground.page.locator("#error")).to_contain_text('Did you mean "title"?')
    site.edit("titel:", "title:", "mine/flow.yaml")
    expect(playground.page.locator("#error")).to_be_hidden()
    until(lambda: "Give back" in site.output("runs", "show", run_id(site), "--flow", "mine"))
    playground.type("pending", MEGAN)
    expect(playground.card(MEGAN, "Give back 80")).to_be_visible()
    site.edit('{"reference": idempotency_key}', '"The new code ran."', "mine/tools.py")

    assert site.bot.stop() == 0
    assert "(open)" in site.output("runs", "list", "--flow", "mine")
    site.start(mode="dev")
    playground = visit(site)
    playground.click(MEGAN, "Give back 80", "Approve")
    expect(playground.chat(ALEX)).to_contain_text("The new code ran.")


def test_the_page_shows_why_a_changed_flow_was_not_loaded(new_site, visit):
    site = new_site("name: support\ninstructions: You help.")
    site.start(mode="dev")
    playground = visit(site)
    site.edit("instructions", "instrutions")
    expect(playground.page.get_by_role("alert")).to_contain_text('Did you mean "instructions"?')


@pytest.mark.parametrize("width", [360, 1280, 1920])
def test_nothing_is_cut_off_or_covered_however_many_people_are_asked(shop, visit, width):
    playground = visit(shop, viewport={"width": width, "height": 800})
    playground.type(f"/delete_customer email={width}@example.com")
    playground.click(MEGAN, f"Delete {width}@", "Reject")
    expect(playground.page.locator("#audit")).to_contain_text(f"Delete {width}@example.com")
    boxes = [pane.bounding_box() for pane in playground.page.locator(".pane").all()]
    assert all(box["x"] >= 0 and box["x"] + box["width"] <= width for box in boxes)
    for a, b in itertools.combinations(boxes, 2):
        assert abs(a["x"] - b["x"]) >= a["width"] or abs(a["y"] - b["y"]) >= a["height"]


def test_a_double_click_shows_no_error(shop, visit):
    playground = visit(shop)
    playground.type("/send_email to=twice@example.com subject=a body=b")
    playground.card(MEGAN, "E-mail twice").get_by_role("button", name="Reject").dblclick()
    expect(playground.chat(ALEX)).to_contain_text("Not done: E-mail twice")
    expect(playground.page.locator(".notice.error:visible")).to_have_count(0)


def test_the_page_follows_other_reviewers_and_a_restart_on_another_store(new_site, visit):
    flow = "name: a\ninstructions: b\ntools: {refund: {python: tools.py, approval: {to: megan@contoso.com}}}"
    site, port = new_site(flow, OPENAI_BASE_URL=None), free_port()
    site.start("--port", port, mode="dev")
    playground = visit(site)
    playground.type("/refund order=first amount=1")
    expect(playground.page.locator("#audit")).to_contain_text("Order: first")
    site.edit("megan@", "diego@")
    expect(playground.page.get_by_label("Ask as")).to_contain_text(DIEGO)
    site.bot.stop()
    playground.type("Hello?")
    expect(playground.chat(ALEX)).to_contain_text("The bot is not answering")
    site.start("--port", port, mode="dev", APPROVAL_BOT_NAMESPACE=f"{site.namespace}b")
    expect(playground.chat(ALEX)).not_to_contain_text("not answering")
    playground.type("/refund order=second amount=1")
    expect(playground.card(DIEGO, "second")).to_be_visible()
    expect(playground.page.locator("#audit")).to_contain_text("Order: second")
    expect(playground.page.locator("body")).not_to_contain_text("first")
