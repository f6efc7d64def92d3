"""Opens files in a child process, with limits on time and memory, so that no file can stall or crash the bot."""

import asyncio
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import msgspec

from flows import limits, values
from flows.files.answers import Drawing, Finding, Problem, Reading, Unreadable

T = TypeVar("T")
# People who look at pages have processes of their own, so that they hold up no run.
_FOR_RUNS, _FOR_VIEWERS = ThreadPoolExecutor(4, "files"), ThreadPoolExecutor(2, "pages")


async def read(name: str, content: bytes) -> Reading:
    """Each of these raises Unreadable."""
    return await _ask(_FOR_RUNS, Reading, content, [name, "read"])


async def find(name: str, content: bytes, wanted: Sequence[object]) -> Finding:
    return await _ask(_FOR_RUNS, Finding, content, [name, "find", wanted])


async def draw(name: str, content: bytes, page: int, marked: Sequence[object]) -> Drawing:
    return await _ask(_FOR_VIEWERS, Drawing, content, [name, "draw", page, marked])


async def _ask(pool: ThreadPoolExecutor, kind: type[T], content: bytes, question: list[object]) -> T:
    output = await asyncio.get_running_loop().run_in_executor(pool, _run, values.dumps(question), content)
    either: Any = kind | Problem
    answer: T | Problem = msgspec.msgpack.decode(output, type=either)
    if not isinstance(answer, kind):
        raise Unreadable(msgspec.convert(answer, Problem))
    return answer


def _run(question: str, content: bytes) -> bytes:
    try:
        done = subprocess.run(
            [sys.executable, "-P", "-m", "flows.files.child"],
            input=b"%s\n%s" % (question.encode(), content),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={"PYTHONPATH": os.pathsep.join(sys.path)},  # None of the bot's secrets.
            timeout=4 * limits.FILE_SECONDS,  # Its own limit counts only the time that it has a core.
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise Unreadable("too_slow") from None
    if done.returncode:  # PDFium aborts when it runs out of memory.
        raise Unreadable("too_slow" if done.returncode == -signal.SIGXCPU else "bomb")
    return done.stdout
