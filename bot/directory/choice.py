"""Picks the directory that the settings allow."""

from collections.abc import Callable

import aiohttp

from bot.dev.loopback import is_loopback_url
from bot.dev.playground import people
from bot.directory.graph import GRAPH, Graph
from bot.directory.sample import Sample
from bot.settings import Settings
from bot.teams.auth import Credentials
from flows.config.errors import Faults
from flows.engine.evaluating.directory import Source
from flows.loading.flow import Flow


def graph_for(settings: Settings, session: aiohttp.ClientSession) -> Graph:
    return Graph(session, settings.graph_url or f"{GRAPH}/v1.0", Credentials(settings, GRAPH))


def source_for(settings: Settings, session: aiohttp.ClientSession, flow: Callable[[], Flow], is_real: bool) -> Source:
    """Raises Faults. Where anyone can be anyone, the real directory is not read and no token is sent."""
    if is_real:
        return graph_for(settings, session)
    if not settings.graph_url:
        return Sample(flow, lambda who: people.address_of(flow(), who))
    if not is_loopback_url(settings.graph_url):
        remedy = "Remove it to use the sample directory."
        raise Faults(
            [settings.fault("APPROVAL_BOT_GRAPH_URL", f"dev reads a directory only on this machine. {remedy}")]
        )
    return Graph(session, settings.graph_url, None)
