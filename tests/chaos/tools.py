"""Each try is a line in the file in LEDGER, which is outside the bot and outside Redis."""

import json
import os
import random
import signal
import time
import uuid
from pathlib import Path


def _pay(seconds, fatal, approvers, **tried):
    began = time.time()
    time.sleep(seconds)
    tried |= {"began": began, "at": time.time(), "approvers": [each["name"] for each in approvers]}
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(json.dumps(tried) + "\n")
    if fatal and not (mark := Path(f"{tried['case']}.killed")).exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.05)
    return "Paid."


def pay(case: str, amount: int, account: int, idempotency_key, approvers, fatal: bool = False):
    """Pay, with no memory of earlier tries. A fatal payment kills its replica the first time."""
    return _pay(0.02, fatal, approvers, case=case, amount=amount, key=idempotency_key)


def pay_safely(case: str, amount: int, account: int, idempotency_key, approvers, fatal: bool = False):
    """Pay through a bank for which all tries with one key are one payment."""
    return pay(case, amount, account, idempotency_key, approvers, fatal)


def pay_slowly(case: str, amount: int, account: int, idempotency_key, approvers, fatal: bool = False):
    """Pay from an account that takes one payment at a time."""
    return _pay(0.4, fatal, approvers, case=case, amount=amount, key=idempotency_key)


def standing(case):
    """It fails now and then, and for as long as the case has a file."""
    if random.random() < 0.03 or Path(f"{case}.down").exists():
        raise ConnectionError("The database is away.")
    return {"known": True}


def supplier(case):
    return {"iban": "NEW-IBAN" if Path(f"{case}.moved").exists() else "OLD-IBAN"}


def pay_a_supplier(
    case: str, amount: int, account: int, idempotency_key, approvers, approved_facts, fatal: bool = False
):
    """Pay to the account that was approved."""
    return _pay(0.02, fatal, approvers, case=case, amount=amount, key=idempotency_key, **approved_facts)


def pay_an_invoice(
    case: str, amount: int, account: int, invoice: bytes, idempotency_key, approvers, fatal: bool = False
):
    """Pay what a file says."""
    return _pay(0.02, fatal, approvers, case=case, amount=amount, key=idempotency_key, invoice=invoice.decode())


def colleague(case):
    return {"who": "diego@contoso.com"}


def take_back(case: str):
    """It fails now and then."""
    if random.random() < 0.1:
        raise ConnectionRefusedError("The bank is away.")
    with Path("undone.jsonl").open("a") as undone:
        undone.write(json.dumps({"case": case, "at": time.time()}) + "\n")


def owner(args):
    """The requester, by the object ID that the mock of Teams gives them."""
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, f"Owner of {args['case']}"))
