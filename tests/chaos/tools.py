"""Each try is a line in the file in LEDGER, which is outside the bot and outside Redis."""

import json
import os
import signal
import time
from pathlib import Path


def pay(case: str, amount: int, idempotency_key, approvers, fatal: bool = False):
    """Pay, with no memory of earlier tries. A fatal payment kills its replica the first time."""
    time.sleep(0.02)
    tried = {"case": case, "amount": amount, "key": idempotency_key, "at": time.time()}
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        ledger.write(json.dumps({**tried, "approvers": [each["name"] for each in approvers]}) + "\n")
    if fatal and not (mark := Path(f"{case}.killed")).exists():
        mark.touch()
        os.kill(os.getpid(), signal.SIGKILL)
    time.sleep(0.05)
    return "Paid."


def pay_safely(case: str, amount: int, idempotency_key, approvers, fatal: bool = False):
    """Pay through a bank for which all tries with one key are one payment."""
    return pay(case, amount, idempotency_key, approvers, fatal)
