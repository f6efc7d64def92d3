"""Picks the agent that the settings allow."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from yarl import URL

from bot.settings import Settings
from flows.agent import quirks
from flows.agent.base import Agent, AgentFailed
from flows.agent.typed import Typed
from flows.messages.chat import MODEL_SIGN_IN_FAILED

if TYPE_CHECKING:
    from flows.agent.model import Model, Observer

_AZURE_OPENAI = "https://cognitiveservices.azure.com"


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
    from bot.teams.auth import Credentials, NoToken

    missing = [fault.message for fault in settings.missing_credentials()]
    credentials = None if missing else Credentials(settings, _AZURE_OPENAI)

    async def token() -> str:
        try:
            if not credentials:
                raise NoToken(f"OPENAI_API_KEY is not set, and nor is the bot's own identity. {missing[0]}")
            return await credentials.token()
        except NoToken as error:
            raise AgentFailed(MODEL_SIGN_IN_FAILED(), f"no token for Azure OpenAI: {error}") from None

    return token


def describe_agent(settings: Settings, model_in_flow: str | None) -> str:
    if settings.has_model:
        return model_in_flow or settings.openai_model
    return "no model, so it takes typed calls. Set OPENAI_API_KEY or OPENAI_BASE_URL for one"
