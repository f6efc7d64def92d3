"""Searches the archive for the console. The record knows those who were asked by address, and a reader by name."""

import asyncio
from dataclasses import replace
from typing import TYPE_CHECKING

from flows.audit.calls import Row
from flows.audit.search import Search, is_named, key_of
from flows.engine.contacts import Contacts

if TYPE_CHECKING:
    from flows.audit.archive import Archive

MOST_NAMESAKES = 20


class TooManyNamesakes(Exception):
    pass


async def with_addresses(search: Search, contacts: Contacts, tenant: str) -> list[Search]:
    """The search, and the same again for each address of each person who has that name. Raises TooManyNamesakes."""
    if not search.person:
        return [search]
    everyone = (each.person async for each in contacts.everyone(tenant))
    named = [person async for person in everyone if is_named(person.name, search.person) or person.has(search.person)]
    if len(named) > MOST_NAMESAKES:
        raise TooManyNamesakes
    return [search, *(replace(search, person=address) for person in named for address in person.addresses)]


async def find(archive: "Archive", searches: list[Search], before: int, most: int) -> list[Row]:
    """What any of them finds, the newest first."""
    found = await asyncio.gather(*(archive.find(search, before, most) for search in searches))
    by_key = {key_of(row): row for rows in found for row in rows}
    return [by_key[key] for key in sorted(by_key, reverse=True)[:most]]
