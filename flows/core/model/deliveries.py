"""What is known about reaching people, and about the cards that they have."""

from flows.core.model.people import Person
from flows.core.model.records import Frozen


class Contact(Frozen):
    person: Person
    member: str = ""  # Their ID in the chat service, which is not their object ID.
    chat: str = ""  # Their private chat with the bot.
    problem: str = ""  # Why nothing is sent to them until they install the app or write.
    met_at: float = 0
    zone: str = ""  # Their time zone, once a client has told it.


class Route(Frozen):
    """Where a tenant's latest activity came from."""

    service_url: str
    bot: str


class Copy(Frozen):
    """A card that has been posted."""

    chat: str
    activity: str
    view: str  # A digest of what it shows.
    revision: int = 0  # Of its request, when it was posted.
    live: bool = True
    spare: bool = False  # It answers a `pending`.
    checklist: str = ""  # Set if it is a row of that checklist.


class Checklist(Frozen):
    """An open card that stands for several requests."""

    rows: dict[str, int]  # Each request's ID, with the revision that it shows.
    reader: str = ""  # Whose private chat it is in.
    answered: int = 0  # How many decisions of theirs it shows.


class Delivery(Frozen):
    """What one destination has of one request."""

    copies: tuple[Copy, ...] = ()
    problem: str = ""
