"""What a card showed, as the audit keeps it beside a decision."""

from collections.abc import Mapping

from flows import values
from flows.core.model.request import Request
from flows.core.model.run import Run
from flows.messages import files
from flows.messages.shown import Values


def shown(run: Run, request: Request, facts: Mapping[str, object]) -> dict[str, object]:
    """`facts` are those that the card had, where they have drifted since."""
    evaluation = request.current.but(facts={**request.current.facts, **facts})
    read, terms, documents = Values(run, evaluation), request.terms, run.files_shown(evaluation.action)

    def rows(root: str, named: values.Args) -> list[list[str]]:
        return [
            [label, read.text(f"{root}.{name}", named[name], named)]
            + ([files.where(trace, documents)] if root == "args" and (trace := evaluation.traces.get(name)) else [])
            for name, label in read.labels(root, named).items()
            if not (root == "args" and name in evaluation.traces and values.is_empty(named[name]))
        ]

    found = {
        "title": read.filled(terms.title),
        "description": read.filled(terms.description),
        "warnings": [read.filled(each.text) if each.checked else f"? {each.text}" for each in evaluation.warnings],
        "changed": [*read.labels("facts", request.changed_facts).values()],
        "args": rows("args", read.args),
        "checked": rows("facts", read.visible("facts")) + rows("totals", read.visible("totals")),
    }
    return {name: value for name, value in found.items() if value}
