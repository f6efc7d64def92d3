"""Handing a phone call to a voice service, with one HTTP request."""

from flows.actions.base import Schema
from flows.actions.http import HttpTool
from flows.actions.schemas import texts
from flows.config.schema import HttpSpec


class Voice(HttpTool):
    kind, section, selector = "voice", "handoffs", "voice"
    can_take_turns = is_a_tool = False

    def request(self) -> tuple[HttpSpec, Schema | None]:
        schema = texts(phone_number="The number to call, with its country code.", brief="What the call is to achieve.")
        schema["properties"]["phone_number"]["pattern"] = r"^\+?[0-9(][0-9 ().-]{4,24}$"
        return HttpSpec(method="POST", **dict(self.spec.voice)), schema
