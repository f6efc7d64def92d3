"""A file goes from its sender to the model, the card and the tool."""

import hashlib
import io
import json
import zipfile
from pathlib import Path

import pytest
from aiohttp import web
from PIL import Image

from tests.support import pdfs
from tests.support.model import call, completion
from tests.support.servers import Latch, Server, fetch
from tests.support.users import EmulatorUser, Room
from tests.support.waiting import until

INVOICE = pdfs.pdf(pdfs.page("Invoice F-100"), pdfs.page("Total 1.190,00 EUR"), xml="<Payable>1190.00</Payable>")
PAY = call("pay", invoice_no="F-100", amount=1190, invoice="F-100.pdf")


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def saved(image, kind, **options):
    image.save(out := io.BytesIO(), kind, **options)
    return out.getvalue()


def zipped(size):
    with (
        zipfile.ZipFile(out := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        archive.open("a", "w") as member,
    ):
        for _ in range(size // 2**20):
            member.write(bytes(2**20))
    return out.getvalue()


def sent_to_the_model(site, alex):
    return [m for m in until(lambda: site.model.bodies[alex.asked])[0]["messages"] if m["role"] == "user"][-1][
        "content"
    ]


def test_the_tool_gets_the_approved_bytes_and_the_same_file_is_not_paid_twice(site, alex):
    alex.ask(PAY, files=[("F-100.pdf", INVOICE)])
    card = site.megan.card(alex)
    assert "F-100.pdf · 2 pages · 1 KB" in card.text
    assert f"Bytes\n{len(INVOICE)}" in card.text
    assert "/files/" not in json.dumps(card.card)
    assert site.ledger(alex) == []
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == "ran"
    [entry] = site.ledger(alex)
    assert entry["what"] == sha256(INVOICE)
    assert not Path(entry["path"]).parent.exists()
    assert sha256(INVOICE) in site.output("runs", "show", card.as_it_is_now().buttons["Open"]["data"]["request"])

    alex.ask(call("pay", invoice_no="F-100", amount=1190, invoice="F-100 (2).pdf"), files=[("F-100.pdf", INVOICE)])
    alex.reads("That file was already submitted")


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_the_model_reads_text_and_xml_as_quoted_data_and_sees_scans_and_photos(unopened, api):
    site = unopened(APPROVAL_BOT_MODEL_API=api).open()
    alex, photo = site.newcomer(), saved(pdfs.picture_of(INVOICE), "PNG")
    files = [
        ("F.pdf", INVOICE),
        ("scan.pdf", pdfs.scanned(INVOICE)),
        (None, photo),
        ("a.csv", b"a;b"),
        ("a.zip", zipped(0)),
    ]
    alex.ask(files=files)
    own, *parts = sent_to_the_model(site, alex)
    assert own["text"] == alex.asked
    assert [part["type"] for part in parts] == ["text", "text", "image_url", "text", "image_url", "text", "text"]
    quoted = [json.loads(part["text"].partition("words: ")[2]) for part in parts if "text" in part]
    assert [each["name"] for each in quoted] == ["F.pdf", "scan.pdf", "picture", "a.csv", "a.zip"]
    assert all(words in quoted[0]["text"] for words in ("Invoice F-100", "1.190,00", "<Payable>1190.00"))
    assert (quoted[3]["text"], "cannot read" in quoted[4]["note"]) == ("a;b", True)


@pytest.mark.parametrize(
    "message",
    [
        "Invalid content type. image_url is only supported by certain models.",
        "image input is not supported - hint: if this is unexpected, you may need to provide the mmproj",
    ],
)
def test_the_sender_is_told_if_the_model_takes_no_pictures(unopened, message):
    async def blind(body):
        if "image_url" in json.dumps(body["messages"]):
            return web.json_response({"error": {"message": message}}, status=400)
        return completion("I see only its name.")

    alex = unopened().open().newcomer()
    alex.ask(blind, files=[("scan.pdf", pdfs.scanned(INVOICE))])
    alex.reads("I see only its name.")
    assert alex.has_read("The model cannot see pictures or scans, so it has not read those in scan.pdf.") == 1


def test_a_file_alone_starts_a_run_and_only_its_sender_can_name_it_later_in_that_chat(site, alex):
    site.model.script("(The user sent only files.)", "What shall I do with it?")
    alex.say("", files=[("F-100.pdf", INVOICE)])
    alex.reads("What shall I do with it?")
    (other := site.newcomer()).ask(PAY)
    assert "no file of that name" in other.results()[0]["reason"]
    alex.ask(PAY)
    assert "F-100.pdf" in site.megan.card(alex).text
    assert "Invoice F-100" in json.dumps(site.model.bodies[alex.asked][0])
    alex.say("reset")
    alex.reads("I have forgotten")
    alex.ask(call("archive", scans=["F-100.pdf"]))
    assert alex.results()[0]["status"] == "invalid"
    site.megan.approve(alex)
    until(lambda: site.effects(alex) == [f"pay {sha256(INVOICE)}"])


def test_a_name_is_only_text_and_a_checklist_opens_its_rows_files(site, alex):
    name = "../../[x](https://evil.io)\u202e<b>.txt"
    shown = name.replace("\u202e", "<U+202E>")
    alex.ask(
        [call("archive", scans=["a.txt"], letter=shown), call("archive", scans=["b.txt", "a.txt"])],
        files=[("a.txt", b"a"), ("b.txt", b"b"), (name, b"c")],
    )
    card = until(lambda: site.megan.cards_about(alex))[0]
    assert f"Letter: {shown} · 1 KB" in card.text
    data = card.buttons["Open"]["data"]
    page = fetch(url := site.megan.opens(card, request=data["request"][:-1] + "1", file="2"))
    assert "&lt;b&gt;.txt" in page.text
    assert "/" not in fetch(url + "original").headers["Content-Disposition"]
    site.megan.click(card, "Approve all")
    alex.results()
    assert site.effects(alex) == [f"archive {sha256(b'a')} {sha256(b'c')}", f"archive {sha256(b'b')} {sha256(b'a')}"]
    assert all(len(path.name) == 29 for path in site.files())


async def gone(request):
    return web.Response(status=404)


async def endless(request):
    await (response := web.StreamResponse()).prepare(request)
    while request.transport:
        await response.write(bytes(2**20))


LOCKED = f"/Encrypt << /Filter /Standard /V 1 /R 2 /P -4 /O <{'ab' * 32}> /U <{'cd' * 32}> >> /ID [<00> <00>]"
BAD = {
    "empty.pdf": (lambda: b"", "it is empty"),
    "big.pdf": (lambda: INVOICE + bytes(20 * 2**20), "it is larger than 20 MB"),
    "endless.pdf": (lambda: endless, "it is larger than 20 MB"),
    "locked.pdf": (lambda: pdfs.pdf(pdfs.page("x"), trailer=LOCKED), "it is encrypted"),
    "locked.xlsx": (lambda: b"\xd0\xcf\x11\xe0" + bytes(600), "it is encrypted"),
    "cut.pdf": (lambda: INVOICE[:60], "it is damaged"),
    "cut.png": (lambda: saved(pdfs.picture_of(INVOICE), "PNG")[:900], "it is damaged"),
    "program.pdf": (lambda: b"MZ\x90\0" + bytes(99), "it is not the kind of file that its name says"),
    "pdf.csv": (lambda: INVOICE, "it is not the kind of file that its name says"),
    "sign-in.pdf": (lambda: b"\n<!DOCTYPE html><title>Sign in</title>", "I got a web page in its place"),
    "bomb.png": (lambda: saved(Image.new("1", (30_000, 30_000)), "PNG"), "it would take too much memory"),
    "bomb.docx": (lambda: zipped(501 * 2**20), "it would take too much memory"),
    "bomb.pdf": (lambda: pdfs.pdf(b"0 0 m 1 1 l S\n" * 8_000_000), "it would take too"),
    "expired.pdf": (lambda: gone, "its link has expired"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_refused_by_name_and_the_run_goes_on_without_it(site, alex, name):
    content, cause = BAD[name]
    before = site.files()
    alex.ask(call("archive", scans=[name]), files=[(name, content())])
    alex.reads(f"I have not kept {name}: {cause}")
    assert alex.results()[0]["status"] == "invalid"
    assert f"I have not kept {name}" in sent_to_the_model(site, alex)
    assert site.files() == before


def test_the_eleventh_file_is_refused_and_a_long_or_oddly_saved_one_is_kept_with_a_remark(site, alex):
    files = [("long.pdf", pdfs.pdf(*[pdfs.page("x")] * 51)), ("old.csv", "Müller;5".encode("cp1252"))]
    alex.ask(files=files + [(f"{n}.txt", b"x") for n in range(3, 12)])
    said = alex.reads("I have not kept 11.txt: a message can have up to 10 files")
    assert "long.pdf is long" in said
    assert "I have kept old.csv, but cannot read it. Save it with the encoding UTF-8" in said


def test_a_download_that_fails_for_a_moment_is_tried_again(site, alex):
    answers = [web.Response(status=503), web.Response(body=INVOICE)]

    async def flaky(request):
        return answers.pop(0)

    alex.ask(PAY, files=[("F-100.pdf", flaky)])
    assert "F-100.pdf" in site.megan.card(alex).text


def test_in_a_channel_the_sender_is_told_what_to_do(site, alex):
    room = Room(site, "19:files@thread.tacv2", [alex])
    twin = {"contentType": "text/html", "content": '<p>Pay this</p><attachment id="1"></attachment>'}
    alex.say("Pay this", room.chat, files=[twin])
    room.reads("Send the file to me in a private chat.")


def test_the_emulator_sends_files_and_data_urls_and_gets_a_link_in_place_of_a_dialog(unopened):
    site = unopened(APPROVAL_BOT_PUBLIC_URL=None)
    site.start(mode="dev")
    user = site.newcomer(EmulatorUser)
    inline = {"contentType": "text/plain", "name": "note.txt", "contentUrl": "data:text/plain;base64,SGVsbG8="}
    outside = {"contentType": "text/plain", "name": "far.txt", "contentUrl": "file:///far.txt"}
    user.ask(PAY, files=[("F-100.pdf", INVOICE), inline, outside])
    user.reads("I have not kept far.txt: it is not in Teams")
    user.click(user.card("F-100.pdf"), "Open")
    assert fetch(user.reads("This link opens the file").split()[-1] + "1.jpg").headers["Content-Type"] == "image/jpeg"
    assert "Hello" in json.dumps(sent_to_the_model(site, user))


def test_an_http_tool_sends_the_file_as_a_form(unopened):
    class Erp(Server):
        def routes(self):
            return [web.post("/bills/{number}", self._take)]

        async def _take(self, request):
            form = await request.post()
            return web.json_response([form["amount"], form["pdf"].filename, sha256(form["pdf"].file.read())])

    with Erp() as erp:
        site = unopened()
        parameters = "{properties: {number: {type: string}, amount: {type: number}, pdf: {type: string}}}"
        tool = f"{{http: {{method: POST, url: '{erp.url}/bills/{{number}}'}}, parameters: {parameters}, files: [pdf]}}"
        site.edit("tools:\n", f"tools:\n  book: {tool}\n")
        (alex := site.open().newcomer()).ask(
            call("book", number="1", amount=5.5, pdf="F.pdf"), files=[("F.pdf", INVOICE)]
        )
        assert alex.results()[0]["result"] == ["5.5", "F.pdf", sha256(INVOICE)]


@pytest.mark.parametrize(
    ("old", "new", "fault"),
    [
        ("attachments: true", "", "takes files, and nobody can send any"),
        ("files: [invoice]", "files: [invoice, iban]", "its type hint must be Path, bytes or a list of either"),
        ("files: [invoice]", "files: [invoce]", 'Did you mean "invoice"?'),
        ("5000}], editable: [amount]", "5000}], editable: [invoice]", "invoice is a file"),
        ("files: [invoice]", "files: [invoice]\n    sensitive: [invoice]", "invoice is a file"),
        ("trace: [invoice_no, amount, iban]", "trace: [iban]", "sources.amount, which is not traced"),
        ("'document' in", "'documents' in", 'Did you mean "document"?'),
    ],
)
def test_a_mistake_about_files_is_a_load_error(unopened, old, new, fault):
    (site := unopened()).edit(old, new)
    assert fault in site.run("check", ".").stderr


def test_serve_and_package_ask_for_what_files_need_and_other_flows_import_none_of_it(unopened, new_site):
    site = unopened()
    faults = site.run("serve", ".", APPROVAL_BOT_FILES_URL=None, APPROVAL_BOT_PUBLIC_URL=None).stderr
    assert all(f"APPROVAL_BOT_{name}_URL: it is not set" in faults for name in ("FILES", "PUBLIC"))
    site.output("package", ".", "-o", "app.zip")
    manifest = json.loads(zipfile.ZipFile(site.folder / "app.zip").read("manifest.json"))
    assert (manifest["bots"][0]["supportsFiles"], manifest["validDomains"]) == (True, ["bot.example.com"])

    refund = "{python: tools.py, trace: [amount], approval: {to: megan@contoso.com}}"
    flow = f"name: a\ninstructions: b\ntools: {{refund: {refund}}}"
    plain = new_site(flow, PYTHONPROFILEIMPORTTIME=1).open()
    alex, _ = plain.paused()
    plain.megan.approve(alex)
    alex.results()
    assert "flows.engine.engine" in plain.bot.log
    assert [name for name in ("flows.files", "obstore", "pypdfium2", " PIL") if name in plain.bot.log] == []


def test_a_slow_download_gets_a_typing_indicator(site, alex):
    latch = Latch()

    async def slow(request):
        await latch.hold()
        return web.Response(body=b"Hello")

    alex.ask("I have read it.", files=[("a.txt", slow)])
    until(lambda: alex.chat in site.teams.typing)
    latch.release()
    alex.reads("I have read it.")
