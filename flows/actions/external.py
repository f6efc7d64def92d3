"""An action that a caller of the approval API asks for, and then runs itself."""

from flows.actions.base import Offer, Schema
from flows.actions.schemas import Parameters, SchemaPerformer


class External(SchemaPerformer):
    kind = "external"
    target = "run by its caller"

    def __init__(self, name: str, schema: Schema | None) -> None:
        self.parameters = Parameters(schema)
        self.offer = Offer(name, "", self.parameters.schema)
