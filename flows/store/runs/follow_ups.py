"""Finds the calls that are scheduled, the undos that are owed, and the reviews that are open."""

from collections.abc import AsyncIterator
from typing import Literal

from flows.core.model.run import Run, split_request_id
from flows.store.store import Store

Listed = Literal["scheduled", "undo", "review", "failing"]  # An undo that fails is on two lists.


def index(store: Store, run: Run) -> dict[tuple[str, str], float]:
    found = {}
    for call in run.follow_ups():
        assert call.follow_up
        member = f"{run.request_id(call)} {'/'.join([*call.follow_up.path, call.name])}"
        for name in (call.kind, *["failing"] * bool(call.follow_up.failure)):
            found[store.key("follow_ups", name), member] = call.follow_up.at or run.started_at
        if call.kind == "scheduled" and not call.request:  # It counts among its owner's open requests.
            found[store.key("owner", run.owner), f"{run.request_id(call)} {call.evaluation.action.fingerprint}"] = 0
    return found


async def count(store: Store, name: Listed) -> int:
    return int(await store.redis.call("ZCARD", store.key("follow_ups", name)))


async def first(store: Store, name: Listed, most: int) -> list[tuple[str, int]]:
    members = await store.redis.call("ZRANGE", store.key("follow_ups", name), 0, most - 1)
    return [split_request_id(member.partition(" ")[0]) for member in members]


async def undo_tools(store: Store) -> AsyncIterator[str]:
    """That of each undo which is owed, after the hand-offs that lead to it."""
    start = 0
    while members := await store.redis.call("ZRANGE", store.key("follow_ups", "undo"), start, start + 999):
        start += len(members)
        for member in members:
            yield member.partition(" ")[2]
