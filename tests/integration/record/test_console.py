"""The console under `serve`, in Chromium, inside a stand-in for Teams' frame that talks to the real teams-js."""

import json
import time
import zipfile

import pytest
from playwright.sync_api import expect

from bot.auth.console import TEAMS_JS
from tests.support import npm
from tests.support.browser import chromium
from tests.support.history import FLOW, refund
from tests.support.identity import APP_ID, CONSOLE_URI, sign, sign_in
from tests.support.model import call
from tests.support.servers import fetch
from tests.support.users import User

MARKUP = '<img src=x onerror="document.title=1">'
# Chromium answers these two addresses from the routes below. Nothing leaves this machine.
HOST, TAB = "https://teams.microsoft.com/", "https://bot.example.com"
FRAME = """<!doctype html><body style="margin:0"><script>
    const runtime = JSON.stringify({apiVersion: 4, supports: {app: {}, authentication: {}}});
    const answers = {
        initialize: ["content", "web", runtime, "2.0.5"],
        getContext: [{theme: "%s", locale: "en-us", frameContext: "content"}],
        "authentication.getAuthToken": [true, "%s"],
    };
    addEventListener("message", ({source, origin, data: {id, uuidAsString, func}}) => {
        if (answers[func]) source.postMessage({id, uuidAsString, args: answers[func]}, origin);
    });
</script><iframe src="%s" style="border:0;width:100vw;height:100vh;display:block"></iframe>"""
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def site(shared_site, postgres):
    flow = FLOW + '      stuck: {python: "tools.py:refund", approval: {to: nobody@contoso.com}}\n'
    site = shared_site(flow, APPROVAL_BOT_ARCHIVE_URL=postgres.new_database(), APPROVAL_BOT_CONSOLE_APP_URI=CONSOLE_URI)
    site.open()
    site.alex = refund(site, 80, (site.megan.approve, {"comment": MARKUP}), reason=MARKUP, text="The lamp broke")
    site.sam = refund(site, 70, (site.megan.reject, {"comment": "Already refunded"}), order="Kölsch 7")
    for amount in range(901, 906):
        refund(site, amount, (site.megan.approve, {}), (site.adele.approve, {}))
    (many := site.newcomer()).ask([call("look_up", order=f"{number}") for number in range(50)])
    many.results()
    site.kim = site.newcomer()
    site.kim.ask([call("pay", payee="Shop", card_number="4111111111111111"), call("stuck", order="1", amount=1)])
    site.kim.run = site.megan.card(site.kim).run_id
    site.archived()
    return site


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def tab(site, browser):
    library = npm.installed("@microsoft/teams-js@2.58.0") / "node_modules/@microsoft/teams-js/dist/umd"
    pages, errors = [], []

    def open_tab(user, address="", theme="default", width=1100, host=HOST):
        pages.append(page := browser.new_page(viewport={"width": width, "height": 900}))
        frame, cors = FRAME % (theme, sign_in(user), f"{TAB}/console/{address}"), {"Access-Control-Allow-Origin": "*"}
        page.on("pageerror", lambda error: errors.append(error))
        page.route("**", lambda route: route.abort())
        page.route(host, lambda route: route.fulfill(body=frame, content_type="text/html"))
        page.route(TEAMS_JS, lambda route: route.fulfill(path=library / "MicrosoftTeams.min.js", headers=cors))
        page.route(
            f"{TAB}/**",
            lambda route: route.fulfill(response=route.fetch(url=route.request.url.replace(TAB, site.bot.url))),
        )
        page.goto(host)
        return page.frames[1]

    yield open_tab
    for page in pages:
        page.unroute_all(behavior="ignoreErrors")
        page.close()
    assert errors == []


def api(site, token, path, method="GET"):
    return fetch(f"{site.bot.url}/console/api/{path}", None, {"Authorization": f"Bearer {token}"}, method)


def go(page, name):
    page.get_by_role("navigation").get_by_role("link", name=name).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    return page.get_by_role("main")


def test_a_reviewer_sees_what_waits_and_what_they_decided_and_gets_a_card(site, tab):
    page = tab(site.megan)
    expect(page.get_by_role("navigation").get_by_role("link")).to_have_count(3)
    page.get_by_role("link", name="Payee: Shop").click()
    expect(page.get_by_role("main")).to_contain_text("••••1111")
    page.get_by_role("button", name="Send me its card").click()
    expect(page.get_by_role("main")).to_contain_text("on its way")  # The routes answer only while Playwright waits.
    site.megan.cards(site.kim, 2)
    expect(go(page, "You asked")).to_contain_text("You have not asked")
    expect(go(page, "You decided").get_by_role("listitem")).to_have_count(7)
    page.get_by_role("link", name=site.alex.name).click()
    expect(page.get_by_role("blockquote")).to_have_text(["The lamp broke", MARKUP])
    assert not page.locator("img").count()
    assert "Dana Swope" not in page.content()


def test_nobody_reads_anothers_request_or_an_auditors_page_by_its_address(site, tab):
    expect(tab(site.sam, f"#request?id={site.sam.run}-1").get_by_role("main")).to_contain_text(
        "Megan Bowen rejected it"
    )
    expect(tab(site.sam, f"#request?id={site.alex.run}-1").get_by_role("alert")).to_contain_text("not yours to see")
    expect(tab(site.sam, "#search").get_by_role("alert")).to_contain_text("for the flow's auditors")
    for path in "search", "search.csv", "stuck", "insights", "rules":
        assert api(site, sign_in(site.megan), path).status == 403
    assert api(site, sign_in(site.megan), f"requests/{site.kim.run}-2").status == 404
    assert api(site, sign_in(site.kim), f"requests/{site.kim.run}-1/card", "POST").status == 404
    assert api(site, sign_in(site.sam), f"asked?as={site.alex.email}").json["calls"][0]["from"] == site.sam.name
    impostor = User(site, "Impostor", site.nestor.email)
    assert api(site, sign_in(impostor, email=site.nestor.email), "search").status == 403


def test_an_auditor_searches_pages_and_downloads(site, tab):
    page = tab(site.nestor, "#search")
    found = page.get_by_role("listitem")
    expect(found).to_have_count(50)
    page.get_by_role("button", name="Show older ones").click()
    expect(found).to_have_count(59)
    page.get_by_label("Person").fill("megan BOWEN")
    page.get_by_label("Outcome").select_option("Rejected")
    page.get_by_role("button", name="Search").click()
    expect(found).to_have_count(1)
    with page.page.expect_download() as download:
        page.get_by_role("button", name="Download as CSV").click()
    head, row = download.value.path().read_text(encoding="utf-8-sig").splitlines()
    assert ("args.order" in head, "Kölsch 7" in row) == (True, True)
    found.get_by_role("link").click()
    expect(page.get_by_role("main")).to_contain_text("Dana Swope")


@pytest.mark.parametrize(
    ("query", "count"),
    [
        ("text=K%C3%96LSCH+refunded", 1),
        ("text=4111111111111111", 0),
        ("text=%25", 0),
        ("tool=refund&person=adele@contoso.com", 5),
        ("status=pending", 2),
        ("tool=refund&since=1d", 7),
        ("tool=refund&until=2026-01-01", 0),
        ("since=9999-01-01", 0),
    ],
)
def test_searching(site, query, count):
    assert len(api(site, sign_in(site.nestor, version=2), f"search?{query}").json["calls"]) == count


@pytest.mark.parametrize(("theme", "colour"), [("default", 245), ("dark", 31), ("contrast", 0)])
def test_an_auditors_other_pages_on_a_phone(site, tab, theme, colour):
    page = tab(site.nestor, theme=theme, width=360)
    expected = {
        "Overview": ["Too few reviewers can be reached. With nobody@contoso.com."],
        "Insights": ["57 in all", "Refund: adele@contoso.com", "Large"],
        "Rules and chain": ["args.amount > 500", "archived entries verify"],
        "All calls": ["Show older ones"],
    }
    for name, parts in expected.items():
        for part in parts:
            expect(go(page, name)).to_contain_text(part)
        assert page.evaluate("document.documentElement.scrollWidth") == 360, name
    expect(page.locator("body")).to_have_css("background-color", f"rgb({colour}, {colour}, {colour})")


def test_a_rule_with_a_rejection_is_not_one_to_loosen(site):
    rules = api(site, sign_in(site.nestor), "insights").json["rules"]
    assert [(rule["rule"], rule["requests"]) for rule in rules] == [("Large", 5)]


def test_no_other_site_can_frame_it(site, tab):
    assert "Approvals" not in tab(site.nestor, host="https://other.example/").content()


@pytest.mark.parametrize(
    "wrong",
    [
        {"signed_with": "another"},
        {"key": "unknown"},
        {"iss": "https://sts.windows.net/00000000-0000-4000-8000-000000000000/"},
        {"aud": APP_ID},
        {"tid": "00000000-0000-4000-8000-000000000000"},
        {"exp": int(time.time()) - 600},
        {"exp": None},
        {"scp": None},
        {"scp": "User.Read"},
    ],
    ids=lambda wrong: next(iter(wrong)),
)
def test_a_wrong_token_is_refused(site, wrong):
    assert api(site, sign_in(site.nestor, **wrong), "search").status == 401


def test_no_token_and_the_bots_own_are_refused(site):
    assert [api(site, token, "me").status for token in ("", "a.b.c", sign(site.teams.service_url))] == [401] * 3


def test_it_is_off_until_it_is_configured_and_package_adds_it(site, new_site):
    assert fetch(f"{new_site(FLOW).start().url}/console/").status == 404
    assert "Use https://bot.example.com" in site.run("package", ".", "--console", "https://other.example").stderr
    site.output("package", ".", "--console", TAB)
    with zipfile.ZipFile(site.folder / "support.zip") as package:
        manifest = json.loads(package.read("manifest.json"))
    assert manifest["staticTabs"][1]["contentUrl"] == f"{TAB}/console/"
    assert (manifest["validDomains"], manifest["webApplicationInfo"]["resource"]) == (["bot.example.com"], CONSOLE_URI)


def test_under_dev_the_playground_links_to_it(new_site, browser):
    site = new_site(FLOW, None, OPENAI_BASE_URL=None)
    with browser.new_page() as playground:
        playground.goto(site.start(mode="dev").url)
        playground.get_by_label("Message from Alex Wilber").fill("/refund order=1 amount=80")
        playground.keyboard.press("Enter")
        playground.get_by_role("button", name="Approve").wait_for()
        with playground.expect_popup() as opened:
            playground.get_by_role("link", name="Console").click()
        page = opened.value
        expect(go(page, "Overview")).to_contain_text("Nothing is stuck.")
        expect(go(page, "Insights")).to_contain_text("No call has ended")
        page.get_by_label("Read as").select_option("Megan Bowen")
        page.get_by_role("link", name="Alex Wilber").click()
        page.get_by_role("button", name="Send me its card").click()
        expect(playground.get_by_role("button", name="Approve")).to_have_count(2)


def test_words_that_are_typed_together_are_found_only_together(site, tab):
    for order in "R-1", "R-7 of 1":
        refund(site, 60, (site.megan.approve, {}), order=order)
    site.archived()
    expect(tab(site.nestor, "#search?text=R-1").locator(".calls li")).to_have_count(1)
