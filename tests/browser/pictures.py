"""`make pictures`: the README's pictures, taken from the real playground and console."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.support.browser import Playground, chromium
from tests.support.model import call
from tests.support.site import EXAMPLES, ROOT, Site

DOCS, ALEX, MEGAN = ROOT / "docs", "Alex Wilber", "Megan Bowen"
SUPPORT = f"""
name: Support
instructions: You help support staff with orders and refunds.
human_in_the_loop: {{to: megan@contoso.com}}
tools:
  issue_refund:
    python: {EXAMPLES}/shop/tools.py
    label: Refund an order
    show: {{args.amount: {{currency: USD}}}}
    approval:
      title: Refund ${{args.amount}} on order ${{args.order_id}}
"""
RING = """(button) => Object.assign(button.style, {outline: "4px solid #f5a623", outlineOffset: "2px"})"""


def animation(site, browser):
    frames, text = [], "Dana's lamp came broken. Please refund her $80 on order 1042."

    def keep(milliseconds):
        frames.append((Image.open(io.BytesIO(playground.page.screenshot())).convert("RGB"), milliseconds))

    site.write("flow.yaml", SUPPORT)
    url = site.start(mode="dev", OPENAI_BASE_URL=f"{site.model.url}/v1", OPENAI_MODEL="scripted").url
    refund = call("issue_refund", order_id="1042", amount=80, reason="The lamp came broken")
    site.model.script(text, refund, "Dana has her $80 back. The reference is RF-0001.")
    playground = Playground(browser, url, viewport={"width": 1120, "height": 660})
    playground.card(ALEX, "Tell me what you need").wait_for()
    for length in range(0, len(text) + 12, 12):
        playground.chat(ALEX).get_by_label(f"Message from {ALEX}").fill(text[:length])
        keep(250)
    playground.type(text)
    playground.page.wait_for_timeout(1500)
    keep(2500)
    playground.card(MEGAN, "Refund $80").get_by_role("button", name="Approve").evaluate(RING)
    keep(900)
    playground.click(MEGAN, "Refund $80", "Approve")
    playground.page.mouse.move(0, 0)
    playground.page.wait_for_timeout(2000)
    keep(4000)
    frames.insert(0, (frames[-3][0], 20))  # For a reader whose browser plays no animations.
    first, *rest = (image.quantize(255, dither=Image.Dither.NONE) for image, _ in frames)
    first.save(DOCS / "approval.gif", save_all=True, append_images=rest, duration=[ms for _, ms in frames], loop=0)
    site.bot.stop()


def card_and_console(site, browser):
    site.flow = "invoices"
    url = site.start(mode="dev").url
    phone = Playground(browser, url, viewport={"width": 400, "height": 1200}, device_scale_factor=2)
    phone.offered("new IBAN")
    phone.card(MEGAN, "F-201").screenshot(path=DOCS / "card.png")
    for invoice in "N-7", "RE-0001":
        phone.offered(invoice)
        phone.card(MEGAN, invoice).wait_for()
    console = browser.new_page(viewport={"width": 760, "height": 520}, device_scale_factor=1.5)
    console.goto(f"{url}/console/?as=megan@contoso.com")
    console.get_by_role("link", name="RE-0001").wait_for()
    console.screenshot(path=DOCS / "console.png")


with (
    tempfile.TemporaryDirectory() as folder,
    Site(Path(folder), None, OPENAI_BASE_URL=None) as made,
    chromium() as opened,
):
    animation(made, opened)
    card_and_console(made, opened)
