"""Sending the agent's own reply, and the loop of drafts that leads to it."""

from collections.abc import Sequence

from flows import values
from flows.actions.base import Context, Offer, Performer, Place, Subject
from flows.actions.results import ran
from flows.actions.schemas import Parameters, texts
from flows.config.schema import ReplyReview
from flows.core.model import masking
from flows.core.model.evaluation import Action, Traits
from flows.core.model.run import Call, Run
from flows.core.signals.events import Reply
from flows.messages import chat

SUBMIT = "submit_for_review"
_DESCRIPTION = "Have a person review your reply. If they approve, it is sent as your final answer."


class Draft(Performer):
    kind, section = "draft", "reply_review"
    traits = Traits(wording="reply", draft="draft")
    label = "the reply"
    retry_safe = True  # Its only effect is in the commit that records it.

    def __init__(self, key: str, spec: ReplyReview, place: Place) -> None:
        super().__init__(key, spec, place)
        self.subject = "reply"
        self.parameters = Parameters(texts(draft="The whole reply, as the user is to read it."))
        self.offer = Offer(SUBMIT, _DESCRIPTION, self.parameters.schema)
        self.target = f"reply of {place.flow.name}"

    def subjects(self) -> list[Subject]:
        alone = "batch", "wait_for_all"
        return [
            Subject(self.subject, self.spec, {"draft": ["string"]}, default="ask", terms=self.spec, stands_alone=alone)
        ]

    async def offers(self) -> list[tuple[str, Offer]]:
        return await super().offers() if self.spec.mode == "tool" else []

    def prepare(self, args: values.Args, secrets: Sequence[str]) -> values.Args:
        """Every reply is masked, and a reviewer approves it as it will be sent."""
        masked: values.Args = masking.mask_deep(args, secrets)
        return masked

    def action(self, args: values.Args, run: Run, sensitive: tuple[str, ...]) -> Action:
        """The same words in answer to another message are another reply."""
        return super().action(args, run, sensitive).but(binding=run.id)

    async def perform(self, args: values.Args, context: Context) -> Reply:
        return Reply(args["draft"], ran("Sent."))


def _drafts(run: Run) -> list[Call]:
    return [call for turn in run.frame.turns for call in map(run.call, turn.calls) if call.is_draft]


def submission(review: ReplyReview | None, run: Run, text: str) -> str | None:
    """The arguments with which an answer goes to review, if it has to."""
    return values.dumps({"draft": text}) if text and review and (review.mode == "always" or _drafts(run)) else None


def last_word(review: ReplyReview | None, run: Run) -> str | None:
    """What the requester gets if there is to be no further draft."""
    if not (drafts := _drafts(run)):
        return None
    outcome = drafts[-1].outcome
    if not outcome or outcome.status not in ("rejected", "changes"):
        return ""  # Its receipt has said why it was not sent.
    if not review or len(drafts) < review.max_attempts:
        return None
    if review.on_exhausted == "send":
        return chat.NOT_APPROVED(draft=drafts[-1].evaluation.action.args["draft"])
    return chat.WITHHELD(count=len(drafts))
