"""Handing a task to another flow's agent."""

from flows import values
from flows.actions.base import Context, Offer, Performer, Place
from flows.actions.schemas import Parameters, texts
from flows.config.errors import Mistake
from flows.config.schema import HandoffSpec
from flows.core.model.evaluation import Traits
from flows.core.signals.events import Enter


class Handoff(Performer):
    kind, section, selector = "handoff", "handoffs", "flow"
    traits = Traits(wording="handoff", relays_message=True)

    def __init__(self, key: str, spec: HandoffSpec, place: Place) -> None:
        super().__init__(key, spec, place)
        for setting in sorted(spec.model_fields_set & {"timeout", "retry_safe"}):
            raise Mistake(f"{setting} belongs on the other flow's tools. Remove it here.", setting)
        self.retry_safe = True  # Its only effect is in the commit that records it.
        self.parameters = Parameters(texts(task="All that the other agent needs: it cannot see this chat."))
        self.offer = Offer(key, spec.description, self.parameters.schema)
        self.target = place.load_agent(key, spec.flow or "")

    async def perform(self, args: values.Args, context: Context) -> Enter:
        return Enter(self.name, args["task"])
