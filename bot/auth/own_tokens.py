"""Tokens of the bot's own identity, for the actions that have `auth: {entra: …}`."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from bot.settings import Settings
from flows.actions.errors import Unavailable

if TYPE_CHECKING:
    from bot.teams.auth import Credentials


class OwnTokens:
    def __init__(self, settings: Callable[[], Settings]) -> None:
        self._settings = settings
        self._by_resource: dict[str, Credentials] = {}

    async def __call__(self, resource: str) -> str:
        """Raises Unavailable."""
        from bot.teams.auth import Credentials, NoToken  # botbuilder is slow to import.

        for fault in self._settings().missing_credentials():
            raise Unavailable(f"the bot has no identity to get a token with. {fault.message}")
        if resource not in self._by_resource:
            self._by_resource[resource] = Credentials(self._settings(), resource)
        try:
            return await self._by_resource[resource].token()
        except NoToken as error:
            raise Unavailable(f"the bot gets no token for {resource}: {error}") from None
