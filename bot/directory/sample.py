"""A made-up directory, for `dev` and the terminal."""

from collections.abc import Callable

from flows.core.model.people import Person
from flows.loading.flow import Flow

_MANAGER, _THEIR_MANAGER = "megan@contoso.com", "nestor@contoso.com"
_GROUPS = (("adele@contoso.com", "lee@contoso.com"), ("diego@contoso.com", "nestor@contoso.com"))
PEOPLE = (_MANAGER, *(address for group in _GROUPS for address in group))


class Sample:
    name = "sample"

    def __init__(self, flow: Callable[[], Flow], address_of: Callable[[str], str] = str) -> None:
        self._flow, self._address_of = flow, address_of

    async def manager_of(self, address: str) -> list[Person]:
        address = self._address_of(address)
        return [] if address == _THEIR_MANAGER else _people(_THEIR_MANAGER if address == _MANAGER else _MANAGER)

    async def members_of(self, group: str) -> list[Person]:
        """The flow's groups take turns, so that two stages have different people."""
        groups = self._flow().entra_groups
        return _people(*_GROUPS[groups.index(group) % len(_GROUPS) if group in groups else 0])

    async def identify(self, address: str) -> Person | None:
        """Anyone is a member of it."""
        return Person(id=self._address_of(address), name=address)

    async def find(self, address: str) -> list[Person]:
        return []


def _people(*addresses: str) -> list[Person]:
    return [Person(id=address, name=address) for address in addresses]
