"""Handing a task to another flow's agent."""

from flows import values
from flows.actions.base import Context, Offer
from flows.actions.schemas import Parameters, SchemaPerformer, texts
from flows.core.calls import Enter


class Handoff(SchemaPerformer):
    kind = "handoff"
    retry_safe = True  # Its only effect is in the commit that records it.

    def __init__(self, name: str, description: str, target: str) -> None:
        self.parameters = Parameters(texts(task="All that the other agent needs: it cannot see this chat."))
        self.offer = Offer(name, description, self.parameters.schema)
        self.target = target

    async def perform(self, args: values.Args, context: Context) -> Enter:
        return Enter(self.name, args["task"])
