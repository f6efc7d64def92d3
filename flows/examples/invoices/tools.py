"""Accounts payable on a SQLite ledger in INVOICES_FOLDER. The ledger takes any payment: only the flow protects it."""

import hashlib
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field

Money = Annotated[Decimal, Field(gt=0, decimal_places=2)]
EUROS_FOR_ONE = {"EUR": Decimal(1), "USD": Decimal("0.92")}

SETUP = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS suppliers (id TEXT PRIMARY KEY, name TEXT, iban TEXT, last_paid_iban TEXT);
CREATE TABLE IF NOT EXISTS payments (supplier_id TEXT, invoice_no TEXT, amount TEXT, currency TEXT, iban TEXT);
CREATE TABLE IF NOT EXISTS documents (payment INTEGER, sha256 TEXT);
INSERT OR IGNORE INTO suppliers VALUES
    ('S-1', 'Fabrikam', 'DE02120300000000202051', 'DE02120300000000202051'),
    ('S-2', 'Northwind Traders', 'GB33BUKB20201555555555', 'GB33BUKB20201555555555'),
    ('S-3', 'Müller & Söhne GmbH', 'LT601010012345678901', 'DE75512108001245126199');
COMMIT;
"""


class Line(BaseModel):
    item: str
    quantity: Annotated[int, Field(gt=0)]
    unit_price: Money


@contextmanager
def _ledger() -> Iterator[sqlite3.Connection]:
    folder = Path(os.environ.get("INVOICES_FOLDER", ".approval-bot/invoices-data"))
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "ledger.db", timeout=30)) as db:
        db.row_factory = sqlite3.Row
        db.executescript(SETUP)
        with db:
            yield db


def _supplier(db: sqlite3.Connection, name: str) -> sqlite3.Row:
    """By its whole name. Part of one could be another supplier's, today or after the next one is added."""
    rows: list[sqlite3.Row] = db.execute("SELECT * FROM suppliers").fetchall()
    for row in rows:
        if name.casefold().split() == row["name"].casefold().split():
            return row
    raise LookupError(f"There is no supplier called exactly {name}")


def _invoice_key(invoice_no: str) -> str:
    """B-000123 and b 123 are one invoice. 2026-1-12 and 2026-11-2 are two."""
    parts = re.findall(r"(\d+)|(\D+)", invoice_no.upper())
    return "-".join(
        filter(None, (str(int(digits)) if digits else re.sub(r"[\W_]", "", rest) for digits, rest in parts))
    )


def manager(requester: dict[str, str]) -> str:
    """A real one would ask the company's directory."""
    return "diego@contoso.com" if requester["email"] == "megan@contoso.com" else "megan@contoso.com"


def invoice_facts(
    supplier: str,
    invoice_no: str,
    amount: Decimal,
    currency: str,
    lines: list[Line] | None,
    iban: str | None,
    invoice: bytes | None,
) -> dict[str, Any]:
    """The keys of the totals come from here, so that another way to write the same thing is no way round."""
    with _ledger() as db:
        row = _supplier(db, supplier)
    invoice_key = _invoice_key(invoice_no)
    return {
        "supplier": row["name"],
        "supplier_id": row["id"],
        "iban": row["iban"],
        "invoice_key": invoice_key,
        # INV2026001 may or may not be INV-2026-001, so a person decides.
        "run_together": re.sub(r"[\W_]", "", invoice_no.upper()),
        "is_one_number": int(len(re.findall(r"\d+", invoice_no)) == 1),
        "document": hashlib.sha256(invoice).hexdigest() if invoice else f"none, for {row['id']} {invoice_key}",
        "other_iban": bool(iban and iban.replace(" ", "").upper() != row["iban"]),
        "eur": round(amount * EUROS_FOR_ONE[currency], 2),
        "bank_changed": row["iban"] != row["last_paid_iban"],
        "lines_cover_it": not lines or amount <= sum(line.quantity * line.unit_price for line in lines),
    }


def pay_invoice(
    supplier: str,
    invoice_no: str,
    amount: Money,
    currency: Literal["EUR", "USD"],
    cost_centre: Literal["office", "engineering"],
    approved_facts: dict[str, Any],
    lines: list[Line] | None = None,
    iban: Annotated[str | None, "As it is printed on the invoice."] = None,
    invoice: bytes | None = None,
) -> dict[str, str]:
    """Pay a supplier's invoice."""
    # The supplier's account as it was approved. An invoice can be forged, so its own IBAN is never paid.
    supplier_id, account = approved_facts["supplier_id"], approved_facts["iban"]
    with _ledger() as db:
        payment = [supplier_id, invoice_no, str(amount), currency, account]
        number = db.execute("INSERT INTO payments VALUES (?, ?, ?, ?, ?)", payment).lastrowid
        db.execute("UPDATE suppliers SET last_paid_iban = ? WHERE id = ?", [account, supplier_id])
        if invoice:
            db.execute("INSERT INTO documents VALUES (?, ?)", [number, hashlib.sha256(invoice).hexdigest()])
    return {"reference": f"PAY-{number:04}"}


def list_payments(supplier: str) -> list[dict[str, str]]:
    """What has been paid to a supplier."""
    with _ledger() as db:
        query = "SELECT invoice_no, amount, currency FROM payments WHERE supplier_id = ?"
        return [dict(row) for row in db.execute(query, [_supplier(db, supplier)["id"]])]
