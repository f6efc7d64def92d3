"""Arguments that are files: an agent writes their names, rules see their descriptions, and a tool gets their bytes."""

import asyncio
import re
import shutil
import tempfile
import time
import types
import typing
import unicodedata
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

from flows import limits, values
from flows.actions.errors import BadCall, Unavailable
from flows.actions.schemas import Schema, declared_properties, dereferenced, types_of
from flows.core.model import files
from flows.core.model.run import Run
from flows.text import listed
from flows.threads import TimedOut

Form = Literal["path", "bytes"]
HINT = "The name of an attached file."
_FIELDS = {"name": "string", "type": "string", "size": "integer", "pages": "integer", "sha256": "string"}
_DESCRIBED = {"type": "object", "properties": {name: {"type": kind} for name, kind in _FIELDS.items()}}
_FOLDER = "approval-bot-files-"
_LEFT_OVER_AFTER = 86400


def as_names(hint: Any) -> tuple[Any, Form] | None:
    """A type hint with `str` in place of Path or bytes, and which of those it was. None for any other hint."""
    origin, parts = typing.get_origin(hint), typing.get_args(hint)
    if hint in (Path, bytes):
        return str, "path" if hint is Path else "bytes"
    if origin in (typing.Union, types.UnionType) and len(parts) == 2 and type(None) in parts:
        inner = as_names(parts[parts[0] is type(None)])
        return inner and (inner[0] | None, inner[1])
    if origin is Annotated and (inner := as_names(parts[0])):
        return Annotated[inner[0], *parts[1:]], inner[1]
    inner = as_names(parts[0]) if origin is list and parts else None
    return (list[str], inner[1]) if inner and inner[0] is str else None


def as_rules_see(schema: Schema, names: Collection[str]) -> Schema:
    properties = declared_properties(schema)
    for name in names:
        is_a_list = "array" in types_of(dereferenced(properties[name], schema))
        properties[name] = {"type": "array", "items": _DESCRIBED} if is_a_list else _DESCRIBED
    return {**schema, "properties": properties} if names else schema


def described(args: values.Args, names: Collection[str], run: Run) -> values.Args:
    """Each file's name becomes its description, which has its digest. Raises BadCall."""
    known = {file.name: file for file in reversed(run.files)}

    def one(name: str, value: Any) -> Any:
        if value is None:
            return None
        if file := known.get(unicodedata.normalize("NFC", value)):
            return file.described
        remedy = f"Use {listed(known, 'or')}" if known else "The user must first send it to the bot, in a private chat"
        raise BadCall(f"{name}: no file of that name has been sent. {remedy}", (name,))

    if len([*values.leaves([args.get(name) or [] for name in names])]) > limits.FILES_IN_A_MESSAGE:
        raise BadCall(f"A call can take up to {limits.FILES_IN_A_MESSAGE} files")
    return args | {name: values.map_leaves(args[name], partial(one, name)) for name in names if name in args}


@asynccontextmanager
async def opened(
    args: values.Args, forms: Mapping[str, Form], contents: Mapping[str, bytes]
) -> AsyncIterator[values.Args]:
    """Those arguments as a Python function takes them. A path lasts until the function ends. Raises Unavailable."""
    folders: list[str] = []

    def one(file: Any, form: Form) -> Any:
        if not files.listed(file) or isinstance(file, list):
            return [one(each, form) for each in file] if isinstance(file, list) else file
        if form == "bytes":
            return contents[file["sha256"]]
        folders.append(tempfile.mkdtemp(prefix=_FOLDER))
        path = Path(folders[-1], re.sub(r"[^\w .()-]|\A[ .-]", "_", file["name"][-60:]))
        path.write_bytes(contents[file["sha256"]])
        return path

    def remove(*_: object) -> None:
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)

    def all_of_them() -> values.Args:
        try:
            return {name: one(args.get(name), form) for name, form in forms.items()}
        except OSError as error:
            raise Unavailable(f"its files could not be written to disk ({error.strerror})") from None

    runs_on = None
    try:
        yield await asyncio.to_thread(all_of_them) if forms else {}
    except TimedOut as error:
        runs_on = error.runs_on
        raise
    finally:
        runs_on.add_done_callback(remove) if runs_on else remove()


def remove_leftovers() -> None:
    """What a crash in the middle of a tool has left on this machine."""
    for folder in Path(tempfile.gettempdir()).glob(f"{_FOLDER}*"):
        with suppress(OSError):
            if folder.stat().st_mtime < time.time() - _LEFT_OVER_AFTER:
                shutil.rmtree(folder)
