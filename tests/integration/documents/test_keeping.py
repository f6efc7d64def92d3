"""Who can open a file, and how long it stays."""

import io
import signal
import time
from unittest import mock

from PIL import Image

from bot.viewer.links import Links
from flows.audit.chain import Keys
from tests.support import pdfs
from tests.support.azurite import Azurite
from tests.support.model import call
from tests.support.servers import fetch
from tests.support.waiting import until

INVOICE = pdfs.pdf(pdfs.page("Invoice F-100", "Total 9,000.00"))
FILES = [("F.pdf", INVOICE)]
PAY = call("pay", invoice_no="F-100", amount=9000, invoice="F.pdf")
REFUSED = "This file is only for"


def test_only_the_sender_those_who_were_asked_and_auditors_open_it_and_that_is_on_record(site, alex):
    alex.ask(PAY, files=FILES)
    card = site.megan.card(alex).as_it_is_now()
    assert [user.opens(card).startswith(REFUSED) for user in (site.lee, site.diego, site.newcomer())] == [True] * 3
    assert site.megan.opens(card, file="2").startswith(REFUSED)
    for user in alex, site.nestor, site.megan:
        url = user.opens(card)
        assert "Amount: 9000" in fetch(url).text
    picture = Image.open(io.BytesIO(fetch(url + "1.jpg").body))
    assert any(red > 240 and green > 220 and blue < 130 for _, (red, green, blue) in picture.getcolors(10**6))
    assert fetch(url + "original").body == INVOICE
    site.megan.approve(alex)
    assert fetch(site.diego.opens(site.diego.card(alex))).status == 200
    opened = [each["by"] for each in site.audit("--run", card.run_id) if each["event"] == "opened"]
    assert opened == [alex.name, "Nestor Wilke", "Megan Bowen", "Diego Siciliani"]


def test_a_link_that_has_expired_or_was_altered_opens_nothing(site, alex):
    alex.ask(PAY, files=FILES)
    card, links = site.megan.card(alex), Links(site.bot.url, Keys([site.settings["APPROVAL_BOT_AUDIT_KEY"]]))
    fresh = links.to(card.request_id, 1)
    with mock.patch("bot.viewer.links.time", mock.Mock(time=lambda: time.time() - 601)):
        expired = links.to(card.request_id, 1)
    assert fetch(fresh).status == 200
    for url in expired, fresh.replace(".1.", ".2."), Links(site.bot.url, Keys(["another"])).to(card.request_id, 1):
        assert [fetch(url + part).status for part in ("", "1.jpg", "original")] == [403] * 3


def test_html_and_svg_never_run_in_the_bots_origin(site, alex):
    script = b'<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
    alex.ask(call("wire", amount=1, iban=""), files=[(name, script) for name in ("a.svg", "a.html", "a.xml")])
    for index in "123":
        page = fetch(url := site.megan.opens(site.megan.card(alex), file=index))
        assert "<script" not in page.text
        assert "default-src 'none'" in page.headers["Content-Security-Policy"]
        headers = fetch(url + "original").headers
        assert (headers["Content-Type"], headers["X-Content-Type-Options"]) == ("application/octet-stream", "nosniff")
        assert headers["Content-Disposition"].startswith("attachment;")


def test_a_file_that_is_swapped_after_approval_is_neither_shown_nor_given_to_the_tool(site, alex):
    before = site.files()
    alex.ask([call("archive", scans=["F.pdf"]), call("wire", amount=1, iban="")], files=FILES)
    site.megan.approve((alex, "Archive"))
    [stored] = set(site.files()) - set(before)
    stored.write_bytes(pdfs.pdf(pdfs.page("Another invoice")))
    assert fetch(site.megan.opens(site.megan.card((alex, "Wire"))) + "1.jpg").status == 404
    site.megan.reject((alex, "Wire"))
    alex.reads("A file is no longer the one that was sent.")
    assert site.ledger(alex) == []


def test_on_azurite_a_store_that_is_down_delays_an_approved_call_and_erasing_deletes_the_file(unopened, tmp_path):
    with Azurite(tmp_path) as azurite:
        site = unopened(**azurite.settings).open()
        assert "ok    File store" in site.output("doctor", ".", "--only", "files")
        (alex := site.newcomer()).ask(call("archive", scans=["F.pdf"]), files=FILES)
        card = site.megan.card(alex)
        assert azurite.contents() == [INVOICE]
        azurite.stop()
        site.megan.click(card, "Approve")
        alex.reads("It waits, because its details cannot be looked up just now.")
        assert "FAIL  File store" in site.run("doctor", ".", "--only", "files").stdout
        azurite.start()
        assert alex.results()[0]["status"] == "ran"
        site.settle()
        site.output("audit", "erase", "--person", alex.email, "--yes")
        until(lambda: azurite.contents() == [])
        assert [each for each in site.audit() if "files" in each] == []


def test_a_file_stays_while_a_request_waits_and_then_for_its_time(unopened):
    site = unopened()
    site.edit("attachments: true", "attachments: {keep_for: 1h}\nretain_for: 3s")
    shown, unshown = site.open().newcomer(), site.newcomer()
    shown.ask(call("archive", scans=["F.pdf"]), files=FILES)
    card = site.megan.card(shown).as_it_is_now()
    kept = site.files()
    unshown.ask(files=FILES)
    unshown.results()
    until(lambda: site.files() == kept)
    site.megan.approve(shown)
    shown.results()
    url = site.megan.opens(card)
    assert site.redis.client.zscore(site.key("files"), f"{kept[0].name} {card.run_id}") > time.time() + 3500
    until(lambda: not site.keys("run:*"))
    assert site.files() == kept
    site.output("audit", "erase", "--run", card.run_id, "--yes")
    until(lambda: site.files() == [] and site.keys("file*") == [])
    assert fetch(url).status == 404


def test_a_crash_between_storing_a_file_and_its_commit_leaves_none_behind(unopened):
    site = unopened().open()

    async def crash(request):
        first, *_ = site.teams.attachments  # The same bytes would be stored under the same key again.
        site.teams.attachments |= {first: pdfs.pdf(pdfs.page("Replaced")), request.match_info["id"]: b"Second"}
        site.bot.process.send_signal(signal.SIGKILL)
        raise ConnectionResetError

    (alex := site.newcomer()).ask(call("archive", scans=["F.pdf", "b.txt"]), files=[*FILES, ("b.txt", crash)])
    site.bot.process.wait(30)
    [orphan] = site.files()
    site.start()
    site.megan.card(alex)
    [(member, due)] = site.redis.client.zrangebyscore(site.key("files"), 0, "(inf", withscores=True)
    assert (member.split()[0], due <= time.time() + 3600) == (orphan.name, True)
    site.redis.client.zadd(site.key("files"), {member: 0})  # The hour has passed.
    until(lambda: not orphan.exists())
    assert len(site.files()) == 2
