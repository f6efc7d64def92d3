"""A TCP relay on loopback, which can lose a reply or be pointed at another server."""

import asyncio
from contextlib import suppress

from tests.support.servers import free_port, in_background


class Relay:
    def __init__(self, target):
        self.target, self.port, self.lost = target, free_port(), 0
        self.loses_reply_to = lambda sent: False
        self._connections = set()  # The loop holds a task only weakly.

    async def _serve(self, from_client, to_client):
        self._connections.add(asyncio.current_task())
        losing, writers = False, [to_client]

        async def forward():
            nonlocal losing
            while sent := await from_client.read(2**20):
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
