"""Runs the bot until it is told to stop: `serve` for production, `dev` on this machine."""

import asyncio
import errno
import gc
import shlex
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

import structlog
from aiohttp import web

from bot import logs
from bot.agents import describe_agent
from bot.app import Bot, assembled
from bot.dev.playground.chats import Chats
from bot.dev.playground.examples import Examples
from bot.dev.playground.routes import Playground
from bot.dev.reload import Reloader
from bot.settings import Settings
from bot.store import open_store, waiting_elsewhere
from flows.config.errors import Fault, Faults
from flows.loading.flow import Flow
from flows.store.errors import StoreDown

log = structlog.get_logger()
_GRACE_SECONDS = 20  # Of the usual 30 between SIGTERM and SIGKILL.


async def serve(flow: Flow, settings: Settings, host: str, port: int, metrics_port: int | None) -> None:
    logs.configure(json=True)
    async with AsyncExitStack() as stack:
        public = stack.enter_context(_listen(host, port, "--port"))
        private = None if metrics_port is None else stack.enter_context(_listen(host, metrics_port, "--metrics-port"))
        opened = await stack.enter_async_context(open_store(settings, flow.name))
        bot = await stack.enter_async_context(assembled(flow, settings, opened, serving=True))
        if private:
            metrics = web.Application()
            metrics.router.add_get("/metrics", bot.metrics.serve)
            await stack.enter_async_context(_site(metrics, private))
        async with _working(bot, public, stopped := asyncio.Event()):
            log.info("serving", flow=flow.name, digest=flow.digest, port=public.getsockname()[1])
            await stopped.wait()


async def dev(
    flow: Flow, files: set[Path], settings: Settings, port: int, browser: bool, offered: Sequence[str]
) -> tuple[str, int]:
    """`offered` are examples. Returns the one that the page has switched to, if any, and the port."""
    stopped = asyncio.Event()
    examples = Examples(offered, stopped.set)
    logs.configure(json=not sys.stderr.isatty())
    with _listen("127.0.0.1", port, "--port") as listener:
        url = f"http://127.0.0.1:{(port := listener.getsockname()[1])}"
        settings.public_url = settings.public_url or url
        async with open_store(settings, flow.name) as opened, assembled(flow, settings, opened, serving=False) as bot:
            reloader = Reloader(bot.worker, files)
            playground = Playground(bot.engine, Chats(opened.store), bot.session, url, settings, reloader, examples)
            playground.add_to(bot.app)
            bot.app.router.add_get("/metrics", bot.metrics.serve)
            async with _working(bot, listener, stopped), reloader.watching():
                lines = {
                    "Flow": f"{flow.name}, from {flow.path}",
                    "Agent": describe_agent(settings, flow.spec.model) if flow.has_agent else "none",
                    "Store": opened.about,
                    "Playground": f"{url}/",
                    "Console": f"{url}/console/",
                    "Emulator": f"{url}/api/messages",
                }
                lines |= {"Gateway": f"{url}/mcp"} if flow.has_gateway else {}
                if settings.has_model and flow.has_agent:
                    lines["Agent"] += f". Test it with: approval-bot doctor {shlex.quote(str(flow.path))} --only model"
                print("\n".join(f"{name:<11} {text}" for name, text in lines.items()), flush=True)
                for name, count in (await waiting_elsewhere(settings, flow.name)).items():
                    remedy = f"If this is that flow under a new name, set name: {name} to get them back."
                    log.warning("requests wait in another flow's store", flow=name, waiting=count, remedy=remedy)
                if browser:
                    threading.Thread(target=webbrowser.open, args=[f"{url}/"], daemon=True).start()
                await stopped.wait()
    return examples.next, port


def _listen(host: str, port: int, flag: str) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=1024)
    except OSError as error:
        is_busy = error.errno == errno.EADDRINUSE
        cause = f"port {port} is in use. Stop what is using it, or pick" if is_busy else f"{error.strerror}. Pick"
        raise Faults([Fault(f"{host}:{port}", 0, f"{cause} another with {flag}.")]) from None


@asynccontextmanager
async def _site(app: web.Application, listener: socket.socket) -> AsyncIterator[None]:
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2, handler_cancellation=False)
    await runner.setup()
    await web.SockSite(runner, listener, backlog=1024).start()
    try:
        yield
    finally:
        await runner.cleanup()


@asynccontextmanager
async def _working(bot: Bot, listener: socket.socket, stopped: asyncio.Event) -> AsyncIterator[None]:
    """The routes outlast the worker, so a click during the last seconds is still stored for another replica."""

    def stop() -> None:
        if stopped.is_set():
            raise KeyboardInterrupt  # A second Ctrl-C does not wait. What was in hand is recovered, as after a crash.
        stopped.set()

    asyncio.get_running_loop().add_signal_handler(signal.SIGINT, stop)
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stopped.set)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Its terminal has closed, and it is not under nohup.
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, stopped.set)
    gc.freeze()  # Or every full collection walks all that the libraries have imported, and a click waits for it.
    gc.set_threshold(10_000)  # Nearly all garbage goes by its reference count, unless a collection looks at it first.
    async with _site(bot.app, listener):
        async with bot.engine.within(5):
            await bot.worker.start()
        warming = asyncio.create_task(bot.engine.flow.connect())
        try:
            yield
        finally:
            warming.cancel()
            with suppress(StoreDown):  # Then the leases run out, and the others take over.
                await bot.worker.stop(_GRACE_SECONDS)
            await asyncio.gather(warming, return_exceptions=True)
