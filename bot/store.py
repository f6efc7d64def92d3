"""Opens the store: the one at REDIS_URL, a local Redis that keeps its files here, or one in memory."""

import re
import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import quote

from redis.exceptions import ResponseError

from bot.dev.local_redis import HOME, local_folder, local_store, redis_program
from bot.settings import Settings
from flows.audit.chain import Keys
from flows.config.errors import Faults
from flows.engine.audit.audit_log import AuditLog
from flows.engine.queries.queries import Queries
from flows.store.errors import StoreDown, WrongStore
from flows.store.store import Store, connected


@dataclass(frozen=True)
class Opened:
    store: Store
    set_keys: list[str]
    about: str
    archive_url: str = ""
    files_url: str = ""

    @contextmanager
    def audit(self) -> Iterator[AuditLog]:
        if not self.archive_url:
            yield AuditLog(self.store, None)
            return
        from flows.audit.archive import Archive  # SQLAlchemy is slow to import.

        with closing(Archive(self.archive_url)) as archive:
            yield AuditLog(self.store, archive)

    async def keys(self) -> Keys:
        """Without an audit key, `dev` keeps one of its own in the store. That proves nothing, and needs no set-up."""
        if self.set_keys:
            return Keys(self.set_keys)
        if "served" in await self.store.meta():
            raise WrongStore("APPROVAL_BOT_AUDIT_KEY is not set. Set the key that serve runs with.")
        return Keys([await self.store.own_key("dev_key")])


@asynccontextmanager
async def open_store(settings: Settings, flow_name: str, patience: float | None = None) -> AsyncIterator[Opened]:
    """Raises Faults or WrongStore. `flow_name` names the local store."""
    files_url = settings.files_url or _files_in(local_folder(flow_name))
    if settings.redis_url:
        async with connected(settings.redis_url, settings.namespace, settings.redis_replicas, patience) as store:
            try:
                await store.meta()
            except (StoreDown, ResponseError) as error:
                raise Faults([settings.fault("REDIS_URL", _unreachable(str(error)))]) from None
            yield Opened(store, settings.audit_keys, "the Redis at REDIS_URL", settings.archive_url, files_url)
    elif program := redis_program():
        folder = local_folder(flow_name)
        async with local_store(program, folder, settings.namespace, patience) as store:
            yield Opened(store, [], f"{Path(program).name}, with its files in {folder}", _sqlite_in(folder), files_url)
    else:
        async with open_in_memory() as opened:
            with tempfile.TemporaryDirectory() as temporary:
                files_url = settings.files_url or _files_in(Path(temporary))
                yield replace(opened, archive_url=_sqlite_in(Path(temporary)), files_url=files_url)


async def waiting_elsewhere(settings: Settings, flow_name: str) -> dict[str, int]:
    """How many requests wait in each other local store. A store goes by its flow's name, which may have changed."""
    found, program = {}, redis_program()
    if program and not settings.redis_url:
        for folder in sorted(path.parent for path in HOME.glob("*/users.lock")):
            with suppress(StoreDown, WrongStore):
                if folder != local_folder(flow_name):
                    async with local_store(program, folder, settings.namespace, patience=1) as store:
                        found[folder.name] = (await Queries(store).backlog()).requests
    return {name: count for name, count in found.items() if count}


def _files_in(folder: Path) -> str:
    return (folder.resolve() / "files").as_uri()


def _sqlite_in(folder: Path) -> str:
    return f"sqlite:///{quote(str(folder.resolve() / 'archive.sqlite'))}"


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

    async with connected(FakeAsyncRedis(protocol=2, decode_responses=True).connection_pool, "approvals") as store:
        about = "in memory, so nothing is kept when the bot stops. Install redis-server to keep paused runs"
        yield Opened(store, [], about)
