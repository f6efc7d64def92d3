"""Checks a document against the schema, and words what is wrong for the person who wrote it."""

import copy
from collections.abc import Iterator
from typing import Any, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from flows.config.document import Document
from flows.config.errors import Faults, Where, dotted
from flows.config.schema import FlowSpec, Part
from flows.text import nearest, visible

_INDEPENDENT = ("tools", "mcp", "handoffs", "skills", "external")
_EXPECTED = {
    "bool_type": "true or false",
    "int_type": "a whole number",
    "string_type": "text. Put quotes round it",
    "list_type": "a list, like [a, b]",
    "dict_type": "settings, like {key: value}",
    "model_type": "settings, like {key: value}",
}


def validate(document: Document) -> FlowSpec:
    """Returns as much of the flow as can be checked further, so that all faults are found at once."""
    if not isinstance(document.data, dict):
        document.fault((), "this is not a flow. Start with name: and instructions:, or run approval-bot init.")
        raise Faults(document.faults)
    data = copy.deepcopy(document.data)
    for where in list(empty_settings(data, ())):
        document.mistake(where, "it is empty. Give it a value, or remove it.")
        _drop(data, where)
    try:
        return FlowSpec.model_validate(data)
    except ValidationError as error:
        for problem in error.errors():
            where = document.written(problem["loc"])
            report(document, problem, FlowSpec)
            if problem["type"] == "extra_forbidden":
                _drop(data, where)
            elif where and where[0] not in ("reviewers", "human_in_the_loop", "callers"):
                _drop(data, where[:2] if where[0] in _INDEPENDENT else where[:1])
    try:
        return FlowSpec.model_validate(data)
    except ValidationError:
        raise Faults(document.faults) from None


def empty_settings(value: object, where: Where) -> Iterator[Where]:
    """`approval:` with nothing after it must not count as no rule."""
    if isinstance(value, dict):
        for key, item in value.items():
            if item is None:
                yield (*where, key)
            elif key not in ("parameters", "model_options"):
                yield from empty_settings(item, (*where, key))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from empty_settings(item, (*where, index))


def _drop(data: Any, where: Where) -> None:
    try:
        for part in where[:-1]:
            data = data[part]
        del data[where[-1]]
    except KeyError:
        pass  # It went with an earlier fault.


def report(document: Document, problem: ErrorDetails, root: type[Part], at: Where = ()) -> None:
    """`root` is what was validated, and `at` is where that stands in the document."""
    kind, location = problem["type"], (*at, *problem["loc"])
    where = document.written(location)
    if kind == "extra_forbidden":
        key = str(location[-1])
        remedy = nearest(key, _part_at(root, location[:-1]).model_fields)
        document.fault(where, f'{dotted(where[:-1]) or "the flow"} has no setting "{visible(key)}". {remedy}')
    elif kind == "missing":
        document.mistake(location[:-1], f'"{location[-1]}" is missing. Add it.')
    elif kind == "value_error":
        document.mistake(where, visible(str(problem["ctx"]["error"])))
    elif kind == "literal_error":
        document.mistake(where, f'"{problem["input"]}" is not allowed here. Use {problem["ctx"]["expected"]}.')
    elif kind in _EXPECTED:
        document.mistake(where, f"this must be {_EXPECTED[kind]}.")
    else:
        document.mistake(where, f"{problem['msg']}.")


def _part_at(part: type[Part], location: Where) -> type[Part]:
    is_key = False
    for step in location:
        if is_key or isinstance(step, int):
            is_key = False
            continue
        annotation = part.model_fields[step].annotation
        is_key = getattr(annotation, "__origin__", None) is dict
        part = next(_parts_in(annotation))
    return part


def _parts_in(annotation: object) -> Iterator[type[Part]]:
    if isinstance(annotation, type) and issubclass(annotation, Part):
        yield annotation
    for inner in get_args(annotation):
        yield from _parts_in(inner)
