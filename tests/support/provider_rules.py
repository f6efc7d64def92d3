"""What real providers refuse. Each refusal names its source, and has their wording where the source gives it."""

import functools
import re

from jsonschema import Draft202012Validator, SchemaError
from openai.types.responses.response_create_params import ResponseCreateParamsNonStreaming
from pydantic import TypeAdapter, ValidationError

_CHAT_FIELDS = {"role", "content", "tool_calls", "tool_call_id"}


class Refusal(Exception):
    def __init__(self, message, status=400, param=None, code=None):
        self.status = status
        self.body = {"error": {"message": message, "type": "invalid_request_error", "param": param, "code": code}}


def check_model(model):
    if model == "gpt-5-mini":  # OpenAI's deprecations page: shut down on 11 December 2026.
        raise Refusal(
            f"The model `{model}` does not exist or you do not have access to it.", 404, code="model_not_found"
        )


def check_functions(functions):
    names = [function["name"] for function in functions]
    if len(set(names)) < len(names) or len(names) > 128:  # The API reference.
        raise Refusal("tools has a name twice, or more than 128.")
    for function in functions:
        _check_name(function["name"])
        if fault := _schema_fault(function["parameters"]):
            raise Refusal(
                f"Invalid schema for function '{function['name']}': {fault}.", code="invalid_function_parameters"
            )


def _check_name(name):
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", name):  # The API reference.
        raise Refusal("Invalid function name: string does not match pattern.")


_FAULTS = {}


def _schema_fault(schema):
    if (key := repr(schema)) not in _FAULTS:
        _FAULTS[key] = next(_schema_faults(schema), "")
    return _FAULTS[key]


def _schema_faults(schema):
    if schema.get("type") != "object" or schema.keys() & {"oneOf", "anyOf", "allOf", "enum", "not"}:
        # langchain-ai/langchainjs#9804
        yield "schema must have type 'object' and not have 'oneOf'/'anyOf'/'allOf'/'enum'/'not' at the top level"
    if "properties" not in schema:  # Azure/azure-mcp#197
        yield "In context=(), object schema missing properties"
    for node in _nodes(schema):
        if node.get("type") == "array" and "items" not in node:  # anomalyco/opencode#20273
            yield "array schema missing items"
    try:
        Draft202012Validator.check_schema(schema)  # The API reference: parameters are a JSON Schema.
    except SchemaError as error:
        yield error.message


def _nodes(node):
    if isinstance(node, dict):
        yield node
        node = list(node.values())
    for item in node if isinstance(node, list) else ():
        yield from _nodes(item)


def check_chat(body, attached_fields=()):
    if body.get("tools") == []:  # The API reference.
        raise Refusal("Invalid 'tools': empty array.")
    check_functions([tool["function"] for tool in body.get("tools", ())])
    if body.get("tools") and body["model"].startswith(("gpt-5.6", "gpt-6")):  # GoogleChromeLabs/webmcp-tools#417
        raise Refusal(
            f"Function tools with reasoning_effort are not supported for {body['model']} in /v1/chat/completions."
            " To use function tools, use /v1/responses or set reasoning_effort to 'none'.",
            param="reasoning_effort",
        )
    for message in body["messages"]:  # The API reference has no other fields.
        for field in message.keys() - {*_CHAT_FIELDS, *attached_fields}:
            raise Refusal(f"Unknown parameter: 'messages.{field}'.")
    check_calls(body["messages"], longest_id=40)


def check_calls(messages, longest_id):
    """From the API reference, and OpenAI's guide to function calling."""
    unanswered, seen = [], set()
    for message in [*messages, {"role": "user", "content": ""}]:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                raise Refusal("A result has no call.")
            unanswered.remove(message["tool_call_id"])
        elif unanswered:
            raise Refusal("A call has no result straight after it.")
        if isinstance(message.get("content"), list):
            _check_parts(message)
        elif not isinstance(message.get("content"), str) and not message.get("tool_calls"):
            raise Refusal("A message has no content.")
        for each in message.get("tool_calls", ()):
            if not 0 < len(each["id"]) <= longest_id or each["id"] in seen:
                raise Refusal("A call ID is empty, too long or repeated.")
            seen.add(each["id"])
            unanswered.append(each["id"])
            _check_name(each["function"]["name"])


def _check_parts(message):
    """The API reference, and OpenAI's guide to images."""
    for part in message["content"]:
        is_a_picture = part["type"] == "image_url" and message["role"] == "user"
        if is_a_picture and not re.match(r"data:image/(png|jpeg|webp|gif);base64,.", part["image_url"]["url"]):
            raise Refusal("You uploaded an unsupported image.", code="invalid_image_format")
        if not is_a_picture and not (part["type"] == "text" and part["text"]):
            raise Refusal(f"Invalid value: '{part['type']}'.")


def check_signatures(messages):
    """Gemini: the first call of each step since the user's message. TokenRhythm/opensquilla#225"""
    asked = max(index for index, message in enumerate(messages) if message["role"] == "user")
    for message in messages[asked:]:
        for first in message.get("tool_calls", ())[:1]:
            if not first.get("extra_content", {}).get("google", {}).get("thought_signature"):
                refusal = Refusal("Function call is missing a thought_signature in functionCall parts.", code=400)
                refusal.body = [refusal.body]
                raise refusal


@functools.cache
def _request_type():
    return TypeAdapter(ResponseCreateParamsNonStreaming)


def _consumed(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, dict):
        return [_consumed(item) for item in value.values()]
    return [_consumed(item) for item in value] if hasattr(value, "__iter__") and not isinstance(value, str) else value


def check_the_bots_own(body):
    """What a provider would take, and the bot must still never send."""
    assert body["store"] is False
    for tool in body.get("tools", ()):
        assert tool["strict"] is False, "OpenAI's guide to function calling: optional arguments would be required"


def check_responses(body, resource):
    for key in body.keys() - ResponseCreateParamsNonStreaming.__annotations__.keys():
        raise Refusal(f"Unknown parameter: '{key}'.", param=key)
    try:
        _consumed(_request_type().validate_python(body))
    except ValidationError as error:
        raise Refusal(str(error)[:2000]) from None
    check_functions(body.get("tools", ()))
    reasoned = False
    for item, following in zip(body["input"], [*body["input"][1:], {}], strict=True):
        if item.get("type") == "reasoning":
            if not item.get("encrypted_content"):  # openai/openai-agents-python#919
                raise Refusal(f"Item with id '{item['id']}' not found. Items are not persisted.", 404, "input")
            if not item["encrypted_content"].startswith(resource):  # Azure's docs: only its own resource can read it.
                raise Refusal("The encrypted content could not be verified.", code="invalid_encrypted_content")
            if "id" not in following:  # openai/openai-agents-python#1611
                raise Refusal(
                    f"Item '{item['id']}' of type 'reasoning' was provided without its required following item."
                )
            reasoned = True
        elif "id" not in item:
            reasoned = False
        elif not reasoned:  # TanStack/ai#1266
            raise Refusal(f"Item '{item['id']}' was provided without its required 'reasoning' item.")
