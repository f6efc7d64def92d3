"""The playground's messages. They are kept in the store, so a reload or a restart loses none."""

import asyncio
import json
import time
from typing import Any

from flows.store.playground import PlaygroundMessages
from flows.store.store import Store

Message = dict[str, Any]
_TYPING_SECONDS = 3.5


class Chats:
    def __init__(self, store: Store) -> None:
        self._stored = PlaygroundMessages(store)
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
        await self._stored.put(message["id"], json.dumps(message))
        self._announce()

    async def get(self, message_id: str) -> Message | None:
        text = await self._stored.get(message_id)
        return json.loads(text) if text else None

    async def all(self) -> list[Message]:
        return sorted(map(json.loads, await self._stored.all()), key=lambda message: message["id"])

    def start_typing(self, chat: str) -> None:
        self._typing[chat] = time.monotonic() + _TYPING_SECONDS
        self._announce()

    def typing(self) -> list[str]:
        return [chat for chat, until in self._typing.items() if until > time.monotonic()]
