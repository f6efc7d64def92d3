"""The request machine. It knows people: stages, quorums, edits and timers."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from flows.core import calendar
from flows.core.judgement import Judgement, Ruling, Seat, Stage, StandIn
from flows.core.people import Person
from flows.core.reasons import Reason, Refused
from flows.core.records import Frozen
from flows.core.stages import Approver, Chain, Need

Verdict = Literal["approve", "reject", "changes"]
Status = Literal["unsent", "pending", "approved", "rejected", "changes", "expired", "withdrawn"]
Timer = Literal["expire", "return", "escalate", "remind"]
T = TypeVar("T")


class Decision(Frozen):
    by: Person
    verdict: Verdict
    at: float
    comment: str = ""
    remember: bool = False
    edited: bool = False
    void: bool = False  # It approved an earlier version of the action.
    on_behalf_of: Person | None = None
    draft: str = ""  # The draft as they had rewritten it when they asked for changes.


class Question(Frozen):
    by: Person
    text: str
    answer: str = ""


class StageWait(Frozen):
    """Since when one stage of one rule has waited. Its escalation belongs to it alone."""

    rule: str
    position: int = 0
    since: float
    escalated: bool = False

    def is_for(self, need: Need) -> bool:
        return (self.rule, self.position) == (need.rule, need.stage.position)


class Request(Frozen):
    __slots__ = ("_worked_out",)  # See `remembered`. A slot is not stored, compared or copied.

    # The call as proposed, then after each edit and each change of facts that met other rules. The last is to run.
    versions: tuple[Judgement, ...]
    status: Status = "unsent"
    decisions: tuple[Decision, ...] = ()
    revision: int = 0  # Counts the changes to what a card asks its reader to approve.
    first_revision: int = 0  # That of a card which names none, because format 1 drew it.
    opened_at: float = 0
    reminded_at: float = 0
    waits: tuple[StageWait, ...] = ()
    questions: tuple[Question, ...] = ()
    reassigned: tuple[StandIn, ...] = ()
    resting_since: float = 0  # While a question waits for its answer.

    @property
    def current(self) -> Judgement:
        return self.versions[-1]

    @property
    def rulings(self) -> list[Ruling]:
        """Every rule to satisfy, the newest first. A new version adds rules and stages, and escapes none."""
        found: dict[str, Ruling] = {}
        for ruling in (version.ruling for version in reversed(self.versions) if version.ruling.do == "ask"):
            if (newer := found.setdefault(ruling.rule, ruling)) is not ruling:
                stages = {stage.position: stage for stage in (*ruling.stages, *newer.stages)}
                found[ruling.rule] = newer.but(stages=tuple(stages[position] for position in sorted(stages)))
        return list(found.values())

    @property
    def terms(self) -> Ruling:
        """The rule that sets the card's wording, its inputs and the reminders."""
        return self.rulings[0]

    @property
    def approvals(self) -> list[Decision]:
        return [each for each in self.decisions if each.verdict == "approve" and not each.void]


@dataclass(frozen=True)
class Counted:
    request: Request


def remembered(work: Callable[[Request, Person], T]) -> Callable[[Request, Person], T]:
    """A request never changes, so what follows from it is worked out once, however many cards and calls ask."""

    @functools.wraps(work)
    def recall(request: Request, requester: Person) -> T:
        known: dict[object, tuple[Person, Any]] | None = getattr(request, "_worked_out", None)
        if known is None:
            object.__setattr__(request, "_worked_out", known := {})
        if work not in known or known[work][0] is not requester:
            known[work] = requester, work(request, requester)
        found: T = known[work][1]
        return found

    return recall


def chain(request: Request, ruling: Ruling, requester: Person) -> Chain:
    """How this request's approvals and escalations stand against a rule."""
    escalated = [wait.position for wait in request.waits if wait.escalated and wait.rule == ruling.rule]
    approvers = [Approver(each.by, each.on_behalf_of) for each in request.approvals]
    return Chain(ruling, approvers, requester, escalated, request.reassigned)


@remembered
def needs(request: Request, requester: Person) -> Sequence[Need]:
    """The stage that each rule waits for now."""
    return [need for ruling in request.rulings if (need := chain(request, ruling, requester).need())]


def open_stages(request: Request, requester: Person) -> set[tuple[str, int]]:
    return {(need.rule, need.stage.position) for need in needs(request, requester)}


@remembered
def asked(request: Request, requester: Person) -> Sequence[Seat]:
    """Who can decide now."""
    if request.status != "pending":
        return []
    return list({seat.address: seat for need in needs(request, requester) for seat in need.seats}.values())


def acts_for(request: Request, requester: Person, by: Person) -> Person | None:
    """In whose seat this person would decide now, unless it is their own."""
    if not any(ruling.substitutes for ruling in request.rulings):
        return None
    theirs = [seat.on_behalf_of for need in needs(request, requester) for seat in need.seats if by.has(seat.address)]
    return theirs[0] if theirs and all(theirs) else None


def shortfall(request: Request, requester: Person) -> Reason | None:
    """Why the request can never be approved, if too few people remain for one of its stages."""
    for ruling in request.rulings:
        if need := chain(request, ruling, requester).shortfall():
            if not need.stage.allow_self and all(requester.has(seat.address) for seat in need.stage.seats):
                return Reason(code="only_the_requester")
            values = {"missing": need.missing, "label": need.stage.label, "left": len(need.seats)}
            return Reason(code="too_few_reviewers", values=values)
    return None


def send(request: Request, requester: Person, now: float) -> Request:
    return _waiting(request.but(status="pending", opened_at=now, reminded_at=now), requester, [], now)


def _seated(person: Person, seats: Sequence[Seat]) -> bool:
    return any(person.has(seat.address) for seat in seats)


def refusal(request: Request, requester: Person, by: Person) -> Refused | None:
    """Why this person cannot decide now, if they cannot."""
    counted = any(by.same_as(approval.by) for approval in request.approvals)
    needed = (
        [need for need in needs(request, requester) if _seated(by, need.seats)] if request.status == "pending" else []
    )
    if needed and (not by.same_as(requester) or any(need.stage.allow_self for need in needed)):
        return Refused("counted") if counted else None
    stages = [stage for ruling in request.rulings for stage in ruling.stages]
    stood_in = any(by.same_as(each.by) for each in request.decisions) or any(
        by.same_as(each.by) and ruling.allows(by)
        for ruling in request.rulings
        for each in (*ruling.absences, *request.reassigned)
    )
    is_named = any(_seated(by, (*stage.seats, *stage.escalate_to)) for stage in stages)
    if not (by.same_as(requester) or is_named or (stood_in and any(ruling.substitutes for ruling in request.rulings))):
        return Refused("stranger")
    if request.status != "pending":
        return Refused("closed")
    if counted:
        return Refused("counted")
    if any(each.on_behalf_of and by.same_as(each.on_behalf_of) for each in request.approvals):
        return Refused("represented")
    if any(by.same_as(each.absent) for each in request.reassigned):
        return Refused("reassigned")
    if by.same_as(requester) and not any(each.allow_self and _seated(by, each.seats) for each in stages):
        return Refused("own")
    return Refused("not_yet")


def decide(request: Request, requester: Person, decision: Decision, edit: Judgement | None) -> Counted | Refused:
    if refused := refusal(request, requester, decision.by):
        return refused
    if decision.verdict == "changes" and not request.terms.revisable:
        return Refused("not_offered")
    decision = decision.but(on_behalf_of=acts_for(request, requester, decision.by))
    if decision.verdict != "approve":
        status = "rejected" if decision.verdict == "reject" else "changes"
        return Counted(request.but(status=status, decisions=(*request.decisions, decision)))
    after = request
    if edit:
        after = _voided(request).but(versions=(*request.versions, edit))
        after = after.but(waits=tuple(wait for wait in after.waits if _seats(wait, after) == _seats(wait, request)))
        decision = decision.but(edited=True)
    after = after.but(decisions=(*after.decisions, decision))
    if edit and shortfall(after, requester):  # It is the edit that cannot be approved, and not the request.
        return Refused("nobody_for_edit")
    if _has_a_new_warning(request, after):  # Not even the editor has seen it.
        after = _voided(after)
    return Counted(_settled(request, after, requester, decision.at))


def _has_a_new_warning(before: Request, after: Request) -> bool:
    return not {*after.current.warnings} <= {*before.current.warnings}


def _seats(wait: StageWait, request: Request) -> list[tuple[Seat, ...]]:
    """A function may name other people for an edited call, and nobody has waited for those yet."""
    stages = (stage for ruling in request.rulings if ruling.rule == wait.rule for stage in ruling.stages)
    return [stage.seats for stage in stages if stage.position == wait.position]


def rejudge(
    request: Request, requester: Person, versions: Sequence[Judgement], fresh: Judgement | None, now: float
) -> Request:
    """Take over what the flow says now: about each version on its own facts, and about the last on `fresh` ones."""
    # A rule that no longer asks leaves the question open with the people who were asked.
    kept = [
        new.but(ruling=old.ruling) if old.ruling.do == "ask" and new.ruling.do != "ask" else new
        for old, new in zip(request.versions, versions, strict=True)
    ]
    waits = _waits_that_still_hold(request, kept, now)
    if fresh and _demands(fresh) == _demands(kept[-1]):
        kept[-1] = fresh
    elif fresh:
        kept[1:] = [*(each for each in kept[1:] if _demands(each) != _demands(fresh)), fresh]
    if tuple(kept) == request.versions:
        return request
    after = request.but(versions=tuple(kept), waits=waits)
    if after.current.action.fingerprint != request.current.action.fingerprint or _has_a_new_warning(request, after):
        after = _voided(after)
    if request.status == "unsent":
        return after
    after = _without_lapsed_substitutes(after, requester)
    after = _settled(request, after, requester, now)
    same = request.status == after.status == "approved" and request.current.shares == after.current.shares
    return request if same else after  # A closed card keeps its facts.


def _without_lapsed_substitutes(request: Request, requester: Person) -> Request:
    """Someone who may no longer stand in gets a new card, if they have a seat of their own."""
    if not any(each.on_behalf_of for each in request.approvals):
        return request
    lapsed = set.intersection(*({*chain(request, ruling, requester).lapsed} for ruling in request.rulings))
    decisions = (d.but(void=True) if Approver(d.by, d.on_behalf_of) in lapsed else d for d in request.decisions)
    return request.but(decisions=tuple(decisions), revision=request.revision + 1) if lapsed else request


def _demands(judged: Judgement) -> tuple[object, ...]:
    return judged.action.fingerprint, judged.ruling.rule, [stage.position for stage in judged.ruling.stages]


def _waits_that_still_hold(request: Request, versions: Sequence[Judgement], now: float) -> tuple[StageWait, ...]:
    """A deploy can renumber a rule, put other people in a stage, or make its escalation come later."""
    same: dict[tuple[str, int], tuple[str, Stage]] = {}
    for old, new in zip(request.versions, versions, strict=True):
        labels = {stage.position: stage.label for stage in old.ruling.stages}
        for stage in new.ruling.stages:
            if labels.get(stage.position) == stage.label:
                same[old.ruling.rule, stage.position] = new.ruling.rule, stage
    waits = []
    for wait in request.waits:
        if found := same.get((wait.rule, wait.position)):
            rule, stage = found
            working = versions[-1].ruling.calendar
            is_due = (
                stage.escalate_after is not None and calendar.after(working, wait.since, stage.escalate_after) <= now
            )
            waits.append(wait.but(rule=rule, escalated=wait.escalated and is_due))
    return tuple(waits)


def _voided(request: Request) -> Request:
    return request.but(decisions=tuple(each.but(void=True) for each in request.decisions))


def _to_approve(request: Request) -> tuple[object, ...]:
    terms = request.terms
    return request.current.action.fingerprint, [each.name for each in terms.editable], terms.remember


def _settled(before: Request, after: Request, requester: Person, now: float) -> Request:
    if after.versions is not before.versions and (
        _to_approve(after) != _to_approve(before) or _has_a_new_warning(before, after)
    ):
        after = after.but(revision=before.revision + 1)
    if not needs(after, requester):
        return after.but(status="approved")
    if before.status != "pending":  # The answer to a click has closed its card, even if no update has since.
        return send(after.but(revision=before.revision + 1), requester, now)
    return _waiting(after, requester, needs(before, requester), now)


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


def grants(request: Request) -> bool:
    """Whether the approval also covers later calls: every approver agreed, and nothing was changed."""
    unchanged = len(request.versions) == 1
    agreed = all(approval.remember for approval in request.approvals)
    return request.status == "approved" and request.terms.remember and unchanged and agreed


def _escalations(request: Request, requester: Person) -> dict[StageWait, float]:
    if not any(stage.escalate_after for ruling in request.rulings for stage in ruling.stages):
        return {}
    return {
        wait: calendar.after(request.terms.calendar, wait.since, need.stage.escalate_after)
        for need in needs(request, requester)
        for wait in request.waits
        if wait.is_for(need) and need.stage.escalate_after and not wait.escalated
    }


@remembered
def timers(request: Request, requester: Person) -> Mapping[Timer, float]:
    """When each timer is next due, the most serious first."""
    due: dict[Timer, float] = {}
    if request.status != "pending":
        return due
    rulings = request.rulings
    if expiries := [calendar.after(r.calendar, request.opened_at, r.expires_after) for r in rulings if r.expires_after]:
        due["expire"] = min(expiries)
    if ends := [absence.until for ruling in rulings for absence in ruling.absences]:
        due["return"] = min(ends)
    if request.resting_since:
        return due
    if escalations := _escalations(request, requester):
        due["escalate"] = min(escalations.values())
    if every := request.terms.remind_every:
        # The extra moment moves one that falls on closing time to the next morning.
        due["remind"] = calendar.after(request.terms.calendar, request.reminded_at, every + 0.001)
    return due


def fire(request: Request, requester: Person, timer: Timer, now: float) -> Request:
    match timer:
        case "expire":
            return request.but(status="expired")
        case "return":
            rulings = (each.ruling for each in request.versions)
            still = (ruling.but(absences=tuple(a for a in ruling.absences if a.until > now)) for ruling in rulings)
            return request.but(versions=tuple(v.but(ruling=r) for v, r in zip(request.versions, still, strict=True)))
        case "escalate":
            due = [wait for wait, at in _escalations(request, requester).items() if at <= now]
            waits = tuple(wait.but(escalated=True) if wait in due else wait for wait in request.waits)
            return _settled(request, request.but(waits=waits), requester, now)
        case "remind":
            return request.but(reminded_at=now)  # From now, so that an outage costs one reminder.
