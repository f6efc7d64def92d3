"""A card's elements as lines of text, so that a terminal or a checklist shows exactly what a card would."""

from collections.abc import Iterator
from typing import Any

from cards.elements import card
from flows import values


def lines_of(elements: list[Any], indent: str) -> list[str]:
    """Each box is indented once more."""
    return [*_lines(card(elements, for_phones=False)["body"], "", indent)]


def _lines(elements: list[dict[str, Any]], start: str, indent: str) -> Iterator[str]:
    for element in elements:
        if "columns" in element:
            columns = [each.get("items", []) for each in element["columns"]]
            cells = [" ".join(_lines(items, "", "")) for items in columns if not (items and "actions" in items[0])]
            quoted = (values.dumps(cell) if "|" in cell else cell for cell in cells)
            yield start + (": ".join(cells) if len(cells) == 2 else " | ".join(quoted))
        elif "items" in element:
            yield from [f"{start}──"] if element.get("separator") else []
            yield from _lines(element["items"], start + indent * (element.get("style") != "emphasis"), indent)
        elif "facts" in element:
            yield from (f"{start}{fact.get('title', '')} {fact.get('value', '')}" for fact in element["facts"])
        else:
            text = "".join(part.get("text", "") for part in element.get("inlines", [element]))
            yield from (start + line for line in text.split("\n"))
