"""Microsoft's emulator of Azure Blob Storage, with one container."""

import base64
import email.utils
import hmac
import secrets
import socket
import subprocess
import urllib.request

from obstore.store import from_url

from tests.support.npm import installed
from tests.support.waiting import until


class Azurite:
    def __init__(self, folder):
        self._folder, self._key = folder, secrets.token_bytes(32)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._url = f"http://127.0.0.1:{self._port}/tests"
        self._config = {
            "account_name": "tests",
            "account_key": base64.b64encode(self._key).decode(),
            "endpoint": self._url,
        }
        self.settings = {f"AZURE_STORAGE_{name.upper()}": value for name, value in self._config.items()}
        self.settings |= {"AZURE_ALLOW_HTTP": "true", "APPROVAL_BOT_FILES_URL": "az://invoices/bot"}

    def start(self):
        program = installed("azurite@3.35.0") / "node_modules" / ".bin" / "azurite-blob"
        flags = ["--blobPort", str(self._port), "--location", self._folder, "--silent", "--disableTelemetry"]
        accounts = f"AZURITE_ACCOUNTS=tests:{self._config['account_key']}"
        self._process = subprocess.Popen(["env", accounts, program, *flags], stdout=subprocess.DEVNULL)

        def listens():
            with socket.socket() as probe:
                return not probe.connect_ex(("127.0.0.1", self._port))

        until(listens, timeout=90)

    def stop(self):
        self._process.terminate()
        self._process.wait(30)

    def contents(self):
        store = from_url("az://invoices", config=self._config, client_options={"allow_http": True})
        return [bytes(store.get(each["path"]).bytes()) for each in store.list().collect()]

    def __enter__(self):
        self.start()
        headers = {"x-ms-date": email.utils.formatdate(usegmt=True), "x-ms-version": "2023-11-03"}
        lines = [
            "PUT",
            *[""] * 11,
            *(f"{k}:{v}" for k, v in headers.items()),
            "/tests/tests/invoices",
            "restype:container",
        ]
        signature = base64.b64encode(hmac.digest(self._key, "\n".join(lines).encode(), "sha256")).decode()
        headers["Authorization"] = f"SharedKey tests:{signature}"
        request = urllib.request.Request(f"{self._url}/invoices?restype=container", headers=headers, method="PUT")
        urllib.request.urlopen(request).close()
        return self

    def __exit__(self, *error):
        self.stop()
