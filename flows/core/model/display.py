"""How a flow wants a call to be shown. It is stored with the call, so that a card needs no flow to be drawn."""

from pydantic import Field

from flows.core.model.records import Frozen


class Locale(Frozen):
    code: str = "en-US"
    zone: str = "UTC"


class Shown(Frozen):
    """One entry of `show`."""

    label: str = ""
    currency: str = ""  # A code, or the path of the value that holds one.
    hidden: bool = False
    quoted: tuple[str, ...] = ()  # Although it is hidden, a title or the like has these paths in it, or "" for all.
    pin: bool | None = None


class Link(Frozen):
    title: str
    url: str  # With its placeholders.


class Display(Frozen):
    label: str = ""
    show: dict[str, Shown] = Field(default_factory=dict)
    links: tuple[Link, ...] = ()
    pins_facts: bool = False  # The tool takes `approved_facts`.

    def covers(self, fact: str) -> bool:
        """Whether the fact is part of what is approved."""
        return bool(self.parts(fact))

    def parts(self, fact: str) -> tuple[str, ...]:
        """The paths inside the fact that are part of what is approved. An empty one stands for all of it."""
        shown = self.show.get(f"facts.{fact}")
        return shown.quoted if shown and shown.hidden and not shown.pin else ("",)

    def pin(self, fact: str) -> bool | None:
        """None where it depends on the fact's type."""
        shown = self.show.get(f"facts.{fact}")
        if shown and shown.pin is not None:
            return shown.pin
        return True if self.pins_facts and self.covers(fact) else None


class CardWarning(Frozen):
    """One of a flow's `warnings` that holds, or that could not be checked."""

    text: str
    checked: bool = True
