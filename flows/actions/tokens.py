"""The token of an action's `auth`: the bot's own, or one from OAuth client credentials."""

import asyncio
import base64
import re
import time
from collections import deque
from contextlib import suppress
from urllib.parse import quote_plus

import aiohttp
from yarl import URL

from flows.actions.errors import Unavailable
from flows.config.errors import Mistake
from flows.config.references import References
from flows.config.schema import AuthSpec, exactly_one
from flows.text import one_line

_FETCH_SECONDS = 15
_UNLESS_IT_SAYS = 300  # Seconds that a token lasts.
_OF_A_CLIENT = ("client_id", "client_secret", "scope", "send_as")


class Tokens:
    def __init__(self, spec: AuthSpec, url: URL, headers: dict[str, str], references: References, *at: str) -> None:
        """`url` is where the token will go. Raises Mistake."""
        self._spec, self._references, at = spec, references, (*at, "auth")
        try:
            exactly_one(spec, ["entra", "token_url"])
        except Mistake as mistake:
            raise Mistake(str(mistake), *at) from None
        for key in (key for key in _OF_A_CLIENT if spec.entra and key in spec.model_fields_set):
            raise Mistake("this goes with token_url. Remove it.", *at, key)
        if spec.token_url and not (spec.client_id and spec.client_secret):
            raise Mistake("with token_url it needs client_id and client_secret. Add them.", *at)
        if "authorization" in map(str.lower, headers):
            raise Mistake("this sets the header Authorization itself. Remove one of them.", *at)
        self._given = {key: references.expand(text, *at, key) for key, text in spec.model_dump().items() if text}
        if not all(map(_is_private, [str(url), *filter(None, [self._given.get("token_url")])])):
            raise Mistake("a token or a secret must not travel in the clear. Use https://.", *at)
        self._recent: deque[str] = deque(maxlen=3)
        self._renew_at = self._ends_at = 0.0
        self._one_at_a_time = asyncio.Lock()

    async def header(self) -> dict[str, str]:
        """Raises Unavailable."""
        if "entra" in self._given:
            assert self._references.own_token
            self._keep(await self._references.own_token(self._given["entra"].removesuffix("/.default")))
        elif time.monotonic() >= self._renew_at:
            await self._renew()
        return {"Authorization": f"Bearer {self._recent[-1]}"}

    def _keep(self, token: str) -> None:
        if [token] != [*self._recent][-1:]:
            self._recent.append(token)

    def forget(self) -> None:
        """Its server has refused it."""
        self._renew_at = self._ends_at = 0

    def scrub(self, text: str) -> str:
        for token in self._recent:
            text = text.replace(token, "(token)")
        return text

    async def _renew(self) -> None:
        try:
            async with asyncio.timeout(_FETCH_SECONDS), self._one_at_a_time:
                if (now := time.monotonic()) >= self._renew_at:
                    token, seconds = await self._fetch()
                    self._keep(token)
                    self._renew_at, self._ends_at = now + max(seconds - 300, seconds / 2), now + seconds * 0.9
        except (aiohttp.ClientError, TimeoutError, Unavailable) as error:
            if time.monotonic() >= self._ends_at:
                cause = error if isinstance(error, Unavailable) else f"cannot be reached ({type(error).__name__})"
                raise Unavailable(f"its token service {cause}") from None

    async def _fetch(self) -> tuple[str, float]:
        client = {key: self._given[key] for key in ("client_id", "client_secret")}
        form, headers = {"grant_type": "client_credentials"}, {"Accept": "application/json"}
        form |= {"scope": self._given["scope"]} if "scope" in self._given else {}
        if self._spec.send_as == "basic":
            headers["Authorization"] = (
                f"Basic {base64.b64encode(':'.join(map(quote_plus, client.values())).encode()).decode()}"
            )
        else:
            form |= client
        async with (
            aiohttp.ClientSession() as session,
            session.post(self._given["token_url"], data=form, headers=headers, allow_redirects=False) as response,
        ):
            answer = {}
            with suppress(ValueError, TypeError):
                answer = dict(await response.json(content_type=None))
        token, seconds = str(answer.get("access_token", "")), str(answer.get("expires_in", ""))
        if response.status != 200 or not re.fullmatch(r"[!-~]+", token):
            code = one_line(self._references.scrub(str(answer.get("error", "with no token"))), 60)
            raise Unavailable(f"answered {response.status} {code}")
        return token, int(seconds) if seconds.isdecimal() else _UNLESS_IT_SAYS


def _is_private(url: str) -> bool:
    return bool(re.match(r"https://.|http://(127\.0\.0\.1|localhost|\[::1\])(:[0-9]+)?(/|$)", url, re.IGNORECASE))
