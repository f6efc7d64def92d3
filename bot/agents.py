"""Picks the agent that the settings allow."""

from collections.abc import Callable

from bot.settings import Settings
from flows.agent.base import Agent
from flows.agent.typed import Typed


def agent_for(settings: Settings, observe: Callable[[float, int, int], None] | None = None) -> Agent:
    if not settings.has_model:
        return Typed()
    from flows.agent.model import Model  # openai is slow to import.

    return Model(settings.openai_key, settings.openai_url, settings.openai_model, settings.model_timeout, observe)


def describe_agent(settings: Settings, model_in_flow: str | None) -> str:
    if settings.has_model:
        return model_in_flow or settings.openai_model
    return "no model, so it takes typed calls. Set OPENAI_API_KEY or OPENAI_BASE_URL for one"
