"""Sending the agent's own reply."""

from flows import values
from flows.actions.base import Context, Offer
from flows.actions.schemas import Parameters, SchemaPerformer, texts
from flows.core.calls import Reply

SUBMIT = "submit_for_review"
_DESCRIPTION = "Have a person review your reply. If they approve, it is sent as your final answer."


class Draft(SchemaPerformer):
    kind = "draft"
    label = "the reply"
    retry_safe = True  # Its only effect is in the commit that records it.

    def __init__(self, flow_name: str) -> None:
        self.parameters = Parameters(texts(draft="The whole reply, as the user is to read it."))
        self.offer = Offer(SUBMIT, _DESCRIPTION, self.parameters.schema)
        self.target = f"reply of {flow_name}"

    async def perform(self, args: values.Args, context: Context) -> Reply:
        return Reply(args["draft"])
