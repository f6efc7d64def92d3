"""What a stranger meets in the playground and the console, with no model."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.support.browser import serious_faults
from tests.support.servers import free_port
from tests.support.waiting import until

ALEX, MEGAN, DIEGO = "Alex Wilber", "Megan Bowen", "Diego Siciliani"
NOTHING_SET = dict.fromkeys(["OPENAI_BASE_URL", "APPROVAL_BOT_AUDIT_KEY", "APPROVAL_BOT_NAMESPACE"])
FLOW = """
    name: support
    instructions: You help.
    human_in_the_loop: {to: megan@contoso.com, substitutes: [diego@contoso.com]}
    tools:
      refund: {python: tools.py, approval: {title: "Refund ${args.amount} now"}}
      mail: {python: tools.py, approval: {remember: true}}
      later: {python: "tools.py:refund", not_before: 1d, approval: log}
      urgent: {python: "tools.py:refund", undo: {tool: take_back, after: 1d}, approval: {do: review}}
      take_back: {python: "tools.py:refund", retry_safe: true, approval: deny}
      wide: {python: "tools.py:refund", approval: {to: [adele@contoso.com, lee@contoso.com, nestor@contoso.com]}}
"""


@pytest.fixture
def site(new_site):
    site = new_site(FLOW, OPENAI_BASE_URL=None)
    site.start(mode="dev")
    return site


@pytest.fixture(scope="module")
def examples(shared_site):
    site = shared_site(redis=None, **NOTHING_SET)
    site.flow = None
    site.start("--port", free_port(), mode="dev")
    return site


def approve_button(playground, text):
    return playground.card(MEGAN, text).get_by_role("button", name="Approve", exact=True)


@pytest.mark.parametrize(
    ("width", "example", "reference"), [(1280, "Refund $80", "RF-0001"), (360, "Tell Dana", "Done")]
)
def test_three_clicks_approve_something_and_no_slash_is_read(examples, visit, width, example, reference):
    playground = visit(examples, viewport={"width": width, "height": 720})
    expect(playground.page.locator("header")).to_contain_text("nothing runs until they approve")
    playground.offered(example)
    button = approve_button(playground, example)
    button.wait_for()
    if width == 360:
        playground.page.get_by_role("navigation").get_by_role("button", name=MEGAN).click()
    expect(button).to_be_in_viewport(ratio=1)
    button.click()
    expect(playground.chat(ALEX).locator("article").filter(has_text=reference).last).to_be_attached()
    assert not re.search(r"(^|\s)/\w|returned:|[{}]", playground.page.locator("main").inner_text())


def test_the_page_switches_to_another_example_and_the_console_shows_it_as_its_card_does(examples, visit):
    playground = visit(examples)
    playground.page.get_by_role("combobox", name="Example").select_option("invoices")
    playground.offered("RE-0001")
    playground.card(MEGAN, "Pay $61,912.50").wait_for()
    console = playground.page
    console.goto(f"{examples.bot.url}/console/")
    console.get_by_label("Read as").select_option(label=MEGAN)
    console.get_by_role("link", name="Pay $61,912.50").click()
    expect(console.get_by_role("table", name="Lines")).to_contain_text("Chuck3$637.50")

    def is_found():  # A search reads the archive, which is a second or two behind.
        console.reload()
        found = console.get_by_role("link", name="Pay $61,912.50")
        found.or_(console.get_by_text("No call matches.")).first.wait_for()
        return found.is_visible()

    for query in "Megan Bowen", "bowen", "megan@contoso.com":
        console.goto(f"{examples.bot.url}/console/#search?person={query}")
        until(is_found, about=query)


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_axe_finds_no_serious_fault(examples, visit, scheme):
    playground = visit(examples, color_scheme=scheme)
    page = playground.page
    playground.chat(ALEX).locator("article.card a").first.click()
    approve_button(playground, "Approve").wait_for()
    assert serious_faults(page) == []
    page.goto(f"{examples.bot.url}/console/?as={MEGAN.split()[0].lower()}@contoso.com")
    page.locator(".calls a").first.click()
    page.locator(".timeline").wait_for()
    assert serious_faults(page) == []
    page.goto(f"{examples.bot.url}/console/")
    page.locator("h1").wait_for()
    for link in page.get_by_role("navigation").get_by_role("link").all():
        link.click()
        expect(page.locator("h1")).to_have_text(link.inner_text())
        assert serious_faults(page) == []


def test_the_console_lists_what_is_scheduled_to_be_undone_and_not_reviewed(site, visit):
    playground = visit(site)
    playground.type("/later order=1 amount=30")
    playground.card(ALEX, "Stop it").wait_for()
    playground.type("/urgent order=2 amount=40")
    playground.card(ALEX, "Undo now").wait_for()
    console = playground.page
    console.goto(f"{site.bot.url}/console/#later")
    lists = r"Scheduled \(1\)Later.*To be undone \(1\)Urgent.*Not reviewed \(1\)Urgent"
    expect(console.locator("main")).to_contain_text(re.compile(lists))


@pytest.mark.parametrize("is_pointed_at", [True, False])
def test_nothing_moves_when_a_card_arrives_or_people_join(site, visit, is_pointed_at):
    playground = visit(site, viewport={"width": 1280, "height": 640})
    playground.type("/refund order=1 amount=20")
    button = approve_button(playground, "Refund 20 now")
    expect(button).to_be_in_viewport()
    if is_pointed_at:
        button.hover()
    before = button.bounding_box(), playground.chat(MEGAN).bounding_box()
    playground.type("/refund order=2 amount=480\n/wide order=3 amount=1")
    playground.card("Nestor Wilke", "Wide").wait_for()
    approve_button(playground, "Refund 480 now").wait_for()
    assert (button.bounding_box(), playground.chat(MEGAN).bounding_box()) == before
    playground.page.mouse.click(before[0]["x"] + 9, before[0]["y"] + 9)
    expect(playground.card(MEGAN, "Refund 20 now")).to_contain_text("Megan Bowen approved")
    playground.page.mouse.click(before[0]["x"] + 9, before[0]["y"] + 9)
    expect(playground.chat(ALEX)).to_contain_text("Done: Refund 20 now")
    site.settle()
    assert site.effects() == ["refund 1 20"]


def test_two_cards_approved_in_quick_succession_on_a_slow_link_both_count(site, visit):
    playground, held = visit(site), []
    playground.type("/refund order=1 amount=1\n/refund order=2 amount=2")
    approve_button(playground, "Refund 2 now").wait_for()
    playground.page.route("**/act", lambda route: held.append(route))
    for title in "Refund 1 now", "Refund 2 now":
        approve_button(playground, title).click()
    playground.page.wait_for_timeout(300)
    for route in held:
        route.continue_()
    for title in "Refund 1 now", "Refund 2 now":
        expect(playground.chat(ALEX)).to_contain_text(f"Done: {title}")


def test_the_audit_pane_tells_of_a_substitute_and_of_a_grant(site, visit):
    playground = visit(site)
    playground.type("away until tomorrow to diego@contoso.com", MEGAN)
    expect(playground.chat(MEGAN)).to_contain_text("Diego Siciliani stands in for you")
    playground.type("/mail to=a body=b")
    playground.click(DIEGO, "Mail", "Approve")
    audit = playground.page.locator("#audit")
    expect(audit).to_contain_text("Diego Siciliani on behalf of Megan Bowen approved, for later calls too")
    expect(audit).to_contain_text("A rule asks")


def test_an_import_that_blocks_is_an_error_on_the_page_and_the_bot_still_stops(site, visit):
    playground, tools = visit(site), (site.folder / "tools.py").read_text()
    site.write("tools.py", f"{tools}\nimport threading\nthreading.Event().wait()\n")
    expect(playground.page.locator("#error")).to_contain_text("still being imported")
    site.write("tools.py", tools)
    expect(playground.page.locator("#error")).to_be_hidden()
    site.write("tools.py", f"{tools}\nimport threading\nthreading.Event().wait()\n")
    time.sleep(1)
    assert site.bot.stop() == 0


def test_the_console_speaks_the_flows_language(new_site, browser):
    site = new_site(FLOW + "    locale: de-DE\n")
    page = browser.new_page()
    page.goto(f"{site.start(mode='dev').url}/console/")
    expect(page.locator("main")).to_contain_text("ÜbersichtWartet auf Sie")
    expect(page.locator("html")).to_have_attribute("lang", "de-DE")
    page.close()
