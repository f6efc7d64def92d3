"""Tools that take files. Each writes the digests of what it was given to the ledger."""

import hashlib
import json
import os
from decimal import Decimal
from pathlib import Path


def _note(tool, requester, *contents, **more):
    what = " ".join(hashlib.sha256(each).hexdigest() for each in contents)
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(json.dumps({"tool": tool, "requester": requester["name"], "what": what, **more}) + "\n")
    return "Done."


def pay(invoice_no: str, amount: Decimal, invoice: Path, requester: dict, iban: str = ""):
    return _note("pay", requester, invoice.read_bytes(), path=str(invoice))


async def archive(scans: list[bytes], requester: dict, letter: Path | None = None):
    return _note("archive", requester, *scans, *([letter.read_bytes()] if letter else []))


def length(invoice):
    return {"bytes": invoice.stat().st_size}


def wire(amount: Decimal, iban: str, requester: dict, lines: list[dict] | None = None):
    return _note("wire", requester)


def look_up(supplier: str):
    return {"supplier": supplier, "iban": "DE02120300000000202051", "open": Decimal("1.190")}
