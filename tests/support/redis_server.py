"""A real Redis in a folder of its own. REDIS_SERVER names another program, such as valkey-server."""

import os
import shutil
import signal
import subprocess
from contextlib import suppress

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.servers import free_port
from tests.support.waiting import until


class RedisServer:
    def __init__(self, folder, **options):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder, self.port, self.process = folder, free_port(), None
        self.url = f"redis://127.0.0.1:{self.port}"
        self._options = {"port": self.port, "bind": "127.0.0.1", "appendonly": "yes", "save": "", **options}
        self.client = redis.Redis(
            "127.0.0.1",
            self.port,
            password=options.get("requirepass"),
            decode_responses=True,
            protocol=2,
            retry=Retry(NoBackoff(), 1),
        )

    def start(self):
        program = os.environ.get("REDIS_SERVER") or shutil.which("redis-server") or "valkey-server"
        flags = [str(part) for name, value in self._options.items() for part in (f"--{name.replace('_', '-')}", value)]
        self.process = subprocess.Popen([program, *flags, "--logfile", "redis.log"], cwd=self.folder)
        until(self._answers, about=(self.folder / "redis.log").read_text)
        return self

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "redis.log").read_text()
        with suppress(redis.RedisError):
            return self.client.ping()

    def stop(self, how=signal.SIGKILL):
        self.client.close()
        self.process.send_signal(how)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
