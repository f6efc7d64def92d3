"""Puts the parts together: one engine, its worker, and the routes in front of them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from bot import logs
from bot.agents import agent_for
from bot.api.callbacks import Callbacks
from bot.api.routes import Api
from bot.auth.callers import CallerAuth
from bot.auth.console import SingleSignOn
from bot.chat.inbox import Inbox
from bot.console.routes import Console
from bot.dev.loopback import only_local_pages
from bot.dev.playground.people import AnyoneByName
from bot.directory.choice import source_for
from bot.directory.installer import installer_for
from bot.gateway.route import GatewayRoute
from bot.metrics import Metrics
from bot.settings import Settings
from bot.store import Opened
from bot.teams.auth import Credentials, OpenAuth, TeamsAuth
from bot.teams.connector import Connector
from bot.teams.delivery import Sender
from bot.teams.downloads import Downloads
from bot.teams.handler import Handler
from bot.teams.members import Members
from bot.viewer.links import Links
from bot.viewer.routes import Viewer
from cards.request import fits
from flows import limits
from flows.audit.chain import Keys
from flows.audit.entries import Entry
from flows.audit.errors import ArchiveDown
from flows.core.signals.jobs import FetchFiles, SendCallback
from flows.engine.audit.archiver import Archiver
from flows.engine.audit.audit_log import AuditLog
from flows.engine.engine import Engine
from flows.engine.worker.retry import Handlers
from flows.engine.worker.worker import Worker
from flows.loading.flow import Flow
from flows.store.errors import StoreDown


@dataclass(frozen=True)
class Bot:
    engine: Engine
    worker: Worker
    app: web.Application
    metrics: Metrics
    session: aiohttp.ClientSession


def new_session() -> aiohttp.ClientSession:
    connector, timeout = aiohttp.TCPConnector(limit=0), aiohttp.ClientTimeout(total=15)
    return aiohttp.ClientSession(connector=connector, timeout=timeout, cookie_jar=aiohttp.DummyCookieJar())


@asynccontextmanager
async def assembled(flow: Flow, settings: Settings, opened: Opened, serving: bool) -> AsyncIterator[Bot]:
    """Raises WrongStore, StoreDown or ArchiveError."""
    with opened.audit() as audit:
        keys = await _claim(opened, audit, serving)
        settings.files_url = settings.files_url if serving else opened.files_url
        async with _with_parts(flow, settings, audit, keys, serving) as bot:
            yield bot


async def _claim(opened: Opened, audit: AuditLog, serving: bool) -> Keys:
    store = opened.store
    async with store.within(5):
        if not serving:
            await store.claim(serving)
        keys = await opened.keys()
        await audit.head(keys)
        await store.claim(serving)
    if audit.archive:
        with suppress(ArchiveDown, TimeoutError):  # No approval waits for SQL, and the archiver checks it again.
            await asyncio.wait_for(audit.head_of_its_own_archive(), 10)
    return keys


@asynccontextmanager
async def _with_parts(flow: Flow, settings: Settings, audit: AuditLog, keys: Keys, serving: bool) -> AsyncIterator[Bot]:
    store, metrics = audit.store, Metrics(audit)

    def observe(entry: Entry) -> None:
        logs.log_entry(entry)
        metrics.count(entry)

    async def alive(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def ready(request: web.Request) -> web.Response:
        try:
            async with store.within(1.5):
                await store.ping()
        except StoreDown:
            return web.json_response({"status": "Redis does not answer"}, status=503)
        return await alive(request)

    store.on_record = observe
    async with new_session() as session:
        agent, source = (
            agent_for(settings, metrics.observe_model),
            source_for(settings, session, lambda: engine.flow, serving),
        )
        engine: Engine = Engine(flow, store, agent, fits, settings.open_requests, source, settings.files_url)
        credentials, links = Credentials(settings) if serving else None, Links(settings.public_url, keys)
        connector = Connector(session, engine, credentials, settings.send_rate)
        members = Members(engine, connector, installer_for(settings, session) if serving else None)
        teams_auth = TeamsAuth(settings, session) if serving else OpenAuth()
        handler = Handler(teams_auth, engine, Inbox(engine, settings.messages_per_minute), members, links)
        sender = Sender(engine, connector, members)
        handlers: Handlers = {
            **sender.handlers,
            SendCallback: Callbacks(engine, session).send,
            FetchFiles: Downloads(engine, session, settings, credentials).fetch,
        }
        app = web.Application(client_max_size=limits.ACTIVITY_BYTES, middlewares=[] if serving else [only_local_pages])
        app.add_routes(
            [web.post("/api/messages", handler.route), web.get("/healthz", alive), web.get("/readyz", ready)]
        )
        (auth := CallerAuth(engine, settings, session, serving)).add_to(app)
        app.add_subapp("/v1", Api(engine, auth).app())
        GatewayRoute(engine, auth).add_to(app)
        Viewer(engine, audit, links, SingleSignOn.frame_ancestors if serving else "'self'").add_to(app)
        app.on_shutdown.append(lambda _: engine.waiters.close())
        if settings.console_uri or not serving:
            sign_in = SingleSignOn(settings, session, engine) if serving else AnyoneByName(engine)
            Console(engine, audit, keys, sign_in, links).add_to(app)
        archiver = Archiver(audit, audit.archive, keys) if audit.archive else None
        worker = Worker(engine, handlers, keys, settings.lease_seconds, archiver)
        try:
            yield Bot(engine, worker, app, metrics, session)
        finally:
            await engine.agent.close()
            await engine.flow.close()
