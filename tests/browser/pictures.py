"""`make pictures`: the README's screenshots, taken from the real playground."""

import tempfile
from decimal import Decimal
from pathlib import Path

from flows import values
from tests.support.browser import Playground, chromium
from tests.support.model import call, raw_call
from tests.support.site import EXAMPLES, ROOT, Site

SUPPORT = f"""
name: Support
instructions: You help support staff with orders and refunds.
human_in_the_loop: {{to: megan@contoso.com}}
tools:
  issue_refund:
    python: {EXAMPLES}/shop/tools.py
    show: {{args.amount: {{currency: USD}}}}
    approval:
      title: Refund ${{args.amount}} on order ${{args.order_id}}
"""

with (
    tempfile.TemporaryDirectory() as folder,
    Site(Path(folder), None, OPENAI_BASE_URL=None) as site,
    chromium() as browser,
):
    site.write("flow.yaml", SUPPORT)
    url = site.start(mode="dev", OPENAI_BASE_URL=f"{site.model.url}/v1", OPENAI_MODEL="scripted").url
    playground = Playground(browser, url, viewport={"width": 900, "height": 640}, device_scale_factor=1.5)
    refund = call("issue_refund", order_id="1042", amount=80, reason="The lamp came broken")
    playground.type(site.model.script("Dana's lamp came broken. Please refund her $80 on order 1042.", refund))
    playground.card("Megan Bowen", "Refund $80").wait_for()
    for scheme in "light", "dark":
        playground.page.emulate_media(color_scheme=scheme)
        playground.page.wait_for_timeout(4000)
        playground.page.screenshot(path=ROOT / "docs" / f"playground-{scheme}.png")
    site.bot.stop()

    site.flow = None
    playground = Playground(browser, site.start(mode="dev").url)
    for amount in range(11, 18):
        playground.type(f"/issue_refund order_id=1042 amount={amount}")
        playground.click("Megan Bowen", f"Refund ${amount}.00", "Approve")
        playground.chat("Alex Wilber").get_by_text(f"RF-{amount - 10:04}").wait_for()
    console = browser.new_page(viewport={"width": 900, "height": 760})
    console.wait_for_timeout(3000)  # The archive follows the audit by a second or two.
    console.goto(f"{site.bot.url}/console/")
    console.get_by_role("link", name="Insights").click()
    console.get_by_text("issue_refund").first.wait_for()
    console.screenshot(path=ROOT / "docs" / "console.png", full_page=True)
    site.bot.stop()
    site.flow = "invoices"
    url = site.start(mode="dev", OPENAI_BASE_URL=f"{site.model.url}/v1").url
    phone = Playground(browser, url, viewport={"width": 400, "height": 1100}, device_scale_factor=2)
    lines = [{"item": f"Part {number}", "quantity": 1, "unit_price": 2476.5} for number in range(25)]
    invoice = {"supplier": "Müller", "invoice_no": "RE-0001", "amount": Decimal("61912.50"), "currency": "USD"}
    arguments = values.dumps(invoice | {"cost_centre": "engineering", "lines": lines})
    phone.type(site.model.script("Please pay RE-0001", raw_call("pay_invoice", arguments)))
    phone.card("Megan Bowen", "Müller").screenshot(path=ROOT / "docs" / "card.png")
