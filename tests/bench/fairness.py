"""How long someone waits while the bot is busy with other people's work."""

import asyncio
import json
import statistics
import time

from aiohttp import web

from tests.bench.figures import in_turns, ratios
from tests.bench.rig import rig, wait
from tests.support.model import LAST_WORD, call, completion
from tests.support.servers import Latch, Receiver
from tests.support.waiting import until

_SAMPLES = 9


def reminders(size):
    """With pacing on. After a stop, all of one reviewer's reminders fall due together, again and again."""
    every = 4 + size.crowd // 40

    def reminding(site):
        rule = {
            "python": "tools.py:look_up_order",
            "approval": {"to": "desk0@contoso.com", "remind_every": f"{every}s"},
        }
        site.edit("tools:\n", f"tools:\n  old: {json.dumps(rule)}\n")

    async def new_card(bench, user):
        order, started = f"case-{user.object_id[:8]}", time.perf_counter()
        await bench.ask(user, call("issue_refund", order=order, amount=80, desk=0))
        await bench.crowd.first(bench.desks[0], order)
        return (time.perf_counter() - started) * 1000

    def when_due(bench):
        client, timers, (user,) = bench.site.redis.client, bench.site.key("timers"), bench.people(1)
        until(lambda: not client.zcount(timers, 0, time.time() + 0.5))
        due = client.zrange(timers, 0, 0, withscores=True)[0][1]
        until(lambda: time.time() > due and client.zcount(timers, 0, due + 2) < size.crowd)
        return wait(new_card(bench, user))

    with rig(reminding) as busy, rig(APPROVAL_BOT_SEND_RATE=None) as idle:
        busy.each(busy.people(size.crowd), lambda user: busy.ask(user, call("old", order=user.name)))
        busy.site.bot.stop()
        time.sleep(every)
        busy.restart(APPROVAL_BOT_SEND_RATE=None)
        loaded, calm = in_turns(size, lambda: when_due(busy), lambda: wait(new_card(idle, idle.people(1)[0])))
        assert any(f"{size.crowd} requests still wait" in each.text for each in busy.desks[0].messages())
    yield "From a message to its card, idle", calm, "ms"
    more = [each - other for each, other in zip(loaded, calm, strict=True)]
    yield f"Longer by, for a reviewer with {size.crowd} reminders due", [max(each, 0) for each in more], "ms"


class Hooks(Receiver):
    def __init__(self):
        super().__init__()
        self.latch, self.arrived = Latch(), asyncio.Queue()

    async def answer(self, request):
        await (self.latch.hold() if request.path == "/hangs" else self.arrived.put(time.perf_counter()))
        return web.Response()


def callbacks(size):
    def with_callers(site):
        secret = "whsec_c2VjcmV0IGZvciB0aGUgdGVzdHMgb25seQ=="
        callers = {
            name: {"key": name * 4, "callback": {"url": f"{hooks.url}/{name}", "secret": secret}}
            for name in ("hangs", "answers")
        }
        external = {"deploy": {"callers": [*callers], "approval": "log"}}
        site.edit("tools:\n", f"callers: {json.dumps(callers)}\nexternal: {json.dumps(external)}\ntools:\n")

    async def timed(bench):
        seconds = []
        for _ in range(_SAMPLES):
            started = time.perf_counter()
            await bench.api("answers" * 4, "requests", {"action": "deploy"})
            seconds.append(await hooks.arrived.get() - started)
        return statistics.median(seconds) * 1000

    with Hooks() as hooks, rig(with_callers) as busy, rig(with_callers) as idle:
        busy.each(range(100), lambda _: busy.api("hangs" * 4, "requests", {"action": "deploy"}))
        until(lambda: hooks.latch.reached)
        loaded, calm = in_turns(size, lambda: wait(timed(busy)), lambda: wait(timed(idle)))
        assert len(busy.site.keys("lane:callbacks:*")) >= 100
    yield "From a request to its callback, idle", calm, "ms"
    yield "While another caller's receiver hangs with 100 queued, against that", ratios(loaded, calm), "times"


def starts(size):
    latch, asked = Latch(), []

    async def slow(body):
        asked.append(body)
        await latch.hold()
        return completion(LAST_WORD)

    async def timed(bench, cards):
        seconds = []
        for _ in range(_SAMPLES):
            (order, card), started = cards.popitem(), time.time()
            await bench.approve(order, card)
            while not (ran := [entry for entry in bench.site.ledger() if entry["order"] == order]):
                await asyncio.sleep(0.02)
            seconds.append(ran[0]["at"] - started)
        return statistics.median(seconds) * 1000

    def paused(bench):
        people = bench.people(_SAMPLES * (size.rounds + 1))
        return dict(wait(bench.pause(user)).popitem() for user in people)

    with rig() as busy, rig() as idle:
        busy_cards, idle_cards = paused(busy), paused(idle)
        for user in busy.people(size.crowd):
            wait(busy.ask(user, slow))
        until(lambda: len(asked) >= size.crowd)
        loaded, calm = in_turns(size, lambda: wait(timed(busy, busy_cards)), lambda: wait(timed(idle, idle_cards)))
        latch.release()
    yield "From a click to its tool's start, idle", calm, "ms"
    yield f"While {size.crowd} runs wait for the model, against that", ratios(loaded, calm), "times"
