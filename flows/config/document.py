"""Reads YAML 1.2 into plain data, and remembers the line of every value."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from ruamel.yaml import YAML, MappingNode, Node, SequenceNode
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.events import CollectionEndEvent, CollectionStartEvent
from ruamel.yaml.reader import ReaderError

from flows import limits
from flows.config.errors import Fault, Faults, Mistake, Where, dotted

_TYPED = tuple(f"tag:yaml.org,2002:{name}" for name in ("null", "bool", "int", "float"))
_LOOKALIKES = {"\u00a0": "a no-break space", "\u200b": "a zero-width space", "\u3000": "a wide space"}


class Document:
    def __init__(self, name: str, text: str) -> None:
        """Raises Faults if the text is not YAML at all."""
        self.name = name
        self.faults: list[Fault] = []
        self._lines: dict[Where, int] = {(): 1}
        self._yaml = YAML(typ="safe", pure=True)
        try:
            self._screen(text)
            root = self._yaml.compose(text)
        except MarkedYAMLError as error:
            raise Faults([self._syntax_fault(error, text)]) from None
        except ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise Faults([Fault(name, line, "this has a control character. Save it as UTF-8 text.")]) from None
        self.data: Any = self._value(root, ()) if root else None

    def _screen(self, text: str) -> None:
        depth = 0
        for event in self._yaml.parse(text):
            line = event.start_mark.line + 1
            depth += isinstance(event, CollectionStartEvent) - isinstance(event, CollectionEndEvent)
            if depth > limits.NESTING:
                raise Faults([Fault(self.name, line, f"this is nested more than {limits.NESTING} deep.")])
            if getattr(event, "ctag", None):
                message = "YAML tags are not allowed. Remove it, or quote a value that starts with !."
                raise Faults([Fault(self.name, line, message)])

    def _syntax_fault(self, error: MarkedYAMLError, text: str) -> Fault:
        mark = error.problem_mark or error.context_mark
        nearby = "".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1])
        remedy = "Check the indentation, and put quotes round a value that has a colon or a bracket in it."
        if "\t" in nearby:
            remedy = "Indent with spaces, not tabs."
        for char, name in _LOOKALIKES.items():
            if char in nearby:
                remedy = f"There is {name} here: type an ordinary one."
        cause = " ".join(filter(None, [error.context, error.problem]))
        return Fault(self.name, mark.line + 1, f"this is not valid YAML ({cause}). {remedy}")

    def _value(self, node: Node, where: Where) -> Any:
        line = self._lines.setdefault(where, node.start_mark.line + 1)
        if len(self._lines) > limits.FLOW_VALUES or len(where) > limits.NESTING:
            message = f"this has more than {limits.FLOW_VALUES:,} values, or nests too deep, once aliases are expanded."
            raise Faults([Fault(self.name, line, message)])
        if isinstance(node, MappingNode):
            return self._mapping(node, where)
        if isinstance(node, SequenceNode):
            return [self._value(item, (*where, index)) for index, item in enumerate(node.value)]
        if node.tag not in _TYPED:
            return node.value
        try:
            return self._yaml.constructor.construct_object(node)
        except ValueError:
            return node.value  # It only looks like a number.

    def _mapping(self, node: MappingNode, where: Where) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key, line = key_node.value, key_node.start_mark.line + 1
            if not isinstance(key, str):
                self.faults.append(Fault(self.name, line, "a key must be plain text. Put quotes round it."))
            elif key in found:
                first = self._lines[(*where, key)]
                message = f"{dotted((*where, key))} is set twice, first on line {first}. Keep one."
                self.faults.append(Fault(self.name, line, message))
            else:
                self._lines[(*where, key)] = line
                found[key] = self._value(value_node, (*where, key))
        return found

    def written(self, where: Where) -> Where:
        """The part of a path that is in the file, where one rule or name may stand for a list of them."""
        found: Where = ()
        for part in where:
            if (*found, part) in self._lines:
                found = (*found, part)
        return found

    def line_of(self, where: Where) -> int:
        return self._lines[self.written(where)]

    def fault(self, where: Where, message: str) -> None:
        self.faults.append(Fault(self.name, self.line_of(where), message))

    def mistake(self, where: Where, message: str) -> None:
        self.fault(where, f"{dotted(self.written(where)) or 'the flow'}: {message}")

    @contextmanager
    def at(self, *where: str | int) -> Iterator[None]:
        """Note a mistake made inside the block, and carry on after it."""
        try:
            yield
        except Mistake as mistake:
            self.mistake((*where, *mistake.at), str(mistake))
        except Faults as error:
            self.faults += error.faults
