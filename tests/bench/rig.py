"""One bot with a Redis of its own, and the means to put cycles through it and read what they cost."""

import asyncio
import itertools
import json
import secrets
import shutil
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from tests.support.crowd import Crowd, in_parallel
from tests.support.model import call
from tests.support.redis_server import RedisServer
from tests.support.servers import in_background
from tests.support.site import ROOT, Site
from tests.support.users import User
from tests.support.waiting import until

AT_ONCE = 32
_JOBS = ("jobs:work", "jobs:cards", "jobs:replies")
FLOOR = {"command": [sys.executable, "-m", "tests.bench.floor"], "mode": "dev", "PYTHONPATH": ROOT}
DESKS = 8  # One reviewer's chat takes its cards one after another, and Teams allows it two a second.
RULES = [{"when": f"args.desk == {desk}", "to": f"desk{desk}@contoso.com"} for desk in range(DESKS)]
FLOW = f"""
    name: bench
    instructions: You help support staff with orders and refunds.
    human_in_the_loop: {{to: megan@contoso.com}}
    tools:
      look_up_order: {{python: tools.py}}
      issue_refund: {{python: tools.py, approval: {json.dumps(RULES)}}}
"""


@dataclass
class Cost:
    """Milliseconds of CPU, user and system."""

    bot: float = 0
    redis: float = 0


@contextmanager
def rig(prepare=lambda site: None, **options):
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        redis = stack.enter_context(RedisServer(folder / "redis", appendfsync="everysec"))
        site = stack.enter_context(Site(folder, redis, FLOW, APPROVAL_BOT_MESSAGES_PER_MINUTE=10_000))
        shutil.copy(Path(__file__).with_name("tools.py"), folder)
        prepare(site)
        crowd = wait(Crowd(site.teams).__aenter__())
        stack.callback(lambda: wait(crowd.__aexit__()))
        made = Rig(site.open(**options), crowd)
        yield made
        ran = Counter(entry["order"] for entry in site.ledger())
        assert ran == Counter(made.approved), "an approved call did not run exactly once"


def wait(coroutine):
    return in_background(asyncio.wait_for(coroutine, 600)).result()


class Rig:
    def __init__(self, site, crowd):
        self.site, self.crowd, self.approved = site, crowd, []
        self._numbers, self._replicas = itertools.count(), itertools.cycle(site.replicas)
        self._turns = itertools.cycle(range(DESKS))
        self.desks = [User(site, f"Desk {desk}", f"desk{desk}@contoso.com").install() for desk in range(DESKS)]

    def each(self, items, work, width=AT_ONCE):
        wait(in_parallel(width, items, work))
        self._until_empty(*_JOBS)

    def people(self, count):
        """They have the app, and an empty history."""
        people = [self.site.newcomer() for _ in range(count)]
        self.each(people, lambda user: self.send(user.activity("installationUpdate", action="add")))
        return people

    async def send(self, activity):
        response = await self.crowd.post(next(self._replicas), activity)
        assert response.status == 200, response.text
        return response

    async def api(self, key, path, body=None):
        headers = {"Authorization": f"Bearer {key}", "Idempotency-Key": secrets.token_hex(8)}
        response = await self.crowd.post(self.site.bot, body, f"v1/{path}", headers)
        assert response.status < 300, response.text
        return response.json

    def restart(self, **settings):
        self.site.replicas[:] = [self.site.start(**settings)]
        self._replicas = itertools.cycle(self.site.replicas)

    async def ask(self, user, *turns):
        text = self.site.model.script(f"Please refund this order, it came broken ({next(self._numbers)})", *turns)
        await self.send(user.activity("message", text=text))

    async def pause(self, user, calls=1):
        """Returns each order with its card."""
        orders = [f"case-{next(self._numbers)}" for _ in range(calls)]
        desk = next(self._turns)
        await self.ask(user, [call("issue_refund", order=order, amount=80, desk=desk) for order in orders])
        return {order: await self.crowd.first(self.desks[desk], order) for order in orders}

    async def approve(self, order, card):
        self.approved.append(order)
        reviewer = self.site.teams.members[card.chat]
        assert (await self.send(reviewer.click_activity(card, "Approve"))).json["statusCode"] == 200

    async def reply(self, user):
        await self.crowd.first(user, "That is all")
        self.crowd.forget(user, "That is all")

    async def cycle(self, user, calls=1):
        for order, card in (await self.pause(user, calls)).items():
            await self.approve(order, card)
        await self.reply(user)

    def cycles(self, people, calls=1):
        """The cost of one."""
        with self.metered(len(people)) as cost:
            self.each(people, lambda user: self.cycle(user, calls))
        return cost

    @contextmanager
    def metered(self, share=1):
        """Runs until the audit is sealed, which is part of the cost."""
        self.sealed()
        cost, before = Cost(), self._cpu()
        yield cost
        self.sealed()
        cost.bot, cost.redis = ((now - then) * 1000 / share for now, then in zip(self._cpu(), before, strict=True))

    def sealed(self):
        self._until_empty(*_JOBS, "audit:inbox")

    def _until_empty(self, *streams):
        """Not Site.settle, whose KEYS would be most of what a full store's Redis does."""
        until(lambda: not any(self.site.redis.client.xlen(self.site.key(name)) for name in streams))

    def _cpu(self):
        groups = [bot.process for bot in self.site.replicas], [self.site.redis.process]
        return [sum(sum(psutil.Process(each.pid).cpu_times()[:2]) for each in group) for group in groups]

    def process_memory(self):
        return psutil.Process(self.site.bot.process.pid).memory_info().rss
