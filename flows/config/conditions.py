"""A rule's `when`: a CEL expression over `args`, `facts`, `totals`, `sources` and `requester`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from typing import get_args

from flows import values
from flows.config.errors import Mistake
from flows.core.model.files import Source
from flows.text import nearest, one_line

_ROOTS = ("args", "facts", "totals", "sources", "requester")
_TYPES = {"int", "uint", "double", "bool", "string", "bytes", "list", "map", "null_type", "type"}
_STRING = r"""(?:"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')"""
_REFERENCE = re.compile(
    rf"{_STRING}|(?<![\w.])(args|facts|totals|sources|requester)\s*(?:\.\s*(\w+)\b(?!\s*\()|\[\s*({_STRING})\s*\])"
)
_FIELD = r"(?<![\w.])(?P<root>args|facts|totals)\.(?P<field>\w+)\b"
_LITERAL = rf"(?P<literal>{_STRING}|-?[0-9][0-9.]*\b|true\b|false\b)"
_OPERATOR = "(?:[=!<>]=|[<>])"
_COMPARISONS = [  # Of a field with a literal, where that is a whole operand of && or the like.
    re.compile(rf"(?:^|[(&|?:])\s*{left}\s*{operator}\s*{right}\s*(?=$|[)&|?:,\]])|{_STRING}")
    for left, operator, right in [
        (_FIELD, rf"(?:{_OPERATOR}|in\s*\[)", _LITERAL),
        (_LITERAL, _OPERATOR, _FIELD),
    ]
]
_SOURCE = re.compile(rf"({_STRING})\s*in\s+sources\b(?=\s*[.\[])")
_WHOLE_OPERAND = re.compile(
    rf"{_STRING}|(?<![\w.])[0-9]+(?![\w.])(?=\s*[-+*/])|(?:(?<=[-+*/])|(?<=[-+*/] ))[0-9]+(?![\w.])"
)
_CALLED = {"string": "text", "number": "a number", "integer": "a number", "boolean": "true or false"}
_BOUND = re.compile(r"\.\s*(?:all|exists|exists_one|existsOne|map|filter)\s*\(\s*(\w+)")


class Undecidable(Exception):
    pass


class Condition:
    def __init__(self, source: str) -> None:
        import cel  # It takes most of a second, which a flow without conditions need not wait for.

        self.source = source
        try:
            self._program = cel.compile(source)
        except ValueError as error:
            cause = one_line(str(error).partition("ERROR: <input>:")[2].split("\n")[0] or str(error), 120)
            raise Mistake(f'it does not compile ({cause}). Write CEL, like "args.amount > 500".') from None
        for name in set(self._program.variables()) - {*_ROOTS, *_TYPES, *_BOUND.findall(source)}:
            raise Mistake(f'there is no "{name}" in a condition. {nearest(name, _ROOTS)}')
        for word in (found[1][1:-1] for found in _SOURCE.finditer(source) if found[1][1:-1] not in get_args(Source)):
            raise Mistake(f'"{word}" is not a source. {nearest(word, get_args(Source))}')
        as_doubles = _WHOLE_OPERAND.sub(lambda found: found[0] if found[0][0] in "'\"" else f"{found[0]}.0", source)
        self._with_doubles = cel.compile(as_doubles) if as_doubles != source else None
        self._roots = {name.lstrip(".") for name in self._program.variables()}
        self.reads_facts = "facts" in self._roots
        self._comparisons = [found for each in _COMPARISONS for found in each.finditer(source) if found["root"]]
        named = [field for root, field in self.references() if root == "args"]
        uses = len(re.findall(r"(?<![\w.])args\b", re.sub(_STRING, '""', source)))
        self._arguments = set(named) if len(named) == uses else None  # None where it takes `args` as a whole.

    def references(self) -> Iterator[tuple[str, str]]:
        """Each field that it names, such as ("args", "amount")."""
        for root, field, quoted in _REFERENCE.findall(self.source):
            if root:
                yield root, field or quoted[1:-1]

    def check_types(self, root: str, types: Mapping[str, Sequence[str]]) -> None:
        """In CEL, "1042" == 1042 is simply false, which would skip the rule. `types` has JSON Schema's names."""
        for found in self._comparisons:
            field, literal = found["field"], found["literal"]
            given = _CALLED["string" if literal[0] in "'\"" else "boolean" if literal[0] in "tf" else "number"]
            wanted = [_CALLED.get(kind, f"an {kind}") for kind in types.get(field, ()) if kind != "null"]
            if found["root"] == root and wanted and given not in wanted:
                remedy = "Put quotes round it" if wanted[0] == "text" else "Write it as that, without quotes"
                raise Mistake(f"{root}.{field} is {wanted[0]}, and {literal} is {given}. {remedy}.")

    def _reads(self, argument: str) -> bool:
        return self._arguments is None or argument in self._arguments

    def _execute(self, scope: values.Args) -> object:
        """A value is a double, which CEL does not multiply by the 2 in `args.amount * 2`."""
        try:
            return self._program.execute(scope)
        except Exception:
            if not self._with_doubles:
                raise
            return self._with_doubles.execute(scope)

    def holds(self, given: values.Args) -> bool:
        """`given` has the values under each root."""
        for name, value in given["args"].items():
            if self._reads(name) and any(map(_is_rounded, values.leaves(value))):
                raise Undecidable(f"{name} has more digits than a condition can compare")
        scope = {root: values.map_leaves(each, _for_cel) for root, each in given.items() if root in self._roots}
        if "requester" in scope:
            # Without the key, a test of an unknown e-mail fails. With "" it could pick a weaker rule.
            scope["requester"] = {key: value for key, value in given["requester"].items() if value}
        try:
            answer = self._execute(scope)
        except KeyError as error:
            raise Undecidable(f"there is no value for {error}") from None
        except Exception as error:
            raise Undecidable(one_line(str(error).split(". ")[0], 200)) from None
        if not isinstance(answer, bool):
            raise Undecidable("it gave neither true nor false")
        return answer


def _for_cel(leaf: object) -> object:
    """CEL cannot add an int to a double, so numbers are doubles, but for an ID that only an int can hold."""
    if isinstance(leaf, bool) or not isinstance(leaf, int | Decimal):
        return leaf
    whole = int(leaf)
    return whole if whole == leaf and 2**53 <= abs(whole) < 2**63 else float(leaf)


def _is_rounded(leaf: object) -> bool:
    return isinstance(number := _for_cel(leaf), float) and Decimal(repr(number)) != leaf
