"""From the card to the tool, with every click made by Microsoft's renderer at a phone's width."""

import json

import pytest
from playwright.sync_api import expect

from tests.support.messages import Message
from tests.support.waiting import until

ALEX, MEGAN, LEE = "Alex Wilber", "Megan Bowen", "Lee Gu"
FLOW = """
    name: inputs
    instructions: You help.
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      order: {python: own.py, approval: {editable: [amount, cc, size, items, due, gift]}}
      pair:
        python: own.py:order
        approval:
          to: [megan@contoso.com, lee@contoso.com, diego@contoso.com]
          quorum: 3
          editable: amount
          escalate: {after: 3s, to: adele@contoso.com}
    reply_review: {mode: tool}
"""
TOOLS = """
    import json
    from datetime import date
    from decimal import Decimal
    from pathlib import Path
    from typing import Literal

    def order(
        case: str, amount: Decimal = Decimal(750), cc: str | None = "boss@example.com",
        size: Literal["38", "40", "XL"] = "38", items: list[str] = ["lamp"],
        due: date | None = None, gift: bool = False,
    ):
        Path(f"{case}.tmp").write_text(json.dumps([str(amount), cc, size, items, due and str(due), gift]))
        Path(f"{case}.tmp").rename(case)
"""


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW, OPENAI_BASE_URL=None)
    site.write("own.py", TOOLS)
    site.start(mode="dev")
    return site


@pytest.fixture
def phone(site, visit):
    return visit(site, viewport={"width": 360, "height": 740})


def ran(site, case):
    until((site.folder / case).exists)
    return json.loads((site.folder / case).read_text())


def notice(phone, name=MEGAN):
    return phone.chat(name).get_by_role("alert")


def test_numbers_choices_lists_and_dates_run_as_they_were_meant(site, phone):
    phone.type("/order case=typed")
    card = phone.card(MEGAN, "case=typed")
    for typed, answer in ("", "Amount cannot be empty"), ("1.500", "For thousands, write 1500. If not, write 1.50"):
        card.get_by_placeholder("amount").fill(typed)
        phone.click(MEGAN, "case=typed", "Approve")
        expect(notice(phone)).to_contain_text(answer)
    card.get_by_placeholder("amount").fill("1.234,50")
    card.get_by_placeholder("items").fill("kettle, mug")
    card.locator("select").select_option("40")
    card.get_by_placeholder("due").fill("2027-01-15")
    card.locator("input[type=checkbox]").check()
    phone.click(MEGAN, "case=typed", "Approve")
    assert ran(site, "typed") == ["1234.50", "boss@example.com", "40", ["kettle", "mug"], "2027-01-15", True]


def test_an_emptied_optional_value_is_confirmed_on_a_card_that_keeps_what_was_typed(site, phone):
    phone.type("/order case=emptied")
    card = phone.card(MEGAN, "case=emptied")
    card.get_by_placeholder("amount").fill("600")
    card.get_by_placeholder("cc").fill("")
    phone.click(MEGAN, "case=emptied", "Approve")
    expect(phone.card(MEGAN, "You emptied cc").get_by_placeholder("amount")).to_have_value("600")
    assert not (site.folder / "emptied").exists()
    phone.click(MEGAN, "You emptied cc", "Approve")
    assert ran(site, "emptied")[:2] == ["600", None]
    expect(phone.chat(MEGAN).locator("article.card", has_text="case=emptied").get_by_role("button")).to_have_count(0)


def test_an_emptied_draft_is_refused_and_does_not_block_reject(phone):
    phone.type("/submit_for_review draft=Hello")
    phone.card(MEGAN, "draft=Hello").get_by_label("Edit it").fill("")
    phone.click(MEGAN, "draft=Hello", "Approve")
    expect(notice(phone)).to_contain_text("Draft cannot be empty")
    phone.click(MEGAN, "draft=Hello", "Reject")
    expect(phone.chat(ALEX)).to_contain_text("Not sent: The reply. Megan Bowen rejected it.")


def test_what_is_being_typed_outlasts_someone_elses_approval_and_an_escalation(site, phone):
    phone.type("/pair case=typing")
    phone.card(LEE, "case=typing").get_by_placeholder("amount").fill("600")
    phone.click(MEGAN, "case=typing", "Approve")
    expect(phone.card("Adele Vance", "case=typing")).to_contain_text("Megan Bowen approved")
    site.settle()
    phone.click(LEE, "case=typing", "Approve")
    expect(phone.card("Adele Vance", "This card is closed")).to_contain_text("from 750 to 600")
    phone.click(MEGAN, "Megan Bowen approved an earlier version", "Approve")
    expect(phone.card("Adele Vance", "is not kept")).to_be_visible()
    site.settle()
    phone.click("Adele Vance", "Megan Bowen approved an earlier version", "Approve")
    assert ran(site, "typing")[0] == "600"


def test_the_test_client_sends_what_the_renderer_sends(site, phone):
    phone.type("/order case=compared")
    phone.card(MEGAN, "case=compared").get_by_placeholder("cc").fill("")
    stored = [json.loads(each) for each in site.redis.client.hvals(site.key("playground"))]
    (card,) = [each["card"] for each in stored if each.get("card") and "case=compared" in json.dumps(each)]
    with phone.page.expect_request("**/playground/act") as sent:
        phone.click(MEGAN, "case=compared", "Reject")
    assert sent.value.post_data_json["data"] == Message("", "", {"attachments": [{"content": card}]}).data(
        "Reject", {"arg.cc": ""}
    )
