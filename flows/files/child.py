"""The process that opens one file. It reads a line of JSON and then the file, and writes its answer as MessagePack."""

import os
import resource
import sys
from contextlib import suppress
from decimal import Decimal
from typing import Any

import msgspec

from flows import limits
from flows.files import kinds
from flows.files.answers import Unreadable


def _opened(name: str, content: bytes) -> Any:
    """Each library is imported only for its own kind, because a process starts for every question."""
    kind = kinds.kind_of(name, content)
    if kind == kinds.PDF:
        from flows.files.pdf import Pdf

        return Pdf(content)
    if kind == kinds.PICTURE:
        from flows.files.pictures import Picture

        return Picture(content)
    from flows.files.plain import Plain

    return Plain(kind, content)


def main() -> None:
    os.nice(15)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (limits.FILE_SECONDS, limits.FILE_SECONDS + 1))  # Also if the bot dies.
    with suppress(ValueError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (limits.FILE_MEMORY, limits.FILE_MEMORY))
    name, method, *args = msgspec.json.Decoder(float_hook=Decimal).decode(sys.stdin.buffer.readline())
    try:
        answer = getattr(_opened(name, sys.stdin.buffer.read()), method)(*args)
    except Unreadable as error:
        answer = error.problem
    except MemoryError:
        answer = "bomb"
    except Exception:
        answer = "damaged"
    sys.stdout.buffer.write(msgspec.msgpack.encode(answer))


if __name__ == "__main__":
    main()
