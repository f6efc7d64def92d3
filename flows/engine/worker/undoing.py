"""Performs one try of an undo, with the tool that the flow has under that name today."""

from flows import values
from flows.actions.base import BadCall, Context, NoAnswer, Unavailable
from flows.actions.errors import NotSent
from flows.actions.results import failed
from flows.actions.schemas import declared_properties
from flows.core.model.run import Call, Outcome, Run
from flows.loading.flow import Flow
from flows.loading.times import UNDOES
from flows.messages import reasons


async def perform(main: Flow, run: Run, undo: Call) -> Outcome:
    call, flow = run.call(undo.follows), main.at(run.path_of(undo))
    if not (tool := flow and flow.undoer(undo.name)):
        return failed(reasons.ACTION_GONE.format(name=undo.name))
    result = values.loads(call.outcome.detail) if call.outcome and call.outcome.status == "ran" else None
    given = call.evaluation.action.args | {UNDOES: {"idempotency_key": run.idempotency_key(call), "result": result}}
    takes, approvers = declared_properties(tool.performer.offer.schema), [p.as_dict() for p in run.approvers(call)]
    context = Context(run.idempotency_key(undo), run.requester.as_dict(), approvers, call.approved_facts, {}, True)
    try:
        args = await tool.performer.validate({name: value for name, value in given.items() if name in takes})
        outcome = await tool.performer.perform(args, context)
    except (BadCall, NoAnswer, NotSent, Unavailable) as error:
        return failed(str(error))
    assert isinstance(outcome, Outcome)
    return outcome
