"""Figures for Prometheus. No label holds a name or an argument."""

import asyncio
import time
from contextlib import suppress

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Counter, Gauge, Histogram, generate_latest

from flows.audit.entries import Entry
from flows.audit.errors import ArchiveError
from flows.engine.audit.audit_log import AuditLog
from flows.engine.queries.queries import Queries
from flows.store.errors import StoreDown

_ANSWERS = ("approved", "rejected", "changes", "expired")
_MINUTE, _HOUR = 60, 3600


class Metrics:
    def __init__(self, audit: AuditLog) -> None:
        self._store, self._audit, self._registry = audit.store, audit, CollectorRegistry()
        self._requests = self._counter("requests", "Requests, by how people answered them.", "outcome")
        self._calls = self._counter("calls", "Calls of every kind, by how they ended.", "outcome")
        self._unknown = self._counter("unknown_outcomes", "Calls that started and may or may not have happened.")
        self._undelivered = self._counter("delivery_failures", "Cards and messages that could not be delivered.")
        self._tokens = self._counter("model_tokens", "Tokens that the model reported.", "direction")
        buckets = (10, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 4 * _HOUR, 24 * _HOUR, 72 * _HOUR)
        self._decision = self._histogram("decision_seconds", "From asking to the final decision.", buckets)
        self._model = self._histogram("model_seconds", "How long the model took to answer.", (0.5, 1, 2, 5, 10, 30, 60))
        self._redis = self._gauge("redis_up", "1 if Redis answered this scrape.")
        self._writable = self._gauge("redis_writable", "1 if Redis took a write during this scrape.")
        self._waiting = self._gauge("waiting_requests", "Requests that wait for people.")
        self._oldest_request = self._gauge("oldest_request_seconds", "Age of the request that has waited longest.")
        self._oldest_job = self._gauge(
            "oldest_job_seconds", "Age of the oldest work that is queued or in hand.", "queue"
        )
        self._aside = self._gauge("jobs_set_aside", "Jobs that kept failing, and wait for an operator.")
        self._frozen = self._gauge("freezes", "Actions that are frozen. A freeze of everything counts as one.")
        self._undos = self._gauge("failing_undos", "Undos that are owed, and whose last try failed.")
        if audit.archive:
            self._archive = self._gauge("archive_up", "1 if the archive answered this scrape, and is this store's.")
            self._lag = self._gauge("archive_lag_seconds", "Age of the oldest entry that is not archived.")
        for outcome in _ANSWERS:
            self._requests.labels(outcome)

    def _counter(self, name: str, about: str, *labels: str) -> Counter:
        return Counter(f"approval_bot_{name}", about, labels, registry=self._registry)

    def _gauge(self, name: str, about: str, *labels: str) -> Gauge:
        return Gauge(f"approval_bot_{name}", about, labels, registry=self._registry)

    def _histogram(self, name: str, about: str, buckets: tuple[float, ...]) -> Histogram:
        return Histogram(f"approval_bot_{name}", about, buckets=buckets, registry=self._registry)

    def count(self, entry: Entry) -> None:
        match entry:
            case {"event": "decided", "status": status} if status != "pending":
                self._requests.labels(status).inc()
                self._decision.observe(entry["waited"])
            case {"event": "expired"}:
                self._requests.labels("expired").inc()
            case {"event": "outcome", "status": status}:
                self._calls.labels(status).inc()
                self._unknown.inc(status == "unknown")
            case {"event": "delivery_failed"}:
                self._undelivered.inc()
            case _:
                pass

    def observe_model(self, seconds: float, tokens_in: int, tokens_out: int) -> None:
        self._model.observe(seconds)
        self._tokens.labels("in").inc(max(tokens_in, 0))
        self._tokens.labels("out").inc(max(tokens_out, 0))

    async def serve(self, request: web.Request) -> web.Response:
        try:
            async with self._store.within(2):
                await self._read_gauges()
                self._writable.set(await self._store.takes_writes())
            self._redis.set(1)
            if self._audit.archive:
                self._archive.set(await self._archive_answers())
        except StoreDown:
            self._redis.set(0)
            self._writable.set(0)
        return web.Response(body=generate_latest(self._registry), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def _archive_answers(self) -> bool:
        with suppress(ArchiveError, TimeoutError):
            return bool(await asyncio.wait_for(self._audit.archive_head(), 2))
        return False

    async def _read_gauges(self) -> None:
        now, backlog = time.time(), await Queries(self._store).backlog()
        self._waiting.set(backlog.requests)
        self._oldest_request.set(max(now - (backlog.oldest_request or now), 0))
        for queue, since in backlog.oldest_job.items():
            self._oldest_job.labels(queue).set(max(now - (since or now), 0))
        self._aside.set(backlog.dead_jobs)
        self._frozen.set(len(await Queries(self._store).freezes()))
        self._undos.set((await Queries(self._store).follow_ups("failing", 0))[1])
        if self._audit.archive:
            self._lag.set(max(now - (await self._audit.oldest_unarchived() or now), 0))
