"""A `template` file: Adaptive Card elements that can show things, and nothing else."""

import json
from collections.abc import Iterator
from typing import Any

from flows.config.errors import Mistake
from flows.config.placeholders import PLACEHOLDER
from flows.text import listed

Element = dict[str, Any]

# Each type that is allowed, and the key of its children.
CHILDREN = {
    "TextBlock": "",
    "Image": "",
    "TextRun": "",
    "FactSet": "facts",
    "RichTextBlock": "inlines",
    "Container": "items",
    "ColumnSet": "columns",
    "Column": "items",
}
_TEXTS = ("text", "title", "value")
_LOOKS = (
    "type", "size", "weight", "color", "isSubtle", "wrap", "fontType", "italic", "spacing", "separator",
    "style", "width", "horizontalAlignment", "verticalContentAlignment", "url", "altText",
)  # fmt: skip


def parse_template(name: str, text: str) -> tuple[Element, ...]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise Mistake(f"{name} is not JSON ({error}). Correct it.") from None
    if isinstance(data, dict):
        if data.get("actions"):
            raise Mistake(f"{name} has actions, but a template cannot change the buttons. Remove them.")
        data = data.get("body", [data])
    if not data or not isinstance(data, list):
        raise Mistake(f"{name} must be a list of Adaptive Card elements, or a card with a body.")
    for element in data:
        _check(name, element)
    return tuple(data)


def _check(name: str, element: object, kind: object = None) -> None:
    if not isinstance(element, dict):
        raise Mistake(f"{name} has {json.dumps(element)} where an element belongs. Write it as an object.")
    kind = kind or str(element.get("type"))
    if kind != "Fact" and kind not in CHILDREN:
        raise Mistake(f"{name} has a {kind}, but a template can only show things. Use {listed(CHILDREN, 'or')}.")
    for key, value in element.items():
        if key == CHILDREN.get(str(kind)) and isinstance(value, list):
            for child in value:
                _check(name, child, "Fact" if kind == "FactSet" else None)
        elif key not in _LOOKS + _TEXTS or isinstance(value, dict | list):
            raise Mistake(f'{name} has "{key}" on a {kind}, which a template cannot set. Remove it.')
        elif key in _TEXTS and not isinstance(value, str):
            raise Mistake(f'{name} has a "{key}" that is not text. Put quotes round it.')
        elif key in _LOOKS and PLACEHOLDER.search(str(value)):
            raise Mistake(f'{name} has a placeholder in "{key}". They are filled in only in text.')


def texts_in(elements: tuple[Element, ...] | list[Element]) -> Iterator[str]:
    for element in elements:
        yield from (element[key] for key in _TEXTS if key in element)
        yield from texts_in(element.get(CHILDREN.get(element.get("type", ""), ""), []))
