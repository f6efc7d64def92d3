"""HTTP on loopback: the stand-in servers run on one background loop, so that tests can be plain functions."""

import asyncio
import fcntl
import functools
import http.client
import json
import os
import random
import socket
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from urllib.parse import urlsplit

from aiohttp import web

# Below the range that the system hands out, so that no connection takes a port while its server is down, and above
# those that browsers refuse.
_PORTS = iter(random.SystemRandom().sample(range(11000, 30000), k=19000))
_CLAIMS = os.open(f"{tempfile.gettempdir()}/approval-bot-test-ports-{os.getuid()}", os.O_CREAT | os.O_WRONLY, 0o600)


@functools.cache
def _loop():
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return loop


def in_background(coroutine):
    return asyncio.run_coroutine_threadsafe(coroutine, _loop())


class Latch:
    """Holds a stand-in server's handler until the test releases it."""

    def __init__(self):
        self.reached, self._released = False, asyncio.Event()

    async def hold(self):
        self.reached = True
        await self._released.wait()

    def release(self):
        _loop().call_soon_threadsafe(self._released.set)


def free_port():
    """A port that no other test gets while this process lives, even when nothing listens on it."""
    for port in _PORTS:
        with suppress(OSError):
            fcntl.lockf(_CLAIMS, fcntl.LOCK_EX | fcntl.LOCK_NB, 1, port)
            socket.create_server(("127.0.0.1", port)).close()
            return port
    raise AssertionError("no port is left")


class Server:
    """It keeps its port across `stop` and `start`."""

    def __init__(self):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._runner = None

    def routes(self):
        raise NotImplementedError

    def start(self, ssl_context=None):
        async def start():
            app = web.Application(client_max_size=2**24)
            app.add_routes(self.routes())
            self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.05, handler_cancellation=True)
            await self._runner.setup()
            await web.TCPSite(self._runner, "127.0.0.1", self.port, ssl_context=ssl_context, backlog=1024).start()

        in_background(start()).result()
        return self

    def stop(self):
        if self._runner:
            in_background(self._runner.cleanup()).result()
        self._runner = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()


@dataclass
class Received:
    method: str
    path: str
    headers: dict
    body: bytes


class Receiver(Server):
    """Stands for a user's own service. It notes each request, and `answer` can be replaced."""

    def __init__(self):
        super().__init__()
        self.received = []

    def routes(self):
        return [web.route("*", "/{path:.*}", self._take)]

    async def _take(self, request):
        self.received.append(Received(request.method, request.raw_path, request.headers, await request.read()))
        return await self.answer(request)

    async def answer(self, request):
        return web.json_response({"ok": True})

    def about(self, marker):
        return [each for each in self.received if marker in each.path or marker.encode() in each.body]


@dataclass
class Response:
    status: int
    headers: dict
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def json(self):
        return json.loads(self.text)


def fetch(url, body=None, headers=None, method=None):
    parts = urlsplit(url)
    data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
    with closing(http.client.HTTPConnection(parts.hostname, parts.port, timeout=70)) as connection:
        path = parts.path + (f"?{parts.query}" if parts.query else "")
        sent = {"Content-Type": "application/json", **(headers or {})}
        connection.request(method or ("GET" if body is None else "POST"), path, data, sent)
        response = connection.getresponse()
        return Response(response.status, response.headers, response.read())


def at_once(*functions):
    """Runs them in threads that start together, and returns their results in order."""
    barrier = threading.Barrier(len(functions))

    def run(function):
        barrier.wait()
        return function()

    with ThreadPoolExecutor(len(functions)) as pool:
        return list(pool.map(run, functions))
