"""The real command with safeguards taken out. Its first argument names them, with commas between."""

import sys
import time
from dataclasses import replace

from bot.cli import main
from flows.audit import archive
from flows.config.table import Table
from flows.core.model import facts, stages
from flows.core.model.people import Person
from flows.core.model.request import Request
from flows.core.signals import events
from flows.core.transitions import follow_ups, machine, reevaluation
from flows.engine.commands.callers import Callers
from flows.engine.commands.requesters import Cancelled, Requesters
from flows.engine.commands.reviewers import Reviewers
from flows.engine.documents import Documents
from flows.engine.worker.heartbeat import Heartbeat
from flows.engine.worker.runner import Runner
from flows.messages import actions
from flows.store import freezes
from flows.store.redis.commit import Commit
from flows.store.runs import queues, totals

guard, insert, not_evaluated = Commit.guard, archive._insert, reevaluation._not_evaluated


def guard_all_but_the_version(commit, name, expected, *command):
    return commit if name == "version" and expected else guard(commit, name, expected, *command)


async def start_without_storing_it(runner, call):
    machine.apply(runner.run, events.Started(call.number, events.Reevaluated(runner.run.flow, 60, {})), time.time())
    await runner._perform(call)


def insert_all_but_endings(connection, table, rows):
    insert(connection, table, (row for row in rows if '"event":"ended"' not in str(row[-1])))


async def find_anyones(callers, asker, request_id, performed_by):
    return await callers.runs.load(request_id)


async def other_contents(documents, files):
    return {file.sha256: b"Another invoice" for file in files}


def always(answer):
    async def function(*args):
        return answer

    return function


MUTATIONS = {
    "version": (Commit, "guard", guard_all_but_the_version),
    "intent": (Runner, "_start", start_without_storing_it),
    "quorum": (stages._Step, "quorum", lambda *args: 1),
    "edits": (Reviewers, "_edit", always(None)),
    "cancel": (Requesters, "cancel", always(Cancelled([]))),
    "delays": (reevaluation, "_not_evaluated", lambda *args: not_evaluated(*args[:2], replace(args[2], passing=False))),
    "receipts": (actions, "head", lambda call: "Done"),
    "totals": (totals, "write", lambda *args: None),
    "turns": (queues, "is_first", always(True)),
    "archive": (archive, "_insert", insert_all_but_endings),
    "facts": (facts, "binding_changes", lambda *args: []),
    "identity": (Person, "may_be", lambda *args: False),
    "lease": (Runner, "_may_begin", always(True)),
    "in_force": (Heartbeat, "_starts_in_force", always(True)),
    "files": (Documents, "contents", other_contents),
    "table": (Table, "row_for", lambda table, *args: table.rows[0]),
    "concerns": (Request, "concerned", []),
    "schedule": (follow_ups, "_due", lambda *args: 0),
    "undo": (follow_ups, "_owe_an_undo", lambda *args: None),
    "review": (follow_ups, "_open_a_review", lambda *args: None),
    "freeze": (freezes, "guard_start", lambda *args: None),
    "owners": (Callers, "find", find_anyones),
}
for name in sys.argv.pop(1).split(","):
    assert hasattr(*MUTATIONS[name][:2]), f"The safeguard of {name} has moved."
    setattr(*MUTATIONS[name])
main()
