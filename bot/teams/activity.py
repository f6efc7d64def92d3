"""The parts of an incoming activity that the bot reads. The SDK's own deserialiser accepts anything, slowly."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from flows.core.model.people import Chat, Person
from flows.text import one_line

TEAMS = "msteams"
EMULATOR_TENANT = "emulator"
Id = Annotated[str, Field(pattern=r"^[^\x00-\x1f]{1,512}$")]
ObjectId = Annotated[str, Field(pattern=r"^[\w.:-]{0,128}$"), AfterValidator(str.lower)]


class Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True)


class Account(Wire):
    id: Id
    name: str | None = None
    aad_object_id: ObjectId | None = None


class Member(Account):
    object_id: ObjectId | None = None
    email: str | None = None
    user_principal_name: str | None = None
    tenant_id: ObjectId | None = None


class Conversation(Wire):
    id: Id
    conversation_type: str | None = None
    is_group: bool | None = None


class Tenant(Wire):
    id: ObjectId


class ChannelData(Wire):
    tenant: Tenant | None = None


class QuotedReply(Wire):
    sender_name: str | None = None
    preview: str | None = None


class Attachment(Wire):
    content_type: str | None = None
    content: Any = None
    content_url: str | None = None
    name: str | None = None


class Entity(Wire):
    quoted_reply: QuotedReply | None = None
    type: str | None = None
    text: str | None = None
    mentioned: dict[str, Any] | None = None


class Inbound(Wire):
    type: Id
    id: Id | None = None
    timestamp: str | None = None
    channel_id: Id
    service_url: Annotated[str, Field(pattern=r"^https?://[^\s?#\\]{1,500}$")]
    sender: Account = Field(alias="from")
    recipient: Account
    conversation: Conversation
    channel_data: ChannelData | None = None
    text: str | None = None
    local_timezone: Any = None
    entities: list[Entity] | None = None
    attachments: list[Attachment] | None = None
    name: str | None = None
    value: Any = None
    action: str | None = None
    members_added: list[Account] | None = None

    @property
    def tenant(self) -> str:
        """The SDK's `conversation.tenant_id` is empty for Teams' spelling."""
        if self.channel_id != TEAMS:
            return EMULATOR_TENANT
        return self.channel_data.tenant.id if self.channel_data and self.channel_data.tenant else ""

    @property
    def has_members(self) -> bool:
        """Only Teams has a member API. Anywhere else, one user stands in for everyone."""
        return self.channel_id == TEAMS

    @property
    def chat(self) -> Chat:
        shared = bool(self.conversation.is_group) or self.conversation.conversation_type not in (None, "personal")
        return Chat(
            tenant=self.tenant,
            id=self.conversation.id,
            shared=shared and self.has_members,
            plays_everyone=not self.has_members,
        )

    @property
    def person(self) -> Person | None:
        """Without addresses, which no activity carries. None for someone whom Teams does not identify."""
        object_id = self.sender.aad_object_id if self.channel_id == TEAMS else self.sender.id.lower()
        return Person(id=object_id, name=one_line(self.sender.name or "Someone", 100)) if object_id else None

    @property
    def zone(self) -> str:
        """Not every client tells it."""
        return self.local_timezone if isinstance(self.local_timezone, str) else ""

    @property
    def exact_time(self) -> str:
        return self.timestamp if self.timestamp and re.search(r"\.0*[1-9]", self.timestamp) else ""
