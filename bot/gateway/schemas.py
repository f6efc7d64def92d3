"""A tool's schema in the plain form that VS Code and Copilot Studio can read. The bot still enforces the real one."""

from typing import Any

from flows.actions.schemas import Schema

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
_SEVERAL = ("anyOf", "oneOf", "allOf", "prefixItems")
_BOUNDS = {"exclusiveMinimum": ("minimum", 1, "Above"), "exclusiveMaximum": ("maximum", -1, "Below")}
_MOST_REFERENCES = 200  # A few definitions that name each other would otherwise grow without bound.


def portable(root: Schema) -> Schema:
    room = iter(range(_MOST_REFERENCES))

    def plain(node: Any, within: tuple[str, ...]) -> Any:
        if isinstance(node, list):
            return {"anyOf": [plain(each, within) for each in node]}
        if not isinstance(node, dict):
            return node
        if reference := node.get("$ref"):
            rest = {key: value for key, value in node.items() if key != "$ref"}
            if reference in within or next(room, None) is None:
                return plain(rest, within)
            target: Any = root
            for step in str(reference).split("/")[1:]:
                target = target.get(step, {}) if isinstance(target, dict) else {}
            return plain((target if isinstance(target, dict) else {}) | rest, (*within, reference))
        found = {key: value for key, value in node.items() if key not in ("$defs", "definitions")}
        found |= {key: plain(found[key], within) for key in _ONE if key in found}
        found |= {key: [plain(each, within) for each in found[key]] for key in _SEVERAL if key in found}
        for key in (key for key in ("properties", "patternProperties") if key in found):
            found[key] = {name: plain(each, within) for name, each in found[key].items()}
        return _with_one_type(_with_plain_bounds(found))

    whole: Schema = plain(root, ())
    return whole


def _with_plain_bounds(node: Schema) -> Schema:
    for key, (inclusive, step, word) in _BOUNDS.items():
        if (bound := node.pop(key, None)) is None or isinstance(bound, bool):
            continue
        if node.get("type") == "integer" and bound == int(bound):
            node[inclusive] = int(bound) + step
        else:
            node |= {inclusive: bound, "description": f"{node.get('description', '')} {word} {bound}.".strip()}
    return node


def _with_one_type(node: Schema) -> Schema:
    if isinstance(kinds := node.get("type"), list):
        rest = {key: value for key, value in node.items() if key != "type"}
        if len(real := [kind for kind in kinds if kind != "null"] or kinds) > 1:
            return rest | {"anyOf": rest.get("anyOf") or [_with_one_type({"type": kind}) for kind in real]}
        node = rest | {"type": real[0]}
    return {"items": {}} | node if node.get("type") == "array" else node
