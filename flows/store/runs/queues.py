"""The queues of `one_at_a_time`. A key's queue is a list, and the call at its head holds the key."""

from collections.abc import Set

from flows.core.model.run import Call, Run
from flows.core.signals.jobs import AdvanceRun
from flows.store.redis.commit import Commit
from flows.store.store import Store

_WAKE_AFTER = 2  # Seconds. Whoever leaves wakes the next at once, and a recheck does if that process has died.


def _entry(run: Run, number: int) -> str:
    return f"{run.id} {number} {run.conversation}"


def write(commit: Commit, run: Run, before: Set[tuple[str, int]], after: Set[tuple[str, int]], now: float) -> None:
    store = commit.store
    for key, number in before - after:
        commit.write(
            "LEAVE", store.key("line", key), _entry(run, number), commit.index(store.key("recheck")), now + _WAKE_AFTER
        )
    for key, number in after - before:
        commit.write("RPUSH", store.key("line", key), _entry(run, number))


async def is_first(store: Store, run: Run, call: Call) -> bool:
    return bool(await store.redis.call("LINDEX", store.key("line", call.lock), 0) == _entry(run, call.number))


async def wake_first(store: Store, key: str) -> None:
    if entry := await store.redis.call("LINDEX", store.key("line", key), 0):
        run_id, _, conversation = entry.split()
        await Commit(store).enqueue(AdvanceRun(run=run_id, conversation=conversation)).send()
