"""A Python tool whose request arrives, and whose answer does not, with the libraries that people use."""

import socket
import socketserver
import threading

import pytest

from tests.support.model import call

TOOLS = """
    import smtplib, urllib.request
    import aiohttp, asyncio, httpx, requests

    class OutOfStock(Exception):
        pass

    async def with_aiohttp(url):
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(sock_connect=0.5, sock_read=0.5)) as session:
            await (await session.post(url, data=b"x")).read()

    async def with_async_httpx(url):
        async with httpx.AsyncClient(timeout=0.5, trust_env=False) as client:
            await client.post(url, content=b"x")

    def with_requests(url):
        session = requests.Session()
        session.trust_env = False
        session.post(url, data=b"x", timeout=0.5)

    def with_smtplib(port):
        smtplib.SMTP("127.0.0.1", port, "bot", timeout=0.5).sendmail("a@contoso.com", "b@contoso.com", "Hello")

    def send(library: str, port: int):
        url = f"http://127.0.0.1:{port}/"
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        {
            "requests": lambda: with_requests(url),
            "httpx": lambda: httpx.post(url, content=b"x", timeout=0.5, trust_env=False),
            "async httpx": lambda: asyncio.run(with_async_httpx(url)),
            "aiohttp": lambda: asyncio.run(with_aiohttp(url)),
            "urllib": lambda: direct.open(url, b"x", timeout=0.5).read(),
            "smtplib": lambda: with_smtplib(port),
        }[library]()

    def wrapped(port: int, then: int = 0):
        try:
            send("requests", port)
        except Exception:
            if then:
                send("httpx", then)
            raise OutOfStock("the warehouse did not confirm") from None

    async def together(port: int):
        async with asyncio.TaskGroup() as group:
            group.create_task(with_aiohttp(f"http://127.0.0.1:{port}/"))
"""
FLOW = """
    name: support
    instructions: You help.
    tools:
      send: {python: own.py}
      safe_send: {python: "own.py:send", retry_safe: true}
      wrapped: {python: own.py, approval: log}
      together: {python: own.py}
"""
HTTP_LIBRARIES = ["requests", "httpx", "async httpx", "aiohttp", "urllib"]


class Takes(socketserver.StreamRequestHandler):
    """Takes a whole request or e-mail, and then does not answer as it should."""

    def handle(self):
        if self.server.speaks_smtp:
            for reply in (b"220 Hello", b"250 OK", b"250 OK", b"250 OK"):
                self.wfile.write(reply + b"\r\n")
                self.rfile.readline()
            self.wfile.write(b"354 Go on\r\n")
        while self.rfile.readline() not in (b".\r\n" if self.server.speaks_smtp else b"\r\n", b""):
            pass
        self.server.taken += 1
        if self.server.then == "hangs":
            self.rfile.read()
        elif self.server.then == "breaks off" and not self.server.speaks_smtp:
            self.rfile.read(1)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 100\r\n\r\nPaid")


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW)
    site.write("own.py", TOOLS)
    return site.open()


@pytest.fixture
def server():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Takes) as server:
        server.daemon_threads, server.taken, server.speaks_smtp, server.then = True, 0, False, "drops"
        server.port = server.server_address[1]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def closed_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def status_of(alex, *called, **args):
    alex.ask(call(*called, **args))
    (result,) = alex.results()
    return result["status"]


@pytest.mark.parametrize("then", ["drops", "hangs", "breaks off"])
@pytest.mark.parametrize("library", [*HTTP_LIBRARIES, "smtplib"])
def test_a_request_that_arrived_and_got_no_answer_has_an_unknown_outcome(alex, server, library, then):
    server.then, server.speaks_smtp = then, library == "smtplib"
    assert (status_of(alex, "send", library=library, port=server.port), server.taken) == ("unknown", 1)


@pytest.mark.parametrize("library", [*HTTP_LIBRARIES, "smtplib"])
def test_a_refused_connection_is_a_failure(alex, closed_port, library):
    assert status_of(alex, "send", library=library, port=closed_port) == "failed"


@pytest.mark.parametrize("library", HTTP_LIBRARIES[:4])
def test_a_time_out_while_connecting_is_a_failure(alex, library):
    with socket.create_server(("127.0.0.1", 0), backlog=0) as full, socket.create_connection(full.getsockname()):
        assert status_of(alex, "send", library=library, port=full.getsockname()[1]) == "failed"


def test_a_lost_answer_is_found_behind_other_exceptions(site, server, closed_port):
    assert status_of(site.newcomer(), "wrapped", port=server.port) == "unknown"
    assert status_of(site.newcomer(), "wrapped", port=server.port, then=closed_port) == "unknown"
    assert status_of(site.newcomer(), "together", port=server.port) == "unknown"


def test_a_retry_safe_tool_is_tried_again(alex, server):
    assert (status_of(alex, "safe_send", library="requests", port=server.port), server.taken) == ("unknown", 3)


def test_people_read_a_tools_own_message_without_its_class(alex, closed_port):
    assert status_of(alex, "wrapped", port=closed_port) == "failed"
    receipt = alex.reads("Failed: Wrapped")
    assert ("The warehouse did not confirm." in receipt, "OutOfStock" in receipt) == (True, False)
