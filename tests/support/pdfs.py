"""PDFs written from scratch. As a program, it writes the samples of the invoices example again."""

import io
import zlib

import pypdfium2
from PIL import ImageFilter

from tests.support.site import EXAMPLES


def text(x, y, words, size=11, bold=False, before=""):
    escaped = words.replace("\\", "\\\\").replace("(", "\\(").replace(")", "\\)")
    return f"q BT {before} /F{1 + bold} {size} Tf {x} {y} Td ({escaped}) Tj ET Q\n"


def page(*lines):
    return "".join(text(60, 780 - 20 * number, line) for number, line in enumerate(lines))


def stream(content, more=""):
    packed = zlib.compress(content if isinstance(content, bytes) else content.encode("cp1252"))
    return b"<< /Length %d /Filter /FlateDecode %s >>\nstream\n%s\nendstream" % (len(packed), more.encode(), packed)


def pdf(*pages, xml="", padding=b"", trailer=""):
    """Each page is its content stream."""
    fonts = " ".join(
        f"/F{n} << /Type /Font /Subtype /Type1 /BaseFont /{name} /Encoding /WinAnsiEncoding >>"
        for n, name in enumerate(["Helvetica", "Helvetica-Bold"], start=1)
    )
    attached = "/Names << /EmbeddedFiles << /Names [(x) << /F (factur-x.xml) /EF << /F 3 0 R >> >>] >> >>" * bool(xml)
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        f"<< /Type /Catalog /Pages 2 0 R {attached} >>".encode(),
        f"<< /Type /Pages /Count {len(pages)} /Kids [{kids}] >>".encode(),
        stream(xml.encode() or padding),
    ]
    for number, content in enumerate(pages):
        parts = f"/MediaBox [0 0 595 842] /Resources << /Font << {fonts} >> >> /Contents {5 + 2 * number} 0 R"
        objects += [f"<< /Type /Page /Parent 2 0 R {parts} >>".encode(), stream(content)]
    out, places = bytearray(b"%PDF-1.7\n"), []
    for number, each in enumerate(objects, start=1):
        places.append(b"%010d 00000 n \n" % len(out))
        out += b"%d 0 obj\n%s\nendobj\n" % (number, each)
    table = b"xref\n0 %d\n0000000000 65535 f \n%s" % (len(objects) + 1, b"".join(places))
    end = f"trailer << /Size {len(objects) + 1} /Root 1 0 R {trailer} >>\nstartxref\n{len(out)}\n%%EOF\n"
    return bytes(out + table + end.encode())


def picture_of(content):
    return pypdfium2.PdfDocument(content)[0].render(scale=1.5).to_pil()


def scanned(content):
    image = picture_of(content).convert("L").rotate(0.7, fillcolor=255).filter(ImageFilter.GaussianBlur(0.6))
    image.point(lambda grey: 25 + grey * 0.85).save(out := io.BytesIO(), "PDF", resolution=108, quality=45)
    return out.getvalue()


def invoice(supplier, street, number, iban, *items):
    """Its first page, and the terms on its second."""
    net = sum(count * price for _, count, price in items)
    rows = [(name, str(count), f"{price:,.2f}", f"{count * price:,.2f}") for name, count, price in items]
    rows += [("", "", "Net", f"{net:,.2f}"), ("", "", "VAT 19%", f"{net * 0.19:,.2f}")]
    first = "0.16 0.3 0.5 rg 0 790 595 52 re f 0 g\n" + text(60, 808, supplier, 20, True, "1 g")
    first += text(60, 760, street, 10) + text(60, 700, "Contoso GmbH", 12) + text(60, 684, "Accounts payable", 12)
    first += text(60, 620, f"Invoice {number}", 22, True) + text(60, 596, "Date: 15 December 2026", 12)
    for line, cells in enumerate([("Item", "Quantity", "Price", "Amount"), *rows]):
        first += "".join(
            text(x, 540 - 26 * line, cell, 13, not line) for x, cell in zip((60, 290, 370, 470), cells, strict=True)
        )
    bottom = 500 - 26 * len(rows)
    first += f"60 532 m 535 532 l S 370 {bottom + 22} m 535 {bottom + 22} l S\n"
    first += text(370, bottom, "Total", 15, True) + text(452, bottom, f"€{net * 1.19:,.2f}", 15, True)
    first += text(60, bottom - 70, "Please pay within 30 days, to this account:", 13) + text(
        60, bottom - 92, f"IBAN {iban}", 13
    )
    return first, page("Terms of sale", "Goods remain ours until they are paid for.", "This is a made-up invoice.")


if __name__ == "__main__":
    fabrikam, folder = ("Fabrikam", "Werkstraße 4, Berlin"), EXAMPLES / "invoices" / "samples"
    ordinary = invoice(*fabrikam, "F-200", "DE02 1203 0000 0000 2020 51", ("Desk", 2, 380), ("Desk lamp", 4, 60))
    forged = invoice(*fabrikam, "F-201", "DE89 3704 0044 0532 0130 00", ("Office chair", 8, 250))
    paper = invoice("Northwind Traders", "8 Dock Road, Leeds", "N-20", "GB33 BUKB 2020 1555 5555 55", ("Tea", 40, 15))
    folder.mkdir(exist_ok=True)
    (folder / "Fabrikam-F-200.pdf").write_bytes(pdf(*ordinary))
    (folder / "Fabrikam-F-201.pdf").write_bytes(pdf(*forged))
    (folder / "Northwind-N-20-scan.pdf").write_bytes(scanned(pdf(*paper)))
