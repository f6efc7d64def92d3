"""Who someone is, and where they chat."""

from pydantic import Field

from flows.core.model.records import Frozen


class Person(Frozen):
    """Someone in a tenant. An address is an object ID, an e-mail or a UPN, in lower case."""

    id: str
    name: str
    email: str = ""
    aliases: tuple[str, ...] = ()  # The e-mail and UPN, where they are pinned to this object ID.

    @classmethod
    def named_by(cls, address: str) -> "Person":
        """Someone of whom only an e-mail or a UPN is known."""
        return cls(id=address, name=address, email=address, aliases=(address,))

    @property
    def is_unmet(self) -> bool:
        return self.id == self.email

    @property
    def addresses(self) -> tuple[str, ...]:
        return (self.id, *self.aliases)

    def has(self, address: str) -> bool:
        return address == self.id or address in self.aliases

    def as_dict(self) -> dict[str, str]:
        """As flows and tools see them."""
        return {"id": self.id, "email": self.email, "name": self.name}

    def may_be(self, other: "Person") -> bool:
        """It cannot be ruled out: of this person no e-mail is known, and of the other nothing else."""
        return other.is_unmet and not any("@" in address for address in self.addresses)

    def same_as(self, other: "Person") -> bool:
        return any(map(self.has, other.addresses))


class Chat(Frozen):
    """A private chat, a group chat or a channel thread."""

    tenant: str
    id: str
    shared: bool = False
    plays_everyone: bool = Field(default=False, alias="stand_in")  # Its one user does: the Emulator, or a terminal.

    @property
    def is_channel(self) -> bool:
        return self.id.startswith("19:") and (";" in self.id or self.id.endswith(("@thread.tacv2", "@thread.skype")))
