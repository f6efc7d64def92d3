"""Puts the parts together: one engine, its worker, and the routes in front of them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import aiohttp
from aiohttp import web

from bot import logs
from bot.agents import agent_for
from bot.api.callbacks import Callbacks
from bot.api.routes import Api
from bot.loopback import only_local_pages
from bot.metrics import Metrics
from bot.reception import Reception
from bot.settings import Settings
from bot.stores import Opened
from bot.teams.auth import Credentials, Gate, TokenGate
from bot.teams.connector import Connector
from bot.teams.courier import Courier
from bot.teams.handler import Handler
from bot.teams.roster import Roster
from cards.request import fits
from flows import limits
from flows.core.change import Entry
from flows.core.jobs import Callback
from flows.engine import Engine
from flows.spec.flow import Flow
from flows.store.audit import Audit
from flows.store.link import StoreDown
from flows.worker import Handlers, Worker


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
    """Raises WrongStore or StoreDown."""
    store = opened.store
    async with store.link.within(5):
        if not serving:
            await store.claim(serving)
        keys = await opened.keys()
        await Audit(store).head(keys)
        await store.claim(serving)
    metrics = Metrics(store)

    def observe(entry: Entry) -> None:
        logs.log_entry(entry)
        metrics.count(entry)

    async def alive(request: web.Request) -> web.Response:
        return web.json_response({"status": "ok"})

    async def ready(request: web.Request) -> web.Response:
        try:
            async with store.link.within(1.5):
                await store.link.call("EXISTS", store.key("meta"))
        except StoreDown:
            return web.json_response({"status": "Redis does not answer"}, status=503)
        return await alive(request)

    store.on_record = observe
    engine = Engine(flow, store, agent_for(settings, metrics.observe_model), fits, settings.open_requests)
    async with new_session() as session:
        connector = Connector(session, engine.people, Credentials(settings) if serving else None, settings.send_rate)
        roster = Roster(engine, connector)
        gate = TokenGate(settings, session) if serving else Gate()
        handler = Handler(gate, Reception(engine, settings.messages_per_minute), roster)
        courier = Courier(engine, connector, roster)
        handlers: Handlers = {**courier.handlers, Callback: Callbacks(engine, session).send}
        app = web.Application(client_max_size=limits.ACTIVITY_BYTES, middlewares=[] if serving else [only_local_pages])
        app.add_routes(
            [web.post("/api/messages", handler.route), web.get("/healthz", alive), web.get("/readyz", ready)]
        )
        app.add_subapp("/v1", Api(engine, settings.messages_per_minute, settings.tenant if serving else "").app())
        try:
            yield Bot(engine, Worker(engine, handlers, keys, settings.lease_seconds), app, metrics, session)
        finally:
            await engine.agent.close()
            await engine.flow.close()
