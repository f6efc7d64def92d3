"""Tools for schedules and undos. They write what they do to the file in LEDGER."""

import json
import os
import time
from pathlib import Path


def _note(tool, what, requester, **more):
    with Path(os.environ["LEDGER"]).open("a") as ledger:
        entry = {"tool": tool, "what": what, "requester": requester["name"], "at": time.time(), **more}
        ledger.write(json.dumps(entry) + "\n")


def pay(payee: str, requester, idempotency_key, on: str | None = None, by: str | None = None):
    _note("pay", payee, requester, key=idempotency_key)
    return "Paid."


def account(payee):
    return {"iban": Path(payee).read_text() if Path(payee).exists() else "DE01"}


def grant(user: str, requester, idempotency_key, until: str | None = None, seconds: float = 0):
    is_the_first_try = not (tried := Path(idempotency_key)).exists()
    tried.touch()
    time.sleep(seconds * is_the_first_try)
    _note("grant", user, requester, key=idempotency_key)
    return {"id": 7}


def revoke(user: str, requester, idempotency_key, undoes: dict):
    if Path(f"{user}.down").exists():
        raise OSError("the directory is down")
    _note("revoke", user, requester, key=idempotency_key, undoes=undoes)


def reset(user: str):
    if user == "raises":
        raise ValueError("hunter2-is-new is too short")
    return "hunter2-is-new" if user == "bare" else {"password": "hunter2-is-new", "note": "It is hunter2-is-new."}
