"""Arguments that are described by a JSON Schema, not by type hints."""

import copy
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

from flows import values
from flows.actions.base import BadCall, Performer, Schema
from flows.spec.faults import Mistake, dotted


def texts(**described: str) -> Schema:
    """The schema of arguments that are all required text."""
    properties = {name: {"type": "string", "minLength": 1, "description": text} for name, text in described.items()}
    return {"type": "object", "properties": properties, "required": list(described)}


class Parameters:
    """An object schema that takes no other keys, unless it says so."""

    def __init__(self, schema: Schema | None) -> None:
        from jsonschema import Draft202012Validator, FormatChecker, SchemaError, validators
        from referencing import Registry

        self.schema: Schema = {
            "type": "object",
            "properties": {},
            "additionalProperties": False,
            **(schema or {}),
        }
        kind = validators.validator_for(self.schema, default=Draft202012Validator)
        try:
            kind.check_schema(self.schema)
        except SchemaError as error:
            raise Mistake(f"this is not a JSON Schema: {error.message}.", "parameters", *error.path) from None
        if self.schema["type"] != "object":
            raise Mistake("the arguments must be an object. Write type: object.", "parameters", "type")
        # An empty registry, so that a $ref never fetches anything.
        self._validator = kind(values.plain(self.schema), registry=Registry(), format_checker=FormatChecker())

    def validate(self, args: values.Args) -> values.Args:
        filled: values.Args = _completed(args, self.schema, self.schema)
        try:
            problems = dict(problem for error in self._validator.iter_errors(filled) for problem in _worded(error))
        except Exception as error:
            raise BadCall(f"Its schema cannot be applied: {type(error).__name__}") from None
        if problems:
            raise BadCall("; ".join(f"{field}: {cause}" for field, cause in problems.items()), tuple(problems))
        return filled


def dereferenced(schema: Any, root: Schema) -> Schema:
    """Follow a local $ref, and look through `X or null`."""
    if not isinstance(schema, dict):
        return {}
    if str(schema.get("$ref", "")).startswith("#/"):
        found: Any = root
        for step in schema["$ref"][2:].split("/"):
            found = found.get(step, {}) if isinstance(found, dict) else {}
        return {**(found if isinstance(found, dict) else {}), **schema}
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    return {**dereferenced(options[0], root), **schema} if len(options) == 1 else schema


def types_of(schema: Schema) -> list[str]:
    declared = schema.get("type", [])
    return [declared] if isinstance(declared, str) else declared


def argument_types(root: Schema) -> dict[str, list[str]]:
    return {name: types_of(dereferenced(schema, root)) for name, schema in root.get("properties", {}).items()}


def _completed(value: Any, schema: Any, root: Schema) -> Any:
    """Fill in defaults, and read "80" as 80 where only a number fits."""
    schema = dereferenced(schema, root)
    kinds = types_of(schema)
    if isinstance(value, dict):
        properties = schema.get("properties", {})
        defaults = {k: v["default"] for k, v in properties.items() if isinstance(v, dict) and "default" in v}
        given = {**values.plain(copy.deepcopy(defaults)), **value}
        order = [
            *(key for key in properties if key in given),
            *(key for key in given if key not in properties),
        ]
        return {key: _completed(given[key], properties.get(key), root) for key in order}
    if isinstance(value, list):
        return [_completed(item, schema.get("items"), root) for item in value]
    if isinstance(value, str) and "string" not in kinds and {"number", "integer"} & {*kinds}:
        try:
            number = values.parse(value)
        except ValueError:
            return value
        value = number if type(number) in (int, Decimal) else value
    if isinstance(value, Decimal) and "integer" in kinds and value == value.to_integral_value():
        return int(value)
    return value


def _worded(error: Any) -> Iterator[tuple[str, str]]:
    """jsonschema's own messages repeat the value, which may be sensitive."""
    path = tuple(error.absolute_path)
    if error.validator == "required":
        for name in error.validator_value:
            if name not in error.instance:
                yield dotted((*path, name)), "it is required"
    elif error.validator == "additionalProperties":
        for name in error.instance.keys() - error.schema.get("properties", {}).keys():
            yield dotted((*path, name)), "there is no such argument"
    else:
        yield (
            dotted(path) or "arguments",
            f"it must meet {error.validator}: {values.dumps(error.validator_value)}",
        )


class SchemaPerformer(Performer):
    parameters: Parameters

    async def validate(self, args: values.Args) -> values.Args:
        return self.parameters.validate(args)
