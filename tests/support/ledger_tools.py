"""Tools that write what they do to the file in LEDGER, outside the bot and outside Redis."""

import asyncio
import json
import os
import sys
import time
from decimal import Decimal
from pathlib import Path
from typing import Literal


def _note(tool, what, requester, **more):
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(json.dumps({"tool": tool, "what": what, "requester": requester["name"], **more}) + "\n")


def look_up(order: str, requester):
    """Find an order."""
    _note("look_up", order, requester)
    return {"order": order, "total": 120}


def refund(order: str, amount: Decimal, idempotency_key, requester, approvers, reason: str = "Goodwill"):
    """Refund an order."""
    more = {"key": idempotency_key, "approvers": approvers, "reason": reason, "email": requester["email"]}
    _note("refund", f"{order} {amount}", requester, **more)
    return {"refunded": order}


async def mail(to: str, requester, body: str = "", copies: dict | None = None):
    """Send an e-mail."""
    await asyncio.sleep(0)
    _note("mail", to, requester, body=body)
    return "Sent."


def pay(payee: str, card_number: str, requester, speed: Literal["slow", "fast"] = "slow", insured: bool = False):
    """Pay by card."""
    _note("pay", f"{payee} {card_number} {speed} {insured}", requester)
    if payee == "Declined":
        raise ValueError(f"the card {card_number} was declined")
    return f"Paid with {card_number}."


def gated(gate: str, idempotency_key, requester):
    """Has its effect, and then blocks until a file called `gate` exists."""
    _note("gated", gate, requester, key=idempotency_key)
    while not Path(gate).exists():
        time.sleep(0.02)
    return "Through."


async def blocks_its_loop(gate: str, idempotency_key, requester):
    """An async tool that blocks, as one that calls a sync library does."""
    return gated(gate, idempotency_key, requester)


def misbehave(how: Literal["raise", "exit", "huge", "not_json"], requester):
    """Go wrong."""
    _note("misbehave", how, requester)
    if how == "raise":
        raise RuntimeError("the till is jammed")
    if how == "exit":
        sys.exit(3)
    return "x" * 3_000_000 if how == "huge" else object()


def order_facts(order):
    if order == "missing":
        raise LookupError("no such order")
    return {"customer": "Dana Swope", "total": Decimal("1000.00")}


def manager(requester, args):
    time.sleep(3 if args["order"] == "slow" else 0)
    return {"nobody": [], "broken": 5}.get(args["order"], ["Diego@contoso.com"])
