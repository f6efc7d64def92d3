"""What a flow file refers to: other files, Python functions and the environment."""

import copy
import inspect
import os
import re
import traceback
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from flows import limits, values
from flows.config.errors import Fault, Faults, Mistake, read_text
from flows.config.modules import Folder
from flows.text import nearest
from flows.threads import Threads

OwnToken = Callable[[str], Awaitable[str]]  # The bot's token for a resource.

_NAMES_A_SECRET = re.compile(r"key|secret|token|pass|pwd|auth|cred|pin|code", re.IGNORECASE)
_VARIABLE = re.compile(r"\$\{([^{}]*)\}")


@dataclass(frozen=True)
class Function:
    call: Callable[..., Any]
    label: str
    threads: Threads = field(default_factory=Threads)

    @cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.call).parameters

    def takes(self, name: str) -> bool:
        parameters = self._parameters
        return name in parameters or any(each.kind == each.VAR_KEYWORD for each in parameters.values())

    async def look_up(self, available: values.Args, timeout: float, most_chars: int) -> Any:
        """Calls it with as many of these values as it takes, and returns plain data. Raises as `Threads.call` does."""
        available = {name: value for name, value in available.items() if self.takes(name)}
        # A copy, or a function that sorts a list would change what is approved and run.
        call = partial(self.call, **copy.deepcopy(available))
        return await self.threads.call(call, timeout, partial(values.plain, room=values.Room(most_chars)))


@dataclass
class References:
    """Shared by a flow and the flows that it hands off to."""

    root: Path
    files: set[Path] = field(default_factory=set)
    own_token: OwnToken | None = None
    environment: dict[str, str] = field(default_factory=dict)
    texts: dict[str, str] = field(default_factory=dict)  # By their labels, as they were read.
    code: dict[str, bytes] = field(default_factory=dict)  # The Python files, likewise.
    _folders: dict[Path, Folder] = field(default_factory=dict)

    def read(self, path: Path, most: int = limits.FLOW_BYTES) -> str:
        self.files.add(path.resolve())
        text = self.texts[self.label(path.resolve())] = read_text(path, most)
        return text

    def label(self, path: Path) -> str:
        """The same wherever the flow is deployed."""
        return Path(os.path.relpath(path, self.root)).as_posix()

    def function(self, folder: Path, reference: str, default_name: str) -> Function:
        file, _, name = reference.partition(":")
        name = name or default_name
        path = (folder / file.replace("\\", "/")).resolve()
        self.files.add(path)
        if path.suffix != ".py" or "." in path.stem or not path.is_file():
            raise Mistake(f"there is no Python file {file} beside the flow. Write file.py or file.py:function.")
        top = Path(os.path.commonpath([self.root, path.parent]))
        if any("." in part for part in path.parent.relative_to(top).parts):
            top = path.parent
        if top not in self._folders:
            self._folders[top] = Folder(top, self.files)
        try:
            module = self._folders[top].load(path)
        except (Exception, SystemExit) as error:
            raise Faults([self._import_fault(path, error)]) from None
        if not hasattr(module, name):
            functions = [key for key, value in vars(module).items() if inspect.isfunction(value)]
            raise Mistake(f'{file} has no function "{name}". {nearest(name, functions)}')
        return Function(_function_in(getattr(module, name), f"{file}:{name}"), f"{self.label(path)}:{name}")

    def _import_fault(self, path: Path, error: BaseException) -> Fault:
        if isinstance(error, SyntaxError):
            return Fault(
                os.path.relpath(error.filename or path),
                error.lineno or 1,
                f"{error.msg}. Correct the Python.",
            )
        own = [frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename) in self.files]
        file, line = (own[-1].filename, own[-1].lineno or 1) if own else (str(path), 1)
        remedy = "Install it beside approval-bot" if isinstance(error, ModuleNotFoundError) else "Correct the Python"
        return Fault(os.path.relpath(file), line, f"{type(error).__name__} on import: {error}. {remedy}.")

    def expand(self, text: str, *at: str) -> str:
        if missing := [name for name in _VARIABLE.findall(text) if not os.environ.get(name)]:
            raise Mistake(f"the environment has no {', '.join(missing)}. Set it there, or in .env.", *at)
        self.environment |= {name: os.environ[name] for name in _VARIABLE.findall(text)}
        return _VARIABLE.sub(lambda found: os.environ[found[1]], text)

    def scrub(self, text: str) -> str:
        """Take what came from the environment out of a server's answer or an error."""
        for name, value in sorted(self.environment.items(), key=lambda item: -len(item[1])):
            is_a_word = re.fullmatch("[A-Za-z][a-z]{1,14}|[A-Z]{2,15}", value) and not _NAMES_A_SECRET.search(name)
            if len(value) >= 6 and not is_a_word:  # Ports, flags and modes would garble ordinary text.
                for spelling in value, values.dumps(value)[1:-1]:
                    text = text.replace(spelling, f"${{{name}}}")
        return text

    def digest(self) -> str:
        """Call it once, when all is loaded."""
        contents = {self.label(path): path.read_bytes() for path in self.files}
        self.code = {name: content for name, content in sorted(contents.items()) if name not in self.texts}
        return values.digest(sorted((name, content.hex()) for name, content in contents.items()), length=12)


def _function_in(found: Any, label: str) -> Callable[..., Any]:
    """Agent frameworks' decorators replace a function with an object that holds it."""
    if not (inspect.isroutine(found) or isinstance(found, partial | type)):
        held = (getattr(found, name, None) for name in ("func", "coroutine", "fn", "function", "__wrapped__"))
        found = next(filter(inspect.isroutine, held), found)
    try:
        inspect.signature(found)
    except (TypeError, ValueError):
        what = "a class" if isinstance(found, type) else f"a {type(found).__name__}"
        raise Mistake(
            f"{label} is {what}, not a function. Name a plain function, without a framework's decorator."
        ) from None
    function: Callable[..., Any] = found
    return function
