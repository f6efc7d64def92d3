"""Holds the tools' ledger against what people did, what they were told, and the audit. It knows only the promises."""

import functools
import itertools
import json
from collections import Counter, defaultdict

from flows.audit.calls import seconds_of
from tests.chaos.cases import NEVER, NO, WAIT, YES
from tests.support.history import sql

_ONCE = ("received", "proposed", "started", "ended")  # For each run or request.


class Checker:
    def __init__(self, site, workload, harm):
        self.site, self.workload, self.harm = site, workload, harm
        exported = site.run("audit", "export").stdout  # With a gap, it gives what there is.
        self.cases, self.audit = [*workload.cases.values()], [*map(json.loads, exported.splitlines())]
        self.tries, self.entries, names = defaultdict(list), defaultdict(list), {}
        for tried in site.ledger():
            self.tries[tried["case"]].append(tried)
        for entry in self.audit:
            if entry["event"] == "proposed":
                names[entry["request"]] = entry["args"]["case"]
            self.entries[names.get(entry.get("request"))].append(entry)
        undone = site.folder / "undone.jsonl"
        undos = map(json.loads, undone.read_text().splitlines() if undone.exists() else ())
        self.undone_at = {each["case"]: each["at"] for each in undos}
        self._lines = functools.cache(lambda user: [line for text in user.texts() for line in text.split("\n")])

    def findings(self):
        of_a_case = {
            "effects whose approvers did not satisfy the rule": self._unapproved,
            "effects other than what was entered": self._not_as_entered,
            "effects on facts that an approver's card did not show": self._not_as_shown,
            "requests that their own requester approved": self._approved_by_its_owner,
            "effects that began after their outcome was called unknown": self._began_too_late,
            "effects with another file than was sent": self._with_another_file,
            "effects that the table's row did not approve": self._not_by_its_row,
            "requests decided by the person whom they concern": self._decided_by_whom_it_concerns,
            "scheduled calls that ran early": self._ran_early,
            "effects that were not undone afterwards": self._not_undone,
            "effects whose review is not on record": self._not_reviewed,
            "calls that started during a freeze": self._started_while_frozen,
            "requests that another signed-in person could see": lambda case: case.was_seen_by_a_stranger,
            "repeated requests or effects": self._repeated,
            "effects after an acknowledged cancel": self._ran_after_a_cancel,
            "acknowledged decisions lost": self._lost_a_decision,
            "requests that a passing fault ended": self._ended_by_a_fault,
            "outcomes misreported or not reported": self._misreported,
        }
        verified = self.site.run("audit", "verify")
        return {name: [case.name for case in self.cases if check(case)] for name, check in of_a_case.items()} | {
            "totals that were passed": [f"{n}" for n, paid in self._accounts() if sum(t["amount"] for t in paid) > 100],
            "old flows that came into force again": [
                event["timestamp"] for bot in self.harm.old_replicas for event in bot.events("flow in force")
            ],
            "calls that overlapped on one key": self._overlaps(),
            "runs that did not end, or began twice": self._unended(),
            "entries that the archive lacks, or has twice": self._not_archived_once(),
            "breaks in the audit chain": [verified.stderr] if verified.returncode else [],
        }

    def tally(self):
        events, outcomes = (
            Counter(entry["event"] for entry in self.audit),
            filter(None, map(self._outcomes, self.cases)),
        )
        decisions = [entry for entry in self.audit if entry["event"] == "decided"]
        return {
            "cycles": self.workload.finished,
            **Counter(f"calls through the {case.origin}" for case in self.cases),
            **Counter(f"calls that ended as {each[-1]}" for each in outcomes),
            "effects": sum(map(bool, self.tries.values())),
            "decisions": len(decisions),
            "decisions on a checklist": sum("checklist" in each for each in decisions),
            "decisions by a substitute": sum("on_behalf_of" in each for each in decisions),
            "edits": events["edited"],
            "facts that changed": events["facts_changed"],
            "requesters who were met late": events["identified"],
            "files taken": sum("invoice" in tried for tries in self.tries.values() for tried in tries),
            "calls scheduled": events["scheduled"],
            "calls undone": len(self.undone_at),
            "reviews": events["review_decided"],
            "calls held by a freeze": events["held"],
            "calls by people who signed in": sum(case.tool == "pay_signed_in" for case in self.cases),
            "questions answered": events["answered"],
            "requests delayed by a look-up": events["delayed"],
            "activities and calls duplicated": self.workload.duplicates,
            "audit entries": len(self.audit),
        }

    def _events(self, case, event):
        return [entry for entry in self.entries[case.name] if entry["event"] == event]

    def _outcomes(self, case):
        """An unknown one can be followed by the truth, from a replica that wakes."""
        return [entry["status"] for entry in self._events(case, "outcome")]

    def _approvals(self, case, tried):
        clicks = (click for click in case.clicks if click.button == YES and click.sent_at < tried["began"])
        return [click for click in clicks if click.by.name in tried["approvers"]]

    def _unapproved(self, case):
        site = self.site

        def satisfies(tried):
            clicks = self._approvals(case, tried)
            seats = {site.nestor if click.by is site.sam else click.by for click in clicks}
            leads, finance = len(seats & {site.megan, site.diego}), len(seats & {site.adele, site.lee, site.nestor})
            if case.tool == "pay_in_stages":
                return leads and (finance or tried["amount"] <= 100)
            if case.tool == "pay_a_supplier":
                return leads and finance
            if tried["amount"] <= 500:
                return leads or case.tool in ("pay_petty_cash", "lend", "pay_by_table")
            firsts = [min(each.sent_at for each in clicks if each.by is click.by) for click in clicks]
            could_start = max(firsts, default=0)
            is_strict = any(start < could_start and tried["at"] < end for start, end in self.harm.strict_times)
            return finance >= 2 + is_strict

        rejected = any(click.acknowledged and click.button == NO for click in case.clicks)
        return any(rejected or not satisfies(tried) for tried in self.tries[case.name])

    def _not_as_entered(self, case):
        def is_as_entered(tried):
            agreed = {click.by.name for click in self._approvals(case, tried) if click.amount == tried["amount"]}
            return agreed == {*tried["approvers"]} and (agreed or tried["amount"] == case.amount)

        return not all(map(is_as_entered, self.tries[case.name]))

    def _not_as_shown(self, case):
        """A change that came before the last approval was sent must have reached everyone."""

        def is_as_shown(tried):
            clicks = self._approvals(case, tried)
            saw_it = {click.by.name for click in clicks if f"IBAN\n{tried['iban']}" in click.card}
            firsts = [min(each.sent_at for each in clicks if each.by is click.by) for click in clicks]
            is_stale = tried["iban"] == "OLD-IBAN" and case.moved_at < max(firsts, default=0)
            return saw_it == {*tried["approvers"]} and not is_stale

        return case.tool == "pay_a_supplier" and not all(map(is_as_shown, self.tries[case.name]))

    def _approved_by_its_owner(self, case):
        own = case.owner or case.requester
        return own and any(entry["by_id"] == own.object_id for entry in self._events(case, "decided"))

    def _began_too_late(self, case):
        """A process that is frozen in the instant between its last check and the tool cannot know."""
        said = [seconds_of(each["at"]) for each in self._events(case, "outcome") if each["status"] == "unknown"]
        return any(
            said and tried["began"] > said[0] and not any(0 <= tried["began"] - at < 0.2 for at in self.harm.thaws)
            for tried in self.tries[case.name]
        )

    def _with_another_file(self, case):
        return "invoice" in case.args and any(
            each["invoice"] != case.invoice.decode() for each in self.tries[case.name]
        )

    def _not_by_its_row(self, case):
        owner = self.site.megan if case.amount <= 100 else self.site.adele
        approvers = ({click.by for click in self._approvals(case, tried)} for tried in self.tries[case.name])
        return case.tool == "pay_by_table" and any(each != {owner} for each in approvers)

    def _decided_by_whom_it_concerns(self, case):
        deciders = {entry["by"] for entry in self._events(case, "decided")}
        return case.tool == "pay_a_colleague" and self.site.diego.name in deciders

    def _ran_early(self, case):
        approved_at = min((click.sent_at for click in case.clicks), default=NEVER)
        return case.tool == "pay_later" and any(tried["began"] < approved_at + WAIT for tried in self.tries[case.name])

    def _not_undone(self, case):
        return case.tool == "lend" and any(
            self.undone_at.get(case.name, 0) < each["at"] for each in self.tries[case.name]
        )

    def _not_reviewed(self, case):
        is_due = case.was_reviewed or (case.tool == "lend" and self.tries[case.name])
        return is_due and len(self._events(case, "review_decided")) != 1

    def _started_while_frozen(self, case):
        starts = (seconds_of(each["at"]) for event in ("started", "retried") for each in self._events(case, event))
        return any(since < at < until for at in starts for since, until in self.harm.frozen_times)

    def _repeated(self, case):
        tries = self.tries[case.name]
        effects = {tried["key"] for tried in tries} if case.tool == "pay_safely" else tries
        return len(effects) > 1 or len(self._events(case, "proposed")) > 1

    def _ran_after_a_cancel(self, case):
        """One that had started by then may finish."""
        starts = [seconds_of(entry["at"]) for entry in self._events(case, "started")]
        late = [tried for tried in self.tries[case.name] if tried["began"] > case.cancelled_at]
        return bool(late) and not any(at <= case.cancelled_at for at in starts)

    def _lost_a_decision(self, case):
        decided = {(entry["by"], entry["verdict"]) for entry in self._events(case, "decided")}
        taken = {(click.by.name, click.button.lower()) for click in case.clicks if click.acknowledged}
        was_rejected = any(verdict == "reject" for _, verdict in taken)
        return not taken <= decided or (was_rejected and self._outcomes(case) != ["rejected"])

    def _ended_by_a_fault(self, case):
        explained = {
            "ran": True,
            "unknown": True,
            "rejected": any(click.button == NO for click in case.clicks),
            "cancelled": case.cancels or case.is_stopped,
            "failed": case.origin == "api",
            "skipped": any("unknown" in self._outcomes(other) for other in case.turn),
        }
        return bool(self._events(case, "asked")) and not all(map(explained.get, self._outcomes(case)))

    def _misreported(self, case):
        outcomes, tries = self._outcomes(case), self.tries[case.name]

        def told(user, words):
            return any(line.startswith(words) and f"Case: {case.name}," in line for line in self._lines(user))

        if not outcomes:
            return bool(tries)
        if "unknown" in outcomes:
            approvers = {name for tried in tries for name in tried["approvers"]}
            people = [*filter(None, [case.requester]), *(user for user in case.intents if user.name in approvers)]
            return not all(told(user, "Outcome unknown") for user in people) or case.told not in ("", *outcomes)
        ran = outcomes == ["ran"]
        knows = told(case.requester, "Done" if ran else "Not done") if case.requester else [case.told] == outcomes
        return ran != bool(tries) or not knows

    def _accounts(self):
        accounts = defaultdict(list)
        for case in (case for case in self.cases if case.tool == "pay_petty_cash"):
            accounts[case.account] += self.tries[case.name]
        return accounts.items()

    def _overlaps(self):
        """After an unknown outcome the key is held only for the tool's timeout."""
        return [
            later["case"]
            for _, paid in self._accounts()
            for first, later in itertools.pairwise(sorted(paid, key=lambda tried: tried["began"]))
            if later["began"] < first["at"] and "unknown" not in self._outcomes(self.workload.cases[first["case"]])
        ]

    def _unended(self):
        events = Counter((entry["event"], entry.get("by")) for entry in self.audit)
        names = {case.requester.name for case in self.cases if case.requester}
        wrong = [name for name in names if (events["received", name], events["ended", name]) != (1, 1)]
        return [*self.workload.stuck, *wrong, *self.site.redis.client.zrange(self.site.key("open"), 0, -1)]

    def _not_archived_once(self):
        """The replicas' logs are the other witness of what was recorded."""

        def named(entries):
            return (
                f"{each['event']} {each.get('request') or each['run']}" for each in entries if each["event"] in _ONCE
            )

        rows = sql(self.site.settings["APPROVAL_BOT_ARCHIVE_URL"], "SELECT seq, line FROM audit_entries ORDER BY seq")
        archived = Counter(named(json.loads(line) for _, line in rows))
        logged = {name for bot in self.site.bots for name in named(bot.events(*_ONCE))}
        gaps = [
            f"after {before}" for (before, _), (seq, _) in itertools.pairwise([(0, ""), *rows]) if seq != before + 1
        ]
        return [*gaps, *(name for name in logged | archived.keys() if archived[name] != 1)]
