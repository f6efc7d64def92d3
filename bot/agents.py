"""Picks the agent that the settings allow."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from yarl import URL

from bot.auth.own_tokens import OwnTokens
from bot.settings import Settings
from flows.actions.base import Unavailable
from flows.agent import quirks
from flows.agent.base import Agent, AgentFailed
from flows.agent.typed import Typed
from flows.messages.chat import MODEL_SIGN_IN_FAILED

if TYPE_CHECKING:
    from flows.agent.model import Model, Observer

_AZURE_OPENAI, _FOUNDRY_PROJECT = "https://cognitiveservices.azure.com", "https://ai.azure.com"


def agent_for(settings: Settings, observe: "Observer | None" = None) -> Agent:
    return model_for(settings, observe) if settings.has_model else Typed()


def model_for(settings: Settings, observe: "Observer | None" = None) -> "Model":
    from flows.agent.model import Model, ModelEndpoint  # openai is slow to import.

    url = settings.openai_url or quirks.OPENAI_URL
    key = _azure_token(settings) if signs_in_to_azure(settings) else settings.openai_key
    return Model(ModelEndpoint(url, key, settings.openai_model, settings.model_timeout, settings.model_api), observe)


def signs_in_to_azure(settings: Settings) -> bool:
    url = URL(settings.openai_url)
    return not settings.openai_key and url.scheme == "https" and quirks.is_azure(url.host or "")


def _azure_token(settings: Settings) -> Callable[[], Awaitable[str]]:
    own_tokens = OwnTokens(lambda: settings)
    resource = _FOUNDRY_PROJECT if URL(settings.openai_url).path.startswith("/api/projects/") else _AZURE_OPENAI

    async def token() -> str:
        try:
            return await own_tokens(resource)
        except Unavailable as error:
            raise AgentFailed(MODEL_SIGN_IN_FAILED(), f"OPENAI_API_KEY is not set, and {error}") from None

    return token


def describe_agent(settings: Settings, model_in_flow: str | None) -> str:
    if settings.has_model:
        return model_in_flow or settings.openai_model
    return "no model, so it takes typed calls. Set OPENAI_API_KEY or OPENAI_BASE_URL for one"
