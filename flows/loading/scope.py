"""What the rules of one action can refer to."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flows.config.conditions import Condition
from flows.config.errors import Mistake, Where
from flows.config.placeholders import PLACEHOLDER, REQUESTER_FIELDS
from flows.config.schema import Governed
from flows.text import nearest

_ROOTS = ("args", "facts", "totals", "requester")


@dataclass(frozen=True)
class Scope:
    """Each check raises Mistake."""

    where: Where
    governed: Governed
    parameters: Mapping[str, Sequence[str]] | None  # With their types. None where only a server knows them.
    stands_alone: tuple[str, ...] = ()
    file_args: Sequence[str] = ()

    def check_argument(self, name: str, *at: str | int) -> None:
        if self.parameters is not None and name not in self.parameters:
            raise Mistake(f'{self.where[-1]} has no argument "{name}". {nearest(name, self.parameters)}', *at)

    def check_plain_argument(self, name: str, key: str) -> None:
        self.check_argument(name, key)
        if name in self.file_args:
            raise Mistake(f"{name} is a file, so it cannot be listed under {key}. Remove it.", key)

    def check_reference(self, root: str, field: str, *at: str) -> None:
        if root == "args":
            self.check_argument(field, *at)
        elif root == "facts" and not self.governed.facts:
            raise Mistake(f"it uses facts, but {self.where[-1]} has none. Add facts: file.py:function.", *at)
        elif root == "totals" and field not in self.governed.totals:
            raise Mistake(f'{self.where[-1]} has no total "{field}". {nearest(field, self.governed.totals)}', *at)
        elif root == "sources" and field not in (self.governed.trace or ()):
            raise Mistake(f"it uses sources.{field}, which is not traced. Add {field} to trace.", *at)
        elif root == "requester" and field not in REQUESTER_FIELDS:
            raise Mistake(f'the requester has no "{field}". {nearest(field, REQUESTER_FIELDS)}', *at)

    def condition(self, source: str) -> Condition:
        condition = Condition(source)
        for root, field in condition.references():
            self.check_reference(root, field)
        condition.check_types("args", self.parameters or {})
        condition.check_types("totals", {name: ["number"] for name in self.governed.totals})
        return condition

    def check_path(self, path: str, key: str, is_amount: bool = False) -> None:
        """For a `sum` or a `per`."""
        if not (found := re.fullmatch(r"(args|facts|requester)\.([\w-]+)((?:\.[\w-]+)*)", path)):
            raise Mistake(f'"{path}" does not name a value. Write it like args.amount, facts.x or requester.id.', key)
        root, field, deeper = found.groups()
        self.check_reference(root, field, key)
        types = ["string"] if root == "requester" else (self.parameters or {}).get(field, ()) if root == "args" else ()
        if types and deeper and "object" not in types:
            raise Mistake(f"{root}.{field} has no fields. Remove {deeper}.", key)
        if types and is_amount and not deeper and not {*types} & {"number", "integer"}:
            raise Mistake(f"{path} is not a number, so it cannot be summed. Name an amount.", key)

    def check_people(self, path: str, key: str) -> None:
        self.check_text(path, key, "an address", "args.employee or facts.owner")

    def check_text(self, path: str, key: str, meaning: str, examples: str) -> None:
        if not path.startswith(("args.", "facts.")):
            raise Mistake(f'"{path}" does not name a value. Write it like {examples}.', key)
        self.check_path(path, key)
        types = (self.parameters or {}).get(path.removeprefix("args."), ())
        if types and not {*types} & {"string", "array"}:
            raise Mistake(f"{path} is not text, so it cannot be {meaning}. Name a value that is.", key)

    def check_placeholders(self, text: str) -> None:
        if bare := re.search(r"(?<!\$)\{\s*((?:args|facts|requester)\.[\w.]+)\s*\}", text):
            raise Mistake(f"{bare[0]} would be shown as it is. Write ${{{bare[1]}}}.")
        for reference in PLACEHOLDER.findall(text):
            root, _, rest = reference.partition(".")
            if root not in _ROOTS or not rest:
                known = "${args.x}, ${facts.x}, ${totals.x} or ${requester.name}"
                raise Mistake(f"${{{reference}}} is not known here. Use {known}.")
            self.check_reference(root, rest.partition(".")[0])
