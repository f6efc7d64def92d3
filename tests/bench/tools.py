"""Tools that cost next to nothing, and leave a line in the file in LEDGER."""

import json
import os
import time
from decimal import Decimal
from pathlib import Path


def look_up_order(order: str):
    """Find an order."""
    return {"order": order, "total": 120}


def issue_refund(order: str, amount: Decimal, desk: int):
    """Refund part or all of an order."""
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(json.dumps({"order": order, "at": time.time()}) + "\n")
    return {"refunded": order}


def block(gate: str):
    """Block until a file called `gate` exists."""
    while not Path(gate).exists():
        time.sleep(0.25)


def pay(amount: Decimal, invoice: bytes | None):
    """Pay an invoice."""
