"""Who may talk to the bot, and the token with which the bot talks back."""

import asyncio
import time
from types import SimpleNamespace
from typing import Any

import aiohttp
from botbuilder.integration.aiohttp import ConfigurationServiceClientCredentialFactory
from botframework.connector.auth import (
    AuthenticateRequestResult,
    AuthenticationConstants,
    BotFrameworkAuthentication,
    CertificateAppCredentials,
    ChannelValidation,
    ClaimsIdentity,
    JwtTokenExtractor,
    SimpleCredentialProvider,
)

from bot.auth.certificate import read_certificate
from bot.auth.signing_keys import KeysUnavailable, SigningKeys
from bot.dev.loopback import is_loopback_url
from bot.settings import Settings
from bot.teams.activity import TEAMS, Inbound
from flows.text import one_line
from flows.threads import NotStarted, Raised, Threads

_VERIFIED_SECONDS, _MOST_VERIFIED = 60, 64
_TOKEN_KEPT_SECONDS = 120  # MSAL renews a token five minutes before it expires.


class Forbidden(Exception):
    """The sender is genuine, or not checked, and is still not for this bot."""


class NoToken(Exception):
    pass


class OpenAuth(BotFrameworkAuthentication):
    """The SDK's stock class builds two clients for every activity, at 12 ms. The bot uses neither."""

    async def authenticate_request(self, activity: Any, auth_header: str) -> AuthenticateRequestResult:
        result = AuthenticateRequestResult()
        result.claims_identity = await self.identify(activity.channel_data, auth_header)
        result.connector_factory = self
        return result

    async def identify(self, inbound: Inbound, header: str) -> ClaimsIdentity:
        """For `dev`: anyone is let in, so replies must not be sent anywhere but this machine."""
        if not is_loopback_url(inbound.service_url):
            raise Forbidden("dev replies only to a serviceUrl on this machine. Use serve for a real tenant.")
        return ClaimsIdentity({}, False)

    async def create(self, service_url: str, audience: str) -> "OpenAuth":
        """Stands in for the SDK's connector client. Sends go through `Sender`."""
        return self

    def create_connector_factory(self, claims_identity: ClaimsIdentity) -> "OpenAuth":
        return self

    async def create_user_token_client(self, claims_identity: ClaimsIdentity) -> None:
        """The bot signs no user in."""

    async def authenticate_streaming_request(self, auth_header: str, channel_id_header: str) -> None:
        raise PermissionError("streaming is not offered")


class TeamsAuth(OpenAuth):
    def __init__(self, settings: Settings, session: aiohttp.ClientSession) -> None:
        self._tenant, self._app = settings.tenant, SimpleCredentialProvider(settings.app_id, "")
        url = ChannelValidation.open_id_metadata_endpoint = (
            settings.openid_url
            or ChannelValidation.open_id_metadata_endpoint
            or AuthenticationConstants.TO_BOT_FROM_CHANNEL_OPENID_METADATA_URL
        )
        self.keys = JwtTokenExtractor.metadataCache[url] = SigningKeys(url, session)
        self._verified: dict[tuple[str, str, str], tuple[ClaimsIdentity, float]] = {}  # Each with its last moment.

    async def identify(self, inbound: Inbound, header: str) -> ClaimsIdentity:
        """Teams sends one token with many activities, so it is verified once in a while."""
        presented = header, inbound.service_url, inbound.channel_id
        identity, until = self._verified.get(presented, (None, 0.0))
        if until <= time.time():
            identity = await self._verify(inbound, header)
            until = min(float(identity.get_claim_value("exp")), time.time() + _VERIFIED_SECONDS)
            self._verified = dict([*self._verified.items()][-_MOST_VERIFIED:]) | {presented: (identity, until)}
        if inbound.channel_id != TEAMS or inbound.tenant != self._tenant:
            raise Forbidden("This bot serves only Teams, in its own tenant.")
        return identity

    async def _verify(self, inbound: Inbound, header: str) -> ClaimsIdentity:
        """Channel tokens only. The SDK would also take the Emulator's, whose service URL nobody checks."""
        try:
            identity = await ChannelValidation.authenticate_channel_token_with_service_url(
                header, self._app, inbound.service_url, inbound.channel_id
            )
        except KeysUnavailable:
            raise
        except Exception as error:
            raise PermissionError(one_line(f"{type(error).__name__}: {error}", 150)) from None
        if not identity.get_claim_value("exp"):
            raise PermissionError("the token never expires")
        return identity


class Credentials:
    """The bot's own token for one service, fetched off the event loop."""

    def __init__(
        self, settings: Settings, scope: str = AuthenticationConstants.TO_CHANNEL_FROM_BOT_OAUTH_SCOPE, tenant: str = ""
    ) -> None:
        self._settings, self._scope, self._tenant, self._threads = settings, scope, tenant or settings.tenant, Threads()
        self._sdk: Any = None
        self._token, self._fetched_at = "", float("-inf")
        self._fetch: asyncio.Task[str] | None = None

    async def token(self) -> str:
        """Raises NoToken."""
        age = time.monotonic() - self._fetched_at
        if age > _TOKEN_KEPT_SECONDS and (not self._fetch or self._fetch.done()):
            self._fetch = asyncio.create_task(self._load())
        if age > 2 * _TOKEN_KEPT_SECONDS and self._fetch and (problem := await asyncio.shield(self._fetch)):
            raise NoToken(problem)
        return self._token

    async def _from_the_sdk(self) -> Any:
        settings = self._settings
        if settings.app_certificate:
            certificate = read_certificate(settings.app_certificate)
            return CertificateAppCredentials(
                settings.app_id, certificate.thumbprint, certificate.private_key, self._tenant, self._scope
            )
        named = SimpleNamespace(
            APP_TYPE=settings.app_type,
            APP_ID=settings.app_id,
            APP_PASSWORD=settings.app_password,
            APP_TENANTID=self._tenant,
        )
        return await ConfigurationServiceClientCredentialFactory(named).create_credentials(
            settings.app_id, self._scope, AuthenticationConstants.TO_CHANNEL_FROM_BOT_LOGIN_URL_PREFIX, True
        )

    async def _load(self) -> str:
        self._sdk = self._sdk or await self._from_the_sdk()
        try:
            self._token = await self._threads.call(self._sdk.get_access_token, 15)
        except (TimeoutError, NotStarted):
            return "the sign-in service did not answer"
        except Raised as error:
            return "the managed identity was refused a token" if "KeyError" in str(error) else one_line(str(error), 400)
        self._fetched_at = time.monotonic()
        return ""
