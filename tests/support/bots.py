"""The real command, as a process."""

import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

from tests.support.servers import fetch
from tests.support.waiting import until

COMMAND = [str(Path(sys.executable).with_name("approval-bot"))]
_SETTINGS = re.compile(r"APPROVAL_BOT_|OPENAI_|REDIS_URL|MICROSOFTAPP|IDENTITY_|SHOP_", re.IGNORECASE)

if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:  # Under nohup. The bots would inherit that, but not a handler.
    signal.signal(signal.SIGHUP, lambda *_: None)


def environment(settings):
    """Without the developer's own settings, so that no test can reach a real model or store."""
    kept = {name: value for name, value in os.environ.items() if not _SETTINGS.match(name)}
    return {name: str(value) for name, value in {**kept, **settings}.items() if value is not None}


def run_command(*args, cwd, settings=None, stdin="", command=COMMAND):
    done = subprocess.run(
        [*command, *map(str, args)],
        cwd=cwd,
        env=environment(settings or {}),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        timeout=180,
    )
    assert "Traceback" not in done.stderr, done.stderr
    return done


class Bot:
    def __init__(self, args, cwd, settings, log, token=None, command=COMMAND):
        self.token, self._log = token, log
        with log.open("w") as out:
            self.process = subprocess.Popen(
                [*command, *map(str, args)],
                cwd=cwd,
                env=environment(settings),
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=out,
                start_new_session=True,
            )

    def ready(self):
        def port():
            assert self.process.poll() is None, self.log
            return re.search(r'"port": (\d+)|127.0.0.1:(\d+)/api/messages', self.log)

        found = until(port, timeout=90, about=lambda: self.log)
        self.url = f"http://127.0.0.1:{found[1] or found[2]}"
        return self

    @property
    def log(self):
        return self._log.read_text()

    def events(self, *names):
        lines = [json.loads(line) for line in self.log.splitlines() if line.startswith("{") and line.endswith("}")]
        return [line for line in lines if line["event"] in names]

    @property
    def headers(self):
        return {"Authorization": f"Bearer {self.token}"} if self.token else {}

    def post(self, activity):
        return fetch(f"{self.url}/api/messages", activity, self.headers)

    def stop(self, how=signal.SIGTERM):
        """Returns its exit status."""
        self.process.send_signal(how)
        self.process.send_signal(signal.SIGCONT)
        return self.process.wait(40)

    def kill(self):
        self.stop(signal.SIGKILL)
