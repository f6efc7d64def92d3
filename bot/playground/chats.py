"""The playground's messages. They are kept in the store, so a reload or a restart loses none."""

import asyncio
import json
import time
from typing import Any

from flows.store.base import Store

Message = dict[str, Any]
_KEPT = 400
_TYPING_SECONDS = 3.5


class Chats:
    def __init__(self, store: Store) -> None:
        self._link, self._key = store.link, store.key("playground")
        self._typing: dict[str, float] = {}
        self._last_id = 0
        self.changed = asyncio.Event()  # Replaced after each change, so that any number of pages can wait on it.

    def _announce(self) -> None:
        self.changed.set()
        self.changed = asyncio.Event()

    def new_id(self) -> str:
        self._last_id = max(self._last_id + 1, time.time_ns() // 1000)
        return str(self._last_id)

    async def put(self, message: Message) -> None:
        self._typing.pop(message["chat"], None)
        await self._link.call("HSET", self._key, message["id"], json.dumps(message))
        if await self._link.call("HLEN", self._key) > _KEPT:
            await self._link.call("HDEL", self._key, *sorted(await self._link.call("HKEYS", self._key))[:-_KEPT])
        self._announce()

    async def get(self, message_id: str) -> Message | None:
        text = await self._link.call("HGET", self._key, message_id)
        return json.loads(text) if text else None

    async def all(self) -> list[Message]:
        return sorted(map(json.loads, await self._link.call("HVALS", self._key)), key=lambda message: message["id"])

    def start_typing(self, chat: str) -> None:
        self._typing[chat] = time.monotonic() + _TYPING_SECONDS
        self._announce()

    def typing(self) -> list[str]:
        return [chat for chat, until in self._typing.items() if until > time.monotonic()]
