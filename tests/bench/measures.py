"""Each measure yields rows: a name, a figure from each round, and a unit. What is compared takes turns."""

import asyncio
import bisect
import json
import statistics
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import uvloop
from redis.asyncio import Redis

from flows.store.store import connected
from tests.bench.backlog import fill, fill_scheduled, fill_total
from tests.bench.figures import in_turns, ratios
from tests.bench.rig import AT_ONCE, DESKS, FLOOR, rig, wait
from tests.support.crowd import in_parallel
from tests.support.model import LAST_WORD, call, completion
from tests.support.redis_server import RedisServer
from tests.support.release import released
from tests.support.servers import Latch
from tests.support.users import User
from tests.support.waiting import until


def cycle(size):
    with (
        rig(**FLOOR) as floor,
        rig(mode="dev") as dev,
        rig() as serve,
        rig(replicas=2) as pair,
        rig(**released(2)) as last,
    ):
        rigs = {"the floor": floor, "dev": dev, "serve": serve, "serve, two replicas": pair, "the last release": last}
        longer = replace(size, rounds=size.rounds**2)  # These differ by less than a shared machine's speed does.
        costs = in_turns(longer, *(lambda each=each: each.cycles(each.people(size.cycles)) for each in rigs.values()))
        sends = [_sends(serve) for _ in range(size.rounds)]
    bot = {name: [cost.bot for cost in each] for name, each in zip(rigs, costs, strict=True)}
    for name, figures in bot.items():
        yield f"CPU for a cycle: {name}", figures, "ms"
    yield "CPU for a cycle: Redis, under serve", [cost.redis for cost in costs[2]], "ms"
    yield "serve against the last release", ratios(bot["serve"], bot["the last release"]), "times"
    yield "Sends to Teams in a cycle", sends, ""
    yield "serve against the floor", ratios(bot["serve"], bot["the floor"]), "times"
    yield "Two replicas against one", ratios(bot["serve, two replicas"], bot["serve"]), "times"


def _sends(bench):
    people = bench.people(10)
    bench.site.settle()
    bench.site.teams.calls.clear()
    bench.each(people, bench.cycle, width=1)
    return len(bench.site.teams.calls) / len(people)


async def timed_clicks(bench, people):
    seconds = []
    for user in people:
        ((order, card),) = (await bench.pause(user)).items()
        await asyncio.sleep(0.01)  # The card's delivery is noted meanwhile, as it is before any person clicks.
        started = time.perf_counter()
        await bench.approve(order, card)
        seconds.append(time.perf_counter() - started)
        await bench.reply(user)
    return [each * 1000 for each in seconds]


def p99(figures):
    return statistics.quantiles(figures, n=100, method="inclusive")[-1]


def click(size):
    def with_blocking_tool(site):
        site.edit("tools:\n", "tools:\n  block: {python: tools.py}\n")

    def busy(bench):
        latch, gate = Latch(), bench.site.folder / f"gate-{time.time()}"

        async def slow(body):
            await latch.hold()
            return completion(LAST_WORD)

        people, waiting = bench.people(size.clicks), bench.people(AT_ONCE)
        for number, user in enumerate(waiting):
            wait(bench.ask(user, slow if number % 2 else call("block", gate=str(gate))))
        figures = wait(timed_clicks(bench, people))
        assert latch.reached
        assert not any(user.has_read(LAST_WORD) for user in waiting)
        latch.release()
        gate.touch()
        bench.each(waiting, bench.reply)
        return p99(figures)

    with rig(with_blocking_tool) as bench:
        idle, loaded = in_turns(
            size, lambda: statistics.median(wait(timed_clicks(bench, bench.people(size.clicks)))), lambda: busy(bench)
        )
    yield "Click answered, idle, median", idle, "ms"
    yield f"Click answered, {AT_ONCE} runs stuck in the model and in tools, p99", loaded, "ms"
    yield "That p99 against the idle median", ratios(loaded, idle), "times"


def growth_of_redis(bench, count, work):
    def used():
        bench.sealed()
        if passing := bench.site.redis.client.keys(bench.site.key("pace:*")):  # They last for a minute.
            bench.site.redis.client.delete(*passing)
        info = bench.site.redis.client.info("memory")
        return info["used_memory"] - info["mem_clients_normal"] - info["mem_aof_buffer"]

    people, before = bench.people(count), used()
    bench.each(people, work)
    return (used() - before) / count / 1000


def memory(size):
    def growth(bench, work):
        return growth_of_redis(bench, size.paused, work)

    def audit_entries(bench):
        key = bench.site.key("audit:chain")
        return bench.site.redis.client.memory_usage(key, samples=0) / len(bench.approved) / 1000

    with rig() as paused, rig() as ended:
        figures = in_turns(
            size, lambda: growth(paused, paused.pause), lambda: growth(ended, ended.cycle), lambda: audit_entries(ended)
        )
    yield "Redis memory for a paused run, with indexes, history and audit", figures[0], "KB"
    yield "Redis memory for a finished cycle", figures[1], "KB"
    yield "Of that, the audit", figures[2], "KB"


def backlog(size):
    def cycle_cost(bench):
        cost = bench.cycles(bench.people(size.cycles))
        return cost.bot + cost.redis

    def pending(bench):
        async def ask(reviewer):
            await bench.send(reviewer.activity("message", text="pending"))
            await bench.crowd.first(reviewer, "waiting for you")
            bench.crowd.forget(reviewer, "waiting for you")

        with bench.metered() as cost:
            bench.each([bench.desks[0]] * (size.cycles // 4), ask, width=1)
        return cost.bot + cost.redis

    def show(bench):
        started = time.perf_counter()
        assert "Now: " in bench.site.output("runs", "show", oldest[bench])
        return time.perf_counter() - started

    with rig() as empty, rig() as full:
        oldest = {}
        for bench in empty, full:  # Enough for one page of `pending`.
            bench.each(bench.people(DESKS * 6), bench.pause)
            bench.sealed()
            oldest[bench] = bench.desks[0].card("case-").run_id
        fill(full.site, oldest[full], full.desks[0], size.backlog, size.backlog * 10)
        against = f"{size.backlog:,} paused runs against an empty store"
        measures = {"CPU for a cycle": cycle_cost, "CPU for pending": pending, "Time for runs show": show}
        for name, measure in {**measures, "Process memory": lambda bench: bench.process_memory()}.items():
            figures = in_turns(size, lambda m=measure: m(full), lambda m=measure: m(empty))
            yield f"{name}, {against}", ratios(*figures), "times"


def scheduled(size):
    def with_a_wait(site):
        site.edit("tools:\n", "tools:\n  later: {python: 'tools.py:look_up_order', not_before: 30d, approval: log}\n")

    def cycle_cost(bench):
        cost = bench.cycles(bench.people(size.cycles))
        return cost.bot + cost.redis

    def idle_cost(bench):
        with bench.metered() as cost:
            time.sleep(size.idle_seconds * 2)
        return cost.bot + cost.redis + 1  # The short form may see no tick of the clock at all.

    with rig(with_a_wait) as empty, rig(with_a_wait) as full:
        for bench in empty, full:
            (user,) = bench.people(1)
            wait(bench.ask(user, call("later", order="1")))
            wait(bench.reply(user))
            bench.sealed()
        fill_scheduled(full.site, size.backlog)
        for name, measure in {"CPU for a cycle": cycle_cost, "An idle bot": idle_cost}.items():
            figures = in_turns(size, lambda m=measure: m(full), lambda m=measure: m(empty))
            yield f"{name}, {size.backlog:,} scheduled calls against one", ratios(*figures), "times"


def growth(size):
    def conversation(bench, length):
        people = bench.people(size.cycles // 10)
        with bench.metered() as cost:
            for _ in range(length):
                bench.each(people, bench.cycle)
        return cost.bot

    def turn(bench, calls):
        return bench.cycles(bench.people(max(size.cycles // calls, 1)), calls).bot

    with rig() as bench:
        long, short = in_turns(size, lambda: conversation(bench, 20), lambda: conversation(bench, 2))
        yield "CPU for a conversation of 20 cycles against one of 2", ratios(long, short), "times"
        for many in 10, 50:
            figures = in_turns(size, lambda n=many: turn(bench, n), lambda n=many: turn(bench, n // 10))
            yield f"CPU for a turn of {many} calls against one of {many // 10}", ratios(*figures), "times"


def reviewers(size):
    def with_panels(site):
        for count, panel in panels.items():
            rule = {"python": "tools.py:issue_refund", "approval": {"to": panel, "quorum": 10}}
            site.edit("tools:\n", f"tools:\n  panel_{count}: {json.dumps(rule)}\n")

    async def cycle(bench, user, count):
        order = f"case-{user.object_id[:8]}"
        await bench.ask(user, call(f"panel_{count}", order=order, amount=80, desk=0))
        for card in [await bench.crowd.first(reviewer, order) for reviewer in people[:count]][:10]:
            await bench.send(bench.site.teams.members[card.chat].click_activity(card, "Approve"))
        bench.approved.append(order)
        await bench.reply(user)

    def cost(bench, count):
        askers = bench.people(max(size.cycles * 2 // count, 1))
        with bench.metered(len(askers)) as spent:
            for user in askers:
                bench.each([user], lambda user: cycle(bench, user, count))
        return spent.bot

    panels = {count: [f"reviewer{number}@contoso.com" for number in range(count)] for count in (20, 200)}
    with rig(with_panels) as bench:
        people = [User(bench.site, address, address).install() for address in panels[200]]
        many, few = in_turns(size, lambda: cost(bench, 200), lambda: cost(bench, 20))
    yield "CPU for a cycle with 20 reviewers and a quorum of 10", few, "ms"
    yield "With 200 against that", ratios(many, few), "times"


def idle(size):
    def share(bench):
        with bench.metered(size.idle_seconds * 10) as cost:
            time.sleep(size.idle_seconds)
        return cost.bot

    with rig() as bench:
        yield "An idle bot", *in_turns(size, lambda: share(bench)), "% of a core"
        loaded = "".join(bench.site.run(flag, PYTHONPROFILEIMPORTTIME=1).stderr for flag in ("--help", "--version"))
    assert "typer" in loaded
    yield (
        "Imports of botbuilder or openai for --help and --version",
        [loaded.count("botbuilder") + loaded.count("openai")],
        "",
    )


def burst(size):
    """One round, with pacing on: every reviewer gets a card for each of 20 requests."""
    addresses = [f"reviewer{number}@contoso.com" for number in range(size.burst // 20)]

    def with_pacing(site):
        site.settings["APPROVAL_BOT_SEND_RATE"] = None
        rule = json.dumps({"python": "tools.py:look_up_order", "approval": {"to": addresses}})
        site.edit("tools:\n", f"tools:\n  notice: {rule}\n")

    with rig(with_pacing, replicas=2) as bench:
        site = bench.site
        reviewers = [User(site, address, address).install() for address in addresses]
        (asker, *chatters), seconds = bench.people(11), []
        time.sleep(2)
        site.teams.calls.clear()
        wait(bench.ask(asker, [call("notice", order=f"burst-{number}") for number in range(20)]))
        until(reviewers[0].messages)
        for user in chatters:
            time.sleep(size.burst / 1000)
            started = time.perf_counter()
            wait(bench.ask(user))
            wait(bench.reply(user))
            seconds.append(time.perf_counter() - started)
        until(lambda: not site.redis.client.keys(site.key("lane:*")), timeout=120)
        assert [len(reviewer.cards_about("burst-")) for reviewer in reviewers] == [20] * len(reviewers)
        times = [at for at, _, _ in site.teams.calls]
    busiest = max(bisect.bisect_left(times, at + 1) - index for index, at in enumerate(times))
    yield (
        f"A burst of {size.burst:,} cards on two replicas drains at",
        [size.burst / (times[-1] - times[0])],
        "a second",
    )
    yield "Sends in its busiest second, of the 50 that Teams allows", [busiest], ""
    yield "A chat's answer during the burst", [each * 1000 for each in seconds], "ms"


def connection(size):
    """The bot's own way to Redis, against redis-py's client."""

    async def cost(send):
        started = time.process_time()
        await in_parallel(AT_ONCE, range(size.cycles * 20), send)
        return time.process_time() - started

    async def both(url):
        async with connected(url, "bench") as store, Redis.from_url(url) as client:
            rounds = [
                (await cost(lambda _: store.ping()), await cost(lambda _: client.exists("a")))
                for _ in range(size.rounds + 1)
            ]
        return zip(*rounds[1:], strict=True)

    with tempfile.TemporaryDirectory() as folder, RedisServer(Path(folder)) as server:
        own, theirs = uvloop.run(both(server.url))
    yield f"CPU for a Redis command, {AT_ONCE} at once", [each * 1e6 / size.cycles / 20 for each in own], "µs"
    yield "That against redis-py's client", ratios(own, theirs), "times"


def totals(size):
    """The earlier calls are counted by the store's own code, under the key that a real call made."""

    def with_total(site):
        total = "totals: {today: {sum: args.amount, within: 1d}}"
        site.edit("issue_refund: {python: tools.py,", f"issue_refund: {{python: tools.py, {total},")

    def judging(bench):
        """Up to the card. The calls are then withdrawn, which gives their amounts back."""
        people = bench.people(size.cycles // 2)
        with bench.metered(len(people)) as cost:
            bench.each(people, bench.pause, width=1)
        bench.each(people, lambda user: bench.send(user.activity("message", text="cancel")))
        return cost.bot + cost.redis

    with rig(with_total) as few, rig(with_total) as many:
        for bench, earlier in (few, 100), (many, size.backlog):
            bench.each(bench.people(1), bench.cycle)
            uvloop.run(fill_total(bench.site, earlier - 1))
        long, short = in_turns(size, lambda: judging(many), lambda: judging(few))
        assert f"Today, in all\n{(size.backlog + 1) * 80}" in wait(many.pause(many.people(1)[0])).popitem()[1].text
    yield "CPU from a message to its card, with 100 earlier calls in its total", short, "ms"
    yield f"With {size.backlog:,} earlier calls against that", ratios(long, short), "times"
