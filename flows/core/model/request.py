"""A request as it is stored, and what follows from it: who can decide now, and when its timers are due."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, TypeVar

from pydantic import Field

from flows import values
from flows.core.model import calendar, facts
from flows.core.model.evaluation import Evaluation, ResolvedRule, Seat, Stage, Substitution
from flows.core.model.people import Person
from flows.core.model.reasons import Reason, Refused
from flows.core.model.records import Exact, Frozen
from flows.core.model.stages import Approver, Chain, Need

Verdict = Literal["approve", "reject", "changes"]
Status = Literal["unsent", "pending", "approved", "rejected", "changes", "expired", "withdrawn"]
Timer = Literal["expire", "return", "escalate", "remind"]
# Why open cards were replaced. The action, its inputs or its warnings; the stages; the people in them; a fact; or only
# what an approval would lead to.
Cause = Literal["action", "chain", "people", "facts", "progress"]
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
    versions: tuple[Evaluation, ...]
    status: Status = "unsent"
    decisions: tuple[Decision, ...] = ()
    revision: int = 0  # Counts the changes to what a card asks its reader to approve.
    first_revision: int = 0  # That of a card which names none, because format 1 drew it.
    causes: tuple[Cause, ...] = ()  # Of the latest revisions.
    edition: int = 0  # Counts the changes to the facts that it covers, also those that replace no card.
    earlier_editions: dict[int, Exact] = Field(default_factory=dict)  # Those facts, as open cards may still show them.
    changed_facts: Exact = Field(default_factory=dict)  # The earlier values of each fact that has voided approvals.
    times_changed: dict[str, int] = Field(default_factory=dict)  # By fact, other than through an edit.
    unsteady: tuple[str, ...] = ()  # Facts that keep changing, and are treated like numbers.
    approved_facts: Exact | None = None  # Set where they are not those of the current version.
    opened_at: float = 0
    reminded_at: float = 0
    waits: tuple[StageWait, ...] = ()
    questions: tuple[Question, ...] = ()
    reassigned: tuple[Substitution, ...] = ()
    resting_since: float = 0  # While a question waits for its answer.

    @property
    def current(self) -> Evaluation:
        return self.versions[-1]

    @property
    def rules(self) -> list[ResolvedRule]:
        """Every rule to satisfy, the newest first. A new version adds rules and stages, and escapes none."""
        found: dict[str, ResolvedRule] = {}
        for rule in (version.rule for version in reversed(self.versions) if version.rule.do == "ask"):
            if (newer := found.setdefault(rule.key, rule)) is not rule:
                stages = {stage.position: stage for stage in (*rule.stages, *newer.stages)}
                found[rule.key] = newer.but(stages=tuple(stages[position] for position in sorted(stages)))
        return list(found.values())

    @property
    def terms(self) -> ResolvedRule:
        """The rule that sets the card's wording, its inputs and the reminders."""
        return self.rules[0]

    @property
    def concerned(self) -> list[Person]:
        """Everyone whom any version is about."""
        return [*{person: None for version in self.versions for person in version.concerns}]

    @property
    def needs_a_comment(self) -> bool:
        return any(rule.require_comment for rule in self.rules)

    @property
    def approvals(self) -> list[Decision]:
        return [each for each in self.decisions if each.verdict == "approve" and not each.void]

    def replaced(self, cause: Cause) -> "Request":
        """Its open cards are to be closed, and new ones sent."""
        kept = self.earlier_editions if cause == "progress" else {}
        return self.but(revision=self.revision + 1, causes=(*self.causes, cause), earlier_editions=kept)

    def causes_since(self, revision: int) -> set[Cause]:
        """Empty for a card that is current. Formats 1 and 2 kept no causes."""
        count = self.revision - revision
        return {*self.causes[len(self.causes) - count :]} if 0 <= count <= len(self.causes) else {"action"}

    def facts_of(self, edition: int) -> values.Args | None:
        """What a card of that edition shows, if that is still known."""
        return facts.covered(self.current) if edition == self.edition else self.earlier_editions.get(edition)

    def voided(self, approvals: Collection[Decision] | None = None) -> "Request":
        """These approvals no longer count or, without any, none does."""
        return self.but(
            decisions=tuple(d.but(void=True) if approvals is None or d in approvals else d for d in self.decisions)
        )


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


def chain(request: Request, rule: ResolvedRule, requester: Person) -> Chain:
    """How this request's approvals and escalations stand against a rule."""
    escalated = [wait.position for wait in request.waits if wait.escalated and wait.rule == rule.key]
    approvers = [Approver(each.by, each.on_behalf_of) for each in request.approvals]
    return Chain(rule, approvers, requester, escalated, request.reassigned, request.concerned)


@remembered
def needs(request: Request, requester: Person) -> Sequence[Need]:
    """The stage that each rule waits for now."""
    return [need for rule in request.rules if (need := chain(request, rule, requester).need())]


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
    if not any(rule.substitutes for rule in request.rules):
        return None
    theirs = [seat.on_behalf_of for need in needs(request, requester) for seat in need.seats if by.has(seat.address)]
    return theirs[0] if theirs and all(theirs) else None


def shortfall(request: Request, requester: Person) -> Reason | None:
    """Why the request can never be approved, if too few people remain for one of its stages."""
    for rule in request.rules:
        if need := chain(request, rule, requester).shortfall():
            if (
                need.stage.seats
                and not need.stage.allow_self
                and all(requester.has(seat.address) for seat in need.stage.seats)
            ):
                return Reason(code="only_the_requester")
            if not need.stage.seats:
                return Reason(code="nobody_to_ask", values={"label": need.stage.label})
            if any(person.has(seat.address) for person in request.concerned for seat in need.stage.seats):
                return Reason(code="concerns_a_reviewer", values={"label": need.stage.label})
            values = {"missing": need.missing, "label": need.stage.label, "left": len(need.seats)}
            return Reason(code="too_few_reviewers", values=values)
    return None


def _seated(person: Person, seats: Sequence[Seat]) -> bool:
    return any(person.has(seat.address) for seat in seats)


def refusal(request: Request, requester: Person, by: Person) -> Refused | None:
    """Why this person cannot decide now, if they cannot."""
    counted = any(by.same_as(approval.by) for approval in request.approvals)
    needed = (
        [need for need in needs(request, requester) if _seated(by, need.seats)] if request.status == "pending" else []
    )
    is_concerned = any(map(by.same_as, request.concerned))
    if needed and not is_concerned and (not by.same_as(requester) or any(need.stage.allow_self for need in needed)):
        return Refused("counted") if counted else None
    stages = [stage for rule in request.rules for stage in rule.stages]
    stood_in = any(by.same_as(each.by) for each in request.decisions) or any(
        by.same_as(each.by) and rule.allows(by)
        for rule in request.rules
        for each in (*rule.absences, *request.reassigned)
    )
    is_named = any(_seated(by, (*stage.seats, *stage.escalate_to)) for stage in stages)
    if not (by.same_as(requester) or is_named or (stood_in and any(rule.substitutes for rule in request.rules))):
        return Refused("stranger")
    if is_concerned:
        return Refused("concerned")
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


def later_stages(request: Request, requester: Person) -> list[Stage]:
    return [stage for need in needs(request, requester) for stage in need.later]


def outlook(request: Request, requester: Person) -> tuple[bool, list[str]]:
    """What a card tells its reader about their approval: whether it ends its stage, and who is asked after that."""
    is_the_last = all(need.missing == 1 for need in needs(request, requester))
    return is_the_last, [stage.label for stage in later_stages(request, requester)]


def grants(request: Request) -> bool:
    """Whether the approval also covers later calls: every approver agreed, and nothing was changed."""
    unchanged = len(request.versions) == 1
    agreed = all(approval.remember for approval in request.approvals)
    return request.status == "approved" and request.terms.remember and unchanged and agreed


def escalations(request: Request, requester: Person) -> dict[StageWait, float]:
    if not any(stage.escalate_after for rule in request.rules for stage in rule.stages):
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
    rules = request.rules
    if expiries := [calendar.after(r.calendar, request.opened_at, r.expires_after) for r in rules if r.expires_after]:
        due["expire"] = min(expiries)
    if ends := [absence.until for rule in rules for absence in rule.absences]:
        due["return"] = min(ends)
    if not request.resting_since and (times := escalations(request, requester)):
        due["escalate"] = min(times.values())
    if every := request.terms.remind_every:
        # The extra moment moves one that falls on closing time to the next morning.
        since = max(request.reminded_at, request.resting_since)
        due["remind"] = calendar.after(request.terms.calendar, since, every + 0.001)
    return due
