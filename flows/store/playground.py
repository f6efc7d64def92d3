"""The playground's chats, under `dev`. They belong to no run."""

from flows.store.store import Store

_KEPT = 400


class PlaygroundMessages:
    def __init__(self, store: Store) -> None:
        self._redis, self._key = store.redis, store.key("playground")

    async def put(self, message_id: str, text: str) -> None:
        await self._redis.call("HSET", self._key, message_id, text)
        if await self._redis.call("HLEN", self._key) > _KEPT:
            await self._redis.call("HDEL", self._key, *sorted(await self._redis.call("HKEYS", self._key))[:-_KEPT])

    async def get(self, message_id: str) -> str | None:
        text: str | None = await self._redis.call("HGET", self._key, message_id)
        return text

    async def all(self) -> list[str]:
        return list(await self._redis.call("HVALS", self._key))
