"""Installs the bot's Teams app for someone who lacks it, so that it can write to them."""

import aiohttp
import structlog

from bot.directory.choice import graph_for
from bot.directory.graph import Graph, GraphRefused
from bot.settings import Settings
from flows.core.model.people import Person
from flows.engine.worker.retry import Later
from flows.policy.errors import DirectoryError

log = structlog.get_logger()


class Installer:
    def __init__(self, graph: Graph, app: str) -> None:
        self._graph, self._app = graph, app

    async def install_for(self, address: str) -> Person | None:
        """Whom it is installed for. Guests and disabled accounts do not get it. Raises Later."""
        try:
            for person in await self._graph.find(address):
                if await self._graph.install(person.id, self._app):
                    return person
                log.error("app not installed", cause="Graph knows no app APPROVAL_BOT_TEAMS_APP_ID for this person")
        except GraphRefused as error:
            log.error("app not installed", cause=str(error))
        except DirectoryError as error:
            raise Later(str(error)) from None
        return None


def installer_for(settings: Settings, session: aiohttp.ClientSession) -> Installer | None:
    return Installer(graph_for(settings, session), settings.teams_app_id) if settings.teams_app_id else None
