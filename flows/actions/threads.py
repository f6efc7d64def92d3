"""Runs users' functions away from the bot's event loop, so that one that blocks delays no click."""

import asyncio
import functools
import inspect
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from typing import Any


class Raised(Exception):
    """The user's function raised. Even `sys.exit()` or a TimeoutError is only that."""

    def __init__(self, error: BaseException) -> None:
        super().__init__(f"{type(error).__name__}: {error}" if str(error) else type(error).__name__)


@functools.cache
def _tools_loop() -> asyncio.AbstractEventLoop:
    """One loop for all async tools, so that they can keep a client between calls."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="async tools", daemon=True).start()
    return loop


async def call_function(function: Callable[..., Any], arguments: dict[str, Any]) -> Any:
    """Raises Raised. Cancelling this cancels an async function; a sync one runs on unwatched."""
    finished: Future[Any] = Future()

    def call() -> None:
        if finished.set_running_or_notify_cancel():
            try:
                finished.set_result(function(**arguments))
            except BaseException as error:
                finished.set_exception(Raised(error))

    # Not a pool: a few hung tools would fill it, and its threads would hold up the exit.
    threading.Thread(target=call, name="tool", daemon=True).start()
    result = await asyncio.wrap_future(finished)
    if not inspect.isawaitable(result):
        return result
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(_awaited(result), _tools_loop()))


async def _awaited(awaitable: Awaitable[Any]) -> Any:
    try:
        return await awaitable
    except BaseException as error:
        raise Raised(error) from None


async def call_with_what_it_takes(function: Callable[..., Any], available: dict[str, Any]) -> Any:
    parameters = inspect.signature(function).parameters
    if not any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
        available = {name: value for name, value in available.items() if name in parameters}
    return await call_function(function, available)
