"""Random clicks, edits, clocks, crashes and flow changes against the two state machines.

The oracle keeps its own list of who approved what, and knows nothing of how the machines count.
"""

import itertools
import random
from collections import Counter, defaultdict

from flows.core import calls, decisions, events
from flows.core.judgement import Action, Judgement, Ruling, Seat, Stage
from flows.core.people import Chat, Person
from flows.core.request import Decision
from flows.core.run import Frame, Outcome, Recover, Run, Start, Think, next_step

PEOPLE = [Person(id=name, name=name, aliases=(f"{name}@contoso.com",)) for name in "abcdefg"]
REQUESTER = PEOPLE[0]
TIERS = ("small", "medium", "large")


def random_ruling(dice, name):
    def seats(count):  # By object ID or by e-mail, and perhaps one person by both.
        return tuple({Seat(address=dice.choice(dice.choice(PEOPLE[:6]).addresses)): 0 for _ in range(count)})

    do = dice.choices(["ask", "allow", "log", "deny"], [12, 1, 1, 1])[0]
    stages = [
        Stage(label="x", seats=seats(4), quorum=dice.choice([1, 1, 2, "all"]), allow_self=dice.random() < 0.2)
        for _ in range(dice.choice([1, 1, 2]) if do == "ask" else 0)
    ]
    clocks = {clock: dice.choice([None, 300]) for clock in ("remind_every", "escalate_after")}
    return Ruling(
        rule=name,
        do=do,
        stages=tuple(stages),
        remember=dice.random() < 0.3,
        expires_after=dice.choice([None, 1000]),
        escalate_to=seats(2) if clocks["escalate_after"] else (),
        **clocks,
    )


def satisfies(stages, people, joined):
    """Whether different people can be found for each stage."""
    if not stages:
        return True
    stage = stages[0]

    def seated(seats):
        found = {person.id for person in PEOPLE for seat in seats if person.has(seat.address)}
        return found if stage.allow_self else found - {REQUESTER.id}

    eligible = people["free"] & (seated(stage.seats) | seated(joined))
    size = max(len(seated(stage.seats) - people["used"]), 1) if stage.quorum == "all" else stage.quorum
    return any(
        satisfies(stages[1:], {"free": people["free"] - {*some}, "used": people["used"] | {*some}}, joined)
        for some in itertools.combinations(sorted(eligible), size)
    )


class World:
    def __init__(self, seed):
        self.dice, self.now, self.target, self.seen = random.Random(seed), 0, "first", Counter()
        self.rules = {tier: random_ruling(self.dice, tier) for tier in TIERS}
        self.run = Run(
            format=1,
            id="r",
            salt="s",
            flow="f",
            tenant="t",
            chat=Chat(tenant="t", id="c"),
            requester=REQUESTER,
            started_at=0,
            retain_for=1,
            frames=[Frame(task="")],
        )
        self.amounts, self.digests, self.turn_of = defaultdict(list), defaultdict(list), {}
        self.approved, self.refused, self.started, self.escalated = defaultdict(dict), set(), set(), set()

    def apply(self, event):
        change, answer = events.apply(self.run, event, self.now)
        self.run = Run.model_validate_json(self.run.model_dump_json(exclude_defaults=True))
        self.seen.update(entry["event"] for entry in change.entries)
        for entry in change.entries:
            number = int(entry.get("request", "r-0")[2:])
            if entry["event"] == "escalated":
                self.escalated.add(number)
            elif entry["event"] in ("expired", "cancelled"):
                self.refused |= {number} if number else set(self.amounts)
            elif entry["event"] == "started":
                self.check_start(number)
        return answer

    def judged(self, amount):
        action = Action(name="refund", target=self.target, args={"amount": amount})
        return Judgement(action=action, ruling=self.rules[TIERS[amount // 10]])

    def check_start(self, number):
        call, amounts = self.run.call(number), self.amounts[number]
        assert number not in self.started, "it started twice"
        assert number not in self.refused, "it was rejected, expired or cancelled"
        assert call.judgement.action == self.judged(amounts[-1]).action
        assert self.judged(amounts[-1]).ruling.do != "deny"
        self.started.add(number)
        asking = [ruling for ruling in (self.judged(amount).ruling for amount in amounts) if ruling.do == "ask"]
        source = call.granted_by or number
        approvers = self.approved[source].get((self.target, self.amounts[source][-1]), {})
        if call.granted_by:
            self.seen["granted"] += 1
            assert self.turn_of[source] < self.turn_of[number]
            assert [amount // 10 for amount in self.amounts[source]] == [amounts[0] // 10], "edited, or another rule"
            assert all(approvers.values()), "an approver declined the grant"
        for ruling in asking:
            self.seen["started with approvals"] += 1
            joined = ruling.escalate_to if source in self.escalated else ()
            assert satisfies(ruling.stages, {"free": set(approvers), "used": set()}, joined), "too few approved"
        others = [each for each in self.run.turn_calls(self.run.frame) if each.request]
        assert not asking or all(each.request.status != "pending" for each in others), "it did not wait for all"

    def rejudge(self, change, numbers):
        for number in numbers:
            calls.rejudge(change, number, [self.judged(amount) for amount in self.amounts[number]])

    def work(self):
        match next_step(self.run):
            case Think():
                amounts = [self.dice.randrange(30) for _ in range(self.dice.randint(1, 3))]
                for number, amount in enumerate(amounts, start=len(self.run.calls) + 1):
                    self.amounts[number], self.turn_of[number] = [amount], len(self.run.frame.turns)
                proposals = [calls.Proposal("refund", "", "", self.judged(amount)) for amount in amounts]
                self.apply(lambda change: calls.propose(change, "", proposals, [], 99))
            case Start(number):
                self.apply(lambda change: (self.rejudge(change, [number]), calls.start(change, number)))
            case Recover(number) if self.dice.random() < 0.2:
                self.apply(lambda change: calls.recover(change, number, False, "a crash"))
            case Recover(number):
                self.apply(lambda change: calls.finish(change, number, Outcome(status="ran", detail="1")))

    def start_out_of_turn(self):
        if self.run.calls:
            number = self.dice.randint(1, len(self.run.calls))
            self.apply(lambda change: (self.rejudge(change, [number]), calls.start(change, number)))

    def click(self):
        if not (asked := [call for call in self.run.calls[-4:] if call.request]):
            return
        call, dice = self.dice.choice(asked), self.dice
        number, by, remember = call.number, dice.choice(PEOPLE), dice.random() < 0.8
        self.digests[number].append(self.run.digest(call))
        digest = dice.choice(self.digests[number]) if dice.random() < 0.2 else self.digests[number][-1]
        verdict = "reject" if dice.random() < 0.05 else "approve"
        amount = dice.randrange(30) if verdict == "approve" and dice.random() < 0.1 else self.amounts[number][-1]
        edit = self.judged(amount) if amount != self.amounts[number][-1] else None
        if edit and edit.ruling.do == "deny":
            return
        decision = Decision(by=by, verdict=verdict, at=self.now, remember=remember)
        if self.apply(lambda change: decisions.decide(change, number, digest, decision, edit)) is None:
            assert digest == self.digests[number][-1], "a stale card decided"
            if verdict == "reject":
                self.refused.add(number)
            if edit:
                self.amounts[number].append(amount)
                self.approved[number].clear()
            self.approved[number].setdefault((call.judgement.action.target, amount), {})[by.id] = remember

    def pass_time(self):
        self.now += self.dice.randrange(400)
        if self.dice.random() < 0.7:
            self.apply(decisions.tick)

    def deploy(self):
        if self.dice.random() < 0.3:
            self.target += "'"
        else:
            tier = self.dice.choice(TIERS)
            self.rules[tier] = random_ruling(self.dice, tier)
        self.apply(lambda change: self.rejudge(change, [call.number for call in change.run.open_calls()]))

    def cancel(self):
        self.apply(lambda change: calls.cancel(change, REQUESTER))


def test_no_call_starts_without_the_approvals_that_its_rule_needs_and_none_starts_twice():
    seen = Counter()
    for seed in range(250):
        world = World(seed)
        acts = [world.click, world.work, world.start_out_of_turn, world.pass_time, world.deploy, world.cancel]
        try:
            for act in world.dice.choices(acts, [60, 30, 5, 5, 3, 0.2], k=120):
                act()
        except AssertionError as error:
            raise AssertionError(f"seed {seed}: {error}") from error
        seen += world.seen
    reached = "started with approvals", "granted", "edited", "escalated", "expired", "asked_again", "cancelled"
    assert all(seen[event] >= 10 for event in reached), seen
