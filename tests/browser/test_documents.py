"""An invoice goes through the playground on a phone."""

import hashlib
import sqlite3
from contextlib import closing

import pytest
from playwright.sync_api import expect

from tests.support.browser import Playground
from tests.support.site import EXAMPLES

SAMPLE = EXAMPLES / "invoices" / "samples" / "Fabrikam-F-200.pdf"
DROP = """(pane, bytes) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], "mine.pdf"));
    pane.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


@pytest.fixture
def site(new_site):
    unset = dict.fromkeys(["OPENAI_BASE_URL", "APPROVAL_BOT_FILES_URL", "APPROVAL_BOT_PUBLIC_URL"])
    site = new_site(EXAMPLES / "invoices", **unset)
    site.start(mode="dev")
    return site


def test_drop_a_pdf_read_the_card_open_its_pages_and_approve(site, browser):
    phone = Playground(browser, site.bot.url, viewport={"width": 360, "height": 740})
    expect(phone.chat("Alex Wilber").get_by_role("button", name="Attach", exact=True)).to_be_visible()
    phone.chat("Alex Wilber").evaluate(DROP, list(SAMPLE.read_bytes()))
    phone.type(
        "/pay_invoice invoice=mine.pdf supplier=Fabrikam invoice_no=F-200 amount=1190 currency=EUR cost_centre=office"
    )
    card = phone.card("Megan Bowen", "mine.pdf · 2 pages")
    expect(card).to_contain_text("in the document, page 1")
    card.get_by_placeholder("Comment").fill("Looks right")
    card.get_by_role("button", name="Open", exact=True).click()
    picture = phone.page.frame_locator("#viewer iframe").get_by_role("img", name="Page 1")
    expect(picture).to_have_js_property("naturalHeight", 1600)
    assert picture.bounding_box()["width"] <= 360
    phone.page.get_by_role("button", name="Close").click()
    card.get_by_role("button", name="Approve", exact=True).click()
    expect(phone.chat("Alex Wilber")).to_contain_text('Megan Bowen approved: "Looks right"')
    with closing(sqlite3.connect(site.folder / ".approval-bot" / "invoices-data" / "ledger.db")) as db:
        assert db.execute("SELECT sha256 FROM documents").fetchall() == [
            (hashlib.sha256(SAMPLE.read_bytes()).hexdigest(),)
        ]
    assert phone.errors == []

    site.settle()
    request = next(each["request"] for each in site.audit() if "request" in each)
    phone.page.goto(f"{site.bot.url}/console/#request?id={request}")
    phone.page.get_by_role("button", name="Open mine.pdf").click()
    expect(phone.page.get_by_role("img", name="Page 2")).to_be_attached()


def test_each_example_brings_its_sample_and_a_file_can_be_chosen(site, browser):
    playground = Playground(browser, site.bot.url)
    playground.offered("new IBAN")
    expect(playground.card("Megan Bowen", "F-201")).to_contain_text("The invoice gives another IBAN")
    playground.offered("scanned invoice")
    expect(playground.card("Megan Bowen", "N-20")).to_contain_text("the document is a scan")
    with playground.page.expect_file_chooser() as chooser:
        playground.chat("Alex Wilber").get_by_role("button", name="Attach", exact=True).click()
    chooser.value.set_files({"name": "empty.pdf", "mimeType": "application/pdf", "buffer": b""})
    playground.type("")
    expect(playground.chat("Alex Wilber")).to_contain_text("I have not kept empty.pdf: it is empty.")
