"""An action that a caller of the approval API asks for, and then runs itself."""

from flows.actions.base import Offer, Performer, Place
from flows.actions.schemas import Parameters
from flows.config.errors import Mistake
from flows.config.schema import ExternalSpec
from flows.text import nearest


class External(Performer):
    kind, section = "external", "external"
    for_callers = True
    target = "run by its caller"

    def __init__(self, key: str, spec: ExternalSpec, place: Place) -> None:
        super().__init__(key, spec, place)
        for caller in spec.callers:
            if caller not in place.flow.callers:
                raise Mistake(f'there is no caller "{caller}". {nearest(caller, place.flow.callers)}', "callers")
        if spec.requesters:
            raise Mistake("a caller's requester is only its word, so nobody could ask. Remove this.", "requesters")
        self.parameters = Parameters(spec.parameters)
        self.offer = Offer(key, "", self.parameters.schema)
