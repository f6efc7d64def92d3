"""Any order of clicks, edits, timers, absences, deploys, new facts, meetings and failing look-ups keeps the promises.

The oracle is written from the promises. It keeps its own list of who approved which card, and tries every seating.
"""

import asyncio
import itertools
import json
from collections import defaultdict
from dataclasses import dataclass, replace

from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from flows.agent.typed import Typed
from flows.core.model.display import Display, Shown
from flows.core.model.evaluation import Action, Evaluation, ResolvedRule, Seat, Stage, Substitution
from flows.core.model.people import Chat, Person
from flows.core.model.run import Frame, Outcome, Recover, Run, Start, Think, Wait, next_step
from flows.core.signals import events
from flows.core.transitions import machine
from flows.engine.evaluating.directory import CachedDirectory
from flows.loading.load import load_flow
from flows.policy.evaluation import LookUps, evaluate
from flows.policy.functions import ToolCall
from flows.policy.reviewers import ReviewerResolver
from flows.policy.totals import unkeyed

REQUESTER, STAFF, DEPUTIES = "r", "abcd", "xy"
SUBSTITUTES = "abrsx"  # Whom every rule allows.
CHAT = Chat(tenant="t", id="c")
TIERS = range(3)
DAY = 86400
PINNED = Display(show={"facts.account": Shown(pin=True)})


@dataclass(frozen=True)
class Step:
    """A stage, as a flow's author would describe it."""

    people: frozenset
    quorum: object
    deputy: str
    after: int


@dataclass(frozen=True)
class Card:
    """What a card says, and what its buttons carry."""

    click: events.Click
    amount: int
    target: str
    account: str
    quorums: dict  # Of each stage, by tier.


steps = st.builds(
    Step,
    st.frozensets(st.sampled_from(STAFF + REQUESTER), min_size=1, max_size=4),
    st.sampled_from([1, 1, 1, 2, "all"]),
    st.sampled_from(DEPUTIES),
    st.sampled_from([300, 7 * DAY]),
)
chains = st.lists(steps, min_size=1, max_size=3)
rules = st.one_of(chains, chains, chains, st.sampled_from(["log", "deny"]))
tiers, indexes = st.sampled_from(TIERS), st.integers(0, 1)


def person(name):
    return Person(id=name, name=name, aliases=(f"{name}@x.io",))


def can_be_seated(chain, people, deputies=(), earlier=frozenset(), concerned=""):
    """Whether these people fill every seat, each one once. `deputies` has, for each stage, who may stand in."""
    if not chain:
        return True
    own = chain[0].people - {REQUESTER, concerned}
    size = max(len(own - earlier), 1) if chain[0].quorum == "all" else chain[0].quorum
    able = sorted((own | set(deputies[0] if deputies else "")) & set(people) - earlier - {concerned})
    ways = itertools.combinations(able, size)
    return any(can_be_seated(chain[1:], people, deputies[1:], earlier | {*some}, concerned) for some in ways)


class Promises(RuleBasedStateMachine):
    """A call's tier, and so its rule, is its amount's own plus a surcharge that is looked up."""

    @initialize(
        flow=st.tuples(chains, rules, rules),
        amounts=st.lists(tiers, min_size=1, max_size=2),
        how=st.sampled_from(["usual", "usual", "unmet", "by an old flow"]),
        concerned=st.sampled_from(["", "", "a", "s", "x"]),
    )
    def begin(self, flow, amounts, how="usual", concerned=""):
        self.concerned = concerned
        self.account, self.approved_on, self.is_met = "A", defaultdict(dict), how != "unmet"
        requester = person(REQUESTER) if self.is_met else Person.named_by(f"{REQUESTER}@x.io")
        self.flow, self.target, self.surcharge, self.now = list(flow), "first", 0, 1
        fields = {"format": 2, "id": "r", "salt": "s", "flow": "f", "tenant": "t", "started_at": 0, "retain_for": 1}
        self.run = Run(**fields, chat=CHAT, requester=requester, frames=[Frame(task="")])
        self.amount, self.met, self.approved, self.reached = {}, defaultdict(set), defaultdict(set), {}
        self.stopped, self.started, self.cards = set(), set(), defaultdict(list)
        self.away, self.handed, self.could_act_for = {}, defaultdict(dict), defaultdict(dict)
        proposals = []
        for number, amount in enumerate(amounts, start=1):
            self.amount[number], self.met[number] = amount, {amount}
            proposals.append(events.Proposal("pay", "", "", self.evaluated(number, amount, 0)))
        if how == "by an old flow":
            lax = [
                replace(each, evaluated=each.evaluated.but(rule=ResolvedRule(path="0", do="allow")))
                for each in proposals
            ]
            self.apply(events.Proposed(lax, room=9, is_provisional=True))
            assert next_step(self.run) == Wait(), "a flow that is not in force cleared a call"
            self.apply(self.reevaluated(self.run.open_calls()))
        else:
            self.apply(events.Proposed(proposals, room=9))
        for number, amount in self.amount.items() if self.is_met else ():
            if isinstance(chain := self.flow[amount], list):
                is_possible = can_be_seated(chain, STAFF, concerned=concerned)
                assert (not self.run.call(number).outcome) == is_possible, "refused, or not, wrongly"

    # What the evaluator would say

    def evaluated(self, number, amount, surcharge, account=None):
        known = {"facts": {"surcharge": surcharge, "account": account or self.account}, "display": PINNED}
        known["concerns"] = tuple(map(person, self.concerned))
        tier = min(amount + surcharge, TIERS[-1])
        action = Action(name="pay", target=self.target, args={"call": number, "amount": amount})
        if isinstance(chain := self.flow[tier], str):
            return Evaluation(action=action, rule=ResolvedRule(path=str(tier), do=chain), **known)
        built = (
            Stage(
                label="".join(sorted(step.people)),
                seats=tuple(
                    Seat(address=name if name == REQUESTER else f"{name}@x.io") for name in sorted(step.people)
                ),
                position=position,
                quorum=step.quorum,
                escalate_after=step.after,
                escalate_to=(Seat(address=step.deputy),),
            )
            for position, step in enumerate(chain)
        )
        rule = ResolvedRule(
            path=str(tier),
            stages=tuple(built),
            expires_after=30 * DAY,
            substitutes=tuple(SUBSTITUTES),
            absences=tuple(each for each in self.away.values() if each.until > self.now),
        )
        return Evaluation(action=action, rule=rule, **known)

    def reevaluated(self, calls, failing=False):
        found = {}
        for call in calls:
            old = call.request.versions if call.request else ()
            versions = [self.evaluated(call.number, each.action.args["amount"], **each.facts) for each in old]
            fresh = self.evaluated(call.number, self.amount[call.number], self.surcharge)
            reviewed = events.FreshEvaluation(versions, fresh, call.request.edition if call.request else 0)
            found[call.number] = events.Invalid("down", passing=True) if failing else reviewed
        return events.Reevaluated("f", 1, found, requester=person(REQUESTER) if self.is_met and not failing else None)

    def tier(self, number):
        return min(self.amount[number] + self.surcharge, TIERS[-1])

    # The oracle

    def deputies(self, number, tier):
        """A stage's deputy may act once that very stage has waited for its own time."""
        since = [self.reached.get((number, tier, position)) for position in range(len(self.flow[tier]))]
        return [
            step.deputy * bool(at and at + step.after <= self.now)
            for step, at in zip(self.flow[tier], since, strict=True)
        ]

    def satisfies(self, number, tier, chain):
        """Each approver counts as themselves, or as one person whom they stood in for, and never as both."""
        choices = [[name, *self.could_act_for[number].get(name, ())] for name in self.approved[number]]
        deputies = self.deputies(number, tier)
        ways = itertools.product(*choices)
        return any(can_be_seated(chain, each, deputies, concerned=self.concerned) for each in ways)

    def apply(self, event):
        waiting = [call for call in self.run.calls if call.request and call.request.status == "pending"]
        change = machine.apply(self.run, event, self.now)
        assert not any(call.is_cleared for call in waiting), "it was completed with no click"
        kept, self.run = self.run, Run.model_validate_json(self.run.model_dump_json(exclude_defaults=True))
        assert self.run == kept  # A replica goes on with what it wrote, and another with what it reads.
        reevaluated = getattr(event, "reevaluated", event)
        for number, found in reevaluated.calls.items() if isinstance(reevaluated, events.Reevaluated) else ():
            if isinstance(found, events.FreshEvaluation) and (asked := self.run.call(number).request):
                self.met[number] |= {self.tier(number)} if asked.status != "approved" else set()
        self.observe()
        for record in change.records:
            if record.event == "started":
                self.check_start(record.call.number)
        return change.refused

    def observe(self):
        for number in self.amount:
            for tier in (tier for tier in {*self.met[number], self.tier(number)} if isinstance(self.flow[tier], list)):
                for position in range(len(self.flow[tier])):
                    if tier in self.met[number] and self.satisfies(number, tier, self.flow[tier][:position]):
                        self.reached.setdefault((number, tier, position), self.now)
            if asked := self.run.call(number).request:
                digest = self.run.digest(self.run.call(number))
                click = events.Click("r", number, digest, "approve", revision=asked.revision, edition=asked.edition)
                quorums = {int(each.path): [stage.quorum for stage in each.stages] for each in asked.rules}
                action, account = asked.current.action, asked.current.facts["account"]
                self.cards[number].append(Card(click, action.args["amount"], action.target, account, quorums))

    def check_start(self, number):
        call = self.run.call(number)
        assert number not in self.started, "it started twice"
        assert number not in self.stopped, "it was rejected or cancelled"
        assert (call.evaluation.action.args["amount"], call.evaluation.action.target) == (
            self.amount[number],
            self.target,
        )
        assert self.flow[self.tier(number)] != "deny"
        for tier in {*(self.met[number] if call.request else ()), self.tier(number)}:
            if isinstance(chain := self.flow[tier], list):
                assert self.satisfies(number, tier, chain), "the wrong people approved"
        for card in (self.approved_on[number][each.id] for each in self.run.approvers(call)):
            assert card.account == self.account, "an approver saw another account"
            for tier, quorums in card.quorums.items():
                chain = self.flow[tier]
                assert isinstance(chain, str) or [step.quorum for step in chain] == quorums, "they saw another chain"
        others = [each.request.status for each in self.run.open_calls() if each.request]
        assert not call.request or set(others) == {"approved"}, "it did not wait for all"
        self.started.add(number)

    def click(self, number, name, verdict="approve", amount=None, stale=False, by_id_alone=False):
        call = self.run.call(number)
        if not call.request:
            return
        card = self.cards[number][0 if stale else -1]
        edit = None if amount in (None, self.amount[number]) else self.evaluated(number, amount, self.surcharge)
        if edit and edit.rule.do == "deny":
            return
        by = Person(id=name, name=name) if by_id_alone else person(name)
        change = machine.apply(self.run, events.Clicked(replace(card.click, verdict=verdict), by, CHAT, edit), self.now)
        if not change.refused:
            assert (card.amount, card.target) == (self.amount[number], self.target), "a card of something else decided"
            self.approved_on[number][name] = card
            assert name != REQUESTER, "the requester approved"
            assert name != self.concerned, "someone decided about themselves"
            if edit:
                self.amount[number], self.approved[number] = amount, set()
                self.met[number].add(self.tier(number))
            self.approved[number].add(name)
            substitutions = [
                *(each for each in self.away.values() if each.until > self.now),
                *self.handed[number].values(),
            ]
            theirs = {each.absent.id for each in substitutions if each.by.id == name and name in SUBSTITUTES}
            self.could_act_for[number][name] = theirs - {REQUESTER, self.concerned}
            self.stopped |= {number} if verdict == "reject" else set()
            assert verdict == "reject" or not call.outcome, "an approval ended the request"
        self.observe()

    # What can happen

    @rule(
        index=indexes,
        name=st.sampled_from(STAFF + DEPUTIES + REQUESTER + "ssst"),
        stale=st.sampled_from([False, False, True]),
    )
    def approve(self, index, name, stale):
        self.click(index % len(self.amount) + 1, name, stale=stale)

    @rule(index=indexes)
    def requester_approves_and_teams_does_not_name_them(self, index):
        self.click(index % len(self.amount) + 1, REQUESTER, by_id_alone=True)

    @rule()
    def meet_the_requester(self):
        self.is_met = True

    @rule(account=st.sampled_from("AB"))
    def account_changes(self, account):
        self.account = account

    @rule(index=indexes, name=st.sampled_from(STAFF + DEPUTIES), amount=tiers)
    def edit(self, index, name, amount):
        self.click(index % len(self.amount) + 1, name, amount=amount)

    @rule(how=st.sampled_from(["reject", "cancel", *["neither"] * 8]), name=st.sampled_from(STAFF))
    def stop(self, how, name):
        if how == "reject":
            self.click(1, name, "reject")
        elif how == "cancel" and not self.apply(events.Cancelled(person(REQUESTER))):
            self.stopped |= self.amount.keys()

    @rule(
        name=st.sampled_from(STAFF + REQUESTER),
        by=st.sampled_from(SUBSTITUTES + "sst"),
        days=st.sampled_from([0, 1, 9]),
    )
    def go_away_or_come_back(self, name, by, days):
        if name != by:
            self.away[name] = Substitution(absent=person(name), by=person(by), until=self.now + days * DAY)
            self.apply(self.reevaluated(self.run.open_calls()))

    @rule(index=indexes, name=st.sampled_from(STAFF + "s"), to=st.sampled_from(SUBSTITUTES + "sst"))
    def reassign(self, index, name, to):
        call, substitution = (
            self.run.call(index % len(self.amount) + 1),
            Substitution(absent=person(name), by=person(to)),
        )
        if call.request and not self.apply(events.Reassigned(call.number, person(name), substitution)):
            assert name != "s", "a substitute passed a seat on"
            assert to in SUBSTITUTES.replace(REQUESTER, "")
            self.handed[call.number][name] = substitution

    @rule(seconds=st.sampled_from([1, 300, 300, DAY // 4, 7 * DAY]))
    def wait(self, seconds):
        self.now += seconds
        self.apply(events.TimePassed())

    @rule(tier=tiers, new=st.one_of(rules, st.none()))
    def deploy(self, tier, new):
        if new:
            self.flow[tier] = new
        else:
            self.target += "'"
            self.approved.clear()
        self.met.update({call.number: set() for call in self.run.calls if not call.request})
        self.apply(self.reevaluated(self.run.open_calls()))

    @rule(surcharge=st.integers(0, 1))
    def facts_change(self, surcharge):
        self.surcharge = surcharge

    @rule(failing=st.booleans())
    def recheck(self, failing):
        waiting = [call.number for call in self.run.open_calls() if call.request and call.request.status == "pending"]
        self.apply(self.reevaluated(self.run.open_calls(), failing))
        assert not (failing and any(self.run.call(number).outcome for number in waiting)), "a passing fault ended it"

    @rule(index=indexes, failing=st.sampled_from([False, False, True]))
    def try_to_start(self, index, failing):
        call = self.run.call(index % len(self.amount) + 1)
        if not call.outcome:
            self.apply(events.Started(call.number, self.reevaluated([call], failing)))

    def teardown(self):
        """Once the look-ups work and the staff approve all that they are asked, every call ends."""
        if not hasattr(self, "run"):
            return
        self.is_met = True
        for _ in range(12):
            self.recheck(failing=False)
            while isinstance(step := next_step(self.run), Start | Recover):
                if isinstance(step, Start):
                    self.try_to_start(step.number - 1, failing=False)
                else:
                    self.apply(events.Finished(step.number, Outcome(status="ran", detail="1")))
            if self.run.ended or step == Think():
                return
            for call, name in itertools.product(self.run.open_calls(), STAFF + DEPUTIES + "s"):
                self.click(call.number, name)
        raise AssertionError("a request that can be decided did not end")


def test_the_machines_keep_the_promises():
    run_state_machine_as_test(Promises, settings=settings(max_examples=300, stateful_step_count=20))


@settings(max_examples=60)
@given(chain=chains, concerned=st.sampled_from(STAFF + "x"))
def test_otherwise_is_asked_only_if_too_few_are_left(tmp_path_factory, chain, concerned):
    def addresses(names):
        return [f"{name}@x.io" for name in sorted(names)]

    chain = [replace(each, quorum=min(each.quorum, len(each.people))) if each.quorum == 2 else each for each in chain]
    others = "tuvwxyzq"
    stages = [{"to": addresses(each.people), "quorum": each.quorum, "otherwise": addresses(others)} for each in chain]
    action = {"callers": ["app"], "concerns": ["args.about"], "approval": {"stages": stages}}
    action["parameters"] = {"type": "object", "properties": {"about": {"type": "string"}}}
    written = {"name": "a", "callers": {"app": {"key": "k" * 32}}, "external": {"pay": action}}
    (path := tmp_path_factory.mktemp("flow") / "flow.yaml").write_text(json.dumps(written))
    flow = load_flow(path)
    fields = {"format": 3, "id": "r", "salt": "s", "flow": "f", "tenant": "t", "started_at": 0, "retain_for": 1}
    run, args = Run(**fields, requester=person(REQUESTER), frames=[Frame(task="")]), {"about": f"{concerned}@x.io"}

    async def count(entries):
        return {}

    look_ups = LookUps(ReviewerResolver(flow, run, Typed(), CachedDirectory()), unkeyed, count)
    call = ToolCall(run, flow.resolve("pay", args, for_caller=True), args, None)
    asked = asyncio.run(evaluate(flow, call, look_ups)).evaluation.rule.stages
    assert any(stage.instead_of for stage in asked) != can_be_seated(chain, STAFF, concerned=concerned)
    for step, stage in zip(chain, asked, strict=True):
        assert [seat.address for seat in stage.seats] == addresses(others if stage.instead_of else step.people)
        assert stage.quorum == step.quorum
