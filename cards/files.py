"""The files that a request shows, each with the button that opens it."""

from collections.abc import Iterator
from typing import Any

from cards.elements import Submit, beside_a_button, literal
from flows.core.model import files
from flows.core.model.run import Call, Run
from flows.messages import files as words
from flows.messages.shown import Values


def lines(run: Run, call: Call) -> Iterator[tuple[str, Submit]]:
    """If the call takes several kinds of file, each line says which one it is."""
    action = call.evaluation.action
    labels = Values(run, call.evaluation).labels("args", action.file_args) if len(action.file_args) > 1 else {}
    for number, file in enumerate(run.files_shown(action), start=1):
        roles = [label for name, label in labels.items() if file.described in files.listed(action.args.get(name))]
        data = {"verb": "open", "request": run.request_id(call), "file": str(number)}
        # A dialog leaves the card as it is, with all that has been typed into it.
        button = Submit(title=words.OPEN(), data=data | {"msteams": {"type": "task/fetch"}}, inputs="none")
        yield ": ".join(filter(None, [", ".join(roles), words.described(file)])), button


def rows(run: Run, call: Call) -> Iterator[Any]:
    return (beside_a_button(literal(text, room=18), button) for text, button in lines(run, call))
