"""Microsoft Graph, asked with the bot's own identity."""

import asyncio
import time
from typing import Any
from urllib.parse import quote

import aiohttp
from yarl import URL

from bot.teams.auth import Credentials, NoToken
from flows import limits
from flows.core.model.people import Person
from flows.policy.errors import DirectoryError
from flows.text import one_line

GRAPH = "https://graph.microsoft.com"
READ_USERS, READ_GROUPS = "User.Read.All", "GroupMember.Read.All"
INSTALL = "TeamsAppInstallation.ReadWriteSelfForUser.All"
_SELECT = {"$select": "id,displayName,mail,userPrincipalName,accountEnabled,userType"}
_USER = "#microsoft.graph.user"
_PATIENCE_SECONDS = 20
_TRIES = 3


class GraphRefused(DirectoryError):
    """Asking again would not help."""


class PermissionMissing(GraphRefused):
    def __init__(self, permission: str) -> None:
        super().__init__(f"Graph refused: the bot lacks the application permission {permission}")
        self.permission = permission


class Graph:
    name = "graph"

    def __init__(self, session: aiohttp.ClientSession, url: str, credentials: Credentials | None) -> None:
        self._session, self._url, self._credentials = session, url.rstrip("/"), credentials
        self._quiet_until = 0.0  # Requests during a throttling only prolong it.

    async def manager_of(self, address: str) -> list[Person]:
        found = await self._ask(self._at("users", address, "manager").with_query(_SELECT), READ_USERS)
        if found is None and "@" in address and (people := await self.find(address)):  # It is not their UPN.
            return await self.manager_of(people[0].id)
        return _people([found] if found else [])

    async def find(self, address: str) -> list[Person]:
        if found := await self._ask(self._at("users", address).with_query(_SELECT), READ_USERS):
            return _people([found])
        if "@" not in address:
            return []
        by_mail = {"$filter": "mail eq '{}'".format(address.replace("'", "''")), **_SELECT}
        people = _people((await self._ask(self._at("users").with_query(by_mail), READ_USERS) or {}).get("value", []))
        return people if len(people) == 1 else []

    async def identify(self, address: str) -> Person | None:
        select = {"$select": _SELECT["$select"] + ",proxyAddresses"}
        user = await self._ask(self._at("users", address).with_query(select), READ_USERS)
        if not user and "@" in address:
            literal = address.replace("'", "''")
            query = {"$filter": f"mail eq '{literal}' or proxyAddresses/any(p:p eq 'smtp:{literal}')", **select}
            found = (await self._ask(self._at("users").with_query(query), READ_USERS) or {}).get("value", [])
            user = found[0] if len(found) == 1 else None
        if not user:
            return None
        person, others = _person(user), (each.lower() for each in user.get("proxyAddresses") or ())
        return person.but(aliases=(*person.aliases, *(each[5:] for each in others if each.startswith("smtp:"))))

    async def anyone(self) -> list[Person]:
        found = await self._ask(self._at("users").with_query({"$top": "20", **_SELECT}), READ_USERS)
        return _people((found or {}).get("value", []))

    async def members_of(self, group: str) -> list[Person]:
        """Without a cast or a filter, which Graph answers from an index that can be stale."""
        url: URL | None = self._at("groups", group, "transitiveMembers").with_query({"$top": "999", **_SELECT})
        members: list[Any] = []
        for _ in range(limits.LOOKED_UP_ITEMS // 100):
            assert url
            if (page := await self._ask(url, READ_GROUPS)) is None:
                raise DirectoryError(f"Graph knows no group {group}")
            if not isinstance(page.get("value"), list):
                raise DirectoryError("Graph sent a page with no members on it")
            members += page["value"]
            if not (link := page.get("@odata.nextLink")):
                return _people(members)
            if not str(link).startswith(f"{self._url}/"):  # The token would go with it.
                raise DirectoryError("Graph named a next page on another host")
            url = URL(link, encoded=True)
            if len(members) > limits.LOOKED_UP_ITEMS:
                break
        raise DirectoryError(f"the group {group} has more than {limits.LOOKED_UP_ITEMS:,} members")

    def _at(self, *parts: str) -> URL:
        return URL("/".join([self._url, *(quote(part, safe="@") for part in parts)]), encoded=True)

    async def install(self, user: str, app: str) -> bool:
        """False if Graph knows no such person or app."""
        body = {"teamsApp@odata.bind": f"{GRAPH}/v1.0/appCatalogs/teamsApps/{app}"}
        return await self._ask(self._at("users", user, "teamwork", "installedApps"), INSTALL, body) is not None

    async def may_install_for(self, user: str) -> None:
        """It reads their apps, which takes the same permission."""
        await self._ask(self._at("users", user, "teamwork", "installedApps"), INSTALL)

    async def _ask(self, url: URL, permission: str, posted: object = None) -> dict[str, Any] | None:
        """None if there is no such thing."""
        deadline, cause = time.monotonic() + _PATIENCE_SECONDS, "Graph is throttling the bot"
        for tried in range(_TRIES):
            if (start := max(self._quiet_until, time.monotonic() + tried * 0.25)) >= deadline:
                break
            await asyncio.sleep(start - time.monotonic())
            try:
                headers = {"Authorization": f"Bearer {await self._credentials.token()}"} if self._credentials else {}
                timeout = aiohttp.ClientTimeout(total=max(deadline - time.monotonic(), 1))
                method = "POST" if posted else "GET"
                async with self._session.request(
                    method, url, json=posted, headers=headers, allow_redirects=False, timeout=timeout
                ) as response:
                    if posted and response.status in (200, 201, 409):  # The last says that it was there already.
                        return {}
                    if response.status == 200 and isinstance(found := await response.json(content_type=None), dict):
                        return found
            except NoToken as error:
                raise DirectoryError(f"the bot has no token for Graph: {error}") from None
            except (aiohttp.ClientError, TimeoutError, ValueError) as error:
                cause = f"Graph cannot be reached ({type(error).__name__})"
                continue
            if response.status == 404:
                return None
            if response.status == 403:
                raise PermissionMissing(permission)
            cause = f"Graph answered {response.status}"
            if (wait := response.headers.get("Retry-After", "")).isdecimal():
                self._quiet_until = time.monotonic() + min(int(wait), 3600)
            elif response.status != 429 and response.status < 500:
                raise GraphRefused(cause)
        raise DirectoryError(cause)


def _people(objects: list[Any]) -> list[Person]:
    """Those who can decide: no group, device or contact, no guest, and no disabled account."""
    users = [each for each in objects if isinstance(each, dict) and each.get("@odata.type", _USER) == _USER]
    if any(user.get("accountEnabled") is None for user in users):  # Graph gives only the ID of what it must not show.
        raise PermissionMissing(READ_USERS)
    return [_person(user) for user in users if user["accountEnabled"] is True and user.get("userType") != "Guest"]


def _person(user: dict[str, Any]) -> Person:
    addresses = tuple(str(user[key]).lower() for key in ("mail", "userPrincipalName") if user.get(key))
    return Person(
        id=str(user["id"]).lower(), name=one_line(str(user.get("displayName") or user["id"]), 100), aliases=addresses
    )
