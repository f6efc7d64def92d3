"""A small shop in SQLite. Its files go in SHOP_FOLDER, and its e-mail to SHOP_SMTP (host:port) if that is set."""

import os
import smtplib
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from email.message import EmailMessage
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

Money = Annotated[Decimal, Field(gt=0, decimal_places=2)]
Email = Annotated[str, Field(pattern=r"^[^@\s,;]+@[^@\s,;]+$")]

# Amounts are in cents.
SETUP = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS customers (email TEXT PRIMARY KEY, name TEXT);
CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, email TEXT, item TEXT, total INTEGER);
CREATE TABLE IF NOT EXISTS refunds (key TEXT UNIQUE, order_id TEXT, amount INTEGER, reason TEXT, approved_by TEXT);
CREATE TABLE IF NOT EXISTS disputes (key TEXT UNIQUE, order_id TEXT, reason TEXT);
INSERT INTO customers SELECT * FROM (VALUES
    ('dana@example.com', 'Dana Swope'), ('omar@example.com', 'Omar Haddad'), ('casey@example.com', 'Casey Lund')
) WHERE NOT EXISTS (SELECT 1 FROM orders);
INSERT OR IGNORE INTO orders VALUES
    ('1042', 'dana@example.com', 'Glass kettle', 12000), ('1043', 'omar@example.com', 'Desk lamp', 6450),
    ('1044', 'dana@example.com', 'Office chair', 30000), ('1045', 'casey@example.com', 'Notebook set', 1800),
    ('1046', 'omar@example.com', 'Espresso machine', 189000);
COMMIT;
"""


def _folder() -> Path:
    folder = Path(os.environ.get("SHOP_FOLDER", ".approval-bot/shop-data"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def _transaction() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect(_folder() / "shop.db", timeout=10, isolation_level=None)) as db:
        db.executescript(SETUP)
        db.execute("BEGIN IMMEDIATE")
        yield db
        db.commit()


def _order(db: sqlite3.Connection, order_id: str) -> dict[str, Any]:
    query = """SELECT coalesce(name, 'A deleted customer'), customers.email, item, total,
               (SELECT coalesce(sum(amount), 0) FROM refunds WHERE order_id = id)
               FROM orders LEFT JOIN customers USING (email) WHERE id = ?"""
    if not (row := db.execute(query, [order_id]).fetchone()):
        raise LookupError(f"There is no order {order_id}")
    total, refunded = (Decimal(cents).scaleb(-2) for cents in row[3:])
    return {"customer": row[0], "email": row[1], "item": row[2], "total": total, "refunded": refunded}


def look_up_order(order_id: str) -> dict[str, Any]:
    """Find an order: its customer, its item, its total and how much has been refunded."""
    with _transaction() as db:
        return _order(db, order_id)


def order_facts(order_id: str) -> dict[str, Any]:
    order = look_up_order(order_id)
    facts = {name: order[name] for name in ("customer", "total", "refunded")}
    return {**facts, "refundable": order["total"] - order["refunded"]}


def issue_refund(
    order_id: str, amount: Money, idempotency_key: str, approvers: list[dict[str, str]], reason: str = "Goodwill"
) -> dict[str, str]:
    """Refund part or all of an order."""
    with _transaction() as db:
        if not db.execute("SELECT 1 FROM refunds WHERE key = ?", [idempotency_key]).fetchone():
            order = _order(db, order_id)
            if amount > (left := order["total"] - order["refunded"]):
                raise ValueError(f"Only {left} is left of order {order_id}")
            names = ", ".join(approver["name"] for approver in approvers)
            refund = [idempotency_key, order_id, int(amount * 100), reason, names]
            db.execute("INSERT INTO refunds VALUES (?, ?, ?, ?, ?)", refund)
        (number,) = db.execute("SELECT rowid FROM refunds WHERE key = ?", [idempotency_key]).fetchone()
    return {"reference": f"RF-{number:04}"}


def send_email(to: Email, subject: str, body: str, idempotency_key: str) -> str:
    """Send an e-mail to a customer."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "support@example.com", to, subject
    message.set_content(body)
    if server := os.environ.get("SHOP_SMTP"):
        with smtplib.SMTP(server, timeout=30) as smtp:
            smtp.send_message(message)
        return "Sent."
    path = _folder() / f"{idempotency_key}.eml"
    path.write_bytes(bytes(message))
    return f"Saved as {path}."


def delete_customer(email: Email) -> str:
    """Delete a customer for good. Their orders stay, without a name."""
    with _transaction() as db:
        if not db.execute("DELETE FROM customers WHERE email = ?", [email]).rowcount:
            raise LookupError(f"There is no customer {email}")
        db.execute("UPDATE orders SET email = NULL WHERE email = ?", [email])
    return "Deleted."


def file_dispute(order_id: str, reason: str, idempotency_key: str) -> dict[str, str]:
    """File a dispute about an order."""
    with _transaction() as db:
        _order(db, order_id)
        db.execute("INSERT OR IGNORE INTO disputes VALUES (?, ?, ?)", [idempotency_key, order_id, reason])
        (number,) = db.execute("SELECT rowid FROM disputes WHERE key = ?", [idempotency_key]).fetchone()
    return {"reference": f"DS-{number:04}"}
