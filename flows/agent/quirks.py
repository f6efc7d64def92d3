"""Where providers differ from OpenAI's documentation, and from each other."""

import functools
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from flows import values
from flows.actions.base import Offer, Schema
from flows.actions.schemas import declared_properties, dereferenced, python_can_read, types_of
from flows.agent.api import Body, Prompt
from flows.agent.transcript import Message
from flows.text import one_line

OPENAI_URL = "https://api.openai.com/v1"
# Gemini's own value for a call that it did not sign, such as one that another model made.
WAIVED_SIGNATURE = {"extra_content": {"google": {"thought_signature": "skip_thought_signature_validator"}}}

# Hosts


def is_azure(host: str) -> bool:
    return host.endswith((".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com"))


def prefers_responses(host: str) -> bool:
    """Their current models refuse function tools on Chat Completions."""
    return is_azure(host) or f".{host}".endswith(".api.openai.com")


# Requests

_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "enum", "const", "not", "if", "then", "else", "$ref", "$schema")
_ONE_SCHEMA = ("items", "additionalProperties", "not", "contains", "propertyNames", "if", "then", "else")
_LIST_OF_SCHEMAS = ("anyOf", "oneOf", "allOf", "prefixItems")
_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")


@functools.lru_cache(maxsize=2048)
def function(offer: Offer) -> Body:
    """One schema that a provider dislikes fails the whole request. Calls are still checked against the original."""
    schema = dereferenced(offer.schema, offer.schema)
    top = {key: value for key, value in schema.items() if key not in _NOT_AT_THE_TOP}
    properties = declared_properties(offer.schema)
    if "required" in top:
        top["required"] = [name for name in top["required"] if name in properties]
    parameters = _acceptable({**top, "type": "object", "properties": properties})
    return {"name": offer.name, "description": offer.description, "parameters": parameters}


def _acceptable(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    found = dict(schema)
    if isinstance(found.get("items"), list):  # A tuple, as drafts before 2020 write it.
        found["items"] = {"anyOf": found["items"]} if found["items"] else {}
    if "array" in types_of(found) and not isinstance(found.get("items"), dict):
        found["items"] = {}
    if not python_can_read(found.get("pattern", "")):  # OpenAI reads patterns with Python's `re`.
        del found["pattern"]
    if not all(map(python_can_read, found.get("patternProperties", ()))):
        found = {key: value for key, value in found.items() if key not in ("patternProperties", "additionalProperties")}
    for key, value in found.items():
        if key in _ONE_SCHEMA:
            found[key] = _acceptable(value)
        elif key in _LIST_OF_SCHEMAS and isinstance(value, list):
            found[key] = [_acceptable(each) for each in value]
        elif key in _NAMED_SCHEMAS and isinstance(value, dict):
            found[key] = {name: _acceptable(each) for name, each in value.items()}
    return found


def is_portable(call_id: str) -> bool:
    """Whether any provider takes this ID. Some put a whole signature into theirs."""
    return bool(re.fullmatch(r"[A-Za-z0-9_-]{1,40}", call_id))


def with_usable_ids(messages: Iterable[Message]) -> list[Message]:
    """Small models repeat their call IDs or leave them out."""
    used: set[str] = set()
    found = []
    for message in messages:
        calls = []
        for call in message.calls:
            call_id = call.id
            while not call_id or call_id in used or not (message.provider_data or is_portable(call_id)):
                call_id = "c" + values.digest(call_id, len(used), length=8)  # Mistral takes nine characters only.
            used.add(call_id)
            calls.append(call if call_id == call.id else call.but(id=call_id))
        found.append(message if tuple(calls) == message.calls else message.but(calls=tuple(calls)))
    return found


def replayable(arguments: str) -> str:
    """Local servers parse the arguments of earlier calls, and fail on what is not an object."""
    with suppress(ValueError):
        if isinstance(values.parse(arguments), dict):
            return arguments
    return "{}"


# Answers

# Some chat templates write the opening tag themselves, and a model that is cut off never writes the closing one.
_THINKING = re.compile(
    r"\A(?:(?!<think>).)*?(?:\n</think>|</think>(?=\n))\s*|\A\s*<(think|thinking|thought)>.*?(?:</\1>|\Z)\s*"
    r"|<think>.*?</think>\s*|\[THINK\].*?\[/THINK\]\s*",
    re.DOTALL,
)


def answer_in(content: str | Sequence[str | Body] | None) -> str:
    """The text that is meant for the user."""
    if not isinstance(content, str):
        content = "".join(map(_text_of, content or ()))
    return _THINKING.sub("", content).encode(errors="replace").decode()


def _text_of(part: str | Body) -> str:
    if isinstance(part, str):
        return part
    is_answer = part.get("type", "text") in ("text", "output_text", "refusal") and not part.get("thought")
    return str(part.get("text") or part.get("refusal") or "") if is_answer else ""


def ending(reason: str | None, otherwise: str | None = "whole") -> str:
    reason = (reason or "").lower()
    if reason in ("length", "model_length", "max_tokens", "max_output_tokens", "error", "insufficient_system_resource"):
        return "cut_off"
    return "filtered" if reason.startswith(("content_filter", "safety")) else one_line(otherwise or "", 40)


def arguments_text(arguments: object) -> str:
    """They come as JSON text, as an object, or not at all."""
    text = arguments.strip() if isinstance(arguments, str) else values.dumps(arguments)
    return "{}" if text in ("", "null") else text


def with_nested_json_read(arguments: str, schema: Schema) -> str:
    """Some servers give an object or a list, or all of the arguments, as a string of JSON."""
    try:
        args = values.parse(arguments)
    except ValueError:
        return arguments
    read = _read(args, {"type": "object", "properties": declared_properties(schema)}, schema)
    return arguments if read == args else values.dumps(read)


def _read(value: Any, schema: Any, root: Schema) -> Any:
    schema = dereferenced(schema, root)
    options = [dereferenced(option, root) for key in ("anyOf", "oneOf") for option in schema.get(key, ())]
    kinds = {kind for each in (schema, *options) for kind in types_of(each)}
    if isinstance(value, str) and "string" not in kinds and kinds & {"object", "array"}:
        with suppress(ValueError):
            value = parsed if isinstance(parsed := values.parse(value), dict | list) else value
    if isinstance(value, dict):
        return {key: _read(item, schema.get("properties", {}).get(key), root) for key, item in value.items()}
    return [_read(item, schema.get("items"), root) for item in value] if isinstance(value, list) else value


# Errors

_TOO_LONG = re.compile(r"context.{0,12}(length|size|window)|too many tokens|maximum.{0,20}tokens|too long", re.I)
_FILTERED = re.compile(r"content.?(filter|management policy|policy)|invalid_prompt|ResponsibleAI", re.I)
_POLICIES = (
    "cyber_policy",
    "bio_policy",
    "misalignment_policy_violation",
)  # Trying again can count as a second breach.
_NO_PRIVACY_FIELDS = re.compile(r"\bstore\b|safety_identifier")
_NO_RESPONSES = re.compile(
    r"(not.?supported|unsupported|not enabled|does not work).*respons|OperationNotSupported", re.I
)
_NO_PICTURES = re.compile(
    r"(image|vision|multi.?modal).{0,60}(not.?supported|only supported|unsupported|not enabled)"
    r"|(not support|not a|missing data required for|unknown variant|no endpoints).{0,30}(image|vision|multi.?modal)",
    re.I,
)
_KEYS = re.compile(r"\b(?:sk|gsk|xai)[-_][\w*-]+|\bAIza[\w-]+|\beyJ[\w.-]+|(?<=Bearer )\S+")
_QUOTED = re.compile(r"""(?<!\w)(['"`])((?:(?!\1).){3,})\1""")
_ECHO_CHARS = 16  # A stretch of this length that is also in the prompt was copied from it.


@dataclass
class ProviderError(Exception):
    status: int
    code: str
    message: str

    @property
    def text(self) -> str:
        return f"{self.code} {self.message}"

    @property
    def too_long(self) -> bool:
        return self.status == 413 or (
            self.status == 400 and bool(_TOO_LONG.search(self.text)) and "tools" not in self.text
        )

    @property
    def filtered(self) -> bool:
        return self.status in (200, 400) and bool(_FILTERED.search(self.text))

    @property
    def breaks_a_policy(self) -> bool:
        return self.code in _POLICIES

    @property
    def lacks_responses(self) -> bool:
        no_route = self.status in (404, 405, 501) and not re.search(r"\bitem\b|model|deployment", self.text, re.I)
        return no_route or (self.status in (400, 404) and bool(_NO_RESPONSES.search(self.text)))


def error_in(status: int, body: object) -> ProviderError:
    """Gemini wraps its error in a list, vLLM has no `error` key, and a proxy sends text."""
    while isinstance(body, list | dict) and body:
        inner = body[0] if isinstance(body, list) else body.get("error")
        if not inner:
            break
        body = inner
    if not isinstance(body, dict):
        return ProviderError(status, "", str(body or ""))
    code = str(body.get("code") or "")
    message = values.spelled(body.get("message") or body.get("detail") or body)
    place = f" (in {body['param']})" if body.get("param") else ""
    return ProviderError(status, code if re.fullmatch(r"[A-Za-z_]\w{0,40}", code) else "", message + place)


def repaired(prompt: Prompt, error: ProviderError) -> Prompt | None:
    """A plainer request that the provider may take, if there is one."""
    if error.breaks_a_policy:
        return None
    if prompt.has_pictures and _NO_PICTURES.search(error.text):  # Local servers say this under a 500.
        return replace(prompt, send_pictures=False)
    if error.too_long or error.filtered:  # Azure's filter reads the history, too.
        return replace(prompt, history=()) if prompt.history else None
    if error.status not in (400, 404, 422):
        return None
    if _NO_PRIVACY_FIELDS.search(error.text) and prompt.send_privacy_fields:
        return replace(prompt, send_privacy_fields=False)
    if "thought_signature" in error.text and not prompt.waive_signatures:
        return replace(prompt, waive_signatures=True)
    if "(in include)" in error.text and prompt.ask_for_reasoning:  # A model that does not reason.
        return replace(prompt, ask_for_reasoning=False)
    if prompt.send_provider_data and any(each.provider_data for each in (*prompt.history, *prompt.messages)):
        return replace(prompt, send_provider_data=False)  # Another model or Azure resource cannot read it.
    return None


def scrubbed(cause: str, prompt: Prompt, key: str) -> str:
    """A provider's error can quote the key and the prompt, and a log must hold neither."""
    cause = re.sub(r"\\u([0-9a-cefA-CEF][0-9a-fA-F]{3})", lambda code: chr(int(code[1], 16)), cause[:2000])
    cause = _KEYS.sub("…", cause.replace(key, "…") if len(key) >= 8 else cause)
    texts = [prompt.instructions, *(text for each in (*prompt.history, *prompt.messages) for text in each.texts)]
    texts += [each.text for each in prompt.documents.values()]
    whole, names = "\n".join(texts), {offer.name for offer in prompt.offers}
    cause = _QUOTED.sub(lambda found: "…" if found[2] in whole and found[2] not in names else found[0], cause)
    for text in texts:
        if 4 <= len(text) < _ECHO_CHARS:
            cause = cause.replace(text, "…")
    kept = list(cause)
    for start in range(len(cause) - _ECHO_CHARS + 1):
        if cause[start : start + _ECHO_CHARS] in whole:
            kept[start : start + _ECHO_CHARS] = "…" * _ECHO_CHARS
    return one_line(re.sub("…+", "…", "".join(kept)), 500)
