"""The real command, which kills itself with SIGKILL just before or after its Nth commit to a run."""

import itertools
import os
import signal

from bot.cli import main
from flows.store.redis.commit import Commit

WHEN, NUMBER = os.environ["CRASH"].split()
commits, send = itertools.count(1), Commit.send


async def send_and_crash(commit, durable=False):
    fatal = "run" in commit._plan and next(commits) == int(NUMBER)
    if fatal and WHEN == "before":
        os.kill(os.getpid(), signal.SIGKILL)
    stopped = await send(commit, durable)
    if fatal:
        os.kill(os.getpid(), signal.SIGKILL)
    return stopped


Commit.send = send_and_crash
main()
