"""The rows of each checklist that is still open."""

from flows.core.model.deliveries import Checklist
from flows.store.store import Store, read_record


async def get(store: Store, checklist_id: str) -> Checklist | None:
    text = await store.redis.call("GET", store.key("checklist", checklist_id))
    return read_record(Checklist, text) if text else None


async def put(store: Store, checklist_id: str, checklist: Checklist | None) -> None:
    """None drops it."""
    key, text = store.key("checklist", checklist_id), checklist and checklist.model_dump_json(exclude_defaults=True)
    await (store.redis.call("SET", key, text) if text else store.redis.call("DEL", key))
