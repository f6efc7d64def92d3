"""Faults in what a user wrote: each with its file, line, cause and remedy."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

Where = tuple[str | int, ...]


@dataclass(frozen=True, order=True)
class Fault:
    file: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.message}" if self.line else f"{self.file}: {self.message}"


class Faults(Exception):
    """All that is wrong, at once."""

    def __init__(self, faults: Iterable[Fault]) -> None:
        self.faults = sorted(set(faults))
        super().__init__("\n".join(map(str, self.faults)))


class Mistake(Exception):
    """One fault, raised by code that does not know its line. `at` leads on from the part being loaded."""

    def __init__(self, message: str, *at: str | int) -> None:
        super().__init__(message)
        self.at = at


def dotted(where: Where) -> str:
    return "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in where).lstrip(".")


def read_text(path: Path, most: int) -> str:
    """Raises Mistake. A byte order mark and Windows line ends make no difference."""
    try:
        if path.stat().st_size > most:
            raise Mistake(f"{path.name} is larger than {most // 1024:,} KB. Make it smaller.")
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        remedy = 'In Excel, save it as "CSV UTF-8"' if path.suffix == ".csv" else "Save it with the encoding UTF-8"
        raise Mistake(f"{path.name} is not UTF-8 text, from line {line} on. {remedy}.") from None
    except OSError as error:
        raise Mistake(f"cannot read {path}: {error.strerror}. Check the path.") from None
