"""What goes wrong meanwhile."""

import itertools
import random
import signal
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from aiohttp import web

from tests.support.relay import A_START, Relay
from tests.support.teams import refusal

LEASE = 2
BLOWS = (
    "kill", "freeze", "restart_redis", "terminate", "deploy", "stop_postgres", "restart_an_old_flow", "cut_off",
    "lose_the_files", "stop_everything",
)  # fmt: skip


FIRST_FLOW = Path(__file__).with_name("flow.yaml").read_text()


def strict_flow():
    """One that the store has never seen."""
    return f"{FIRST_FLOW.replace('quorum: 2', 'quorum: 3')}# {time.time()}\n"


class Harm:
    def __init__(self, site, postgres, seed, command):
        self.site, self.postgres, self.command, self.done = site, postgres, command, Counter()
        # Between each pair of `strict_times`, the flow in force wanted all three of finance.
        self.strict_times, self._is_strict, self.old_replicas, self.thaws = [[0, float("inf")]], True, [], []
        self.frozen_times = []
        self._dice, self._servers_dice = random.Random(seed), random.Random(f"{seed} servers")
        self._answer, site.model.answer = site.model.answer, self._flaky_model
        site.teams.fault = self._flaky_teams

    def until_over(self, workload, running, blow_every, names):
        """Blows follow the count of cycles, not the clock, so that a fast machine gets as many as a slow one."""
        blows, self._running, self._workload = [getattr(self, f"_{name}") for name in names], running, workload
        schedule = itertools.chain.from_iterable(self._dice.sample(blows, len(blows)) for _ in itertools.count())
        due = blow_every
        while not running.done():
            if workload.finished >= due:
                self._revive_postgres()
                workload.blows += 1
                next(schedule)(self._dice.choice(self.site.replicas))
                due += blow_every
            self._revive()
            time.sleep(0.05)

    def calm_down(self):
        self.site.teams.fault, self.site.model.answer = None, self._answer
        self._revive_postgres()
        self._revive()
        self.done["replicas killed inside a tool"] = len(list(self.site.folder.glob("*.killed")))

    def _revive(self):
        for place, bot in enumerate(self.site.replicas):
            if bot.process.poll() is not None:
                self.site.replicas[place] = self.site.launch(command=self.command)
                self.site.replicas[place].url = bot.url  # Refused, until it is ready.
                try:
                    self.site.replicas[place].ready()
                except AssertionError:  # It can take up a fatal payment before it has said that it serves.
                    if self.site.replicas[place].process.poll() != -signal.SIGKILL:
                        raise

    def _revive_postgres(self):
        if self.postgres.process.poll() is not None:
            self.postgres.start()

    def _stop_postgres(self, bot):
        """Until the next blow."""
        self.done["PostgreSQL outages"] += 1
        self.postgres.stop()

    def _deploy(self, bot):
        """Each is a new flow with a stricter rule, or a rollback to the first."""
        self.done["rolling deploys"] += 1
        if self._is_strict:
            self.strict_times[-1][1] = time.time()
        self._is_strict = not self._is_strict
        self.site.write("flow.yaml", strict_flow() if self._is_strict else FIRST_FLOW)
        for old in list(self.site.replicas):
            old.stop()
            self._revive()
        self.strict_times += [[time.time(), float("inf")]] if self._is_strict else []

    @contextmanager
    def _one_more_replica(self, **settings):
        self._workload.blows -= 1  # Or the cycles that are meant for it would be over before it has started.
        self.site.replicas.append(bot := self.site.launch(command=self.command, **settings))
        bot.url = self.site.replicas[0].url
        try:
            with suppress(AssertionError):  # It can take up a fatal payment before it has said that it serves.
                bot.ready()
            self._workload.blows += 1
            yield bot
        finally:
            self.site.replicas.pop()
            bot.stop()

    def _restart_an_old_flow(self, bot):
        self.done["replicas of the first flow restarted"] += 1
        self.site.flow = "first"
        with self._one_more_replica() as old:
            self.site.flow = "."
            self.old_replicas += [old] if self._is_strict else []
            time.sleep(2 * LEASE)

    def _cut_off(self, bot):
        """From Redis, just as it has sent the commit of a start."""
        with Relay(self.site.redis.port) as relay, self._one_more_replica(REDIS_URL=f"redis://127.0.0.1:{relay.port}"):
            relay.cut_after(A_START + rb'.{0,120}"tool\\":\\"pay(?!_safely)')  # One that can end as unknown.
            deadline = time.monotonic() + 5 * LEASE
            while not (relay.is_cut or self._running.done()) and time.monotonic() < deadline:
                time.sleep(0.05)
            self.done["replicas cut off in the middle of a commit"] += relay.is_cut
            time.sleep(2.5 * LEASE * relay.is_cut)
            relay.mend()
            time.sleep(1)

    def _lose_the_files(self, bot):
        """A plain file in the folder's place makes every read and write fail."""
        self.done["outages of the file store"] += 1
        folder, aside = self.site.folder / "files", self.site.folder / "files-aside"
        folder.mkdir(exist_ok=True)
        folder.rename(aside)
        with suppress(OSError):  # A replica has just made the folder anew, and has put a file into it.
            folder.symlink_to("flow.yaml")
        time.sleep(self._dice.uniform(1, 3))
        with suppress(OSError):
            folder.unlink()
        folder.mkdir(exist_ok=True)
        for file in aside.iterdir():
            file.rename(folder / file.name)
        aside.rmdir()

    def _stop_everything(self, bot):
        self.done["freezes"] += 1
        self._workload.blows -= 1  # Or the cycles that are meant for it would be over before it has begun.
        self.site.output("freeze", "--reason", "A drill")
        since = time.time()
        self._workload.blows += 1
        time.sleep(self._dice.uniform(2, 4))
        self.frozen_times.append((since, time.time()))
        self.site.output("unfreeze")

    def _kill(self, bot):
        self.done["replicas killed"] += 1
        bot.kill()

    def _terminate(self, bot):
        self.done["replicas told to stop"] += 1
        bot.stop()

    def _freeze(self, bot):
        self.done["replicas frozen past their lease"] += 1
        bot.process.send_signal(signal.SIGSTOP)
        time.sleep(LEASE * self._dice.uniform(1.5, 2.5))
        self.thaws.append(time.time())
        bot.process.send_signal(signal.SIGCONT)

    def _restart_redis(self, bot):
        self.done["Redis killed and restarted"] += 1
        self.site.redis.stop()
        time.sleep(self._dice.uniform(0, 1.5))
        self.site.redis.start()

    async def _flaky_model(self, text, taken, body):
        if self._servers_dice.random() > 0.05:
            return await self._answer(text, taken, body)
        self.done["model calls failed"] += 1
        status = self._servers_dice.choice([429, 500, 503, 200])  # The last with something that is no completion.
        return web.json_response({"error": {"message": "Not now."}}, status=status)

    async def _flaky_teams(self, request, body):
        if self._servers_dice.random() > 0.01:
            return None
        self.done["connector calls failed"] += 1
        status = self._servers_dice.choice([412, 429, 502, 503, 504])
        if status == 504 and request.method == "POST" and body.get("type") == "message":  # It arrived all the same.
            self.site.teams.post(request.match_info["chat"], body)
        return refusal(status, **({"Retry-After": "1"} if status == 429 else {}))
