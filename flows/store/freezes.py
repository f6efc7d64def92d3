"""Freezes. `frozen` has each by its action, and `held:ACTION` the runs that it has kept from going on."""

from flows.audit.entries import Entry
from flows.core.model.run import Call, Run
from flows.core.model.timing import EVERYTHING, Freeze
from flows.store.redis.commit import Commit
from flows.store.redis.connection import pairs
from flows.store.store import Store, read_record

FROZEN, THAWED = "frozen", "thawed"  # The names of the guards.


def _holding(call: Call) -> list[str]:
    """An undo is held only by its own name. An MCP server's name holds all of its tools."""
    server = [call.name.partition("__")[0]] * bool(call.evaluation.action.remote)
    return [call.name] if call.kind == "undo" else [EVERYTHING, call.name, *server]


def guard_start(commit: Commit, call: Call) -> None:
    for action in _holding(call):
        commit.guard(FROZEN, 0, "HEXISTS", commit.store.key("frozen"), action)


def guard_hold(commit: Commit, freeze: Freeze) -> None:
    commit.guard(THAWED, 1, "HEXISTS", commit.store.key("frozen"), freeze.action)


def index(store: Store, run: Run) -> dict[tuple[str, str], float]:
    return {(store.key("held", call.held.action), run.id): run.started_at for call in run.calls if call.held}


class FreezeList:
    def __init__(self, store: Store) -> None:
        self._store, self._redis = store, store.redis
        self._frozen, self._ended = store.key("frozen"), store.key("thawed")

    async def all(self) -> list[Freeze]:
        found = pairs(await self._redis.call("HGETALL", self._frozen)).values()
        return sorted((read_record(Freeze, each) for each in found), key=lambda each: each.at)

    async def holding(self, call: Call) -> Freeze | None:
        return next((each for each in await self.all() if each.action in _holding(call)), None)

    async def begin(self, freeze: Freeze, entry: Entry) -> None:
        commit = Commit(self._store).even_if_full().write("HSET", self._frozen, freeze.action, freeze.model_dump_json())
        await commit.write("SREM", self._ended, freeze.action).record([entry]).send(durable=True)

    async def end(self, action: str, entry: Entry) -> bool:
        commit = Commit(self._store).guard(THAWED, 1, "HEXISTS", self._frozen, action)
        commit.write("HDEL", self._frozen, action).write("SADD", self._ended, action)
        return not await commit.record([entry]).send(durable=True)

    async def ended(self) -> list[str]:
        """The freezes that have ended, and whose runs may not all have been released."""
        return list(await self._redis.call("SMEMBERS", self._ended))

    async def held_by(self, action: str) -> list[str]:
        """The oldest."""
        return list(await self._redis.call("ZRANGE", self._store.key("held", action), 0, 199))

    async def note_released(self, action: str, run_ids: list[str]) -> None:
        """`run_ids` are those that are no longer stored."""
        held = self._store.key("held", action)
        if run_ids:
            await self._redis.call("ZREM", held, *run_ids)
        await Commit(self._store).guard("empty", 0, "EXISTS", held).write("SREM", self._ended, action).send()
