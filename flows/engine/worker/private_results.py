"""Takes the sensitive fields out of a result, for the requester's private chat alone."""

from contextlib import suppress

from flows import values
from flows.core.model import masking
from flows.core.model.run import Call, Outcome, Run
from flows.core.signals.events import Finished, Result
from flows.core.signals.jobs import Job, NotifyPerson, say
from flows.messages import times
from flows.messages.language import speaking
from flows.messages.shown import readable, subject


def finished(run: Run, call: Call, result: Result, tries: int = 0) -> Finished:
    names = call.evaluation.private_results
    if not names or not isinstance(result, Outcome) or result.status == "skipped":
        return Finished(call.number, result, tries)
    whole = values.loads(result.detail) if result.status == "ran" else None
    with suppress(ValueError):  # An MCP server may send its JSON as text.
        whole = values.parse(whole) if isinstance(whole, str) else whole
    found = {name: value for name in names if (value := values.at(whole, name)) is not None}
    if len(found) < len(names):  # The value could be anywhere in it.
        masked = values.dumps(masking.DOTS) if result.status == "ran" else masking.DOTS
    else:
        masked = values.dumps(masking.mask_deep(_without(whole, names), masking.secrets_in(found, names)))
    return Finished(
        call.number,
        Outcome(status=result.status, detail=masked),
        tries,
        _telling(run, call, found) if result.status == "ran" else [],
    )


def _without(value: object, paths: tuple[str, ...]) -> object:
    if "" in paths:
        return masking.DOTS
    if not isinstance(value, dict):
        return value
    parts = [path.partition(".") for path in paths]
    return {key: _without(item, tuple(rest for name, _, rest in parts if name == key)) for key, item in value.items()}


def _telling(run: Run, call: Call, found: values.Args) -> list[Job]:
    with speaking(run.locale):
        lines = [f"{readable(name.rpartition('.')[2])}: {values.spelled(value)}" for name, value in found.items()]
        text = "\n".join(
            [(times.ONLY_FOR_YOU if found else times.NOT_IN_THE_RESULT)(subject=subject(run, call)), *lines]
        )
    if run.chat and not run.chat.shared:
        return [*say(run.chat, text, run.id)]
    return [NotifyPerson(tenant=run.tenant, person=run.requester.id, text=text)]
