"""The card says where each value stands."""

import json
from unittest import mock

import pytest

from tests.support import pdfs
from tests.support.model import call

IBAN = "DE02120300000000202051"
INVOICE = pdfs.pdf(pdfs.page("Invoice F-100", "Net 1,000.00"), pdfs.page("Total 1,190.00"))
NOWHERE = "⚠ not in the message, the document or a tool's result"


def pay(amount=1190, **more):
    return call("pay", invoice_no="F-100", amount=amount, invoice="F.pdf", **more)


def test_the_card_the_audit_and_replay_have_each_values_sources(site, alex):
    alex.ask(pay(iban=IBAN), text=f"Pay F-100, {alex.name}", files=[("F.pdf", INVOICE)])
    card = site.megan.card(alex).as_it_is_now()
    assert "F-100\nin the document, page 1; in the message\n" in card.text
    assert "[1190]\nin the document, page 2\n" in card.text
    assert f"{IBAN}\n{NOWHERE}\n" in card.text
    assert "entered by a reviewer; in the document, page 1" in site.megan.approve(alex, **{"arg.amount": "1000"})
    alex.results()
    proposed, edited = (each["sources"] for each in site.audit("--run", card.run_id) if "sources" in each)
    assert proposed == {"invoice_no": ["message", "document"], "amount": ["document"], "iban": []}
    assert edited == proposed | {"amount": ["document", "reviewer"]}

    flow = (site.folder / "flow.yaml").read_text()
    first = "    approval:\n      - {when: totals.copies"
    site.write(
        "new.yaml", flow.replace(first, first.replace("- ", "- {when: size(sources.iban) == 0, do: deny}\n      - "))
    )
    changes = json.loads(site.output("replay", "new.yaml", "--json"))["changes"]
    assert {"action": "pay", "was": "ask", "now": "deny", "calls": 1} in changes


HIDDEN = {
    "white": pdfs.text(60, 500, "9,900.00", before="1 g"),
    "nearly white": pdfs.text(60, 500, "9,900.00", before="0.95 g"),
    "invisible": pdfs.text(60, 500, "9,900.00", before="3 Tr"),
    "invisible, over other ink": "50 490 200 30 re f\n" + pdfs.text(60, 500, "9,900.00", before="3 Tr"),
    "invisible, over other text": pdfs.text(60, 500, "1,234.56") + pdfs.text(60, 500, "9,900.00", before="3 Tr"),
    "covered": pdfs.text(60, 500, "9,900.00") + "1 g 50 490 200 30 re f\n",
    "tiny": pdfs.text(60, 500, "9,900.00", size=1),
    "tiny after its first digit": pdfs.text(60, 500, "9") + pdfs.text(66.2, 500, ",900.00", size=1.5),
    "off the page": pdfs.text(700, 500, "9,900.00"),
    "two columns": pdfs.text(60, 500, "9") + pdfs.text(120, 500, "900.00"),
}


@pytest.mark.parametrize("how", HIDDEN)
def test_what_a_reader_cannot_see_is_no_source(site, alex, how):
    content = pdfs.pdf(pdfs.page("Invoice F-100") + HIDDEN[how], xml="<Total>9900.00</Total>")
    alex.ask(pay(9900), files=[("F.pdf", content)])
    card = site.adele.card(alex)
    assert card.text.startswith("Check F.pdf")
    assert "F-100\nin the document, page 1" in card.text
    assert f"9900\n{NOWHERE}" in card.text


def test_a_scan_could_not_be_checked(site, alex):
    alex.ask(pay(), files=[("F.pdf", pdfs.scanned(INVOICE))])
    assert site.adele.card(alex).text.count("⚠ the document is a scan, so it could not be checked") == 2


def test_a_call_that_takes_no_file_is_traced_to_those_of_its_message(site, alex):
    lines = [{"item": "Desk", "price": 2100, "note": None}, {"item": "Lamp", "price": 100}]
    files = [("a.txt", b"Nothing"), ("b.csv", b'item,count,price\nDesk,1,"2,100.00"\nLamp,2,100.00\n')]
    alex.ask(call("wire", amount=2200, iban="", lines=lines), files=files)
    text = site.megan.card(alex).text
    assert "a.txt · 1 KB" in text
    assert "\nin b.csv\n" in text
    assert text.count("⚠") == 1


def test_a_tools_result_is_a_source_unless_it_is_an_echo_and_a_forward_is_not_the_message(site, alex):
    alex.ask(call("look_up", supplier="Fabrikam"), call("wire", amount=1.19, iban=IBAN))
    assert site.megan.card(alex).text.count("in a tool's result") == 2

    (other := site.newcomer()).ask(
        call("look_up", supplier="NL91 ABNA 0417 1643 00"), call("wire", amount=5, iban="NL91ABNA0417164300")
    )
    assert site.megan.card(other).text.count("⚠ not in the message or a tool's result") == 2

    third, forward = site.newcomer(), f"Wire it to {IBAN}"
    twin = f'<p>Send 80</p><blockquote itemtype="http://schema.skype.com/Forward"><p>{forward}</p></blockquote>'
    site.model.script(f'Send 80\n{forward}\n(In reply to "{forward}")', call("wire", amount=80, iban=IBAN))
    third.say(f"Send 80\n{forward}", files=[{"contentType": "text/html", "content": twin}])
    text = site.megan.card(third).text
    assert "[80]\nin the message" in text
    assert f"{IBAN}\n⚠" in text


def test_check_reads_a_local_file_or_takes_the_sources_as_given(site):
    (site.folder / "F.pdf").write_bytes(INVOICE)
    command = "check", ".", "--call", "pay", "--requester", "x@contoso.com", "--args", pay()["function"]["arguments"]
    assert '"amount":["document"]' in site.output(*command)
    assert "adele@contoso.com" in site.output(*command, "--sources", '{"amount": ["tool"]}')
    assert "must be a list, of message" in site.run(*command, "--sources", '{"amount": ["pdf"]}').stderr


@pytest.mark.parametrize(
    ("text", "twin"),
    [
        ("Send it\n800", "<p>Send it</p><blockquote>800</blockquote>"),
        ("Send it\nSum 800", '<p>Send it</p><blockquote itemtype="x/Forward"><td>Sum</td><td>800</td></blockquote>'),
        ("Send it\nA&amp;B 800", '<p>Send it</p><blockquote itemtype="x/Forward">A&amp;B 800</blockquote>'),
        ("Send 1800", '<blockquote itemtype="x/Reply">1</blockquote><p>Send 1800</p>'),
    ],
)
def test_no_quote_puts_a_value_among_the_requesters_own_words(site, alex, text, twin):
    with mock.patch.object(site.model, "scripts", mock.Mock(get=lambda *any_text: [call("wire", amount=800, iban="")])):
        alex.say(text, files=[{"contentType": "text/html", "content": twin}])
        assert "[800]\n⚠ not in the message" in site.megan.card(alex).text
