"""One installation: a flow in a folder, its store, its replicas, and the mocks for all that it talks to."""

import itertools
import json
import secrets
import shutil
import textwrap
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.bots import COMMAND, Bot, run_command
from tests.support.graph import Graph
from tests.support.identity import Identity, sign
from tests.support.model import Model, call
from tests.support.teams import Teams
from tests.support.users import User
from tests.support.waiting import until

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "flows" / "examples"
PUBLIC_URL = "https://bot.example.com"
STAFF = ("Megan Bowen", "Diego Siciliani", "Adele Vance", "Lee Gu", "Nestor Wilke")


class Site:
    def __init__(self, folder, redis, flow=None, **settings):
        self.folder, self.redis, self.flow, self.namespace = folder, redis, ".", secrets.token_hex(4)
        self.bots, self.expects_tracebacks = [], False
        self._stack, self._numbers = ExitStack(), itertools.count(1)
        self.teams, self.model, self.identity = (self._stack.enter_context(kind()) for kind in (Teams, Model, Identity))
        self.settings = {
            **self.identity.settings,
            "REDIS_URL": redis and redis.url,
            "OPENAI_BASE_URL": f"{self.model.url}/v1",
            "OPENAI_MODEL": "scripted",
            "APPROVAL_BOT_NAMESPACE": self.namespace,
            "APPROVAL_BOT_AUDIT_KEY": "an audit key for the tests",
            "APPROVAL_BOT_SEND_RATE": 0,
            "APPROVAL_BOT_FILES_URL": (folder / "files").as_uri(),
            "APPROVAL_BOT_PUBLIC_URL": PUBLIC_URL,
            "LEDGER": folder / "ledger.jsonl",
            **settings,
        }
        shutil.copy(Path(__file__).with_name("ledger_tools.py"), folder / "tools.py")
        if isinstance(flow, Path):
            self.flow = flow
        elif flow:
            self.write("flow.yaml", flow)
        self.staff = [User(self, name, f"{name.split()[0].lower()}@contoso.com") for name in STAFF]
        self.megan, self.diego, self.adele, self.lee, self.nestor = self.staff

    def with_graph(self):
        """Megan is the manager of everyone but the staff."""
        self.graph = self._stack.enter_context(Graph(self))
        self.settings["APPROVAL_BOT_GRAPH_URL"] = f"{self.graph.url}/v1.0"
        return self

    def write(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(textwrap.dedent(text))

    def edit(self, old, new, name="flow.yaml"):
        text = (self.folder / name).read_text()
        assert old in text
        (self.folder / name).write_text(text.replace(old, new))

    def launch(self, *flags, mode="serve", command=COMMAND, **settings):
        """Starts a replica, and does not wait for it."""
        serving = mode == "serve"
        self.teams.token = self.identity.bot_token if serving else None
        args = [mode, *filter(None, [self.flow]), "--port", 0, "--host=127.0.0.1" if serving else "--no-browser"]
        log, token = self.folder / f"bot-{len(self.bots)}.log", sign(self.teams.service_url) if serving else None
        self.bots.append(Bot([*args, *flags], self.folder, {**self.settings, **settings}, log, token, command))
        return self.bots[-1]

    def start(self, *flags, **options):
        self.bot = self.launch(*flags, **options).ready()
        return self.bot

    def open(self, *flags, replicas=1, **options):
        """Starts the bot, and has the staff install it."""
        self.replicas = [bot.ready() for bot in [self.launch(*flags, **options) for _ in range(replicas)]]
        self.bot = self.replicas[0]
        for user in self.staff:
            user.install()
        self.settle()
        return self

    def restart(self, **options):
        self.settle()
        self.bot.kill()
        return self.start(**options)

    def newcomer(self, kind=User):
        number = next(self._numbers)
        return kind(self, f"Asker {number:04}", f"asker{number}@contoso.com")

    def paused(self, tool="refund"):
        """A newcomer whose call waits, and Megan's card for it."""
        alex = self.newcomer()
        alex.ask(call(tool, order="1", amount=80))
        return alex, self.megan.card(alex).as_it_is_now()

    def key(self, name):
        return f"{{{self.namespace}}}:{name}"

    def keys(self, pattern="*"):
        return sorted(key.partition(":")[2] for key in self.redis.client.scan_iter(self.key(pattern), count=10_000))

    def settle(self):
        """Waits until no job is left, after which nothing more can happen unless a clock strikes."""
        client = self.redis.client

        def idle():  # A recheck that is due within a minute is under way, or follows a deploy.
            return not client.zcount(self.key("recheck"), 0, time.time() + 60) and not client.keys(self.key("lane:*"))

        until(idle, about=lambda: self.keys("lane:*") + self.keys("recheck"))

    def archived(self):
        """Waits until the archive has every entry."""
        client = self.redis.client

        def is_level():
            if client.xlen(self.key("audit:inbox")):
                return False
            last = client.xrevrange(self.key("audit:chain"), count=1)
            return not last or last[0][0] == client.hget(self.key("meta"), "archived_to")

        self.settle()
        until(is_level, about=lambda: self.bot.log[-2000:])

    def ledger(self, about=None):
        """What the tools have done, or only what they did for this person."""
        path = self.settings["LEDGER"]
        entries = [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []
        return [entry for entry in entries if not about or entry["requester"] == about.name]

    def files(self):
        return sorted((self.folder / "files").glob("*"))

    def effects(self, about=None):
        return [f"{entry['tool']} {entry['what']}" for entry in self.ledger(about)]

    def run(self, *args, stdin="", **settings):
        return run_command(*args, cwd=self.folder, settings={**self.settings, **settings}, stdin=stdin)

    def output(self, *args, **settings):
        done = self.run(*args, **settings)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def audit(self, *flags):
        return [json.loads(line) for line in self.output("audit", "export", *flags).split("\n")[:-1]]

    def __enter__(self):
        return self

    def __exit__(self, *error):
        with self._stack:
            for bot in self.bots:
                bot.kill() if self.settings["REDIS_URL"] else bot.stop()  # dev stops a Redis that it started.
        assert not self.model.refused
        for bot in () if self.expects_tracebacks else self.bots:
            assert "Traceback" not in bot.log, bot.log[bot.log.index("Traceback") :][:4000]
