"""How a flow wants a call to be shown. It is stored with the call, so that a card needs no flow to be drawn."""

from pydantic import Field

from flows.core.records import Frozen


class Locale(Frozen):
    code: str = "en-US"
    zone: str = "UTC"


class Shown(Frozen):
    """One entry of `show`."""

    label: str = ""
    currency: str = ""  # A code, or the path of the value that holds one.
    hidden: bool = False


class Link(Frozen):
    title: str
    url: str  # With its placeholders.


class Looks(Frozen):
    label: str = ""
    show: dict[str, Shown] = Field(default_factory=dict)
    links: tuple[Link, ...] = ()


class Caution(Frozen):
    """One of a flow's `warnings` that holds, or that could not be checked."""

    text: str
    checked: bool = True
