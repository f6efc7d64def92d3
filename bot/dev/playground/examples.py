"""Lets the page swap one example for another. Each has its own store, so `dev` starts afresh on the same port."""

from collections.abc import Callable, Sequence

from aiohttp import web

ABOUT = {
    "shop": "A shop: refunds and e-mails",
    "invoices": "Accounts payable: invoices",
    "access": "An IT help desk: rights for a while",
    "letters": "Letters that an editor reviews",
    "payments": "Card payments, masked",
}


class Examples:
    def __init__(self, offered: Sequence[str], stop: Callable[[], None]) -> None:
        self.offered, self.next, self._stop = {name: ABOUT[name] for name in offered}, "", stop

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/playground/examples/{name}", self._switch)]

    async def _switch(self, request: web.Request) -> web.Response:
        if (name := request.match_info["name"]) not in self.offered:
            raise web.HTTPNotFound(text="That example is not offered.")
        self.next = name
        self._stop()
        return web.json_response({})
