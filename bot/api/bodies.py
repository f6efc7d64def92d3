"""What the approval API takes and gives. The OpenAPI document is made from these."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from flows.config.scalars import is_address
from flows.core.model.request import Verdict
from flows.core.model.run import Run
from flows.core.transitions import callers
from flows.messages import reasons


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, use_attribute_docstrings=True)


def _email(text: str) -> str:
    if "@" not in text or not is_address(text):
        raise ValueError("it must be an e-mail address")
    return text.lower()


class Ask(Body):
    action: Annotated[str, Field(max_length=64)]
    """A key under `external` in the flow."""
    args: dict[str, Any] = {}
    requester: Annotated[str, Field(max_length=254), AfterValidator(_email)] | None = None
    """The e-mail of the person it is for, who then cannot approve."""
    context: Annotated[str, Field(max_length=1000)] | None = None
    """Why, in words for the reviewer."""


class Result(Body):
    ok: bool
    summary: Annotated[str, Field(max_length=2000)] | None = None


class Decision(Body):
    by: str
    by_id: str
    """Their Entra object ID."""
    verdict: Verdict
    comment: str
    on_behalf_of: str
    """The reviewer whom they stood in for, if any."""
    at: Annotated[str, Field(json_schema_extra={"format": "date-time"})]


class Request(Body):
    id: str
    status: callers.Status
    action: str
    args: dict[str, Any]
    """Validated, with defaults and any reviewer's edits. Run exactly these."""
    facts: dict[str, Any]
    """Once it is claimed: the shown and pinned facts, as approved. Use these, and do not look them up again."""
    asked_again: bool
    """It was approved, something changed, and it was put to people again. While it is pending, wait and claim again."""
    decisions: list[Decision]
    reason: str
    """Why it was denied, rejected or expired, or failed."""


class Problem(Body):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    fields: list[str] = []
    """The parts of the body that are at fault."""


def timestamp(at: float) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def view(run: Run) -> Request:
    call = run.call(1)
    decisions = [
        Decision(
            by=each.by.name,
            by_id=each.by.id,
            verdict=each.verdict,
            comment=each.comment,
            at=timestamp(each.at),
            on_behalf_of=each.on_behalf_of.name if each.on_behalf_of else "",
        )
        for each in (call.request.decisions if call.request else ())
        if not each.void
    ]
    reason = reasons.cause(call.outcome) if call.outcome and call.outcome.status != "ran" else ""
    return Request(
        id=run.id,
        status=callers.status(run),
        action=call.name,
        args=call.evaluation.action.args,
        facts=call.approved_facts if call.tries else {},
        asked_again=bool(run.caller and run.caller.asked_again),
        decisions=decisions,
        reason=reason,
    )
