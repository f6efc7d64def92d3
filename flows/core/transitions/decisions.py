"""The request machine: how a decision or an edit changes a request, and when it is complete."""

from collections.abc import Sequence
from dataclasses import dataclass

from flows import limits, values
from flows.core.model import facts
from flows.core.model.evaluation import Evaluation, Seat
from flows.core.model.people import Person
from flows.core.model.reasons import Refused
from flows.core.model.request import Decision, Request, StageWait, acts_for, needs, open_stages, refusal, shortfall
from flows.core.model.stages import Need


@dataclass(frozen=True)
class Counted:
    request: Request


def send(request: Request, requester: Person, now: float) -> Request:
    return _waiting(request.but(status="pending", opened_at=now, reminded_at=now), requester, [], now)


def decide(request: Request, requester: Person, decision: Decision, edit: Evaluation | None) -> Counted | Refused:
    if refused := refusal(request, requester, decision.by):
        return refused
    if decision.verdict == "changes" and not request.terms.revisable:
        return Refused("not_offered")
    decision = decision.but(on_behalf_of=acts_for(request, requester, decision.by))
    if decision.verdict != "approve":
        status = "rejected" if decision.verdict == "reject" else "changes"
        return Counted(request.but(status=status, decisions=(*request.decisions, decision)))
    if decision.by.may_be(requester) and not all(need.stage.allow_self for need in needs(request, requester)):
        return Refused("unidentified")
    if any(map(decision.by.may_be, (*request.concerned, *(edit.concerns if edit else ())))):
        return Refused("unidentified")
    deciders = filter(None, (decision.by, decision.on_behalf_of))
    if edit and any(each.same_as(person) for each in deciders for person in edit.concerns):
        return Refused("concerns_the_editor")
    if not edit:
        return Counted(settled(request, request.but(decisions=(*request.decisions, decision)), requester, decision.at))
    after = request.voided().but(versions=(*request.versions, edit))
    after = after.but(waits=tuple(wait for wait in after.waits if _seats(wait, after) == _seats(wait, request)))
    after = after.but(decisions=(*after.decisions, decision.but(edited=True)))
    if shortfall(after, requester):  # It is the edit that cannot be approved, and not the request.
        return Refused("nobody_for_edit")
    changed = facts.binding_changes(request.current, edit)
    if changed or has_a_new_warning(request, after):  # Not even the editor has seen it.
        after = with_marks(after.voided(), changed)
    return Counted(settled(request, after.replaced("action"), requester, decision.at))


def has_a_new_warning(before: Request, after: Request) -> bool:
    return not {*after.current.warnings} <= {*before.current.warnings}


def with_marks(request: Request, changed: values.Args) -> Request:
    """From now on its cards say what these facts were before."""
    earlier = request.changed_facts
    marks = {name: [*earlier.get(name, ()), old][-limits.CHANGES_OF_A_TEXT :] for name, old in changed.items()}
    return request.but(changed_facts=earlier | marks)


def _seats(wait: StageWait, request: Request) -> list[tuple[Seat, ...]]:
    """A function may name other people for an edited call, and nobody has waited for those yet."""
    stages = (stage for rule in request.rules if rule.key == wait.rule for stage in rule.stages)
    return [stage.seats for stage in stages if stage.position == wait.position]


def settled(before: Request, after: Request, requester: Person, now: float) -> Request:
    """With the status and the waits that follow from its approvals."""
    if not needs(after, requester):
        return after.but(status="approved")
    if before.status != "pending":  # The answer to a click has closed its card, even if no update has since.
        reopened = after.replaced("action") if after.revision == before.revision else after
        return send(reopened.but(approved_facts=None), requester, now)
    return _waiting(after, requester, needs(before, requester), now)


def settled_without_a_click(before: Request, after: Request, requester: Person, now: float) -> Request:
    """Only a click completes a request. If anything else would, its last stage is asked again."""
    if before.status == "pending" and not needs(after, requester):
        after = without_its_last_stage(after, requester).replaced("people")
    return settled(before, after, requester, now)


def without_its_last_stage(request: Request, requester: Person) -> Request:
    """Voids the approvals of the last stage, and leaves those of the stages before it."""
    last = {(rule.key, rule.stages[-1].position) for rule in request.rules if rule.stages}
    for approval in reversed(request.approvals):
        fewer = request.voided([approval])
        if needs(request, requester) and not open_stages(fewer, requester) <= last:
            break
        request = fewer
    return request


def _waiting(request: Request, requester: Person, before: Sequence[Need], now: float) -> Request:
    """Start the wait of each stage that is newly asked, and with it the reminders."""
    waits = [wait for wait in request.waits if wait.escalated]
    for need in needs(request, requester):
        goes_on = any(
            (each.stage.position, each.stage.label) == (need.stage.position, need.stage.label) for each in before
        )
        if not any(wait.is_for(need) for wait in waits):
            kept = next((wait for wait in request.waits if wait.is_for(need) and goes_on), None)
            waits.append(kept or StageWait(rule=need.rule, position=need.stage.position, since=now))
        if not goes_on:
            request = request.but(reminded_at=now)
    return request.but(waits=tuple(waits))
