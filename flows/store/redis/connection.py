"""The connection to Redis. Commands of one moment travel together, and each is resent until it is answered.

Resending is safe: a guard makes a change to a run count once, and any other write costs a spare message at most.
"""

import asyncio
import hashlib
import itertools
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import hiredis
from redis import exceptions
from redis.asyncio import ConnectionPool
from redis.asyncio.connection import AbstractConnection
from redis.crc import key_slot

from flows.store.errors import StoreDown

Command = Sequence[str | int | float]
_ANSWER_SECONDS = 5
_WAITED_ON_SECONDS = 4  # How long one command is resent for while someone waits, however long their work may take.
_waiting: ContextVar[list[bool]] = ContextVar("waiting")  # A list, so that a task which outlives the wait sees its end.
_MOVED = re.compile(r"MovedError|AskError|ClusterDown|MasterDown|ReadOnly|READONLY|UNBLOCKED")
_PASSING = re.compile(r"OutOfMemory|\bOOM\b|TryAgain|MISCONF|NOREPLICAS|\bBUSY\b")


class Script:
    def __init__(self, name: str) -> None:
        self.text = Path(__file__).with_name(name).read_text(encoding="utf-8")
        self.sha = hashlib.sha1(self.text.encode(), usedforsecurity=False).hexdigest()


def pool_for(url: str) -> ConnectionPool:
    """Raises ValueError for a URL that is not one of Redis's."""
    return ConnectionPool.from_url(url.replace("+cluster://", "://", 1), protocol=2, decode_responses=True)


class Connection:
    def __init__(self, pool: ConnectionPool, cluster_key: str = "", patience: float | None = None) -> None:
        """With `cluster_key`, it talks to the primary of that key's slot. Without `patience`, it never gives up."""
        self.trouble = "it does not answer"
        self._pool, self._cluster_key, self._patience = pool, cluster_key, patience
        self._nodes: list[dict[str, Any]] = [{}]
        self._idle: list[AbstractConnection] = []
        self._batch: list[tuple[Command, asyncio.Future[Any]]] = []
        self._sender: asyncio.Task[None] | None = None

    async def call(self, *command: str | int | float) -> Any:
        return await self._resent(lambda: self._batched(command))

    async def blocking(self, seconds: float, *command: str | int | float) -> Any:
        return await self._resent(lambda: self.once(*command, blocks=seconds))

    async def once(self, *command: str | int | float, blocks: float = 0) -> Any:
        """One try, on a connection of its own. Raises StoreDown."""
        return _checked((await self._exchange([command], blocks))[0])

    async def script(self, script: Script, keys: Sequence[str], args: Command, replicas: int = 0) -> Any:
        command = ("EVALSHA", script.sha, len(keys), *keys, *args)
        while True:
            try:
                return await (
                    self._resent(lambda: self._replicated(command, replicas)) if replicas else self.call(*command)
                )
            except exceptions.NoScriptError:
                await self.call("SCRIPT", "LOAD", script.text)

    @asynccontextmanager
    async def within(self, seconds: float) -> AsyncIterator[None]:
        """For work that someone is waiting on. Raises StoreDown when the time is up."""
        token = _waiting.set(waiting := [True])
        try:
            async with asyncio.timeout(seconds):
                yield
        except TimeoutError:
            raise StoreDown(self.trouble) from None
        finally:
            waiting.clear()
            _waiting.reset(token)

    async def _replicated(self, command: Command, replicas: int) -> Any:
        answer, copies = map(_checked, await self._exchange([command, ("WAIT", replicas, 1000)], blocks=1))
        if copies < replicas:
            raise StoreDown(f"only {copies} of {replicas} replicas confirmed a write")
        return answer

    async def _resent(self, attempt: Callable[[], Awaitable[Any]]) -> Any:
        waited, began = 0.0, time.monotonic()
        for tries in itertools.count():
            try:
                return await attempt()
            except StoreDown as error:
                self.trouble = str(error)
                if self._patience is not None and waited >= self._patience:
                    raise
                if _waiting.get(None) and time.monotonic() - began >= _WAITED_ON_SECONDS:
                    raise
            pause = min(0.05 * tries, 0.5)
            waited += pause
            await asyncio.sleep(pause)

    async def _batched(self, command: Command) -> Any:
        answer = asyncio.get_running_loop().create_future()
        self._batch.append((command, answer))
        if not self._sender or self._sender.done():
            self._sender = asyncio.create_task(self._send_batches())
        return _checked(await answer)

    async def _send_batches(self) -> None:
        while batch := [each for each in self._batch if not each[1].done()]:
            self._batch = []
            try:
                answers = await self._exchange([command for command, _ in batch])
            except Exception as error:
                answers = [error] * len(batch)
            for (_, waiter), answer in zip(batch, answers, strict=True):
                if not waiter.done():
                    waiter.set_result(answer)

    async def _exchange(self, commands: Sequence[Command], blocks: float = 0) -> list[Any]:
        connection, reusable = None, False
        try:
            async with asyncio.timeout(_ANSWER_SECONDS + blocks):
                connection = self._idle.pop() if self._idle else await self._connect()
                packed = b"".join(hiredis.pack_command(tuple(command)) for command in commands)  # type: ignore[arg-type]
                await connection.send_packed_command(packed, check_health=False)
                answers = [await _answer(connection) for _ in commands]
            reusable = not any(isinstance(each, Exception) and _MOVED.search(_named(each)) for each in answers)
            return answers
        except (exceptions.RedisError, OSError) as error:
            raise StoreDown(str(error).rstrip(".") or "it does not answer") from None
        finally:
            if connection and reusable:
                self._idle.append(connection)
            elif connection:
                await connection.disconnect(nowait=True)

    async def _connect(self) -> AbstractConnection:
        if not self._cluster_key:
            return self._connection({})
        self._nodes.append(self._nodes.pop(0))  # If this node is the one that died, the next try asks another.
        guide = self._connection(self._nodes[-1])
        try:
            await guide.send_command("CLUSTER", "SLOTS")
            ranges: Any = await guide.read_response()
        finally:
            await guide.disconnect(nowait=True)
        slot = key_slot(self._cluster_key.encode())
        for first, last, primary, *_ in ranges:
            if first <= slot <= last:
                self._nodes = [{}, *(_address(node) for each in ranges for node in each[2:])]
                return self._connection(_address(primary))
        raise exceptions.ConnectionError("no node of the cluster serves this namespace")

    def _connection(self, address: dict[str, Any]) -> AbstractConnection:
        return self._pool.connection_class(**{**self._pool.connection_kwargs, "socket_timeout": None, **address})

    async def close(self) -> None:
        if self._sender:
            self._sender.cancel()
            await asyncio.wait([self._sender])
        while self._idle:
            await self._idle.pop().disconnect()


def _address(node: list[Any]) -> dict[str, Any]:
    return {"host": node[0], "port": node[1]} if node[0] else {"port": node[1]}


async def _answer(connection: AbstractConnection) -> Any:
    try:
        return await connection.read_response()
    except exceptions.ResponseError as error:
        return error


def _named(error: Exception) -> str:
    return f"{type(error).__name__}: {error}"


def _checked(answer: Any) -> Any:
    if not isinstance(answer, Exception):
        return answer
    if isinstance(answer, exceptions.ResponseError) and any(each.search(_named(answer)) for each in (_MOVED, _PASSING)):
        raise StoreDown(_named(answer))
    raise answer


def pairs(flat: list[str]) -> dict[str, str]:
    return dict(zip(flat[::2], flat[1::2], strict=True))
