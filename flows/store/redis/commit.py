"""The commit, through which every change is written, and jobs as it stores them."""

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Protocol, Self

from flows import values
from flows.audit.entries import Entry
from flows.core.signals.jobs import KINDS, STORED_AS, Job
from flows.store.redis.connection import Script
from flows.store.store import Store, read_record

_COMMIT = Script("commit.lua")
READ = "read"  # The name of a guard on something other than the run, which an event was worked out from.


class Read(Protocol):
    def fence(self, commit: "Commit") -> None: ...


@dataclass(frozen=True)
class Envelope:
    """A job as its lane holds it."""

    nonce: str
    kind: str
    body: str
    failures: int = 0  # It raised, or its worker died.
    waits: int = 0  # It asked to be tried later.

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(secrets.token_hex(6), STORED_AS[type(job)], job.model_dump_json(exclude_defaults=True))

    @classmethod
    def read(cls, text: str) -> Self:
        nonce, failures, waits, kind, body = text.split(" ", 4)
        return cls(nonce, kind, body, int(failures), int(waits))

    def __str__(self) -> str:
        return f"{self.nonce} {self.failures} {self.waits} {self.kind} {self.body}"

    @property
    def run(self) -> str:
        """Read without its class, which may be what is wrong with it."""
        found = re.search(r'"run":"(\w+)"', self.body)
        return found[1] if found else ""

    def job(self) -> Job:
        return read_record(KINDS[self.kind], self.body)


class Commit:
    """Writes that happen together, and only if every guard holds."""

    def __init__(self, store: Store, run_id: str = "", token: str = "") -> None:
        self.store = store
        self._keys = {store.key("meta"): 1}
        self._guards: list[list[str | int]] = []
        self._names: list[str] = []
        self._writes: list[list[str | int]] = []
        self._entries: list[Entry] = []
        self._plan: dict[str, Any] = {"guards": self._guards, "writes": self._writes}
        if run_id:
            self._plan["run"] = self.index(store.key("run", run_id))
        if token:
            self._plan["token"] = token

    def index(self, key: str) -> int:
        return self._keys.setdefault(key, len(self._keys) + 1)

    def guard(self, name: str, expected: object, command: str, key: str, *args: object) -> Self:
        """The command must give `expected`. A list counts as its length, and no value as ""."""
        self._names.append(name)
        self._guards.append([str(expected), command, self.index(key), *map(str, args)])
        return self

    def guard_at_most(self, name: str, most: int, command: str, key: str, *args: object) -> Self:
        self._names.append(name)
        self._guards.append([most, command, self.index(key), *map(str, args)])
        return self

    def depending_on(self, reads: Iterable[Read]) -> Self:
        for read in reads:
            read.fence(self)
        return self

    def only_once(self, name: str, seconds: float) -> Self:
        key = self.store.key("once", name)
        return self.guard("once", 0, "EXISTS", key).write("SET", key, 1, "PX", round(seconds * 1000))

    def write(self, command: str, key: str, *args: object) -> Self:
        self._writes.append([command, self.index(key), *map(str, args)])
        return self

    def write_first(self, command: str, key: str, *args: object) -> Self:
        self._writes.insert(0, [command, self.index(key), *map(str, args)])
        return self

    def even_if_full(self) -> Self:
        """For the steps that make room. A full Redis lets a script go on if its first write needs no memory."""
        return self.write_first("DEL", self.store.key("probe"))

    def enqueue(self, *jobs: Job) -> Self:
        for job in jobs:
            queue, name = job.lane
            lane, stream = self.store.key("lane", queue, name), self.store.key("jobs", queue)
            self._writes.append(["ENQUEUE", self.index(lane), str(Envelope.of(job)), self.index(stream), name])
        return self

    def record(self, entries: Iterable[Entry]) -> Self:
        if entries := list(entries):
            self._entries += entries
            lines = "\n".join(map(values.dumps, entries))
            inbox, revisions = self.index(self.store.key("audit", "inbox")), self.index(self.store.key("flows"))
            self._writes.append(["RECORD", inbox, lines, revisions])
        return self

    async def send(self, durable: bool = False) -> str:
        """The name of the guard that stopped it, or "" if it is written."""
        replicas = self.store.replicas if durable else 0
        plan = values.dumps({**self._plan, "durable": bool(replicas)})
        if stopped := await self.store.redis.script(_COMMIT, list(self._keys), [plan], replicas):
            return str(self._names[stopped - 1])
        for entry in self._entries:
            self.store.on_record(entry)
        return ""
