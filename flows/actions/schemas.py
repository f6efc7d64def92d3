"""Arguments that are described by a JSON Schema, not by type hints."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime, time
from decimal import Decimal
from functools import partial
from typing import Any

import regex

from flows import values
from flows.actions.errors import BadCall
from flows.config.errors import Mistake, dotted

Schema = dict[str, Any]
_PATTERN_SECONDS = 0.1


def texts(**described: str) -> Schema:
    """The schema of arguments that are all required text."""
    properties = {name: {"type": "string", "minLength": 1, "description": text} for name, text in described.items()}
    return {"type": "object", "properties": properties, "required": list(described)}


class Parameters:
    """An object schema that takes no keys but those that it declares, unless it says so."""

    def __init__(self, schema: Schema | None, foreign: bool = False) -> None:
        """A `foreign` schema is a server's own. It may declare nothing, or have patterns that only it can read."""
        from jsonschema import Draft7Validator, Draft202012Validator, FormatChecker, SchemaError, validators
        from referencing import Registry

        given = schema or {}
        older = Draft7Validator if foreign and _has_tuples(given) else Draft202012Validator
        kind: Any = validators.validator_for(given, default=older)
        patterns = FormatChecker(())
        if not foreign:
            patterns.checks("regex", regex.error)(lambda text: not isinstance(text, str) or bool(regex.compile(text)))
        try:
            kind.check_schema(given, format_checker=patterns)
        except SchemaError as error:
            raise Mistake(f"this is not a JSON Schema: {error.message}.", "parameters", *error.path) from None
        if given.get("type", "object") != "object":
            raise Mistake("the arguments must be an object. Write type: object.", "parameters", "type")
        self.schema: Schema = {"type": "object", "properties": {}, **given}
        declared = declared_properties(given)
        if "additionalProperties" not in given and (declared or "properties" in given or not foreign):
            self.schema |= {"additionalProperties": False}
            self.schema["properties"] = {**{name: {} for name in declared}, **self.schema["properties"]}
        checked, formats = _checkable(self.schema), FormatChecker()
        for name, read in ("date-time", datetime.fromisoformat), ("time", time.fromisoformat):
            formats.checks(name, ValueError)(partial(_is_a_time, read))  # jsonschema checks neither by itself.
        # An empty registry, so that a $ref never fetches anything.
        self._validator = validators.extend(kind, {"pattern": _pattern})(  # type: ignore[no-untyped-call]
            checked, registry=Registry(), format_checker=None if foreign else formats
        )

    def validate(self, args: values.Args) -> values.Args:
        try:
            filled: values.Args = self._completed(args, {**self.schema, "properties": declared_properties(self.schema)})
            problems = dict(problem for error in self._validator.iter_errors(filled) for problem in _worded(error))
        except Exception as error:
            raise BadCall(f"Its schema cannot be applied: {type(error).__name__}") from None
        if problems:
            raise BadCall("; ".join(f"{field}: {cause}" for field, cause in problems.items()), tuple(problems))
        return filled

    def _takes(self, schema: Any, value: object) -> bool:
        return bool(self._validator.evolve(schema=_checkable(schema)).is_valid(value))

    def _completed(self, value: Any, schema: Any) -> Any:
        """Fill in defaults, read "80" as 80 where only a number fits, and read null as "not given" where it must."""
        schema = dereferenced(schema, self.schema)
        if isinstance(value, list):
            return [self._completed(item, schema.get("items")) for item in value]
        if not isinstance(value, dict):
            return _as_number(value, types_of(schema))
        found = {}
        properties, required = schema.get("properties", {}), schema.get("required", ())
        for name, own in properties.items():
            if name in value and (value[name] is not None or name in required or self._takes(own, None)):
                found[name] = self._completed(value[name], own)
            elif isinstance(own, dict) and "default" in own:
                default = self._completed(values.plain(own["default"]), own)
                if self._takes(own, default):  # Servers write `default: null` on a type that is not nullable.
                    found[name] = default
        return found | {name: item for name, item in value.items() if name not in properties}


def _is_a_time(read: Callable[[str], object], value: object) -> bool:
    return not isinstance(value, str) or (":" in value and read(value.upper()) is not None)


def python_can_read(pattern: object) -> bool:
    with suppress(re.error, TypeError), warnings.catch_warnings(action="ignore"):
        return bool(re.compile(pattern))  # type: ignore[call-overload]
    return False


def _checkable(schema: Any) -> Any:
    """With exact numbers, and without the patterns for keys that jsonschema cannot read."""
    if isinstance(schema, list):
        return [_checkable(each) for each in schema]
    if not isinstance(schema, dict):
        return Decimal(repr(schema)) if isinstance(schema, float) else schema
    unreadable = not all(map(python_can_read, schema.get("patternProperties", ())))
    left_out = ("$schema", "patternProperties", "additionalProperties") if unreadable else ("$schema",)
    return {key: _checkable(value) for key, value in schema.items() if key not in left_out}


def _has_tuples(schema: object) -> bool:
    """`items` is a list only in drafts before 2020, which servers use without saying so."""
    if isinstance(schema, dict):
        return isinstance(schema.get("items"), list) or any(map(_has_tuples, schema.values()))
    return isinstance(schema, list) and any(map(_has_tuples, schema))


def _pattern(validator: Any, pattern: str, instance: object, schema: Schema) -> Iterator[Exception]:
    """`regex` reads most of ECMAScript's patterns too, and can give up. A server checks the rest itself."""
    from jsonschema import ValidationError

    with suppress(regex.error):
        if isinstance(instance, str) and not regex.search(pattern, instance, timeout=_PATTERN_SECONDS):
            yield ValidationError("it does not match")


def declared_properties(root: Schema) -> dict[str, Any]:
    """Also those that only a branch declares. These lose their default, which holds only in that branch."""
    schema = dereferenced(root, root)
    found: dict[str, list[Schema]] = {}
    for branch in _branches(schema, root, depth=4):
        for name, own in branch.get("properties", {}).items():
            option = {key: value for key, value in own.items() if key != "default"} if isinstance(own, dict) else {}
            if option not in found.setdefault(name, []):
                found[name].append(option)
    merged = {name: options[0] if len(options) == 1 else {"anyOf": options} for name, options in found.items()}
    return merged | {name: own for name, own in schema.get("properties", {}).items() if own or name not in merged}


def _branches(schema: Schema, root: Schema, depth: int) -> Iterator[Schema]:
    listed = [each for key in ("allOf", "anyOf", "oneOf") for each in schema.get(key, ())]
    for branch in [*listed, schema.get("then"), schema.get("else")] if depth else ():
        if found := dereferenced(branch, root):
            yield from (found, *_branches(found, root, depth - 1))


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
    return {name: types_of(dereferenced(schema, root)) for name, schema in declared_properties(root).items()}


def _as_number(value: Any, kinds: list[str]) -> Any:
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
