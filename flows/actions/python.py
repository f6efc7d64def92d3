"""A plain Python function as a tool. Its type hints and docstring make the schema."""

import asyncio
import dataclasses
import inspect
import itertools
import typing
from concurrent.futures import Future
from decimal import Decimal
from functools import partial
from types import SimpleNamespace
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.fields import FieldInfo
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from flows import values
from flows.actions import file_args
from flows.actions.base import BadCall, Context, NoAnswer, Offer, Performer, Place, Schema, Unavailable
from flows.actions.lost_answers import lost_an_answer
from flows.actions.results import ResultWriter, failed
from flows.actions.schemas import dereferenced
from flows.config.errors import Mistake, dotted
from flows.config.references import Function
from flows.config.schema import ToolSpec
from flows.core.model.files import by_name
from flows.core.model.reasons import Reason
from flows.core.model.run import Outcome
from flows.text import nearest
from flows.threads import NotStarted, Raised, Threads, TimedOut

_INJECTED = [field.name for field in dataclasses.fields(Context)][:4]
_CONFIG = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False, validate_default=True)


class _PlainSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def decimal_schema(self, schema: core_schema.DecimalSchema) -> JsonSchemaValue:
        """A number to the model, too: its digits are read exactly."""
        number: JsonSchemaValue = super().decimal_schema(schema)["anyOf"][0]
        return number


class PythonTool(Performer):
    kind, section, selector = "python", "tools", "python"
    can_take_turns = is_a_tool = True

    def __init__(self, key: str, spec: ToolSpec, place: Place) -> None:
        super().__init__(key, spec, place)
        if spec.parameters is not None:
            raise Mistake("a Python tool takes its parameters from its type hints. Remove this.", "parameters")
        function = place.references.function(place.folder, spec.python or "", key)
        self._function, self._threads = function.call, Threads()
        self.target = function.label
        parameters = inspect.signature(function.call).parameters
        self._injected = [name for name in _INJECTED if name in parameters]
        self._names = [name for name in parameters if name not in _INJECTED]
        self.takes_facts = "approved_facts" in parameters
        if inspect.isgeneratorfunction(function.call) or inspect.isasyncgenfunction(function.call):
            raise Mistake(f"{function.label} yields, so calling it would do nothing. Have it return.", "python")
        try:
            hints = _hints(function, [parameters[name] for name in self._names])
            self.file_args = {name: _as_a_file(name, hints) for name in spec.files or ()}
            self._model = _model(function, [parameters[name] for name in self._names], hints)
            schema = self._model.model_json_schema(schema_generator=_PlainSchema)
        except Mistake:
            raise
        except Exception as error:
            cause = str(error).split("\n")[0].split(". ")[0]
            raise Mistake(
                f"the type hints of {function.label} make no schema ({cause}). Use plain types.", "python"
            ) from None
        if '"writeOnly"' in values.dumps(schema):
            raise Mistake(f"{function.label} takes a secret type. Use str, and list it under sensitive.", "python")
        del schema["title"]
        self._schema = schema
        self.offer = Offer(key, spec.description or inspect.getdoc(function.call) or "", schema)

    async def validate(self, args: values.Args) -> values.Args:
        shown = self._dumped(args)
        if self._dumped(shown) != shown:
            raise BadCall("Its validators change the arguments each time, so what is shown would not be what runs")
        return shown

    def _validated(self, args: values.Args) -> BaseModel:
        try:
            return self._model.model_validate(_with_float_choices(args, self._schema, self._schema))
        except ValidationError as error:
            problems = {dotted(each["loc"]): each["msg"] for each in error.errors(include_input=False)}
            raise BadCall("; ".join(f"{k}: {v}" for k, v in problems.items()), tuple(problems)) from None
        except Exception as error:
            raise BadCall(f"Its validator raised {type(error).__name__}") from None

    def _dumped(self, args: values.Args) -> values.Args:
        try:
            shown: values.Args = values.plain(self._validated(args).model_dump(by_alias=True, round_trip=True))
        except ValueError as error:
            raise BadCall(f"The arguments cannot be shown: {error}") from None
        return shown

    def typed(self, args: values.Args) -> values.Args:
        return dict(zip(self._names, vars(self._validated(by_name(args, self.file_args))).values(), strict=True))

    async def perform(self, args: values.Args, context: Context) -> Outcome:
        injected = {name: getattr(context, name) for name in self._injected}
        result = ResultWriter()
        try:
            async with file_args.opened(args, self.file_args, context.contents) as files:
                function = partial(self._function, **self.typed(args) | files, **injected)
                await self._threads.call(function, self.timeout, result.write)
        except Raised as raised:
            if (outcome := _outcome_of(raised)).status == "unknown":
                raise NoAnswer(outcome.detail) from None
            return outcome
        except NotStarted:
            raise Unavailable("all of its threads were busy with earlier calls") from None
        except TimedOut as error:
            if not result.begun:
                raise self.timed_out(partial(_late, error.runs_on, result) if error.runs_on else None) from None
        return result.close()


async def _late(running: Future[Any], result: ResultWriter) -> Outcome:
    try:
        await asyncio.wrap_future(running)
    except Raised as raised:
        return _outcome_of(raised)
    return result.close()


def _outcome_of(raised: Raised) -> Outcome:
    """The model and the audit get the exception's class too. People get only its message."""
    if lost_an_answer(raised.error):
        return failed(f"it timed out or lost its connection ({raised})").but(status="unknown")
    return failed(str(raised)).but(reason=Reason(code="raised", values={"said": failed(raised.message).detail}))


def _with_float_choices(value: Any, schema: Any, root: Schema) -> Any:
    """Arguments arrive as exact decimals, and Decimal("0.07") is not the 0.07 of a Literal or an Enum.

    The result is a copy, so a tool cannot alter the call's own arguments.
    """
    schema = dereferenced(schema, root)
    if isinstance(value, dict):
        properties, other = schema.get("properties", {}), schema.get("additionalProperties")
        return {key: _with_float_choices(item, properties.get(key, other), root) for key, item in value.items()}
    if isinstance(value, list):
        places = itertools.chain(schema.get("prefixItems", ()), itertools.repeat(schema.get("items")))
        return [_with_float_choices(item, own, root) for item, own in zip(value, places, strict=False)]
    options = (
        [schema, *(dereferenced(each, root) for each in schema.get("anyOf", ()))] if isinstance(value, Decimal) else []
    )
    choices = [choice for option in options for choice in option.get("enum", [option.get("const")])]
    return next((each for each in choices if type(each) in (int, float) and Decimal(repr(each)) == value), value)


def _hints(function: Function, parameters: list[inspect.Parameter]) -> dict[str, Any]:
    written = SimpleNamespace(
        __annotations__={each.name: each.annotation for each in parameters if each.annotation is not each.empty}
    )
    home = inspect.getmodule(inspect.unwrap(getattr(function.call, "func", function.call)))  # A partial has no module.
    return typing.get_type_hints(written, vars(home) if home else {}, include_extras=True)


def _as_a_file(name: str, hints: dict[str, Any]) -> file_args.Form:
    """Its hint becomes that of a name, which is what the model writes."""
    if name not in hints:
        raise Mistake(f'the function has no parameter "{name}" with a type hint. {nearest(name, hints)}', "files")
    if not (found := file_args.as_names(hints[name])):
        raise Mistake(f"{name} is a file, so its type hint must be Path, bytes or a list of either.", "files")
    hints[name] = Annotated[found[0], file_args.HINT]
    return found[1]


def _model(function: Function, parameters: list[inspect.Parameter], hints: dict[str, Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for index, parameter in enumerate(parameters):
        name, default = parameter.name, parameter.default
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise Mistake(f"{function.label} cannot be given {name} by name. Use named parameters only.", "python")
        if name not in hints:
            raise Mistake(f"{function.label} has no type hint for {name}. Add one, like {name}: str.", "python")
        hint = hints[name]
        words = [
            each
            for part in (hint, *typing.get_args(hint))
            for each in getattr(part, "__metadata__", ())
            if isinstance(each, str)
        ]
        hint = hint | None if default is None else hint
        if words:
            hint = Annotated[hint, Field(description=" ".join(words))]
        if isinstance(default, FieldInfo):
            hint, default = Annotated[hint, default], parameter.empty
        # Under an alias, because a parameter may be called `json`, `schema` or `model_name`.
        aliased = Annotated[hint, Field(alias=name)]  # type: ignore[valid-type]
        fields[f"p{index}"] = aliased if default is parameter.empty else (aliased, default)
    return create_model("Arguments", __config__=_CONFIG, **fields)
