"""Many people at once, on the stand-in servers' own loop. Nothing here polls, so it costs the bot little."""

import asyncio
import re
from collections import defaultdict

import aiohttp

from tests.support.servers import Response

_MARK = re.compile(r"case-\w+|That is all|I could not finish|waiting for you")


class Crowd:
    def __init__(self, teams):
        self._arrived = defaultdict(asyncio.Future)
        self._cards, self._posted = defaultdict(asyncio.Queue), set()
        teams.on_message = self._take

    def _take(self, message):
        if "tacv2" in message.chat and message.id not in self._posted and message.card and "Approve" in message.buttons:
            self._posted.add(message.id)
            self._cards[message.chat.partition(";")[0], _MARK.search(message.text)[0]].put_nowait(
                message.as_it_is_now()
            )
        for mark in _MARK.findall(message.text):
            if not (arrived := self._arrived[message.chat, mark]).done():
                arrived.set_result(message.as_it_is_now())

    def first(self, user, mark):
        """A future of the first message to this user with that mark in it."""
        return self._arrived[user.chat, mark]

    def next_card(self, channel, mark):
        return self._cards[channel.chat, mark].get()

    def forget(self, user, mark):
        del self._arrived[user.chat, mark]

    async def post(self, bot, body, path="api/messages", headers=None):
        """Without a body it is a GET."""
        method, url = "GET" if body is None else "POST", f"{bot.url}/{path}"
        async with self.session.request(method, url, json=body, headers=headers or bot.headers) as response:
            return Response(response.status, response.headers, await response.read())

    async def __aenter__(self):
        self.session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
        return self

    async def __aexit__(self, *error):
        await self.session.close()


async def in_parallel(width, items, work):
    """Awaits `work` for each item, `width` at a time."""
    items = iter(items)

    async def worker():
        for item in items:
            await work(item)

    async with asyncio.TaskGroup() as group:
        for _ in range(width):
            group.create_task(worker())
