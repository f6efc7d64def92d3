"""Microsoft Graph on loopback, as its documentation describes it."""

import re

from aiohttp import web

from tests.support.identity import GRAPH_TOKEN
from tests.support.servers import Server

_PAGE = 100  # It may send fewer than $top asks for.
_BY_MAIL = re.compile(r"mail eq '((?:[^']|'')*)'( or proxyAddresses/any\(p:p eq 'smtp:\1'\))?")
_DEFAULT = "id,displayName,mail,userPrincipalName"


def error(status, code, **headers):
    return web.json_response({"error": {"code": code, "message": "No."}}, status=status, headers=headers)


class Graph(Server):
    def __init__(self, site):
        super().__init__()
        self.site, self.permissions = site, {"User.Read.All", "GroupMember.Read.All"}
        self.groups = {}  # Each ID's members: users, the IDs of groups, or raw objects.
        self.managers, self.guests, self.disabled, self.other_addresses = {}, set(), set(), {}
        self.catalogue = set()
        self.fault, self.requests, self.wants_a_token = None, [], True

    def routes(self):
        paths = {
            "users": self._users,
            "users/{id}": self._user,
            "users/{id}/manager": self._manager,
            "groups/{id}/transitiveMembers": self._members,
        }
        apps = web.route("*", "/v1.0/users/{id}/teamwork/installedApps", self._apps)
        return [apps, *(web.get(f"/v1.0/{path}", self._guarded(path, handler)) for path, handler in paths.items())]

    async def _apps(self, request):
        if request.headers.get("Authorization") != f"Bearer {GRAPH_TOKEN}":
            return error(401, "InvalidAuthenticationToken")
        if "TeamsAppInstallation.ReadWriteSelfForUser.All" not in self.permissions:
            return error(403, "Forbidden")
        if request.method == "GET":
            return web.json_response({"value": []})
        base, _, app = (await request.json())["teamsApp@odata.bind"].rpartition("/")
        user = self._find(request)
        if not user or app not in self.catalogue or base != "https://graph.microsoft.com/v1.0/appCatalogs/teamsApps":
            return error(404, "NotFound")
        had_it, user.has_app = user.has_app, True
        return error(409, "Conflict") if had_it else web.Response(status=201)

    def _guarded(self, path, handler):
        async def guarded(request):
            self.requests.append(request)
            if self.wants_a_token and request.headers.get("Authorization") != f"Bearer {GRAPH_TOKEN}":
                return error(401, "InvalidAuthenticationToken")
            if self.fault and (response := self.fault()) is not None:
                return response
            if ("GroupMember.Read.All" if path.startswith("groups") else "User.Read.All") not in self.permissions:
                return error(403, "Authorization_RequestDenied")
            found = handler(request)
            return web.json_response(found) if found else error(404, "Request_ResourceNotFound")

        return guarded

    def _everyone(self):
        return list(dict.fromkeys(self.site.teams.members.values()))

    def _find(self, request):
        return next((u for u in self._everyone() if request.match_info["id"] in (u.object_id, u.upn)), None)

    def _shown(self, user, request):
        if isinstance(user, dict):
            return user
        whole = {
            "displayName": user.name,
            "mail": user.email,
            "userPrincipalName": user.upn.title(),
            "accountEnabled": user not in self.disabled,
            "proxyAddresses": [f"SMTP:{user.email}", *(f"smtp:{each}" for each in self.other_addresses.get(user, ()))],
            "userType": "Guest" if user in self.guests else "Member",
        }
        wanted, may = request.query.get("$select", _DEFAULT).split(","), "User.Read.All" in self.permissions
        shown = {name: value if may else None for name, value in whole.items() if name in wanted}
        return {"@odata.type": "#microsoft.graph.user", "id": user.object_id, **shown}

    def _users(self, request):
        users = self._everyone()
        if wanted := request.query.get("$filter"):
            mail, anywhere = _BY_MAIL.fullmatch(wanted).groups()
            others = self.other_addresses if anywhere else {}
            users = [user for user in users if mail.replace("''", "'") in (user.email, *others.get(user, ()))]
        return {"value": [self._shown(user, request) for user in users[: int(request.query.get("$top", _PAGE))]]}

    def _user(self, request):
        return (user := self._find(request)) and self._shown(user, request)

    def _manager(self, request):
        user = self._find(request)
        manager = user and self.managers.get(user, None if user in self.site.staff else self.site.megan)
        return manager and self._shown(manager, request)

    def _flat(self, group):
        for member in self.groups[group]:
            if isinstance(member, str):
                yield {"@odata.type": "#microsoft.graph.group", "id": member}
                yield from self._flat(member)
            else:
                yield member

    def _members(self, request):
        if request.match_info["id"] not in self.groups:
            return None
        members, first = list(self._flat(request.match_info["id"])), int(request.query.get("$skiptoken", 0))
        page = {"value": [self._shown(member, request) for member in members[first : first + _PAGE]]}
        more = str(request.url.update_query({"$skiptoken": first + _PAGE}))
        return page | ({"@odata.nextLink": more} if first + _PAGE < len(members) else {})
