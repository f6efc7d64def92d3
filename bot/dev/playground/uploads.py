"""Files that someone attaches in the playground, and a flow's samples. The bot fetches them as it would from Teams."""

import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from aiohttp import web

from flows import limits

_PATH = "/playground/uploads"
_KEPT = 2 * limits.FILES_IN_A_MESSAGE


class Uploads:
    def __init__(self, url: str, samples: Callable[[], Path | None]) -> None:
        self._url, self._samples, self._contents = url, samples, dict[str, bytes]()

    def routes(self) -> list[web.RouteDef]:
        return [web.post(_PATH, self._put), web.get(_PATH + "/{id}", self._get)]

    def samples(self) -> dict[str, Path]:
        folder = self._samples()
        return {path.name: path for path in sorted(folder.glob("[!.]*")) if path.is_file()} if folder else {}

    def attachment(self, name: str, upload: str) -> dict[str, Any]:
        """Without an upload, it is the sample of that name."""
        upload = upload or self._hold(self.samples()[name].read_bytes() if name in self.samples() else b"")
        content = {"downloadUrl": f"{self._url}{_PATH}/{upload}"}
        return {"contentType": "application/vnd.microsoft.teams.file.download.info", "name": name, "content": content}

    def _hold(self, content: bytes) -> str:
        self._contents = dict([*self._contents.items()][1 - _KEPT :]) | {(upload := secrets.token_hex(8)): content}
        return upload

    async def _put(self, request: web.Request) -> web.Response:
        content = bytearray()
        async for part in request.content.iter_any():  # Of one that is too big, just enough for the bot to say so.
            content += part if len(content) <= limits.FILE_BYTES else b""
        return web.json_response({"upload": self._hold(bytes(content))})

    async def _get(self, request: web.Request) -> web.Response:
        if (content := self._contents.get(request.match_info["id"])) is None:
            raise web.HTTPNotFound
        return web.Response(body=content, headers={"Content-Disposition": "attachment"})
