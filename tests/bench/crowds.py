"""Large groups in one channel: two stages over them, a click meanwhile, and what the archive keeps of them."""

import json
import secrets
import statistics
import time

from tests.bench.figures import in_turns, ratios
from tests.bench.measures import p99, timed_clicks
from tests.bench.rig import rig, wait
from tests.support.history import sql
from tests.support.model import call
from tests.support.postgres import Postgres
from tests.support.servers import in_background
from tests.support.users import Room, User


def _channel(count):
    return f"19:crowd{count}@thread.tacv2"


def _with_groups(counts, **settings):
    def prepare(site):
        site.settings |= settings
        groups = {
            f"crowd{n}": {"members": [f"m{each}@contoso.com" for each in range(n)], "channel": _channel(n)}
            for n in counts
        }
        tools = {
            name: {"python": "tools.py:issue_refund", "approval": {"stages": [{"to": name}] * 2}} for name in groups
        }
        site.edit(
            "tools:\n",
            f"reviewers: {json.dumps(groups)}\ntools:\n"
            + "".join(f"  {name}: {json.dumps(tool)}\n" for name, tool in tools.items()),
        )

    return prepare


class _Cycles:
    """The first twenty of each group are in its team, since those are the ones whom a card mentions."""

    def __init__(self, bench, counts):
        self.bench, self.waits, self.clicks = bench, [], []
        self.members = [User(bench.site, f"Member {each}", f"m{each}@contoso.com") for each in range(22)]
        self.rooms = {count: Room(bench.site, _channel(count), self.members) for count in counts}
        for count in counts:
            self.members[0].install(_channel(count))
        bench.site.settle()

    async def one(self, user, count):
        bench, room, order = self.bench, self.rooms[count], f"case-{secrets.token_hex(4)}"
        started = time.perf_counter()
        await bench.ask(user, call(f"crowd{count}", order=order, amount=80, desk=0))
        for member in self.members[:2]:
            card = await bench.crowd.next_card(room, order)
            self.waits.append(time.perf_counter() - started)
            started = time.perf_counter()
            await bench.send(member.click_activity(card, "Approve"))
            self.clicks.append(time.perf_counter() - started)
        bench.approved.append(order)
        await bench.reply(user)

    def cost(self, count, times=3):
        people = self.bench.people(times)
        with self.bench.metered(times) as cost:
            self.bench.each(people, lambda user: self.one(user, count), width=1)
        return cost.bot


def crowds(size):
    few, many = size.group // 10, size.group

    def busy(bench, cycles):
        people, askers = bench.people(max(size.clicks // 10, 2)), bench.people(size.clicks)

        async def one_after_another():
            while people:
                await cycles.one(askers.pop(), many)

        running = in_background(one_after_another())
        figures = wait(timed_clicks(bench, [*people]))
        people.clear()
        running.result()
        return p99(figures)

    with rig(_with_groups([few, many])) as bench:
        cycles = _Cycles(bench, [few, many])
        small, large = in_turns(size, lambda: cycles.cost(few), lambda: cycles.cost(many))
        longest, slowest = max(cycles.waits), max(cycles.clicks)
        idle, loaded = in_turns(
            size,
            lambda: statistics.median(wait(timed_clicks(bench, bench.people(size.clicks)))),
            lambda: busy(bench, cycles),
        )
    yield f"CPU for two stages over a channel group of {many:,}", large, "ms"
    yield f"That against a group of {few:,}", ratios(large, small), "times"
    yield "The longest wait for one of their cards", [longest], "s"
    yield "The slowest answer to one of their clicks", [slowest], "s"
    yield (
        "Another's click p99 while such cycles follow each other, against the idle median",
        ratios(loaded, idle),
        "times",
    )

    count = many * 3 // 5
    with (
        Postgres() as postgres,
        rig(_with_groups([count], APPROVAL_BOT_ARCHIVE_URL=(url := postgres.new_database()))) as bench,
    ):
        cycles, used = _Cycles(bench, [count]), []
        for times in 1, 10:
            cycles.cost(count, times)
            bench.site.archived()
            used += sql(url, "SELECT pg_database_size(current_database())")[0]
    yield f"PostgreSQL for such a call, with a group of {count:,}", [(used[1] - used[0]) / 10 / 1000], "KB"
