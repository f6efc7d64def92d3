"""One namespace in Redis."""

import secrets
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import TypeVar

from pydantic import ValidationError
from redis.asyncio import ConnectionPool
from redis.exceptions import ResponseError

from flows import values
from flows.audit.entries import Entry
from flows.core.model.records import FORMAT, Record
from flows.store.errors import StoreDown, WrongStore
from flows.store.redis.connection import Connection, Script, pairs, pool_for
from flows.store.runs.recent import RecentRuns

R = TypeVar("R", bound=Record)
_PACE = Script("pace.lua")


def check_url(url: str) -> None:
    """Raises ValueError or TypeError."""
    pool = pool_for(url)
    pool.connection_class(**pool.connection_kwargs)


@asynccontextmanager
async def connected(
    to: str | ConnectionPool, namespace: str, replicas: int = 0, patience: float | None = None
) -> AsyncIterator["Store"]:
    """Without `patience`, a command is resent for as long as Redis is away."""
    cluster_key = f"{{{namespace}}}" if isinstance(to, str) and "+cluster://" in to else ""
    redis = Connection(pool_for(to) if isinstance(to, str) else to, cluster_key, patience)
    try:
        yield Store(redis, namespace, replicas)
    finally:
        await redis.close()


def check_format(number: int) -> None:
    if number > FORMAT:
        raise WrongStore(
            f"The store was written in format {number}, and this release reads up to format {FORMAT}."
            " Upgrade teams-approval-bot, or restore the backup from before the upgrade."
        )


def read_record(kind: type[R], text: str) -> R:
    """Raises WrongStore for a record that a later release wrote."""
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "extra_forbidden":
                raise WrongStore(
                    f'A stored {kind.__name__} has the field "{problem["loc"][-1]}", which this release does not know.'
                    " Upgrade teams-approval-bot."
                ) from None
        raise


class Store:
    def __init__(self, redis: Connection, namespace: str, replicas: int = 0) -> None:
        self.redis, self.replicas = redis, replicas
        self.on_record: Callable[[Entry], None] = lambda entry: None
        self.recent_runs = RecentRuns()
        self.marks: tuple[str | int, ...] = ()  # What `claim` wrote. A Redis that comes back empty needs it again.
        self._prefix = f"{{{namespace}}}:"

    def key(self, *parts: str) -> str:
        return self._prefix + ":".join(parts)

    def within(self, seconds: float) -> AbstractAsyncContextManager[None]:
        """For work that someone is waiting on. Raises StoreDown when the time is up."""
        return self.redis.within(seconds)

    async def ping(self) -> None:
        await self.redis.call("EXISTS", self.key("meta"))

    async def takes_writes(self) -> bool:
        """A Redis that is full, or cannot write to its disk, still answers reads."""
        with suppress(StoreDown):
            return bool(await self.redis.once("SET", self.key("probe"), 1, "PX", 1000))
        return False

    async def answers_now(self) -> bool:
        with suppress(StoreDown):
            return bool(await self.redis.once("PING"))
        return False

    async def shut_down(self) -> None:
        with suppress(StoreDown):  # It closes the connection in place of an answer.
            await self.redis.once("SHUTDOWN")

    async def server_info(self) -> dict[str, str]:
        text = await self.redis.call("INFO")
        info = dict(line.split(":", 1) for line in text.splitlines() if ":" in line)
        with suppress(ResponseError, IndexError):  # Managed services turn CONFIG off.
            info["appendfsync"] = (await self.redis.call("CONFIG", "GET", "appendfsync"))[1]
        return info

    async def own_key(self, name: str) -> str:
        """A random key that is made on first use, and kept in the store."""
        while not (key := await self.redis.call("HGET", self.key("meta"), name)):
            await self.redis.call("HSETNX", self.key("meta"), name, secrets.token_hex(32))
        return str(key)

    async def meta(self) -> dict[str, str]:
        """Raises StoreDown or WrongStore, at once."""
        meta = pairs(await self.redis.once("HGETALL", self.key("meta")))
        check_format(int(meta.get("format", FORMAT)))
        return meta

    async def claim(self, serving: bool) -> None:
        """Mark the store as this format's and, for `serve`, as closed to the unauthenticated `dev`."""
        meta = await self.meta()
        if "served" in meta and not serving:
            raise WrongStore(
                "serve has used this store, and dev would let anyone decide its requests."
                " Set APPROVAL_BOT_NAMESPACE=dev for dev, or take REDIS_URL out of .env and the environment."
            )
        if meta and "served" not in meta and serving and (left := await self.redis.once("ZCARD", self.key("open"))):
            raise WrongStore(
                f"dev left runs open in this store ({left}), and anyone could have approved them."
                " Set another APPROVAL_BOT_NAMESPACE, or withdraw them with approval-bot runs cancel."
            )
        self.marks = ("format", FORMAT, *(("served", 1) if serving else ()))
        await self.redis.once("HSET", self.key("meta"), *self.marks)

    async def pace(self, event: str, windows: Mapping[str, Sequence[tuple[int, float]]]) -> float:
        """Count an event against each name's (most, seconds) windows, or say how long to wait first."""
        limits = [values.dumps([(most, round(seconds * 1000)) for most, seconds in each]) for each in windows.values()]
        wait: int = await self.redis.script(_PACE, [self.key("pace", name) for name in windows], [event, *limits])
        return wait / 1000
