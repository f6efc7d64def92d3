"""Holds the tools' ledger against what people did, what they were told, and the audit."""

from collections import Counter, defaultdict


class Checker:
    def __init__(self, site, workload):
        self.site, self.workload = site, workload
        self.tries, self.entries = defaultdict(list), defaultdict(list)
        for tried in site.ledger():
            self.tries[tried["case"]].append(tried)
        self.audit = site.audit()
        for entry in self.audit:
            self.entries[entry.get("request")].append(entry)

    def findings(self):
        cases = self.workload.cases
        verified = self.site.run("audit", "verify")
        return {
            "unapproved effects": [case.name for case in cases if self._unapproved(case)],
            "repeated effects": [case.name for case in cases if self._repeated(case)],
            "acknowledged decisions lost": [case.name for case in cases if self._lost_a_decision(case)],
            "runs that did not end, or began twice": self._unended(),
            "outcomes misreported or not reported": [case.name for case in cases if self._misreported(case)],
            "breaks in the audit chain": [verified.stderr] if verified.returncode else [],
        }

    def tally(self):
        cases = [case for case in self.workload.cases if case.request]
        last = Counter(f"requests that ended as {self._outcomes(case)[-1]}" for case in cases if self._outcomes(case))
        return {
            "cycles": self.workload.finished,
            "requests": len(cases),
            **last,
            "effects": sum(map(bool, self.tries.values())),
            "acknowledged decisions": sum(click.acknowledged for case in cases for click in case.clicks),
            "activities duplicated": self.workload.duplicates,
            "audit entries": len(self.audit),
        }

    def _outcomes(self, case):
        """An unknown one can be followed by the truth, from a replica that wakes."""
        return [entry["status"] for entry in self.entries[case.request] if entry["event"] == "outcome"]

    def _unapproved(self, case):
        def backed(tried):
            clicks = [click for click in case.clicks if click.by in case.reviewers and click.sent_at < tried["at"]]
            fitting = {
                click.by.name for click in clicks if (click.button, click.amount) == ("Approve", tried["amount"])
            }
            return len(set(tried["approvers"]) & fitting) >= case.quorum

        rejected = any(click.acknowledged and click.button == "Reject" for click in case.clicks)
        return any(rejected or not backed(tried) for tried in self.tries[case.name])

    def _repeated(self, case):
        tries = self.tries[case.name]
        return len({tried["key"] for tried in tries} if case.tool == "pay_safely" else tries) > 1

    def _lost_a_decision(self, case):
        decided = [(e["by"], e["verdict"]) for e in self.entries[case.request] if e["event"] == "decided"]
        taken = [(click.by.name, click.button.lower()) for click in case.clicks if click.acknowledged]
        verdicts, outcomes = Counter(verdict for _, verdict in taken), set(self._outcomes(case))
        return (
            not set(taken) <= set(decided)
            or (verdicts["reject"] and outcomes != {"rejected"})
            or (verdicts["approve"] >= case.quorum and not (outcomes and outcomes <= {"ran", "unknown", "skipped"}))
        )

    def _unended(self):
        events = Counter((entry["event"], entry.get("by")) for entry in self.audit)
        names = [user.name for user in self.workload.requesters]
        wrong = [name for name in names if (events["received", name], events["ended", name]) != (1, 1)]
        return [*self.workload.stuck, *wrong, *self.site.redis.client.zrange(self.site.key("open"), 0, -1)]

    def _misreported(self, case):
        outcomes, tries = self._outcomes(case), self.tries[case.name]

        def told(user, words):
            lines = (line for text in user.texts() for line in text.split("\n"))
            return any(line.startswith(words) and f"Case: {case.name}," in line for line in lines)

        if "unknown" in outcomes:
            decided = [entry for entry in self.entries[case.request] if entry.get("verdict") == "approve"]
            approvers = [user for user in case.reviewers if user.name in {entry["by"] for entry in decided}]
            return not all(told(user, "Outcome unknown") for user in [case.requester, *approvers])
        if not case.request:
            return bool(tries)
        ran = outcomes == ["ran"]
        return ran != bool(tries) or not told(case.requester, "Done" if ran else "Not done")
