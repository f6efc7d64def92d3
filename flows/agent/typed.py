"""Typed calls in place of a model: `/issue_refund order_id=1042 amount=80`, and `/reply TEXT`."""

import json
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from flows import values
from flows.actions.base import Offer, Schema
from flows.actions.schemas import declared_properties, dereferenced, types_of
from flows.agent.base import AgentFailed, Background, RawCall, Response
from flows.core.model.evaluation import Action
from flows.core.model.run import Call, Run
from flows.loading.flow import Flow
from flows.messages import reasons, results
from flows.text import clip, folded, listed

_COMMAND = re.compile(r"^\s*/(\S+)[^\S\n]*(.*?)\s*(?=^\s*/\S|\Z)", re.MULTILINE | re.DOTALL)
_AS_PHONES_TYPE = str.maketrans({"\u201c": '"', "\u201d": '"', "\u00a0": " "})
_QUOTED_OR_JSON = re.compile(r"""(?<==)[\[{]|"(?:\\.|[^"\\])*"|'[^']*'""")
_SAMPLES: dict[str, Any] = {"number": 1, "integer": 1, "boolean": True, "array": [], "object": {}}


def is_typed(text: str) -> bool:
    return bool(_COMMAND.match(text))


def as_typed(flow: Flow, text: str) -> str:
    """The typed calls that an example in plain words stands for. Any other text stays as it is."""
    return next((each.typed for each in flow.spec.examples if each.typed and folded(each.say) == folded(text)), text)


class Typed:
    async def respond(self, flow: Flow, run: Run, offers: Sequence[Offer], background: Background) -> Response:
        if not (commands := _COMMAND.findall(as_typed(flow, run.frame.task))):
            files = f" One can name {listed([file.name for file in run.files], 'or')}." if run.files else ""
            return Response(f"There is no model, so {flow.name} takes only typed calls, such as /reply TEXT.{files}")
        calls = [run.call(number) for turn in run.frame.turns for number in turn.calls]
        wanted = [(name, rest) for name, rest in commands if name not in ("reply", "to")]
        if wanted and not calls:
            schemas = {offer.name: offer.schema for offer in offers}
            return Response(
                calls=[RawCall("", name, _arguments(name, rest, schemas.get(name, {}))) for name, rest in wanted]
            )
        replies = [rest for name, rest in commands if name == "reply"] or ["\n".join(filter(None, map(_result, calls)))]
        drafts = [call for call in calls if call.is_draft]
        if len(drafts) < len(replies) and (replies[0] or not drafts):
            return Response(replies[len(drafts)])
        first = drafts[0].evaluation.action.args["draft"]
        return Response(f"{first}\n\n(Draft {len(drafts) + 1}. There is no model to revise it.)")

    async def choose(self, flow: Flow, run: Run, action: Action, groups: Mapping[str, str]) -> str:
        return next(
            (rest for name, rest in _COMMAND.findall(as_typed(flow, run.frame.task)) if name == "to"),
            next(iter(groups)),
        )

    async def close(self) -> None:
        """It holds nothing open."""


def _arguments(name: str, rest: str, schema: Schema) -> str:
    if rest.startswith("{"):
        return rest
    try:
        words = shlex.split(_with_json_quoted(rest.translate(_AS_PHONES_TYPE)))
    except ValueError:
        raise AgentFailed(f'a quote after /{name} is not closed. Write a value like key="it\'s two words"') from None
    args: values.Args = {}
    for word in words:
        key, equals, text = word.partition("=")
        if not equals or key in args:
            raise AgentFailed(f'/{name} takes each argument once, as key=value or key="two words"')
        args[key] = text
        if "string" not in types_of(dereferenced(declared_properties(schema).get(key), schema)):
            with suppress(ValueError):  # It stays text, and the tool's own validation says what it needs.
                args[key] = values.parse(text)
    return values.dumps(args)


def _with_json_quoted(text: str) -> str:
    """So that `tags=["a", "b"]` is one word, and keeps its quotes."""
    at = 0
    while found := _QUOTED_OR_JSON.search(text, at):
        start, at = found.span()
        if found[0] in "[{":
            with suppress(ValueError, RecursionError):
                end = json.JSONDecoder().raw_decode(text, start)[1]
                word = shlex.quote(text[start:end])
                text, at = text[:start] + word + text[end:], start + len(word)
    return text


def _result(call: Call) -> str:
    """What a model would have read, and a receipt does not tell."""
    if call.outcome and call.outcome.status == "invalid":
        return f"/{call.name} did not run. {reasons.cause(call.outcome)}"
    if not call.outcome or call.outcome.status != "ran":
        return ""
    return clip(results.in_words(call, values.loads(call.outcome.detail)), 2000)


def in_plain_words(flow: Flow) -> list[str]:
    """The examples for a model."""
    return [each.say for each in flow.spec.examples if not is_typed(each.say)]


async def ready_made(flow: Flow) -> list[str]:
    """The examples that need no model, or else one call for each tool, made up from its schema."""
    if own := [each.say for each in flow.spec.examples if is_typed(each.typed or each.say)]:
        return own
    calls = []
    for offer in (await flow.offers())[:10]:
        properties = declared_properties(offer.schema)
        samples = {
            name: _sample(dereferenced(properties.get(name), offer.schema)) for name in offer.schema.get("required", ())
        }
        calls.append(
            " ".join([f"/{offer.name}", *(f"{k}={shlex.quote(values.spelled(v))}" for k, v in samples.items())])
        )
    return calls if calls and not flow.spec.reply_review else [*calls, "/reply Hello."]


def _sample(schema: Schema) -> Any:
    for key in "examples", "enum":
        if schema.get(key):
            return schema[key][0]
    return next((_SAMPLES[kind] for kind in types_of(schema) if kind in _SAMPLES), "example")
