"""One namespace in Redis, and the commit through which everything in it is written."""

import re
import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar

from pydantic import ValidationError

from flows import values
from flows.core.change import Entry
from flows.core.jobs import KINDS, Job
from flows.core.records import FORMAT, Record
from flows.store.link import Link, Script, pairs

R = TypeVar("R", bound=Record)
_COMMIT, _PACE = Script("commit.lua"), Script("pace.lua")


class WrongStore(Exception):
    """This process must not use what is stored here. The message says why, and what to do."""


def check_format(number: int) -> None:
    if number > FORMAT:
        raise WrongStore(
            f"The store was written in format {number}, and this release reads up to format {FORMAT}."
            " Upgrade teams-approval-bot, or restore the backup from before the upgrade."
        )


def read_record(kind: type[R], text: str) -> R:
    """Raises WrongStore for a record that a later release wrote."""
    try:
        return kind.model_validate_json(text)
    except ValidationError as error:
        for problem in error.errors():
            if problem["type"] == "extra_forbidden":
                raise WrongStore(
                    f'A stored {kind.__name__} has the field "{problem["loc"][-1]}", which this release does not know.'
                    " Upgrade teams-approval-bot."
                ) from None
        raise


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
        return cls(secrets.token_hex(6), type(job).__name__, job.model_dump_json(exclude_defaults=True))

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


class Store:
    def __init__(self, link: Link, namespace: str, replicas: int = 0) -> None:
        self.link, self.replicas = link, replicas
        self.on_record: Callable[[Entry], None] = lambda entry: None
        self._prefix = f"{{{namespace}}}:"

    def key(self, *parts: str) -> str:
        return self._prefix + ":".join(parts)

    async def meta(self) -> dict[str, str]:
        """Raises StoreDown or WrongStore, at once."""
        meta = pairs(await self.link.once("HGETALL", self.key("meta")))
        check_format(int(meta.get("format", FORMAT)))
        return meta

    async def claim(self, serving: bool) -> None:
        """Mark the store as this format's and, for `serve`, as closed to the unauthenticated `dev`."""
        meta = await self.meta()
        if "served" in meta and not serving:
            raise WrongStore(
                "serve has used this store, and dev would let anyone decide its requests."
                " Set APPROVAL_BOT_NAMESPACE=dev for dev, or take REDIS_URL out of .env and the environment."
            )
        if meta and "served" not in meta and serving and (left := await self.link.once("ZCARD", self.key("open"))):
            raise WrongStore(
                f"dev left runs open in this store ({left}), and anyone could have approved them."
                " Set another APPROVAL_BOT_NAMESPACE, or withdraw them with approval-bot runs cancel."
            )
        await self.link.once("HSET", self.key("meta"), "format", FORMAT, *(("served", 1) if serving else ()))

    async def pace(self, event: str, windows: Mapping[str, Sequence[tuple[int, float]]]) -> float:
        """Count an event against each name's (most, seconds) windows, or say how long to wait first."""
        limits = [values.dumps([(most, round(seconds * 1000)) for most, seconds in each]) for each in windows.values()]
        wait: int = await self.link.script(_PACE, [self.key("pace", name) for name in windows], [event, *limits])
        return wait / 1000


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
            self._plan["run"] = self._index(store.key("run", run_id))
        if token:
            self._plan["token"] = token

    def _index(self, key: str) -> int:
        return self._keys.setdefault(key, len(self._keys) + 1)

    def guard(self, name: str, expected: object, command: str, key: str, *args: object) -> Self:
        """The command must give `expected`. A list counts as its length, and no value as ""."""
        self._names.append(name)
        self._guards.append([str(expected), command, self._index(key), *map(str, args)])
        return self

    def only_once(self, name: str, seconds: float) -> Self:
        key = self.store.key("once", name)
        return self.guard("once", 0, "EXISTS", key).write("SET", key, 1, "PX", round(seconds * 1000))

    def write(self, command: str, key: str, *args: object) -> Self:
        self._writes.append([command, self._index(key), *map(str, args)])
        return self

    def enqueue(self, *jobs: Job) -> Self:
        for job in jobs:
            queue, name = job.lane
            lane, stream = self.store.key("lane", queue, name), self.store.key("jobs", queue)
            self._writes.append(["ENQUEUE", self._index(lane), str(Envelope.of(job)), self._index(stream), name])
        return self

    def record(self, entries: Iterable[Entry]) -> Self:
        if entries := list(entries):
            self._entries += entries
            lines = "\n".join(map(values.dumps, entries))
            self._writes.append(["RECORD", self._index(self.store.key("audit", "inbox")), lines])
        return self

    async def send(self, durable: bool = False) -> str:
        """The name of the guard that stopped it, or "" if it is written."""
        replicas = self.store.replicas if durable else 0
        plan = values.dumps({**self._plan, "durable": bool(replicas)})
        if stopped := await self.store.link.script(_COMMIT, list(self._keys), [plan], replicas):
            return str(self._names[stopped - 1])
        for entry in self._entries:
            self.store.on_record(entry)
        return ""
