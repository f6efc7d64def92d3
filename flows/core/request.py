"""The request machine. It knows people: stages, quorums, edits and timers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from flows.core.judgement import Judgement, Ruling, Seat, Stage
from flows.core.people import Person
from flows.core.reasons import Reason, Refused
from flows.core.records import Frozen

Verdict = Literal["approve", "reject", "changes"]
Status = Literal["unsent", "pending", "approved", "rejected", "changes", "expired", "withdrawn"]


class Decision(Frozen):
    by: Person
    verdict: Verdict
    at: float
    comment: str = ""
    remember: bool = False
    edited: bool = False
    void: bool = False  # It approved an earlier version of the action.


class Request(Frozen):
    versions: tuple[Judgement, ...]  # The action as proposed, then as edited. The last is the one to run.
    status: Status = "unsent"
    decisions: tuple[Decision, ...] = ()
    opened_at: float = 0
    stage_at: float = 0
    reminded_at: float = 0
    escalated: tuple[int, ...] = ()  # The stages that the escalation's people have joined.

    @property
    def current(self) -> Judgement:
        return self.versions[-1]

    @property
    def rulings(self) -> list[Ruling]:
        """Every rule to satisfy. An edit adds the rule that it meets, and escapes none."""
        asking = (version.ruling for version in reversed(self.versions) if version.ruling.do == "ask")
        newest: dict[str, Ruling] = {}
        for ruling in asking:
            newest.setdefault(ruling.rule, ruling)
        return list(newest.values())

    @property
    def terms(self) -> Ruling:
        """The rule that sets the card's wording, its inputs and the timers."""
        return self.rulings[0]

    @property
    def approvals(self) -> list[Decision]:
        return [each for each in self.decisions if each.verdict == "approve" and not each.void]


@dataclass(frozen=True)
class Need:
    """A stage that is not yet satisfied."""

    number: int
    stage: Stage
    seats: tuple[Seat, ...]  # Who can still answer.
    missing: int


@dataclass(frozen=True)
class Counted:
    request: Request


def unmet(
    ruling: Ruling, approvers: Sequence[Person], requester: Person, escalated: Sequence[int] = ()
) -> Iterator[Need]:
    """The stages of one rule that these approvers leave open. Each person counts in one stage only."""
    used: list[Person] = []
    for number, stage in enumerate(ruling.stages):
        barred = used if stage.allow_self else [*used, requester]
        own = _without(stage.seats, barred)
        joined = _without(ruling.escalate_to, barred) if number in escalated else ()
        seats = tuple({seat.address: seat for seat in (*own, *joined)}.values())
        counted = [each for each in approvers if _seated(each, seats) and not any(map(each.same_as, barred))]
        if stage.quorum == "all":
            # One person can fill two seats, by e-mail and by object ID.
            quorum = len(counted) if counted and not _without(own, counted) else max(len(own), 1)
        else:
            quorum = stage.quorum
        used += counted[:quorum]
        if len(counted) < quorum:
            yield Need(number, stage, _without(seats, approvers), quorum - len(counted))


def _without(seats: Sequence[Seat], people: Sequence[Person]) -> tuple[Seat, ...]:
    return tuple(seat for seat in seats if not any(person.has(seat.address) for person in people))


def _seated(person: Person, seats: Sequence[Seat]) -> bool:
    return any(person.has(seat.address) for seat in seats)


def _open_stages(request: Request, requester: Person) -> list[list[Need]]:
    approvers = [approval.by for approval in request.approvals]
    return [list(unmet(ruling, approvers, requester, request.escalated)) for ruling in request.rulings]


def needs(request: Request, requester: Person) -> list[Need]:
    """The stage that each rule waits for now."""
    return [stages[0] for stages in _open_stages(request, requester) if stages]


def asked(request: Request, requester: Person) -> list[Seat]:
    """Who can decide now."""
    if request.status != "pending":
        return []
    return list({seat.address: seat for need in needs(request, requester) for seat in need.seats}.values())


def shortfall(request: Request, requester: Person) -> Reason | None:
    """Why the request can never be approved, if too few people remain for one of its stages."""
    for need in (need for stages in _open_stages(request, requester) for need in stages):
        if len(need.seats) < need.missing:
            if not need.stage.allow_self and all(requester.has(seat.address) for seat in need.stage.seats):
                return Reason(code="only_the_requester")
            values = {"missing": need.missing, "label": need.stage.label, "left": len(need.seats)}
            return Reason(code="too_few_reviewers", values=values)
    return None


def send(request: Request, now: float) -> Request:
    return request.but(status="pending", opened_at=now, stage_at=now, reminded_at=now)


def refusal(request: Request, requester: Person, by: Person) -> Refused | None:
    """Why this person cannot decide now, if they cannot."""
    if _seated(by, asked(request, requester)):
        needed = [need for need in needs(request, requester) if _seated(by, need.seats)]
        if not by.same_as(requester) or any(need.stage.allow_self for need in needed):
            counted = any(by.same_as(approval.by) for approval in request.approvals)
            return Refused("counted") if counted else None
    stages = [stage for ruling in request.rulings for stage in ruling.stages]
    seats = [seat for stage in stages for seat in stage.seats]
    seats += [seat for ruling in request.rulings for seat in ruling.escalate_to]
    if not _seated(by, seats) and not by.same_as(requester):
        return Refused("stranger")
    if request.status != "pending":
        return Refused("closed")
    if any(by.same_as(approval.by) for approval in request.approvals):
        return Refused("counted")
    if by.same_as(requester) and not any(each.allow_self and _seated(by, each.seats) for each in stages):
        return Refused("own")
    return Refused("not_yet")


def decide(request: Request, requester: Person, decision: Decision, edit: Judgement | None) -> Counted | Refused:
    if refused := refusal(request, requester, decision.by):
        return refused
    if decision.verdict == "changes" and not request.terms.revisable:
        return Refused("not_offered")
    if decision.verdict != "approve":
        status = "rejected" if decision.verdict == "reject" else "changes"
        return Counted(request.but(status=status, decisions=(*request.decisions, decision)))
    after = request
    if edit:
        after = _voided(request).but(versions=(*request.versions, edit))
        decision = decision.but(edited=True)
    after = after.but(decisions=(*after.decisions, decision))
    return Counted(_settled(request, after, requester, decision.at))


def rejudge(request: Request, requester: Person, versions: Sequence[Judgement], now: float) -> Request:
    """Take over what the flow says now. A changed action or a stricter rule asks again."""
    # A rule that no longer asks leaves the question open with the people who were asked.
    kept = tuple(
        new.but(ruling=old.ruling) if old.ruling.do == "ask" and new.ruling.do != "ask" else new
        for old, new in zip(request.versions, versions, strict=True)
    )
    if kept == request.versions:
        return request
    after = request.but(versions=kept)
    if after.current.action.fingerprint != request.current.action.fingerprint:
        after = _voided(after)
    if request.status == "unsent":
        return after
    after = _settled(request, after, requester, now)
    return request if request.status == after.status == "approved" else after  # A closed card keeps its facts.


def _voided(request: Request) -> Request:
    return request.but(decisions=tuple(each.but(void=True) for each in request.decisions))


def _settled(before: Request, after: Request, requester: Person, now: float) -> Request:
    waiting = [need.number for need in needs(after, requester)]
    if not waiting:
        return after.but(status="approved")
    if before.status != "pending":
        return send(after, now)
    if waiting != [need.number for need in needs(before, requester)]:
        return after.but(stage_at=now, reminded_at=now)
    return after


def grants(request: Request) -> bool:
    """Whether the approval also covers later calls: every approver agreed, and nobody edited."""
    unedited = len(request.versions) == 1
    agreed = all(approval.remember for approval in request.approvals)
    return request.status == "approved" and request.terms.remember and unedited and agreed


Timer = Literal["expire", "escalate", "remind"]


def timers(request: Request, requester: Person) -> dict[Timer, float]:
    """When each timer is next due, the most serious first."""
    due: dict[Timer, float] = {}
    if request.status != "pending":
        return due
    terms = request.terms
    if expiries := [ruling.expires_after for ruling in request.rulings if ruling.expires_after]:
        due["expire"] = request.opened_at + min(expiries)
    if terms.escalate_after and any(need.number not in request.escalated for need in needs(request, requester)):
        due["escalate"] = request.stage_at + terms.escalate_after
    if terms.remind_every:
        due["remind"] = request.reminded_at + terms.remind_every
    return due


def fire(request: Request, requester: Person, timer: Timer, now: float) -> Request:
    match timer:
        case "expire":
            return request.but(status="expired")
        case "escalate":
            stages = {*request.escalated, *(need.number for need in needs(request, requester))}
            return request.but(escalated=tuple(sorted(stages)))
        case "remind":
            return request.but(reminded_at=now)  # From now, so that an outage costs one reminder.
