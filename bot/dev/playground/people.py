"""The playground's made-up tenant. Anyone whom a flow names is a member of it."""

import re
import uuid

from aiohttp import web

from bot.directory import sample
from flows.core.model.people import Person
from flows.engine.engine import Engine
from flows.loading.flow import Flow

TENANT = "00000000-0000-4000-8000-00000000cafe"
BOT = "28:playground"
TEAM = "19:playground@thread.tacv2"
REQUESTER = "alex@contoso.com"
_SAMPLE_NAMES = ("Alex Wilber", "Megan Bowen", "Diego Siciliani", "Adele Vance", "Lee Gu", "Nestor Wilke")
_KNOWN = {f"{name.split()[0].lower()}@contoso.com": name for name in _SAMPLE_NAMES}


def name_of(address: str) -> str:
    if "@" not in address:
        return f"Reviewer {address[:8]}"
    return _KNOWN.get(address) or re.sub(r"[._-]+", " ", address.partition("@")[0]).title()


def member(address: str) -> dict[str, str]:
    """As Teams' member API gives them."""
    found = {"id": f"29:{address}", "name": name_of(address), "aadObjectId": address}
    if "@" in address:
        found |= {
            "aadObjectId": str(uuid.uuid5(uuid.UUID(TENANT), address)),
            "email": address,
            "userPrincipalName": address,
        }
    return found


def address_of(flow: Flow, who: str) -> str:
    """From an object ID or a member ID."""
    by_object_id = {member(address)["aadObjectId"]: address for address in (*cast(flow), *_KNOWN)}
    return by_object_id.get(who) or who.removeprefix("29:").lower()


def chat_of(address: str) -> str:
    return f"a:{address}"


def cast(main: Flow) -> list[str]:
    """The people whom a flow names, with someone who may chat first."""
    reviewers = [address for flow in main.family() for address in flow.reviewers()]
    reviewers += [
        address for flow, rule in main.asking_rules() for address in flow.people(rule.substitutes) if "@" in address
    ]
    reviewers += [*main.people(main.spec.auditors or []), *(sample.PEOPLE if main.uses_entra else [])]
    allowed = main.people(main.spec.requesters or []) or [
        *(sample.PEOPLE[1:] if main.spec.requesters else [REQUESTER, "sam@contoso.com"])
    ]
    first = next((address for address in allowed if address not in reviewers), allowed[0])
    with_agents = [caller.requester for caller in main.callers.values() if caller.requester]
    return list(dict.fromkeys([first, *reviewers, *(allowed if main.spec.requesters else []), *with_agents]))


class AnyoneByName:
    """The console's sign-in under `dev`: the reader says who they are."""

    frame_ancestors, script = "'none'", ""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    def choices(self) -> list[dict[str, str]]:
        everyone = dict.fromkeys([*cast(self._engine.flow), *_KNOWN])  # A function can name any of the sample people.
        people = [{"address": address, "name": name_of(address)} for address in everyone]
        return [{"address": "", "name": "An auditor"}, *people]

    async def reader(self, request: web.Request) -> tuple[str, Person | None]:
        if not (address := request.query.get("as", "").lower()):
            return TENANT, None
        email = address if "@" in address else ""
        return TENANT, Person(id=member(address)["aadObjectId"], name=name_of(address), email=email, aliases=(address,))
