"""What a flow would have said about past calls, on their recorded arguments and facts. It looks nothing up."""

import re
import sqlite3
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from flows import values
from flows.actions.base import BadCall
from flows.actions.external import External
from flows.agent.typed import Typed
from flows.audit.calls import Row, folded, seconds_of, was_edited
from flows.audit.chain import PSEUDONYM
from flows.audit.entries import Entry
from flows.audit.export import Wanted
from flows.core.model import masking
from flows.core.model.evaluation import Action, Evaluation
from flows.core.model.files import Trace
from flows.core.model.people import Person
from flows.core.transitions.calls import stage_on_record
from flows.engine.documents import Documents
from flows.engine.engine import new_run
from flows.engine.evaluating.directory import CachedDirectory
from flows.loading.flow import Flow, Group, Policy
from flows.policy import people
from flows.policy.evaluation import LookUps, evaluate
from flows.policy.functions import ToolCall
from flows.policy.reviewers import CallValues, ReviewerResolver
from flows.policy.totals import TotalEntries, unkeyed
from flows.text import listed
from flows.values import EXACT

LISTED = 1000  # Calls in each list. The counts go on past it.
_UNKNOWN, _SEATS = "?", 20
_NEVER = float("inf")
_UNASKED = ("allow", "log", "review")


class _CannotEvaluate(Exception):
    pass


class _NoLookUps(ReviewerResolver):
    """A group that would be looked up has made-up members, whom nothing else names."""

    async def _members_of(self, name: str, group: Group, call: CallValues) -> Sequence[str]:
        return [f"{_UNKNOWN}{name}{n}" for n in range(_SEATS)] if group.is_looked_up else group.members

    async def _choose(self, action: Action) -> str:
        self.chosen = f"{_UNKNOWN}auto"
        return self.chosen

    async def _people_at(self, path: str, call: CallValues) -> list[Person]:
        return [Person.named_by(address) for address in people.addresses_at(path, call.scope)]

    async def admits(self, requesters: Sequence[str]) -> bool:
        if await super().admits(requesters):
            return True
        if not self.run.requester.email or any(
            self.flow.groups[n].entra_id for n in requesters if n in self.flow.groups
        ):
            raise _CannotEvaluate("it is not on record whether the requester is among its requesters")
        return False


def _other_reviewers(proposed: Entry, asked: Collection[str], now: Evaluation) -> tuple[str, str]:
    """What differs in who would be asked or, if nothing is known to, why that cannot be told."""
    stages, labels, seats = now.rule.stages, proposed.get("stages"), proposed.get("seats")
    is_known = [
        not any(seat.address.startswith(_UNKNOWN) for seat in (*stage.seats, *stage.escalate_to)) for stage in stages
    ]
    if labels and not any(stage.label.startswith(_UNKNOWN) for stage in stages):
        instead = proposed.get("instead_of") and not all(is_known)  # Whether that would happen again is a look-up.
        if labels != [stage.label for stage in stages] and not (instead and len(labels) == len(stages)):
            return f"{', then '.join(labels)} would be {', then '.join(stage.label for stage in stages)}", ""
    for stage, was, known in zip(stages, seats or (), is_known, strict=False):
        if (quorum := was.partition(" ")[0]) != str(stage.quorum):
            return f"{quorum} of {stage.label} would be {stage.quorum}", ""
        if known and was != stage_on_record(stage):
            people = listed(seat.address for seat in (*stage.seats, *stage.escalate_to))
            return f"{stage.label} would be other people: {people}", ""
    if newly := [each.id for each in now.concerns if each.id in asked and each.id not in proposed.get("concerns", ())]:
        return f"{listed(newly)} could not decide", ""
    if not seats:
        return "", "an earlier release recorded no quorums or people"
    return "", "" if all(is_known) else f"{stages[is_known.index(False)].label.lstrip(_UNKNOWN)} is looked up"


class _Totals:
    """In a temporary SQLite file, because a long window can count more calls than memory should hold."""

    def __init__(self) -> None:
        self._db = sqlite3.connect("")
        self.close = self._db.close
        self._db.executescript(
            "CREATE TABLE sums (key PRIMARY KEY, sum); CREATE TABLE entries (call, key, amount, within, until);"
            " CREATE INDEX by_call ON entries (call); CREATE INDEX by_end ON entries (until);"
        )

    def _add(self, key: str, amount: Decimal) -> Decimal:
        found = self._db.execute("SELECT sum FROM sums WHERE key = ?", [key]).fetchone()
        total = EXACT.add(Decimal(found[0] if found else 0), amount)
        self._db.execute("REPLACE INTO sums VALUES (?, ?)", [key, str(total)])
        return total

    def count(self, call: int, total_entries: TotalEntries, now: float) -> values.Args:
        self.end(call, -_NEVER)
        for key, amount in self._db.execute(
            "DELETE FROM entries WHERE until <= ? RETURNING key, amount", [now]
        ).fetchall():
            self._add(key, EXACT.minus(Decimal(amount)))
        rows = [(call, entry.key, entry.amount, entry.within, _NEVER) for entry in total_entries.values()]
        self._db.executemany("INSERT INTO entries VALUES (?, ?, ?, ?, ?)", rows)
        sums = {name: self._add(entry.key, Decimal(entry.amount)) for name, entry in total_entries.items()}
        return {name: int(total) if total.as_tuple().exponent == 0 else total for name, total in sums.items()}

    def end(self, call: int, at: float) -> None:
        """Its windows run from then. At minus infinity it has never counted."""
        self._db.execute("UPDATE entries SET until = ? + within WHERE call = ?", [at, call])


@dataclass
class CallList:
    count: int = 0
    calls: list[dict[str, Any]] = field(default_factory=list)

    def add(self, row: Row, **more: object) -> None:
        self.count += 1
        if self.count <= LISTED:
            call = {name: row[name] for name in ("request", "at", "tool", "requester")}
            self.calls.append(call | {"args": row["proposed_args"], **more})


@dataclass
class Report:
    calls: int = 0
    cards_saved: int = 0  # Requests that people were asked about, and now would not be.
    cards_added: int = 0
    changes: Counter[tuple[str, str, str]] = field(default_factory=Counter)  # By tool, old verdict and new one.
    rejected_now_unasked: CallList = field(default_factory=CallList)
    edited_now_unasked: CallList = field(default_factory=CallList)
    other_reviewers: CallList = field(default_factory=CallList)
    reviewers_not_known: CallList = field(default_factory=CallList)
    cannot_judge: CallList = field(default_factory=CallList)


@dataclass
class _Open:
    row: Row
    proposed: Entry
    do: str = ""  # What the flow says, if it can be known.
    why: str = ""  # The rule, or why it cannot.
    versions: list[tuple[Entry, Evaluation]] = field(default_factory=list)  # As it was proposed, and after each edit.

    @property
    def follows_the_record(self) -> bool:
        return self.do in ("", "ask")


class Replay:
    def __init__(self, flow: Flow, wanted: Wanted, emails: Mapping[str, str]) -> None:
        """`emails` are by object ID, for entries of format 1, which did not record the requester's."""
        self._flow, self._wanted, self._emails = flow, wanted, emails
        self._report, self._totals, self._open = Report(), _Totals(), dict[str, _Open]()
        self._facts_seen: dict[str, set[str]] = defaultdict(set)  # By tool.
        self._in_doubt: dict[str, float] = {}  # Each total's ID, and until when an erased call counts in it.

    async def run(self, entries: AsyncIterator[Entry]) -> Report:
        """Calls before `since` count in the totals, and are not reported."""
        with closing(self._totals):
            async for entry in entries:
                if entry["event"] == "proposed" and (not self._wanted.until or entry["at"] <= self._wanted.until):
                    call = self._open[entry["request"]] = _Open(folded(None, entry) or {}, entry)
                    call.do, call.why = await self._verdict(call, entry)
                    if not call.follows_the_record:  # It would have run at once, or never.
                        self._totals.end(entry["seq"], seconds_of(entry["at"]) if call.do in _UNASKED else -_NEVER)
                elif entry.get("request") in self._open:
                    await self._follow(self._open[entry["request"]], entry)
        for call in self._open.values():
            self._tell(call)
        return self._report

    async def _follow(self, call: _Open, entry: Entry) -> None:
        call.row = folded(call.row, entry) or call.row
        if entry["event"] == "edited" and call.follows_the_record:
            await self._verdict(call, entry)  # For its totals.
        if entry["event"] == "outcome":
            if entry["status"] in ("ran", "unknown") and call.follows_the_record:
                self._totals.end(call.row["seq"], seconds_of(entry["at"]))
            elif call.follows_the_record or entry["status"] in ("failed", "duplicate"):
                self._totals.end(call.row["seq"], -_NEVER)
            self._tell(self._open.pop(entry["request"]))

    async def _verdict(self, call: _Open, entry: Entry) -> tuple[str, str]:
        try:
            evaluation = await self._evaluated(call.proposed, entry)
        except (_CannotEvaluate, BadCall) as cause:
            return "", str(cause)
        rule = evaluation.rule
        call.versions.append((entry, evaluation))
        if rule.because and rule.because.code == "undecidable":
            return "", rule.reason
        return rule.do, rule.name or rule.path

    async def _evaluated(self, proposed: Entry, entry: Entry) -> Evaluation:
        if not (flow := self._flow.at(tuple(proposed.get("path", ())))):
            raise _CannotEvaluate("this flow does not have its hand-off")
        args, facts, now = entry.get("args", {}), entry.get("facts", {}), seconds_of(entry["at"])
        is_external = proposed.get("target") == External.target
        tool = flow.resolve(proposed["tool"], args, proposed.get("remote", ""), is_external)
        if "args" not in entry:
            self._in_doubt |= {total.id: now + total.spec.within for total in tool.policy.totals}
            raise _CannotEvaluate("its arguments were erased")
        email = proposed.get("email") or self._emails.get(proposed["by_id"], "")
        requester = Person(id=proposed["by_id"], name=proposed["by"], email=email, aliases=(email,) * bool(email))
        self._facts_seen[proposed["tool"]] |= facts.keys()
        recorded = {"args": args, "facts": facts, "requester": requester.as_dict() | {"email": email or masking.DOTS}}
        _check_that_nothing_is_hidden(tool.policy, recorded, self._facts_seen[proposed["tool"]])
        run = new_run(flow, proposed["run"], "", requester, "", None)

        async def count(total_entries: TotalEntries) -> values.Args:
            return self._totals.count(proposed["seq"], total_entries, now)

        sources = entry.get("sources", {})
        for name in tool.policy.trace:
            if name not in sources and _reads(_conditions(tool.policy), "sources", name):
                raise _CannotEvaluate(f"the flow reads sources.{name}, which is not on record")
        traces = {name: Trace(sources=sources.get(name, ())) for name in tool.policy.trace}
        reviewers = _NoLookUps(flow, run, Typed(), CachedDirectory())
        look_ups = LookUps(reviewers, unkeyed, count, facts if tool.policy.facts else {}, traces)
        evaluated = (await evaluate(flow, ToolCall(run, tool, args, Documents()), look_ups)).evaluation
        for total in (total for total in tool.policy.totals if self._in_doubt.get(total.id, 0) > now):
            if _reads(_conditions(tool.policy), "totals", total.name):
                raise _CannotEvaluate(f"totals.{total.name} may count a call whose arguments were erased")
        return evaluated

    def _tell(self, call: _Open) -> None:
        row, report = call.row, self._report
        if not self._wanted.takes(row):
            return
        report.calls += 1
        if not call.do:
            report.cannot_judge.add(row, because=call.why)
            return
        before = "ask" if row["asked"] else row["do"]
        report.changes[row["tool"], before, call.do] += 1
        report.cards_saved += bool(row["asked"]) and call.do != "ask"
        report.cards_added += before != "ask" and call.do == "ask"
        if before == call.do == "ask" and call.proposed["do"] == "ask":
            found = [_other_reviewers(entry, row["asked"], now) for entry, now in call.versions if now.rule.stages]
            change, doubt = max(found, key=lambda each: (bool(each[0]), bool(each[1])))
            if change or doubt:
                (report.other_reviewers if change else report.reviewers_not_known).add(row, because=change or doubt)
        elif call.do in _UNASKED and row["rejected_by"]:
            report.rejected_now_unasked.add(row, by=row["decisions"][-1]["name"], said=row["detail"], rule=call.why)
        elif call.do in _UNASKED and was_edited(row):
            report.edited_now_unasked.add(row, changed_to=row["args"], rule=call.why)


def _conditions(policy: Policy) -> str:
    return " ".join(rule.spec.when or "" for rule in policy.rules)


def _reads(text: str, root: str, name: str) -> bool:
    return bool(re.search(rf"\b{root}\W+{re.escape(name)}\b", text))


def _check_that_nothing_is_hidden(policy: Policy, recorded: dict[str, values.Args], facts_seen: set[str]) -> None:
    """A rule would be tried on a mask or a pseudonym, or take a new fact for one that was found to be absent."""
    conditions = _conditions(policy)
    totals = " ".join(path for total in policy.totals for path in (total.spec.sum or "", *total.spec.per))
    missing = [f"facts.{name}" for name in re.findall(r"has\(\s*facts\.(\w+)", conditions) if name not in facts_seen]
    for root, found in recorded.items():
        for name, text in ((name, values.dumps(value)) for name, value in found.items()):
            is_masked = masking.DOTS in text and _reads(f"{conditions} {totals}", root, name)
            missing += [f"{root}.{name}"] if is_masked or (PSEUDONYM in text and _reads(conditions, root, name)) else []
    if missing:
        raise _CannotEvaluate(f"the flow reads {missing[0]}, which is not on record")
