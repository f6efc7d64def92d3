"""Keeps the unauthenticated `dev` to this machine."""

import ipaddress

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL


def is_loopback_url(url: str) -> bool:
    try:
        host = URL(url).host or ""
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


@web.middleware
async def only_local_pages(request: web.Request, handler: Handler) -> web.StreamResponse:
    """A web page elsewhere could otherwise click Approve, through the browser or a rebound DNS name."""
    here = f"http://{request.host}"
    if not is_loopback_url(here) or request.headers.get("Origin", here) != here:
        raise web.HTTPForbidden(text="dev answers only this machine's own pages. Use serve behind a tunnel.")
    return await handler(request)
