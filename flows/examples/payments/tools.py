"""Card payments, written to a ledger in PAYMENTS_FOLDER in place of a payment provider."""

import os
import sqlite3
from contextlib import closing
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

Money = Annotated[Decimal, Field(gt=0, decimal_places=2)]
CardNumber = Annotated[str, Field(pattern=r"^[0-9]([ -]?[0-9]){12,18}$")]


def manager(requester: dict[str, str]) -> list[str]:
    """A real one would ask the company's directory."""
    return ["diego@contoso.com" if requester["email"] == "megan@contoso.com" else "megan@contoso.com"]


def collect_details(payee: str, amount: Money, card_number: CardNumber) -> dict[str, object]:
    """Check a payment's details. Nothing is paid."""
    return {"payee": payee, "amount": amount, "card_ending": card_number[-4:]}


def pay(
    payee: str,
    amount: Money,
    card_number: CardNumber,
    idempotency_key: str,
    currency: Literal["EUR", "GBP", "USD"] = "EUR",
) -> dict[str, str]:
    """Pay a supplier by card."""
    folder = Path(os.environ.get("PAYMENTS_FOLDER", ".approval-bot/payments-data"))
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "payments.db")) as db, db:
        db.execute("CREATE TABLE IF NOT EXISTS payments (key TEXT UNIQUE, payee, amount TEXT, currency, card_ending)")
        payment = [idempotency_key, payee, str(amount), currency, card_number[-4:]]
        db.execute("INSERT OR IGNORE INTO payments VALUES (?, ?, ?, ?, ?)", payment)
        (number,) = db.execute("SELECT rowid FROM payments WHERE key = ?", [idempotency_key]).fetchone()
    return {"reference": f"PAY-{number:04}"}
