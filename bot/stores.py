"""Opens the store: the one at REDIS_URL, a local Redis that keeps its files here, or one in memory."""

import asyncio
import fcntl
import os
import re
import secrets
import shutil
import subprocess
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from redis.exceptions import ResponseError

from bot.settings import Settings
from flows import values
from flows.core.chain import Keys
from flows.spec.faults import Faults
from flows.store.base import Store, WrongStore
from flows.store.link import Link, StoreDown, pool_for

HOME = Path(".approval-bot")


@dataclass(frozen=True)
class Opened:
    store: Store
    set_keys: list[str]
    about: str

    async def keys(self) -> Keys:
        """Without an audit key, `dev` keeps one of its own in the store. That proves nothing, and needs no set-up."""
        if self.set_keys:
            return Keys(self.set_keys)
        if "served" in await self.store.meta():
            raise WrongStore("APPROVAL_BOT_AUDIT_KEY is not set. Set the key that serve runs with.")
        meta = self.store.key("meta")
        await self.store.link.call("HSETNX", meta, "dev_key", secrets.token_hex(32))
        return Keys([await self.store.link.call("HGET", meta, "dev_key")])


def local_folder(flow_name: str) -> Path:
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", flow_name)
    return HOME / (plain if plain == flow_name else f"{plain}-{values.digest(flow_name, length=6)}")


def redis_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


@asynccontextmanager
async def open_store(settings: Settings, flow_name: str, patience: float | None = None) -> AsyncIterator[Opened]:
    """Raises Faults or WrongStore. `flow_name` names the local store."""
    if settings.redis_url:
        cluster_key = f"{{{settings.namespace}}}" if "+cluster://" in settings.redis_url else ""
        async with _closing(Link(pool_for(settings.redis_url), cluster_key, patience)) as link:
            store = Store(link, settings.namespace, settings.redis_replicas)
            try:
                await store.meta()
            except (StoreDown, ResponseError) as error:
                raise Faults([settings.fault("REDIS_URL", _unreachable(str(error)))]) from None
            yield Opened(store, settings.audit_keys, "the Redis at REDIS_URL")
    elif program := redis_program():
        folder = local_folder(flow_name)
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        (HOME / ".gitignore").write_text("*\n", encoding="utf-8")
        async with _local_redis(program, folder, patience) as link:
            yield Opened(Store(link, settings.namespace), [], f"{Path(program).name}, with its files in {folder}")
    else:
        async with open_in_memory() as opened:
            yield opened


def _unreachable(cause: str) -> str:
    remedy = "Start Redis, or check the host, port and firewall."
    if re.search(r"auth|password", cause, re.IGNORECASE):
        remedy = "Put the password in the URL, as in rediss://:PASSWORD@host:port."
    elif re.search(r"Moved|CLUSTER", cause):
        remedy = "Use redis+cluster:// for a Redis Cluster, and redis:// for any other."
    elif re.search(r"SSL|certificate", cause):
        remedy = "For a private authority, add ?ssl_ca_certs=FILE to the URL."
    return f"cannot reach Redis ({cause}). {remedy}"


@asynccontextmanager
async def open_in_memory() -> AsyncIterator[Opened]:
    from fakeredis import FakeAsyncRedis

    async with _closing(Link(FakeAsyncRedis(protocol=2, decode_responses=True).connection_pool)) as link:
        about = "in memory, so nothing is kept when the bot stops. Install redis-server to keep paused runs"
        yield Opened(Store(link, "approvals"), [], about)


@asynccontextmanager
async def _closing(link: Link) -> AsyncIterator[Link]:
    try:
        yield link
    finally:
        await link.close()


@asynccontextmanager
async def _local_redis(program: str, folder: Path, patience: float | None) -> AsyncIterator[Link]:
    """`dev` and the operators' commands share one server. The first in starts it, and the last out stops it."""
    # A socket's path can be only about 100 characters long, so it cannot live in the folder.
    sockets = Path(tempfile.gettempdir() if len(tempfile.gettempdir()) < 50 else "/tmp") / f"approval-bot-{os.getuid()}"
    sockets.mkdir(mode=0o700, exist_ok=True)
    if sockets.stat().st_uid != os.getuid():
        raise WrongStore(f"{sockets} belongs to another user. Remove it, or set TMPDIR.")
    socket = sockets / f"{values.digest(str(folder.resolve()), folder.stat().st_ino, length=16)}.sock"
    with (folder / "door.lock").open("w") as door, (folder / "users.lock").open("w") as users:
        async with _closing(Link(pool_for(f"unix://{socket}"), patience=patience)) as link:
            fcntl.flock(door, fcntl.LOCK_EX)
            fcntl.flock(users, fcntl.LOCK_SH)
            server = None if await _answers(link) else await _start(program, folder, socket, link)
            fcntl.flock(door, fcntl.LOCK_UN)
            try:
                yield link
            finally:
                fcntl.flock(door, fcntl.LOCK_EX)
                with suppress(BlockingIOError):
                    fcntl.flock(users, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    with suppress(StoreDown):  # It closes the connection in place of an answer.
                        await link.once("SHUTDOWN")
                    if server:
                        server.wait()


async def _answers(link: Link) -> bool:
    with suppress(StoreDown):
        return bool(await link.once("PING"))
    return False


async def _start(program: str, folder: Path, socket: Path, link: Link) -> "subprocess.Popen[bytes]":
    options = {"port": 0, "unixsocket": socket, "dir": folder, "appendonly": "yes", "save": "", "logfile": "redis.log"}
    command = [program, *(str(part) for name, value in options.items() for part in (f"--{name}", value))]
    # In a session of its own, so that Ctrl-C reaches the bot first.
    server = await asyncio.to_thread(
        subprocess.Popen, command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    )
    while not await _answers(link):
        if server.poll() is not None:
            raise WrongStore(f"{program} did not start. Read {folder / 'redis.log'}, or set REDIS_URL.")
        await asyncio.sleep(0.02)
    return server
