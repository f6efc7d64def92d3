"""The playground in a real Chromium."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support import npm


@contextmanager
def chromium():
    """The system's, or else Playwright's own."""
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, chromium_sandbox=False if os.getuid() == 0 else None)


class Playground:
    def __init__(self, browser, url, **options):
        self.page = browser.new_page(**{"viewport": {"width": 1600, "height": 900}, **options})
        self.errors = []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.goto(url)

    def chat(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    def type(self, text, name="Alex Wilber"):
        box = self.chat(name).get_by_label(f"Message from {name}")
        box.fill(text)
        box.press("Enter")

    def card(self, name, text):
        return self.chat(name).locator("article.card").filter(has_text=text).last

    def click(self, name, text, button):
        self.card(name, text).get_by_role("button", name=button, exact=True).click()

    def offered(self, text):
        self.chat("Alex Wilber").locator("article.card").locator("a, button").filter(has_text=text).first.click()


def serious_faults(page):
    """What axe-core finds in a page or a frame."""
    page.evaluate((npm.installed("axe-core@4.11.0") / "node_modules/axe-core/axe.min.js").read_text() + ";0")
    serious = (each for each in page.evaluate("axe.run()")["violations"] if each["impact"] in ("serious", "critical"))
    return [(each["id"], node["html"][:200]) for each in serious for node in each["nodes"]]
