"""People who ask, and reviewers who race each other. Teams delivers their activities more than once."""

import asyncio
import itertools
import random
import time
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp

from tests.support.crowd import Crowd, in_parallel
from tests.support.model import call

AT_ONCE = 24
_FATAL_EVERY = 90


@dataclass
class Click:
    by: object
    button: str
    amount: int
    sent_at: float = float("inf")
    acknowledged: bool = False


@dataclass
class Case:
    """One proposed payment, and what people did about it."""

    name: str
    tool: str
    amount: int
    requester: object
    reviewers: list
    quorum: int
    clicks: list = field(default_factory=list)
    request: str = ""


class Workload:
    def __init__(self, site, seed, cycles, patience):
        self.site, self.seed, self.wanted, self.patience = site, seed, cycles, patience
        self.cases, self.requesters, self.stuck, self.finished, self.duplicates = [], [], [], 0, 0

    async def run(self):
        """A message whose model stays down raises no card, and so is no cycle."""
        numbers = itertools.takewhile(lambda _: self.finished < self.wanted and not self.stuck, itertools.count())
        async with Crowd(self.site.teams) as self.crowd:
            await in_parallel(AT_ONCE, numbers, self._cycle_in_time)

    async def _cycle_in_time(self, number):
        try:
            async with asyncio.timeout(self.patience):
                await self._cycle(number, random.Random(f"{self.seed} {number}"))
        except TimeoutError:
            self.stuck.append(f"cycle {number} was not over after {self.patience} s")

    async def _cycle(self, number, dice):
        alex, fatal = self.site.newcomer(), number % _FATAL_EVERY == AT_ONCE
        cases = [self._case(f"case-{number}{letter}", alex, dice) for letter in "abc"[: dice.choice([1, 1, 1, 2, 3])]]
        if fatal:
            cases[0] = self._case(cases[0].name, alex, dice, plainly=("pay", "pay_safely")[number // _FATAL_EVERY % 2])
        turn = [call(each.tool, case=each.name, amount=each.amount, fatal=fatal and each is cases[0]) for each in cases]
        text = self.site.model.script(f"Payment run {number}", turn)
        self.cases += cases
        self.requesters.append(alex)
        await self._deliver(alex.activity("message", text=text, timestamp="2026-03-01T10:00:00.1234567Z"), dice)
        endings = [self.crowd.first(alex, mark) for mark in ("That is all", "I could not finish")]
        first_card = self.crowd.first(cases[0].reviewers[0], cases[0].name)
        await asyncio.wait([first_card, *endings], return_when=asyncio.FIRST_COMPLETED)
        if first_card.done():
            await asyncio.gather(*(self._click(case, click, dice) for case in cases for click in case.clicks))
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
            self.finished += 1

    def _case(self, name, alex, dice, plainly=""):
        site = self.site
        tool = plainly or dice.choice(["pay", "pay", "pay_safely"])
        if not plainly and dice.random() < 0.2:
            case = Case(name, tool, 900, alex, [site.adele, site.lee, site.nestor], quorum=2)
            plans = [[("Approve", 900)] * 3, [("Approve", 900)] * 2 + [("Reject", 900)], [("Reject", 900)]]
        else:
            case = Case(name, tool, 80, alex, [site.megan, site.diego], quorum=1)
            yes, no, less = ("Approve", 80), ("Reject", 80), ("Approve", 40)
            plans = [[yes]] if plainly else [[yes], [yes, yes], [yes, no], [no, yes], [less, yes], [no]]
        case.clicks = [Click(by, *plan) for by, plan in zip(case.reviewers, dice.choice(plans), strict=False)]
        if dice.random() < 0.1:
            case.clicks.append(Click(alex, "Approve", case.amount))
        return case

    async def _click(self, case, click, dice):
        cards = [asyncio.shield(self.crowd.first(by, case.name)) for by in case.reviewers]
        card = (await asyncio.gather(*cards))[0]
        case.request, click.sent_at = card.request_id, time.time()
        edit = {"arg.amount": str(click.amount)} if click.amount != case.amount else {}
        answers = await self._deliver(click.by.click_activity(card, click.button, **edit), dice)
        click.acknowledged = any(answer.json["type"].endswith("card.adaptive") for answer in answers)

    async def _deliver(self, activity, dice):
        copies = [activity, *dice.choice([[], [], [activity], [{**activity, "id": f"{activity['id']}-again"}]])]
        self.duplicates += len(copies) - 1
        return await asyncio.gather(*(self._until_taken(copy, dice) for copy in copies))

    async def _until_taken(self, activity, dice):
        while True:
            with suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(5):
                    answer = await self.crowd.post(dice.choice(self.site.replicas), activity)
                assert answer.status in (200, 503), answer.text
                if answer.status == 200 and not ("StoreUnavailable" in answer.text or "Try again" in answer.text):
                    return answer
            await asyncio.sleep(0.1)
