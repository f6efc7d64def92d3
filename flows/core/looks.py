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
    quoted: bool = False  # Although it is hidden, a title, a link or the like has it.
    pin: bool | None = None


class Link(Frozen):
    title: str
    url: str  # With its placeholders.


class Looks(Frozen):
    label: str = ""
    show: dict[str, Shown] = Field(default_factory=dict)
    links: tuple[Link, ...] = ()
    pins_facts: bool = False  # The tool takes `approved_facts`.

    def covers(self, fact: str) -> bool:
        """Whether the fact is part of what is approved."""
        shown = self.show.get(f"facts.{fact}")
        return not shown or not shown.hidden or shown.quoted or bool(shown.pin)

    def pin(self, fact: str) -> bool | None:
        """None where it depends on the fact's type."""
        shown = self.show.get(f"facts.{fact}")
        if shown and shown.pin is not None:
            return shown.pin
        return True if self.pins_facts and self.covers(fact) else None


class Caution(Frozen):
    """One of a flow's `warnings` that holds, or that could not be checked."""

    text: str
    checked: bool = True
