"""The file of a policy's tests: calls, each with what is expected of it."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, ValidationError

from flows import limits, values
from flows.config.document import Document
from flows.config.errors import Fault, Faults, Mistake, read_text
from flows.config.scalars import Address, Quorum, Text
from flows.config.schema import Names, Part
from flows.config.validate import empty_settings, report
from flows.core.model.evaluation import Do

Values = Annotated[dict[str, Any], BeforeValidator(values.plain)]


class Expect(Part):
    do: Do | None = None
    rule: Text | None = None
    reason: Text | None = None
    stages: list[Names] | None = None
    quorums: list[Quorum] | None = None
    warnings: list[Text] | None = None


class Case(Part):
    name: Text
    call: Text
    requester: Address | None = None
    args: Values = Field(default_factory=dict)
    facts: Values | None = None
    totals: Values | None = None
    sources: Values | None = None
    reviewers: dict[Text, list[Address]] = Field(default_factory=dict)
    expect: Expect


def read_cases(path: Path) -> list[tuple[int, Case]]:
    """Each with its line. Raises Faults."""
    try:
        document = Document(str(path), read_text(path, limits.FLOW_BYTES))
    except Mistake as mistake:
        raise Faults([Fault(str(path), 0, str(mistake))]) from None
    if not (document.data and isinstance(document.data, list)):
        raise Faults([Fault(str(path), 1, 'this must be a list of cases. Start each with "- name:".')])
    cases = []
    for index, written in enumerate(document.data):
        expect = written.get("expect", ...) if isinstance(written, dict) else ...
        if not expect:
            document.mistake((index, "expect"), "this case expects nothing. Add do, rule or stages.")
            continue
        for where in empty_settings(expect, (index, "expect")):
            document.mistake(where, "it is empty. Give it a value, or remove it.")
        try:
            cases.append((document.line_of((index, "name")), Case.model_validate(written)))
        except ValidationError as error:
            for problem in error.errors():
                report(document, problem, Case, (index,))
    if document.faults:
        raise Faults(document.faults)
    return cases
