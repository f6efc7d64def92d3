"""The routes under /files. Pages are pictures and text that the bot has made, and the original is only a download."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from aiohttp import web
from aiohttp.typedefs import Handler

from bot.viewer.links import Links
from flows import limits
from flows.audit.errors import ArchiveError
from flows.core.model.files import UNREAD, File
from flows.core.model.run import split_request_id
from flows.engine.audit.audit_log import AuditLog
from flows.engine.engine import Engine
from flows.messages import files as words
from flows.messages.language import speaking
from flows.messages.shown import Values
from flows.policy.errors import LookUpFailed
from flows.policy.sources import leaves_of
from flows.store.errors import StoreDown, WrongStore
from flows.text import as_written

if TYPE_CHECKING:
    from flows.files.answers import Drawing

_TOKEN = "/{token:[0-9a-f.-]{1,120}}"


@dataclass(frozen=True)
class _Wanted:
    file: File
    marked: Sequence[object] = ()
    found: Sequence[tuple[str, str, int]] = ()  # Each traced value with its label, where it stands, and its page here.


class Viewer:
    def __init__(self, engine: Engine, audit: AuditLog, links: Links, frame_ancestors: str) -> None:
        self._engine, self._audit, self._links = engine, audit, links
        self._headers = {
            "Content-Security-Policy": (
                "default-src 'none'; img-src 'self'; style-src 'self'; base-uri 'none'; form-action 'none';"
                f" frame-ancestors {frame_ancestors}"
            ),
            "X-Content-Type-Options": "nosniff",
            "Referrer-Policy": "no-referrer",
            "Cache-Control": "no-store",
        }

    def add_to(self, parent: web.Application) -> None:
        app = web.Application(middlewares=[self._explained])
        app.router.add_static("/static", Path(__file__).with_name("static"))
        app.router.add_get(f"{_TOKEN}/", self._page)
        app.router.add_get(_TOKEN + "/{page:[1-9][0-9]?}.jpg", self._picture)
        app.router.add_get(f"{_TOKEN}/original", self._original)
        parent.add_subapp("/files/", app)

    @web.middleware
    async def _explained(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        with speaking(self._engine.flow.locale):
            try:
                response = await handler(request)
            except web.HTTPForbidden:
                response = self._html("", f"<header><p>{escape(words.LINK_EXPIRED())}</p></header>", 403)
            except (LookUpFailed, ArchiveError, StoreDown, WrongStore):
                response = self._html("", f"<header><p>{escape(words.GONE())}</p></header>", 404)
        response.headers.update(self._headers)
        return response

    def _html(self, title: str, body: str, status: int = 200) -> web.Response:
        head = (
            '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
            f'<title>{escape(title or words.OPEN())}</title><link rel="stylesheet" href="/files/static/viewer.css">'
        )
        page = (
            f'<!doctype html><html lang="{self._engine.flow.locale.code}"><head>{head}</head><body>{body}</body></html>'
        )
        return web.Response(text=page, content_type="text/html", status=status)

    async def _wanted(self, request: web.Request) -> _Wanted:
        if not (claim := self._links.read(request.match_info["token"])):
            raise web.HTTPForbidden
        request_id, index = claim
        run_id, number = split_request_id(request_id)
        async with self._engine.within(10):
            if not (stored := await self._engine.queries.run(run_id)):
                return _Wanted(_at(await self._audit.files_of(request_id), index))
        run, evaluation = stored.run, stored.run.call(number).evaluation
        files, shown, args = run.files_shown(evaluation.action), Values(run, evaluation), evaluation.action.args
        file, traced = _at(files, index), {n: trace for n, trace in evaluation.traces.items() if leaves_of(args.get(n))}
        found = [
            (
                f"{label}: {shown.short(f'args.{name}', shown.args[name], 60)}",
                words.where(traced[name], files),
                min(traced[name].pages, default=0) if traced[name].file in ("", file.name) else 0,
            )
            for name, label in shown.labels("args", traced).items()
        ]
        marked = [leaf for name in traced if name not in evaluation.action.sensitive for leaf in leaves_of(args[name])]
        return _Wanted(file, marked, found)

    async def _drawn(self, wanted: _Wanted, page: int) -> "Drawing":
        from flows.files.answers import Unreadable

        try:
            return await self._engine.documents.draw(wanted.file, page, wanted.marked)
        except Unreadable:
            raise LookUpFailed from None

    async def _page(self, request: web.Request) -> web.Response:
        wanted = await self._wanted(request)
        file, notes = wanted.file, [words.MARKED()] if wanted.found else []
        if file.pages or file.type == UNREAD:
            await self._engine.documents.content(file)  # Or each page would be a broken picture.
            notes += [words.FIRST_PAGES(most=limits.PAGES_READ)] if file.pages > limits.PAGES_READ else []
            pages = "".join(map(_figure, range(1, min(file.pages, limits.PAGES_READ) + 1)))
            main = pages or f"<p>{escape(words.NOT_SHOWN())}</p>"
        else:
            pieces = (escape(as_written(each.replace("\r", ""))) for each in (await self._drawn(wanted, 0)).pieces)
            main = f"<pre>{''.join(f'<mark>{each}</mark>' if n % 2 else each for n, each in enumerate(pieces))}</pre>"
        header = [
            f"<h1>{escape(words.described(file))}</h1>",
            f"<ul>{''.join(_item(*each) for each in wanted.found)}</ul>" if wanted.found else "",
            *(f"<p>{escape(note)}</p>" for note in notes),
            f'<p><a href="original" download>{escape(words.DOWNLOAD())}</a></p>',
        ]
        return self._html(file.name, f"<header>{''.join(header)}</header><main>{main}</main>")

    async def _picture(self, request: web.Request) -> web.Response:
        wanted, page = await self._wanted(request), int(request.match_info["page"])
        if page > min(wanted.file.pages, limits.PAGES_READ):
            raise LookUpFailed
        return web.Response(body=(await self._drawn(wanted, page)).picture, content_type="image/jpeg")

    async def _original(self, request: web.Request) -> web.Response:
        file = (await self._wanted(request)).file
        name = quote(file.name.replace("/", "_").replace("\\", "_"), safe="")
        headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
        return web.Response(body=await self._engine.documents.content(file), content_type=UNREAD, headers=headers)


def _at(files: Sequence[File], index: int) -> File:
    if not 1 <= index <= len(files):
        raise LookUpFailed
    return files[index - 1]


def _item(value: str, where: str, page: int) -> str:
    place = f'<a href="#page-{page}">{escape(where)}</a>' if page else escape(where)
    return f'<li><b>{escape(value)}</b> <span class="{"warning" * where.startswith("⚠")}">{place}</span></li>'


def _figure(page: int) -> str:
    name = escape(words.PAGE(number=page))
    picture = f'<img src="{page}.jpg" alt="{name}" width="1131" height="1600" loading="lazy">'
    return f'<figure id="page-{page}"><figcaption>{name}</figcaption><a href="{page}.jpg">{picture}</a></figure>'
