"""The signing keys of the Bot Framework, or of Entra. The SDK's own cache blocks, and misses a rotation."""

import asyncio
import time
from dataclasses import dataclass
from typing import Any

import aiohttp
from jwt.algorithms import RSAAlgorithm

_KEPT_SECONDS = 3600
_BETWEEN_FETCHES = 2


class KeysUnavailable(Exception):
    pass


@dataclass(frozen=True)
class Key:
    public_key: Any
    endorsements: list[str]


class SigningKeys:
    def __init__(self, url: str, session: aiohttp.ClientSession) -> None:
        self._url, self._session = url, session
        self._keys: dict[str, Key] = {}
        self._fetched_at = self._tried_at = float("-inf")
        self._fetch: asyncio.Task[str] | None = None

    async def get(self, key_id: str) -> Key:
        """Only a token with an unknown key waits for a fetch."""
        if key_id not in self._keys:
            await self.refresh()
        elif time.monotonic() - self._fetched_at > _KEPT_SECONDS:
            self._fetching()
        return self._keys[key_id]

    async def refresh(self) -> None:
        if problem := await asyncio.shield(self._fetching()):
            raise KeysUnavailable(f"the signing keys cannot be fetched from {self._url} ({problem})")

    def _fetching(self) -> asyncio.Task[str]:
        if not self._fetch or self._fetch.done():
            self._fetch = asyncio.create_task(self._load())
        return self._fetch

    async def _load(self) -> str:
        await asyncio.sleep(max(self._tried_at + _BETWEEN_FETCHES - time.monotonic(), 0))
        self._tried_at = time.monotonic()
        try:
            async with asyncio.timeout(8):
                listed = (await self._json((await self._json(self._url))["jwks_uri"]))["keys"]
            self._keys = {key["kid"]: Key(RSAAlgorithm.from_jwk(key), key.get("endorsements", [])) for key in listed}
        except Exception as error:
            return type(error).__name__
        self._fetched_at = time.monotonic()
        return ""

    async def _json(self, url: str) -> Any:
        async with self._session.get(url, raise_for_status=True) as response:
            return await response.json(content_type=None)
