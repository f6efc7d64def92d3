"""Runs users' functions away from the bot's event loop, so that one that blocks delays no click and no other tool."""

import asyncio
import functools
import inspect
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from typing import Any

from flows import limits

_BLOCKED_AFTER = 0.5  # Seconds that the shared loop may take to respond, before a call goes to a spare one.


class Raised(Exception):
    """The user's function raised. Even `sys.exit()` or a TimeoutError is only that."""

    def __init__(self, error: BaseException) -> None:
        self.error, self.message = error, str(error)
        super().__init__(f"{type(error).__name__}: {self.message}" if self.message else type(error).__name__)


class NotStarted(Exception):
    """The time ran out before the function was called, and now it never will be."""


class TimedOut(TimeoutError):
    def __init__(self, runs_on: Future[Any] | None) -> None:
        self.runs_on = runs_on  # The result of a sync function, which cannot be stopped.


class Threads:
    """The threads of one function. Each function has its own, so one that hangs uses up nobody else's."""

    def __init__(self) -> None:
        self._free = asyncio.Semaphore(limits.THREADS_FOR_A_FUNCTION)

    @functools.cached_property
    def spare_loop(self) -> asyncio.AbstractEventLoop:
        return _new_loop()

    async def call(
        self, function: Callable[[], Any], timeout: float | None, read: Callable[[Any], Any] = lambda result: result
    ) -> Any:
        """`read` gets the result, on the same thread. Raises Raised, NotStarted or TimedOut.

        After the timeout an async function is cancelled. A sync one cannot be, and runs on unwatched.
        """
        call, loop = _Call(function, self), asyncio.get_running_loop()
        finished: Future[Any] = Future()
        finished.set_running_or_notify_cancel()

        def work() -> None:
            try:
                finished.set_result(read(call.run()))
            except BaseException as error:
                finished.set_exception(error if isinstance(error, Raised) else Raised(error))
            with suppress(RuntimeError):  # The bot has stopped.
                loop.call_soon_threadsafe(self._free.release)

        try:
            async with asyncio.timeout(timeout):
                await self._free.acquire()
                # Not a pool, whose threads would hold up the exit.
                threading.Thread(target=work, name="tool", daemon=True).start()
                return await asyncio.wrap_future(finished)
        except TimeoutError:
            if call.withdraw():
                raise NotStarted from None
            raise TimedOut(None if call.is_async else finished) from None
        finally:
            call.withdraw()


class _Call:
    def __init__(self, function: Callable[[], Any], threads: Threads) -> None:
        self._function, self._threads = function, threads
        self._start: Future[None] = Future()  # Either starts or is cancelled, never both.
        self._task: Future[Any] | None = None

    @property
    def is_async(self) -> bool:
        return self._task is not None

    def withdraw(self) -> bool:
        """Whether it has not started."""
        unstarted = self._start.cancel()
        if self._task:
            self._task.cancel()
        return unstarted

    def run(self) -> Any:
        if inspect.iscoroutinefunction(self._function):
            loop = self._responsive_loop()
            result = self._on(loop, self._begin)
        elif inspect.isawaitable(result := self._begin()):
            result = self._on(loop := self._responsive_loop(), lambda: result)
        else:
            loop = None
        return self._items(loop or self._responsive_loop(), result) if isinstance(result, AsyncIterator) else result

    def _begin(self) -> Any:
        if not self._start.set_running_or_notify_cancel():
            raise NotStarted
        return self._function()

    def _responsive_loop(self) -> asyncio.AbstractEventLoop:
        responds = threading.Event()
        _shared_loop().call_soon_threadsafe(responds.set)
        return _shared_loop() if responds.wait(_BLOCKED_AFTER) else self._threads.spare_loop

    def _on(self, loop: asyncio.AbstractEventLoop, start: Callable[[], Awaitable[Any]]) -> Any:
        async def contained() -> Any:
            try:
                return await start()
            except BaseException as error:
                raise Raised(error) from None

        self._task = asyncio.run_coroutine_threadsafe(contained(), loop)
        return self._task.result()

    def _items(self, loop: asyncio.AbstractEventLoop, items: AsyncIterator[Any]) -> Iterator[Any]:
        end = object()
        while (item := self._on(loop, lambda: anext(items, end))) is not end:
            yield item


def _new_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()

    def keep_running() -> None:
        while not loop.is_closed():
            with suppress(SystemExit, KeyboardInterrupt):  # asyncio lets these out of any task, and stops its loop.
                loop.run_forever()

    threading.Thread(target=keep_running, name="async tools", daemon=True).start()
    return loop


_LOOP_LOCK = threading.Lock()
_one_loop = functools.cache(_new_loop)


def _shared_loop() -> asyncio.AbstractEventLoop:
    """One loop for all async tools, so that they can share a client."""
    with _LOOP_LOCK:
        return _one_loop()
