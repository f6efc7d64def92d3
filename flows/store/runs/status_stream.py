"""Which callers' requests have just moved on. A stream, because Pub/Sub needs a permission of its own in Redis."""

from flows.store.redis.commit import Commit
from flows.store.store import Store

_KEPT, _BLOCK_SECONDS = 1000, 5


def announce(commit: Commit, run_id: str) -> None:
    commit.write("XADD", commit.store.key("news"), "MAXLEN", "~", _KEPT, "*", "run", run_id)


async def latest(store: Store) -> str:
    entries = await store.redis.call("XREVRANGE", store.key("news"), "+", "-", "COUNT", 1)
    return str(entries[0][0]) if entries else "0"


async def after(store: Store, place: str) -> dict[str, str]:
    """Each run's ID by its place. It waits a few seconds for one."""
    command = ("XREAD", "BLOCK", _BLOCK_SECONDS * 1000, "STREAMS", store.key("news"), place)
    streams = await store.redis.blocking(_BLOCK_SECONDS, *command)
    return {at: run_id for at, (_, run_id) in streams[0][1]} if streams else {}
