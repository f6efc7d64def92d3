"""A real PostgreSQL in a folder of its own."""

import os
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support.servers import free_port
from tests.support.waiting import until

_AS = {"user": "nobody"} if os.getuid() == 0 else {}  # It refuses to run as root.


class Postgres:
    def __init__(self):
        debians = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = (debians[-1] if debians else Path(shutil.which("initdb"))).parent
        self.folder, self.port = Path(tempfile.mkdtemp(prefix="postgres-")), free_port()
        if _AS:
            shutil.chown(self.folder, **_AS)
        flags = ["--no-sync", "--auth=trust", "--username=bot", "--encoding=UTF8", "--locale=C", "data"]
        subprocess.run([self._programs / "initdb", *flags], cwd=self.folder, check=True, capture_output=True, **_AS)

    def url(self, database):
        return f"postgresql://bot:not-for-logs@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {(name := f'audit_{secrets.token_hex(4)}')}")
        return self.url(name)

    @contextmanager
    def behind_pgbouncer(self, url):
        """In transaction mode, in which several clients share a connection."""
        port, settings = free_port(), self.folder / "pgbouncer.ini"
        settings.write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.port} user=bot\n[pgbouncer]\nlisten_addr = 127.0.0.1\n"
            f"listen_port = {port}\nunix_socket_dir =\nauth_type = any\npool_mode = transaction\n"
            "default_pool_size = 2\n"
        )
        command = [shutil.which("pgbouncer") or "/usr/sbin/pgbouncer", settings]
        with subprocess.Popen(command, stderr=subprocess.DEVNULL, **_AS) as bouncer:
            try:
                until(lambda: self._answers(self.url("postgres").replace(str(self.port), str(port))))
                yield url.replace(f":{self.port}/", f":{port}/")
            finally:
                bouncer.kill()

    def start(self):
        flags = ["-D", "data", "-p", str(self.port), "-h", "127.0.0.1", "-k", "", "-F"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen([self._programs / "postgres", *flags], cwd=self.folder, stderr=log, **_AS)
        until(self._answers, about=(self.folder / "log").read_text)
        return self

    def _answers(self, url=None):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(psycopg.OperationalError), psycopg.connect(url or self.url("postgres")):
            return True

    def stop(self):
        """As in a crash: it recovers from its log when it starts again."""
        self.process.send_signal(signal.SIGQUIT)
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *error):
        self.stop()
        shutil.rmtree(self.folder)
