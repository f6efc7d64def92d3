"""Erases a person or a run from the audit and from Redis. Every step can be repeated, so a kill is safe."""

import time
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field

from flows import values
from flows.audit.chain import Broken, Keys, erased
from flows.audit.entries import entry
from flows.audit.erasure import Erasure, OfAPerson, OfARun
from flows.core.model.people import Person
from flows.core.signals.jobs import NotifyPerson
from flows.core.transitions import contributions
from flows.engine.audit.archiver import Archiver
from flows.engine.audit.audit_log import AuditLog
from flows.engine.commands.operators import Operators
from flows.engine.outbox import Outbox
from flows.messages import absences
from flows.messages.language import speaking
from flows.store.absences import Absences
from flows.store.audit import BEGINNING, Audit
from flows.store.erasure import PersonalData
from flows.store.files import FileTimes
from flows.store.people import People
from flows.store.redis.commit import Commit
from flows.text import listed

Lines = Callable[[str], AsyncIterator[str]]  # Reads the whole chain, given a few words about why.
_AT_ONCE = 200


class CannotErase(Exception):
    """Nothing has been changed. The message says why."""


@dataclass
class Plan:
    erasure: Erasure
    seqs: list[int] = field(default_factory=list)  # The entries that change.
    runs: set[str] = field(default_factory=set)  # Those that any of it is about.
    files: set[str] = field(default_factory=set)  # The keys of those that were sent in the run, or by the person.
    entries_read: int = 0
    is_known: bool = False  # The bot has met them, or an erasure of them was cut short.


class Eraser:
    def __init__(self, log: AuditLog, keys: Keys, lines: Lines) -> None:
        self._log, self._keys, self._lines = log, keys, lines
        self._audit, self._data, self._people = Audit(log.store), PersonalData(log.store), People(log.store)

    async def plan_for_a_run(self, run_id: str) -> Plan:
        await self._audit.seal(self._keys)
        return await self._planned(Plan(OfARun(run_id)))

    async def plan_for_a_person(self, who: str) -> Plan:
        await self._audit.seal(self._keys)
        known: dict[str, set[str]] = {}
        contacts = []
        for tenant in await self._people.tenants():
            object_id, pinned = await self._people.pinned(tenant, who)
            if contact := await self._people.get(tenant, object_id):
                known[object_id] = {*known.get(object_id, ()), *contact.person.addresses, *pinned}
                contacts.append(contact)
        if not known:
            async for line in self._lines("Looking for them"):
                if who in line and (noted := values.loads(line))["event"] == "forgotten":
                    addresses = {noted["person"], *noted.get("addresses", ())}
                    known |= {noted["person"]: addresses} if who in addresses else {}
        if len(known) > 1:
            raise CannotErase(f"{who} has belonged to several people. Give one's object ID: {listed(known, 'or')}.")
        object_id, addresses = known.popitem() if known else (who, {who})
        before = await self._data.unfinished(self._keys.pseudonym(who))
        [pseudonym] = before.get("pseudonym") or [self._keys.pseudonym(object_id)]
        names = {*before.get("names", ()), *(each.person.name for each in contacts)} - {""}
        erasure = OfAPerson(pseudonym, {*addresses, *before.get("addresses", ())}, names)
        async for line in self._lines("Finding their names"):
            if erasure.is_in(line):
                erasure.learn(values.loads(line))
        return await self._planned(Plan(erasure, is_known=bool(contacts or before)))

    async def _planned(self, plan: Plan) -> Plan:
        """Raises CannotErase."""
        await self._extend(plan, self._lines("Finding the entries"))
        plan.runs |= {*await self._stored_runs(plan)}
        return plan

    async def _extend(self, plan: Plan, lines: AsyncIterator[str]) -> None:
        async for line in lines:
            plan.entries_read += 1
            if plan.erasure.is_in(line):
                plan.erasure.learn(found := values.loads(line))
                changes = self._changed(plan.erasure, line) != line
                if found["event"] == "ended" and "files" not in plan.erasure.applied(found):
                    plan.files |= {file["key"] for file in found.get("files", ())}
                plan.seqs += [found["seq"]] if changes else []
                plan.runs |= {found["run"]} if "run" in found and (changes or "erased" in found) else set()

    async def _stored_runs(self, plan: Plan) -> list[str]:
        runs = [each.run async for each in self._data.runs(plan.erasure.is_in, plan.runs)]
        if unknown := [run.id for run in runs if run.has_an_unknown_outcome]:
            raise CannotErase(
                f"Nothing was erased, because it would reach runs with an unknown outcome: {listed(unknown)}."
                " Record what happened with approval-bot runs resolve, and erase again."
            )
        if still_open := [run.id for run in runs if run.is_open or contributions.places(run)]:
            raise CannotErase(
                f"Nothing was erased, because it would reach runs that are still open: {listed(still_open)}."
                " Wait for them, or use approval-bot runs cancel."
            )
        return [run.id for run in runs]

    async def _end_absences(self, erasure: OfAPerson, by: Person) -> None:
        """The other person is told, in words that name nobody. A namesake's absence goes on."""
        store = self._log.store
        async for tenant, absence in self._data.absences(erasure.is_in):
            if any(map(absence.absent.has, erasure.addresses)):
                other, text = absence.by, absences.NO_LONGER_NEEDED
            elif any(map(absence.by.has, erasure.addresses)):
                other, text = absence.absent, absences.SUBSTITUTE_GONE
            else:
                continue
            with speaking(await Operators(store).locale()):
                await Outbox(store).send(NotifyPerson(tenant=tenant, person=other.id, text=text()))
            await Absences(store).end(tenant, absence.absent, by, [])

    def _changed(self, erasure: Erasure, line: str) -> str:
        if not erasure.is_in(line):
            return line
        before = values.loads(line)
        try:
            after = erasure.applied(before)
            return line if after == before else values.dumps(erased(before, after, self._keys))
        except Broken as broken:
            raise CannotErase(f"The audit does not verify: {broken}. Erasing would hide that.") from None

    async def erase(self, plan: Plan, who: str, by: Person) -> None:
        """`who` is what the operator typed. Raises CannotErase or ArchiveError."""
        erasure, archive, name = plan.erasure, self._log.archive, self._keys.pseudonym(who)
        await self._stored_runs(plan)
        if isinstance(erasure, OfAPerson):  # Before the last reading, since this goes on record too.
            await self._end_absences(erasure, by)
        await self._audit.seal(self._keys)
        if archive:  # Or a copy that is under way could bring back what is erased here.
            await Archiver(self._log, archive, self._keys).catch_up()
        await self._extend(plan, self._log.lines(skip=plan.entries_read))  # The bot went on while the operator read.
        stored_runs = await self._stored_runs(plan)
        if isinstance(erasure, OfAPerson):
            about = {"pseudonym": [erasure.pseudonym], "addresses": [*erasure.addresses], "names": [*erasure.names]}
            await self._data.begin(name, about)
        for key in plan.files:  # A replica deletes them.
            await FileTimes(self._log.store).give_up(key)
        for run_id in stored_runs:
            await self._data.remove_run(run_id)
        await self._data.remove_copies(erasure.is_in, plan.runs)
        for start in range(0, len(plan.seqs), _AT_ONCE) if archive else ():
            assert archive
            await archive.rewrite(plan.seqs[start : start + _AT_ONCE], lambda line: self._changed(erasure, line))
        people = []
        if isinstance(erasure, OfAPerson):
            people = [(tenant, address) for tenant in await self._people.tenants() for address in erasure.addresses]
        what = {"pseudonym": erasure.pseudonym} if isinstance(erasure, OfAPerson) else {"run": erasure.run}

        def finish(commit: Commit) -> None:
            for tenant, address in people:
                self._people.remove(commit, tenant, address)
            self._data.finish(commit, name)
            commit.record([entry("erased", time.time(), by, **what, entries=len(plan.seqs))])

        while not await self._audit.rewrite(BEGINNING, lambda line: self._changed(erasure, line), finish):
            pass
        await self._audit.seal(self._keys)
