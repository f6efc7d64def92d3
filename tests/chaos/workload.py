"""People and programs that ask, and reviewers who race each other. All that they send can arrive more than once."""

import asyncio
import itertools
import random
import re
import time
from contextlib import suppress

import aiohttp
from redis import RedisError

from tests.chaos.callers import through_the_api, through_the_gateway
from tests.chaos.cases import NEVER, NO, QUESTION, WAIT, YES, Click, turn_of
from tests.support.crowd import Crowd, in_parallel
from tests.support.model import call

AT_ONCE = 24
_NOT_TAKEN = re.compile("StoreUnavailable|(?<!not )[Tt]ry again|did not confirm")


class Workload:
    def __init__(self, site, seed, cycles, patience, blow_every):
        self.site, self.seed, self.wanted, self.patience, self._blow_every = site, seed, cycles, patience, blow_every
        self.blows, self._fatal_every = 0, max(3 * blow_every, 90)
        self.cases, self.stuck, self.finished, self.duplicates, self._seen = {}, [], 0, 0, set()

    async def run(self):
        numbers = itertools.takewhile(lambda _: self.finished < self.wanted and not self.stuck, itertools.count())
        async with Crowd(self.site.teams) as self.crowd, asyncio.TaskGroup() as self._reactions:
            take = self.site.teams.on_message
            self.site.teams.on_message = lambda message: (take(message), self._notice(message))
            await in_parallel(AT_ONCE, numbers, self._cycle_in_time)
            await self._until_nothing_is_owed()
            self.site.teams.on_message = take

    async def _until_nothing_is_owed(self):
        """Scheduled calls, undos and reviews outlive their cycles. What is left is the checker's to name."""
        for _ in range(self.patience * (not self.stuck)):
            with suppress(RedisError):
                if not await asyncio.to_thread(self.site.redis.client.zcard, self.site.key("open")):
                    return
            await asyncio.sleep(1)

    async def _cycle_in_time(self, number):
        while (
            number > (self.blows + 2) * self._blow_every and not self.stuck
        ):  # Or a slow blow would use up the cycles.
            await asyncio.sleep(0.1)
        lap, place = divmod(number, self._fatal_every)
        dice = random.Random(f"{self.seed} {number}")
        turn = turn_of(self.site, number, dice, ("pay", "pay_safely")[lap % 2] if place == AT_ONCE else "")
        self.cases |= {case.name: case for case in turn}
        ask = {"chat": Workload._in_a_chat, "gateway": through_the_gateway, "api": through_the_api}[turn[0].origin]
        try:
            async with asyncio.timeout(self.patience):
                await ask(self, turn[0], dice)
            self.finished += 1
        except TimeoutError:
            self.stuck.append(f"cycle {number} was not over after {self.patience} s")

    async def _in_a_chat(self, first, dice):
        alex = self.site.newcomer()
        for case in first.turn:
            case.requester = alex
        text = self.site.model.script(f"Payments for {alex.name}", [call(c.tool, **c.args) for c in first.turn])
        files = [self.site.teams.attachment(c.args["invoice"], c.invoice) for c in first.turn if "invoice" in c.args]
        sent_at = "2026-03-01T10:00:00.1234567Z"
        await self._deliver(alex.activity("message", text=text, timestamp=sent_at, attachments=files), dice)
        marks = ["That is all", "I could not finish", *([first.name] if first.cancels else [])]
        await asyncio.wait([self.crowd.first(alex, mark) for mark in marks], return_when=asyncio.FIRST_COMPLETED)
        if first.cancels:
            await asyncio.sleep(dice.uniform(0, 0.3))
            await self._deliver(alex.activity("message", text="cancel all"), dice)
            for case in first.turn:
                case.cancelled_at = time.time()

    def _notice(self, message):
        """Everyone acts once on each new card."""
        if message.card and message.id not in self._seen and (buttons := message.buttons):
            self._seen.add(message.id)
            card, user = message.as_it_is_now(), self.site.teams.members[message.chat]
            cases = [self.cases[name] for name in dict.fromkeys(re.findall(r"case-\w+", card.text))]
            dice = random.Random(f"{self.seed} {user.name} {[case.name for case in cases]}")
            if "Send answer" in buttons:
                self._reactions.create_task(
                    self._deliver(user.click_activity(card, "Send answer", answer="Why not"), dice)
                )
            elif "Looks right" in buttons:
                self._reactions.create_task(self._review_afterwards(user, card, cases[0], dice))
            elif "Stop it" in buttons and card.is_a_receipt and dice.random() < 0.3:
                self._reactions.create_task(self._stop(user, card, cases[0], dice))
            elif buttons.keys() & {"Approve", "Approve all"}:
                self._reactions.create_task(self._review(user, card, cases, dice))

    async def _review_afterwards(self, user, card, case, dice):
        answers = await self._deliver(user.click_activity(card, dice.choice(["Looks right", "Flag"])), dice)
        case.was_reviewed |= any(answer.json["type"].endswith("card.adaptive") for answer in answers)

    async def _stop(self, user, card, case, dice):
        """At about the time that it is due."""
        await asyncio.sleep(dice.uniform(0, WAIT))
        case.is_stopped = True
        await self._deliver(user.activity("message", value=card.data("Stop it", {})), dice)
        case.cancelled_at = min(case.cancelled_at, time.time())

    async def _review(self, user, card, cases, dice):
        case, intent = cases[0], cases[0].intents.get(user)
        is_first, case.was_asked = not case.was_asked, True
        if is_first and case.tool == "pay_in_stages" and dice.random() < 0.6:
            (outage := self.site.folder / f"{case.name}.down").touch()
            asyncio.get_running_loop().call_later(dice.uniform(1, 3), outage.unlink)
        await asyncio.sleep(dice.uniform(0, 1.5 if case.cancels else 0.05))
        if is_first and case.requester and "Approve" in card.buttons and dice.random() < 0.1:
            await self._click(case.requester, card, cases, YES, case.amount, dice)
        if case.tool == "pay_a_colleague":
            await self._click(self.site.diego, card, cases, YES, case.amount, dice)
        if case.tool == "pay_signed_in":  # Its caller is to learn that it waits.
            await asyncio.sleep(dice.choice([0, 3]))
        if user is self.site.megan and case.owner:
            await self._click(case.owner, card, cases, YES, case.amount, dice)
            if dice.random() < 0.5:
                await self._deliver(case.owner.activity("installationUpdate", action="add"), dice)
                await self._click(case.owner, card, cases, YES, case.amount, dice)
        if case.tool == "pay_a_supplier" and intent and case.moved_at == NEVER and dice.random() < 0.4:
            (self.site.folder / f"{case.name}.moved").touch()
            case.moved_at = time.time()
        if intent == QUESTION and QUESTION in card.buttons:
            await self._deliver(user.click_activity(card, QUESTION, comment="Why?"), dice)
            await asyncio.sleep(dice.uniform(0, 0.5))
        if intent:
            shown = int(card.inputs.get("arg.amount", {}).get("value", case.amount))
            amount = intent if isinstance(intent, int) else shown
            await self._click(user, card, cases, NO if intent == NO else YES, amount, dice)

    async def _click(self, user, card, cases, button, amount, dice):
        click = Click(user, button, amount, time.time(), card.text)
        for case in cases:
            case.clicks.append(click)
        inputs = {"arg.amount": str(amount)} if "arg.amount" in card.inputs else {}
        activity = user.click_activity(card, button if button in card.buttons else "Approve all", **inputs)
        click.acknowledged = any(
            answer.json["type"].endswith("card.adaptive")
            or re.fullmatch(r"You approved \d+ requests?\.", answer.json["value"])
            for answer in await self._deliver(activity, dice)
        )

    async def _deliver(self, activity, dice):
        copies = [activity, *dice.choice([[], [], [activity], [{**activity, "id": f"{activity['id']}-again"}]])]
        self.duplicates += len(copies) - 1
        return await asyncio.gather(*(self.until_taken("api/messages", copy, None, dice) for copy in copies))

    async def until_taken(self, path, body, headers, dice):
        """From any replica. Without headers it is from Teams."""
        too_late = time.monotonic() + 2 * self.patience
        while True:
            assert time.monotonic() < too_late, f"no replica took {body or path}"
            with suppress(aiohttp.ClientError, TimeoutError):
                async with asyncio.timeout(5):
                    answer = await self.crowd.post(dice.choice(self.site.replicas), body, path, headers)
                assert answer.status in (200, 201, 409, 503), answer.text
                if answer.status != 503 and not _NOT_TAKEN.search(answer.text):
                    return answer
            await asyncio.sleep(0.2)
