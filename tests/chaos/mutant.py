"""The real command with one safeguard taken out, which its first argument names."""

import sys
import time

from bot.cli import main
from flows.core import events, machine
from flows.engine.runner import Runner
from flows.store.commit import Commit

guard = Commit.guard


def guard_all_but_the_version(commit, name, expected, *command):
    return commit if name == "version" and expected else guard(commit, name, expected, *command)


async def start_without_storing_it(runner, call):
    machine.apply(runner.run, events.Started(call.number, events.Rejudged(runner.run.flow, 60, {})), time.time())
    await runner._perform(call)


match sys.argv.pop(1):
    case "version":
        Commit.guard = guard_all_but_the_version
    case "intent":
        Runner._start = start_without_storing_it
main()
