"""A tool's result as sentences, for a chat that has no model to word it."""

from flows import values
from flows.core.model.run import Call
from flows.messages.language import Sentence, listed
from flows.messages.shown import Formats, InASentence, label
from flows.text import sentence

_IS, _THE_ANSWER = Sentence("the {label:lower} is {value}"), Sentence('The answer to "{name}" is: {value}')
_NOTHING_FOUND = Sentence('"{name}" found nothing.')
_AS_THEY_ARE = Formats({}, {})


def in_words(call: Call, result: object) -> str:
    if result == []:
        return _NOTHING_FOUND(name=label(call))
    if values.is_empty(result):
        return ""
    if isinstance(result, list) and all(isinstance(item, dict) and item for item in result):
        return "\n".join(f"• {_fields(item)}" for item in result)
    if isinstance(result, dict):
        return _fields(result)
    if call.evaluation.action.traits.wording == "handoff":
        return values.spelled(result)
    return sentence(_THE_ANSWER(name=label(call), value=_AS_THEY_ARE.flat("result", result)))


def _fields(named: values.Args) -> str:
    labels = _AS_THEY_ARE.labels("result", named)
    parts = [_IS(label=InASentence(labels[name]), value=_AS_THEY_ARE.flat("result", named[name])) for name in named]
    text = listed(parts, most=len(parts))
    return sentence(text[0].upper() + text[1:])
