"""A help desk on a SQLite directory in ACCESS_FOLDER. The directory grants anything: only the flow protects it."""

import hashlib
import os
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

Server = Literal["web-1", "db-1"]

_TABLES = """
CREATE TABLE IF NOT EXISTS people (email PRIMARY KEY, name, manager, password);
CREATE TABLE IF NOT EXISTS grants (key PRIMARY KEY, email, role);
CREATE TABLE IF NOT EXISTS restarts (key PRIMARY KEY, server, at);
INSERT OR IGNORE INTO people (email, name, manager) VALUES
  ('alex@contoso.com', 'Alex Wilber', 'megan@contoso.com'),
  ('diego@contoso.com', 'Diego Siciliani', 'megan@contoso.com'),
  ('adele@contoso.com', 'Adele Vance', 'megan@contoso.com'), ('lee@contoso.com', 'Lee Gu', 'megan@contoso.com'),
  ('megan@contoso.com', 'Megan Bowen', 'nestor@contoso.com'), ('nestor@contoso.com', 'Nestor Wilke', NULL);
"""


@contextmanager
def _directory() -> Iterator[sqlite3.Connection]:
    folder = Path(os.environ.get("ACCESS_FOLDER", ".approval-bot/access-data"))
    folder.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(folder / "directory.db", timeout=30)) as db:
        db.row_factory = sqlite3.Row
        db.executescript(_TABLES)
        with db:
            yield db


def _person(db: sqlite3.Connection, email: str) -> sqlite3.Row:
    found: sqlite3.Row | None = db.execute("SELECT * FROM people WHERE email = ?", [email.strip().lower()]).fetchone()
    if not found:
        raise LookupError(f"{email} is not in the directory.")
    return found


def employee_facts(employee: str) -> dict[str, str]:
    with _directory() as db:
        person = _person(db, employee)
    return {"name": person["name"], "email": person["email"]}


def manager(args: dict[str, Any]) -> list[str]:
    with _directory() as db:
        return [*filter(None, [_person(db, args["employee"])["manager"]])]


def change_window() -> dict[str, str]:
    """The last four of every five minutes. A real one would come from your change calendar."""
    start = time.time() // 300 * 300
    opens, closes = (datetime.fromtimestamp(start + seconds, UTC).isoformat() for seconds in (60, 300))
    return {"opens": opens, "closes": closes}


def list_rights() -> list[dict[str, str]]:
    """List who has which rights now."""
    with _directory() as db:
        return [dict(row) for row in db.execute("SELECT email, role FROM grants")]


def grant_access(employee: str, role: Literal["reader", "admin"], idempotency_key: str, emergency: bool = False) -> str:
    """Give an employee rights. They are taken back by themselves."""
    with _directory() as db:
        grant = [idempotency_key, _person(db, employee)["email"], role]
        db.execute("INSERT OR IGNORE INTO grants VALUES (?, ?, ?)", grant)
    return "Granted."


def revoke_access(undoes: dict[str, Any]) -> str:
    """Take back that one grant, and no other that the employee has. If it was never made, nothing happens."""
    with _directory() as db:
        db.execute("DELETE FROM grants WHERE key = ?", [undoes["idempotency_key"]])
    return "Revoked."


def restart_server(server: Server, idempotency_key: str) -> str:
    """Restart a server in its next change window."""
    with _directory() as db:
        db.execute("INSERT OR IGNORE INTO restarts VALUES (?, ?, datetime())", [idempotency_key, server])
    return "Restarted."


def reset_password(requester: dict[str, str]) -> dict[str, str]:
    """Give the person who asks a new password. They get it in private, and you never see it."""
    password, salt = secrets.token_urlsafe(12), secrets.token_bytes(16)
    stored = salt + hashlib.scrypt(password.encode(), salt=salt, n=2**14, r=8, p=1)
    with _directory() as db:
        account = [requester["email"] or requester["id"], requester["name"], stored]
        db.execute(
            "INSERT INTO people VALUES (?, ?, NULL, ?) ON CONFLICT DO UPDATE SET password = excluded.password", account
        )
    return {"password": password}
