"""A TCP relay on loopback, which can lose a reply, be cut, or be pointed at another server."""

import asyncio
import re
from contextlib import suppress

from tests.support.servers import free_port, in_background

A_START = rb'"event\\":\\"started\\"'  # In the commit that starts a call.


class Relay:
    def __init__(self, target):
        self.target, self.port, self.lost = target, free_port(), 0
        self.loses_reply_to = lambda sent: False
        self.is_cut = False
        self._connections = set()  # The loop holds a task only weakly.

    def cut_after(self, marker):
        """What matches this still arrives. Its reply does not, and nothing more gets through."""

        def is_the_last(sent):
            self.is_cut |= bool(re.search(marker, sent))
            return self.is_cut

        self.loses_reply_to = is_the_last

    def mend(self):
        self.loses_reply_to, self.is_cut = lambda sent: False, False

    async def _serve(self, from_client, to_client):
        self._connections.add(asyncio.current_task())
        losing, writers = False, [to_client]

        async def forward():
            nonlocal losing
            while (sent := await from_client.read(2**20)) and not self.is_cut:
                losing = losing or self.loses_reply_to(sent)
                to_server.write(sent)

        async def answer():
            while (reply := await from_server.read(2**20)) and not losing:
                to_client.write(reply)
            self.lost += losing

        with suppress(OSError):
            from_server, to_server = await asyncio.open_connection("127.0.0.1", self.target)
            writers.append(to_server)
            both = [asyncio.create_task(forward()), asyncio.create_task(answer())]
            await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
            for task in both:
                task.cancel()
            await asyncio.gather(*both, return_exceptions=True)
        for writer in writers:
            writer.close()

    def __enter__(self):
        self._server = in_background(asyncio.start_server(self._serve, "127.0.0.1", self.port)).result()
        return self

    def __exit__(self, *error):
        self._server.get_loop().call_soon_threadsafe(self._server.close)


class Proxy(Relay):
    """An HTTPS proxy for which every host is the target."""

    async def _serve(self, from_client, to_client):
        await from_client.readuntil(b"\r\n\r\n")
        to_client.write(b"HTTP/1.1 200 OK\r\n\r\n")
        await super()._serve(from_client, to_client)
