"""What is noted about a reviewer's open requests: where each page of `pending` ended, and their last reminder."""

import json

from flows.store.redis.commit import Commit
from flows.store.runs.runs import Place
from flows.store.store import Store

_KEPT_SECONDS = 7 * 86400


async def end_of_page(store: Store, owner: str, page: int) -> Place | None:
    text = await store.redis.call("HGET", store.key("pages", owner), page)
    return tuple(json.loads(text)) if text else None


async def note_end_of_page(store: Store, owner: str, page: int, place: Place, keep_for: float) -> None:
    commit = Commit(store).write("HSET", key := store.key("pages", owner), page, json.dumps(place))
    await commit.write("PEXPIRE", key, round(min(keep_for, _KEPT_SECONDS) * 1000)).send()


async def reminded_at(store: Store, tenant: str, reader: str) -> float:
    return float(await store.redis.call("GET", store.key("reminded", tenant, reader)) or 0)


async def note_reminded(store: Store, tenant: str, reader: str, at: float, keep_for: float) -> None:
    milliseconds = round(min(keep_for, _KEPT_SECONDS) * 1000)
    await store.redis.call("SET", store.key("reminded", tenant, reader), at, "PX", milliseconds)
