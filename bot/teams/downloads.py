"""Fetches the files of a message: only from Teams' own hosts, and with each token only to the host that it is for."""

import base64
import functools
import re
from collections.abc import Mapping
from urllib.parse import unquote, unquote_to_bytes

import aiohttp
import structlog
from yarl import URL

from bot.dev.loopback import is_loopback_url
from bot.settings import GUID, Settings
from bot.teams.auth import Credentials, NoToken
from flows import limits
from flows.core.model.files import Attachment
from flows.core.signals.jobs import FetchFiles
from flows.engine.commands.attachments import Attachments, NotFetched
from flows.engine.engine import Engine
from flows.engine.worker.retry import Attempt, Later
from flows.messages import files as said

log = structlog.get_logger()
_REDIRECTS, _TRIES = 5, 4
_TIMEOUT = aiohttp.ClientTimeout(total=60, sock_connect=5, sock_read=15)
_SHAREPOINT = re.compile(r"([a-z0-9-]+\.)+sharepoint\.com")


class Downloads:
    def __init__(
        self, engine: Engine, session: aiohttp.ClientSession, settings: Settings, for_teams: Credentials | None
    ) -> None:
        """Without the bot's credentials, as under `dev`, it fetches only from this machine."""
        self._engine, self._session, self._settings, self._for_teams = engine, session, settings, for_teams
        self._for_sharepoint = functools.lru_cache(16)(functools.partial(Credentials, settings))

    async def fetch(self, job: FetchFiles, attempt: Attempt) -> None:
        async def download(attachment: Attachment) -> bytes:
            try:
                return await self._download(attachment, URL(job.service_url))
            except Later as error:
                if attempt.waits + 1 < _TRIES:
                    raise Later(str(error), 1) from None
                log.error("file not downloaded", cause=str(error))
                raise NotFetched(said.NOT_DOWNLOADED) from None

        with self._engine.outbox.typing(job.run):
            await Attachments(self._engine).take_in(job.run, job.attachments, download)

    async def _download(self, attachment: Attachment, service: URL) -> bytes:
        """Raises NotFetched, or Later for what may pass. No message has the address, which can be a key itself."""
        try:
            if attachment.url.startswith("data:"):
                head, _, data = attachment.url.partition(",")
                content = unquote_to_bytes(data)
                return base64.b64decode(content, validate=True) if head.endswith(";base64") else content
            url = URL(attachment.url.replace(" ", "%20"), encoded=True)  # Byte for byte: it is signed.
            for _ in range(_REDIRECTS):
                if isinstance(found := await self._get(url, await self._headers(url, service, attachment)), bytes):
                    return found
                url = url.join(found)
        except ValueError:
            raise NotFetched(said.ELSEWHERE) from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Later(f"a download broke off ({type(error).__name__})") from None
        raise NotFetched(said.EXPIRED)

    async def _headers(self, url: URL, service: URL, attachment: Attachment) -> dict[str, str]:
        """Raises NotFetched for an address that the bot must not fetch."""
        host = (url.raw_host or "").lower()
        if url.user or "\\" in str(url):
            raise NotFetched(said.ELSEWHERE)
        if not self._for_teams and is_loopback_url(str(url)):
            return {}
        try:
            if self._for_teams and _is_under(url, service):
                return {"Authorization": f"Bearer {await self._for_teams.token()}"}
            if not (self._for_teams and (url.scheme, url.port) == ("https", 443) and _SHAREPOINT.fullmatch(host)):
                raise NotFetched(said.ELSEWHERE)
            if self._settings.signs_in_with_a_secret:  # SharePoint refuses such a token.
                return {}
            tenant = attachment.tenant if re.fullmatch(GUID, attachment.tenant, re.IGNORECASE) else ""
            return {"Authorization": f"Bearer {await self._for_sharepoint(f'https://{host}', tenant).token()}"}
        except NoToken as error:
            if _carries_its_own_key(url):
                return {}
            raise Later(f"the bot has no token for a download: {error}") from None

    async def _get(self, url: URL, headers: Mapping[str, str]) -> bytes | URL:
        """The file, or where it has moved to."""
        async with self._session.get(url, headers=headers, allow_redirects=False, timeout=_TIMEOUT) as response:
            if response.status in (301, 302, 303, 307, 308):
                return URL(response.headers.get("Location", ""), encoded=True)
            if response.status == 200:
                return await _content(response)
        if response.status in (408, 429) or response.status >= 500:
            raise Later(f"a download was answered with {response.status}")
        if response.status == 401 and headers and _carries_its_own_key(url):
            return await self._get(url, {})
        log.warning("download refused", status=response.status, with_a_token=bool(headers))
        raise NotFetched(
            said.NOT_SIGNED_IN if response.status == 401 and not _carries_its_own_key(url) else said.EXPIRED
        )


def _carries_its_own_key(url: URL) -> bool:
    return "tempauth=" in url.raw_query_string


def _is_under(url: URL, service: URL) -> bool:
    climbs = ".." in re.split(r"[/\\]", unquote(url.raw_path))
    is_there = (url.scheme, url.raw_host, url.port) == (service.scheme, service.raw_host, service.port)
    return is_there and url.raw_path.startswith(service.raw_path.rstrip("/") + "/") and not climbs


async def _content(response: aiohttp.ClientResponse) -> bytes:
    parts, size = list[bytes](), 0
    while max(size, response.content_length or 0) <= limits.FILE_BYTES:
        if not (part := await response.content.readany()):
            return b"".join(parts)
        parts.append(part)
        size += len(part)
    raise NotFetched(said.PROBLEMS["too_big"])
