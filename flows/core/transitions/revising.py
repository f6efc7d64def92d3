"""What becomes of a request when the flow, its reviewers or its facts turn out to have changed."""

from collections.abc import Sequence

from flows import limits
from flows.core.model import calendar, facts
from flows.core.model import request as requests
from flows.core.model.evaluation import Evaluation, ResolvedRule, Stage
from flows.core.model.people import Person
from flows.core.model.request import Request, StageWait
from flows.core.model.stages import Approver
from flows.core.signals.events import FreshEvaluation
from flows.core.transitions import decisions

_EDITIONS_KEPT = 6


def revised(request: Request, requester: Person, found: FreshEvaluation, now: float) -> Request:
    """Take over what the flow says now: about each version on its own facts, and about the last on fresh ones."""
    # A rule that no longer asks leaves the question open with the people who were asked.
    kept = [
        new.but(rule=old.rule) if old.rule.do == "ask" and new.rule.do != "ask" else new
        for old, new in zip(request.versions, found.versions, strict=True)
    ]
    after = request.but(versions=_with_fresh(kept, found.fresh), waits=_waits_that_still_hold(request, kept, now))
    if request.status == "unsent":
        return after
    if after.versions == request.versions and bool(requests.needs(after, requester)) == (request.status == "pending"):
        return request
    after = _with_todays_facts(request, after.but(unsteady=_union(request.unsteady, found.unsteady)), requester)
    has_another_chain = any(
        _is_another_chain(old.rule, new.rule) for old, new in zip(request.versions, kept, strict=True)
    )
    if has_another_chain:
        return decisions.send(after.voided().replaced("chain").but(waits=(), approved_facts=None), requester, now)
    now_shown, was_shown = (
        (each.current.action.fingerprint, each.current.timing.as_shown) for each in (after, request)
    )
    if now_shown != was_shown:
        after = after.voided().replaced("action")
    elif decisions.has_a_new_warning(request, after):
        after = after.voided() if after.revision != request.revision else after.voided().replaced("action")
    elif _inputs(after) != _inputs(request):
        after = after.replaced("action")
    after = decisions.settled_without_a_click(request, _without_lapsed_substitutes(after, requester), requester, now)
    if not request.status == after.status == "approved":
        return after
    if (
        request.current.total_entries == after.current.total_entries
        and after.current.display == request.current.display
    ):
        return request.but(unsteady=after.unsteady)  # A closed card keeps its facts.
    approved = request.approved_facts
    return after.but(approved_facts=facts.covered(after.current.but(facts=request.current.facts)) | (approved or {}))


def unseated(request: Request, requester: Person, emptied: Stage) -> Request:
    """Those who have left the stage that it waits for are no longer asked, although nobody has taken their place."""

    def is_it(stage: Stage) -> bool:
        return (stage.position, stage.label) == (emptied.position, emptied.label)

    def without_them(rule: ResolvedRule) -> ResolvedRule:
        return rule.but(stages=tuple(each.but(seats=emptied.seats) if is_it(each) else each for each in rule.stages))

    if request.status != "pending" or not any(is_it(need.stage) for need in requests.needs(request, requester)):
        return request
    return request.but(versions=tuple(each.but(rule=without_them(each.rule)) for each in request.versions))


def _union(*names: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name for each in names for name in each))


def _with_fresh(versions: Sequence[Evaluation], fresh: Evaluation) -> tuple[Evaluation, ...]:
    if _demands(fresh) == _demands(versions[-1]):
        return *versions[:-1], fresh
    return versions[0], *(each for each in versions[1:] if _demands(each) != _demands(fresh)), fresh


def _demands(evaluated: Evaluation) -> tuple[object, ...]:
    positions, concerned = [stage.position for stage in evaluated.rule.stages], [each.id for each in evaluated.concerns]
    return evaluated.action.fingerprint, evaluated.rule.key, positions, concerned


def _inputs(request: Request) -> tuple[object, ...]:
    return [each.name for each in request.terms.editable], request.terms.remember, request.needs_a_comment


def _with_todays_facts(before: Request, after: Request, requester: Person) -> Request:
    old, new = before.current, after.current
    if facts.differing(facts.covered(old), facts.covered(new)):
        first, *rest = {**before.earlier_editions, before.edition: facts.covered(old)}.items()
        after = after.but(edition=before.edition + 1, earlier_editions=dict([first, *rest[1 - _EDITIONS_KEPT :]]))
    if not (changed := facts.binding_changes(old, new, after.unsteady)):
        return after
    times = {name: after.times_changed.get(name, 0) + 1 for name in changed}
    after = decisions.with_marks(after, changed).but(times_changed=after.times_changed | times)
    # A text that never stays the same for long would keep the request from ever being approved.
    restless = [name for name in changed if new.display.pin(name) is None and times[name] >= limits.CHANGES_OF_A_TEXT]
    after = decisions.without_its_last_stage(after, requester) if restless == [*changed] else after.voided()
    return after.but(unsteady=_union(after.unsteady, restless)).replaced("facts")


def _is_another_chain(old: ResolvedRule, new: ResolvedRule) -> bool:
    """A stage was added, removed or moved, or needs another number of people. Other people in a stage do not count."""
    if old.do != "ask":  # An edit had led to a rule that asked nobody.
        return new.do == "ask"
    if [(s.quorum, s.counts_earlier) for s in old.stages] != [(s.quorum, s.counts_earlier) for s in new.stages]:
        return True
    labels = {stage.label for stage in old.stages}
    return any(
        was.label != stage.label and (stage.label in labels or not _is_the_same_stage(was, stage))
        for was, stage in zip(old.stages, new.stages, strict=True)
    )


def _is_the_same_stage(old: Stage, new: Stage) -> bool:
    """Under a new label. A group that takes the place of another, with nobody in common, is a new stage."""
    shares_people = {seat.address for seat in old.seats} & {seat.address for seat in new.seats}
    names_only_people = all(
        name.lower() in {s.address for s in stage.seats} for stage in (old, new) for name in stage.names
    )
    return bool(shares_people or {*old.names} & {*new.names} or names_only_people)


def _without_lapsed_substitutes(request: Request, requester: Person) -> Request:
    """Someone who may no longer stand in gets a new card, if they have a seat of their own."""
    if not any(each.on_behalf_of for each in request.approvals):
        return request
    lapsed = set.intersection(*({*requests.chain(request, rule, requester).lapsed} for rule in request.rules))
    void = [each for each in request.approvals if Approver(each.by, each.on_behalf_of) in lapsed]
    return request.voided(void).replaced("people") if void else request


def _waits_that_still_hold(request: Request, versions: Sequence[Evaluation], now: float) -> tuple[StageWait, ...]:
    """A deploy can renumber a rule, put other people in a stage, or make its escalation come later."""
    same: dict[tuple[str, int], tuple[str, Stage]] = {}
    for old, new in zip(request.versions, versions, strict=True):
        labels = {stage.position: stage.label for stage in old.rule.stages}
        for stage in new.rule.stages:
            if labels.get(stage.position) == stage.label:
                same[old.rule.key, stage.position] = new.rule.key, stage
    waits = []
    for wait in request.waits:
        if found := same.get((wait.rule, wait.position)):
            rule, stage = found
            working = versions[-1].rule.calendar
            is_due = (
                stage.escalate_after is not None and calendar.after(working, wait.since, stage.escalate_after) <= now
            )
            waits.append(wait.but(rule=rule, escalated=wait.escalated and is_due))
    return tuple(waits)
