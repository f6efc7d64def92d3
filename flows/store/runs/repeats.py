"""Finds the last run of the gateway that had the same caller, tool and arguments."""

from dataclasses import dataclass

from flows import limits
from flows.core.transitions import callers
from flows.core.transitions.change import Change
from flows.store.redis.commit import READ, Commit
from flows.store.store import Store


@dataclass(frozen=True)
class Last:
    key: str
    run: str  # Empty if there is none.

    def fence(self, commit: Commit) -> None:
        commit.guard(READ, self.run, "GET", commit.store.key("repeat", self.key))


async def last(store: Store, key: str) -> Last:
    return Last(key, await store.redis.call("GET", store.key("repeat", key)) or "")


def write(commit: Commit, change: Change) -> None:
    """Nothing replaces an open run's keys, so they are still its own when it ends."""
    run = change.run
    for key in (commit.store.key("repeat", each) for each in (run.caller.repeat_keys if run.caller else ())):
        if not change.before:
            commit.write("SET", key, run.id)
        if run.ended and not change.had_ended:
            may_change = callers.status(run) == "unknown"  # Its time for repeats then starts again.
            commit.write("EXPIRE", key, limits.UNCOLLECTED_REPEAT_SECONDS + may_change * round(run.retain_for))
