"""A Redis of `dev`'s own, with its files in the current folder."""

import asyncio
import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from flows import values
from flows.store.errors import WrongStore
from flows.store.store import Store, connected

HOME = Path(".approval-bot")


def local_folder(flow_name: str) -> Path:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", flow_name)
    return HOME / (plain if plain == flow_name else f"{plain}-{values.digest(flow_name, length=6)}")


def redis_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


@asynccontextmanager
async def local_store(program: str, folder: Path, namespace: str, patience: float | None) -> AsyncIterator[Store]:
    """`dev` and the operators' commands share one server. The first in starts it, and the last out stops it."""
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    (HOME / ".gitignore").write_text("*\n", encoding="utf-8")
    # A socket's path can be only about 100 characters long, so it cannot live in the folder.
    sockets = Path(tempfile.gettempdir() if len(tempfile.gettempdir()) < 50 else "/tmp") / f"approval-bot-{os.getuid()}"
    sockets.mkdir(mode=0o700, exist_ok=True)
    if sockets.stat().st_uid != os.getuid():
        raise WrongStore(f"{sockets} belongs to another user. Remove it, or set TMPDIR.")
    socket = sockets / f"{values.digest(str(folder.resolve()), folder.stat().st_ino, length=16)}.sock"
    with (folder / "door.lock").open("w") as door, (folder / "users.lock").open("w") as users:
        async with connected(f"unix://{socket}", namespace, patience=patience) as store:
            fcntl.flock(door, fcntl.LOCK_EX)
            fcntl.flock(users, fcntl.LOCK_SH)
            server = None if await store.answers_now() else await _start(program, folder, socket, store)
            fcntl.flock(door, fcntl.LOCK_UN)
            try:
                yield store
            finally:
                fcntl.flock(door, fcntl.LOCK_EX)
                with suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    await store.shut_down()
                    if server:
                        server.wait()


async def _start(program: str, folder: Path, socket: Path, store: Store) -> "subprocess.Popen[bytes]":
    options = {"port": 0, "unixsocket": socket, "dir": folder, "appendonly": "yes", "save": "", "logfile": "redis.log"}
    command = [program, *(str(part) for name, value in options.items() for part in (f"--{name}", value))]
    # In a session of its own, so that Ctrl-C reaches the bot first.
    server = await asyncio.to_thread(
        subprocess.Popen, command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    while not await store.answers_now():
        if server.poll() is not None:
            raise WrongStore(f"{program} did not start. Read {folder / 'redis.log'}, or set REDIS_URL.")
        await asyncio.sleep(0.02)
    return server
