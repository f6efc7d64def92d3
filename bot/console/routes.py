"""The console's page, and the queries behind it. Each is limited to what its reader may see."""

import asyncio
import io
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from aiohttp import web

from bot.auth.console import TEAMS_JS_INTEGRITY, SignIn
from bot.console import finder, views, words
from bot.viewer.links import Links
from flows import values
from flows.audit import export, insights
from flows.audit.calls import Row
from flows.audit.chain import Broken, Keys, Verifier
from flows.audit.entries import Entry, timestamp
from flows.audit.errors import ArchiveError
from flows.audit.search import LAST, Search, key_of
from flows.core.model import routing
from flows.core.model.display import Locale, Shown
from flows.core.model.files import File
from flows.core.model.people import Chat, Person
from flows.core.model.run import Call, split_request_id
from flows.core.signals.jobs import AnswerCommand
from flows.engine.audit.audit_log import AuditLog
from flows.engine.audit.evidence import Evidence, NoEvidence
from flows.engine.engine import Engine
from flows.engine.queries.queries import Stored
from flows.engine.queries.stuck import why_stuck
from flows.messages import actions, cards
from flows.messages import console as said
from flows.messages.files import described
from flows.messages.language import listed, speaking
from flows.messages.steps import STATUSES
from flows.messages.times import frozen
from flows.policy import report, revisions
from flows.policy.errors import DirectoryError
from flows.store.errors import StoreDown, WrongStore

if TYPE_CHECKING:
    from flows.audit.archive import Archive

_REQUEST = "{id:[0-9a-f]{16}-[0-9]{1,6}}"
_PAGE, _OPEN_SHOWN, _DOWNLOADED, _CHECKED = 50, 200, 10_000, 200


@dataclass(frozen=True)
class Reader:
    tenant: str
    person: Person | None
    request: web.Request


Query = Callable[[Reader], Awaitable[dict[str, Any] | web.Response]]


class Console:
    def __init__(self, engine: Engine, audit: AuditLog, keys: Keys, sign_in: SignIn, links: Links) -> None:
        self._links = links
        self._engine, self._audit, self._keys, self._sign_in = engine, audit, keys, sign_in

    def add_to(self, parent: web.Application) -> None:
        app = web.Application()
        app.on_response_prepare.append(self._add_headers)
        app.router.add_get("/", self._page)
        app.router.add_static("/static", words.STATIC)
        for_all: dict[str, Query] = {
            "me": self._me,
            "waiting": self._waiting,
            "{whose:asked|decided}": self._own,
            f"requests/{_REQUEST}": self._request,
        }
        for_auditors: dict[str, Query] = {
            "search": self._search,
            "search.csv": self._download,
            "stuck": self._stuck,
            "follow-ups": self._follow_ups,
            "insights": self._insights,
            "rules": self._rules,
            "revisions": self._revisions,
            f"requests/{_REQUEST}/evidence.zip": self._evidence,
        }
        for path, query in (for_all | for_auditors).items():
            app.router.add_get(f"/api/{path}", self._answering(query, path in for_auditors))
        app.router.add_post(f"/api/requests/{_REQUEST}/card", self._answering(self._send_card, False))
        app.router.add_post(
            f"/api/requests/{_REQUEST}/files/{{index:[0-9]{{1,2}}}}", self._answering(self._open, False)
        )
        parent.add_subapp("/console/", app)

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        response.headers["Content-Security-Policy"] = (
            f"default-src 'none'; script-src 'self' {self._sign_in.script}; style-src 'self'; connect-src 'self';"
            f" img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors {self._sign_in.frame_ancestors}"
        )
        response.headers.update({"X-Content-Type-Options": "nosniff", "Cache-Control": "no-store"})

    async def _page(self, request: web.Request) -> web.Response:
        url = self._sign_in.script
        script = f'<script src="{url}" integrity="{TEAMS_JS_INTEGRITY}" crossorigin="anonymous" defer></script>'
        page = (
            (words.STATIC / "index.html").read_text(encoding="utf-8").replace("<!-- sign-in -->", script if url else "")
        )
        return web.Response(text=page, content_type="text/html")

    def _answering(self, query: Query, for_auditors: bool) -> Callable[[web.Request], Awaitable[web.Response]]:
        async def answer(request: web.Request) -> web.Response:
            try:
                with speaking(self._engine.flow.locale):
                    async with self._engine.within(60):
                        reader = Reader(*await self._sign_in.reader(request), request)
                        if for_auditors and not await self._is_auditor(reader):
                            raise web.HTTPForbidden(text=said.FOR_AUDITORS())
                        found = await query(reader)
            except (ArchiveError, DirectoryError, StoreDown, WrongStore):
                raise web.HTTPServiceUnavailable(text="The record cannot be read just now. Try again.") from None
            return web.json_response(text=values.dumps(found)) if isinstance(found, dict) else found

        return answer

    async def _is_auditor(self, reader: Reader) -> bool:
        """Raises DirectoryError."""
        flow = self._engine.flow
        return not reader.person or await self._engine.is_among(
            flow, flow.spec.auditors or [], reader.tenant, reader.person
        )

    async def _is_surely_an_auditor(self, reader: Reader) -> bool:
        """People keep their own pages while the directory is down."""
        try:
            return await self._is_auditor(reader)
        except DirectoryError:
            return False

    @property
    def _archive(self) -> "Archive":
        if not self._audit.archive:
            raise web.HTTPNotImplemented(text="This page reads the archive. Set APPROVAL_BOT_ARCHIVE_URL.")
        return self._audit.archive

    async def _names(self, tenant: str, addresses: Iterable[str]) -> dict[str, str]:
        unique = [*dict.fromkeys(addresses)]
        found = await asyncio.gather(*(self._engine.contacts.find(tenant, address) for address in unique))
        return {address: each.person.name if each else address for address, each in zip(unique, found, strict=True)}

    async def _me(self, reader: Reader) -> dict[str, Any]:
        return {
            "flow": self._engine.flow.name,
            "name": reader.person.name if reader.person else "",
            "auditor": (is_auditor := await self._is_surely_an_auditor(reader)),
            "actions": report.labels(self._engine.flow) if is_auditor else {},
            "choices": self._sign_in.choices(),
            "statuses": {status: name() for status, name in STATUSES.items()},
            "locale": self._engine.flow.locale.code,
            "words": words.translations(),
            "frozen": [*map(frozen, await self._engine.queries.freezes())],
        }

    async def _waiting(self, reader: Reader) -> dict[str, Any]:
        addresses = reader.person.addresses if reader.person else ()
        found, count = await self._engine.queries.waiting_for(reader.tenant, addresses, most=_OPEN_SHOWN)
        calls = [views.open_request(run, call, actions.holdup(run, call)) for run, call in found]
        own = (
            await self._engine.queries.own_runs(Chat(tenant=reader.tenant, id=""), reader.person)
            if reader.person
            else []
        )
        stuck = [await self._if_stuck(each, call) for each in own for call in each.run.open_calls()]
        return {"calls": calls, "count": count, "own_stuck": [*filter(None, stuck)]}

    async def _own(self, reader: Reader) -> dict[str, Any]:
        own = reader.person.id if reader.person else "nobody"
        is_asked = reader.request.match_info["whose"] == "asked"
        return await self._page_of(reader, Search(requester_id=own) if is_asked else Search(decider_id=own))

    async def _search(self, reader: Reader) -> dict[str, Any]:
        return await self._page_of(reader, _search_in(reader.request))

    async def _page_of(self, reader: Reader, search: Search) -> dict[str, Any]:
        if not re.fullmatch("[0-9]{1,19}", before := reader.request.query.get("before", str(LAST))):
            raise web.HTTPBadRequest(text="before must be the key of a call.")
        archive, _ = self._archive, await self._audit.archive_head()
        rows = await finder.find(archive, await self._searches(reader, search), int(before), _PAGE + 1)
        return {"calls": [*map(views.listed, rows[:_PAGE])], "more": len(rows) > _PAGE}

    async def _searches(self, reader: Reader, search: Search) -> list[Search]:
        try:
            return await finder.with_addresses(search, self._engine.contacts, reader.tenant)
        except finder.TooManyNamesakes:
            raise web.HTTPBadRequest(text=said.TOO_MANY_NAMESAKES(most=finder.MOST_NAMESAKES)) from None

    async def _download(self, reader: Reader) -> web.Response:
        searches = await self._searches(reader, _search_in(reader.request))
        archive, _ = self._archive, await self._audit.archive_head()

        async def rows() -> AsyncIterator[Row]:
            before, count = LAST, 0
            while page := await finder.find(archive, searches, before, 500):
                if (count := count + len(page)) > _DOWNLOADED:
                    remedy = "Narrow the search, or use approval-bot audit export --by call."
                    raise web.HTTPUnprocessableEntity(text=f"That is over {_DOWNLOADED:,} calls. {remedy}")
                for row in page:
                    yield row
                before = key_of(page[-1])

        await export.write_calls(rows(), text := io.StringIO(newline=""))
        return web.Response(text=text.getvalue(), content_type="text/csv")

    async def _readable(self, reader: Reader) -> tuple[Row, list[Entry], list[Entry], Person | None]:
        """The request, its entries, its run's, and its reader unless they are an auditor."""
        request_id, person = reader.request.match_info["id"], reader.person
        of_the_run = await self._audit.entries_of(split_request_id(request_id)[0])
        row, entries = views.of_one_request(of_the_run, request_id)
        limited_to = None if await self._is_surely_an_auditor(reader) else person
        if not row or (limited_to and not (row["requester_id"] == limited_to.id or views.reviews(row, limited_to))):
            raise web.HTTPNotFound(text=said.NO_SUCH_REQUEST())
        return row, entries, of_the_run, limited_to

    async def _open(self, reader: Reader) -> dict[str, Any]:
        row, entries, _, _ = await self._readable(reader)
        files, index = entries[0].get("files", []), int(reader.request.match_info["index"])
        if not 1 <= index <= len(files):
            raise web.HTTPNotFound(text="There is no such file.")
        by = reader.person or Person(id="dev", name="An auditor")
        await self._engine.outbox.note_opened(row["request"], row["tool"], by, File(**files[index - 1]), time.time())
        return {"url": self._links.to(row["request"], index)}

    async def _request(self, reader: Reader) -> dict[str, Any]:
        row, entries, of_the_run, limited_to = await self._readable(reader)
        names, show = await self._names(reader.tenant, row["asked"]), await self._show(row)
        return views.timeline(row, entries, limited_to, names, show) | {
            "message": next((each.get("message", "") for each in of_the_run if each["event"] == "ended"), ""),
            "files": [described(File(**file)) for file in entries[0].get("files", ())],
            "is_theirs": bool(await self._waits_for(reader)),
        }

    async def _show(self, row: Row) -> Mapping[str, Shown]:
        """As its card had it. Today's flow might give an old amount another currency, so only its run can tell."""
        run_id, number = split_request_id(row["request"])
        stored = await self._engine.queries.run(run_id)
        evaluated = stored.run.call(number).evaluated if stored and number <= len(stored.run.calls) else None
        return evaluated.display.show if evaluated else {}

    async def _waits_for(self, reader: Reader) -> str:
        """The ID of this request, or of its review, if that waits for them."""
        run_id, number = split_request_id(reader.request.match_info["id"])
        stored = await self._engine.queries.run(run_id)
        if not (stored and reader.person and 1 <= number <= len(stored.run.calls)):
            return ""
        run = stored.run
        call = run.following(run.call(number), "review") or run.call(number)
        return run.request_id(call) if routing.card_of(run, call, reader.person) else ""

    async def _send_card(self, reader: Reader) -> dict[str, Any]:
        """As if they had typed `pending ID`, so there is still one way to decide."""
        if not (reader.person and (request_id := await self._waits_for(reader))):
            raise web.HTTPNotFound(text=cards.NOT_FOR_YOU_NOW())
        if not (contact := await self._engine.contacts.get(reader.tenant, reader.person.id)) or not contact.chat:
            raise web.HTTPConflict(text=said.WRITE_FIRST())
        chat = Chat(tenant=reader.tenant, id=contact.chat)
        command = AnswerCommand(chat=chat, by=reader.person, name="pending", argument=request_id)
        await self._engine.outbox.send_once(values.digest(chat.id, request_id), 5, command)
        return {}

    async def _stuck(self, reader: Reader) -> dict[str, Any]:
        calls, count = list[dict[str, str] | None](), 0
        async for stored, call in self._engine.queries.open_requests():
            if why_stuck(stored, call, time.time()) and (count := count + 1) <= _OPEN_SHOWN:
                calls.append(await self._if_stuck(stored, call))
        return {"calls": calls, "count": count}

    async def _if_stuck(self, stored: Stored, call: Call) -> dict[str, str] | None:
        if not (why := why_stuck(stored, call, time.time())):
            return None
        run, is_with_the_requester = stored.run, bool(call.request and call.request.resting_since)
        names = await self._names(run.tenant, (seat.address for seat in routing.asked(run, call)))
        whom = [said.WITH(names=listed(names.values(), most=30))] if names and not is_with_the_requester else []
        return views.open_request(run, call, " ".join([why, *whom]))

    async def _follow_ups(self, reader: Reader) -> dict[str, Any]:
        lists = {}
        for kind in "scheduled", "undo", "review":
            found, count = await self._engine.queries.follow_ups(kind, _PAGE)
            calls = [views.open_request(run, call, actions.holdup(run, call)) for run, call in found]
            lists[kind] = {"calls": calls, "count": count}
        return lists

    async def _insights(self, reader: Reader) -> dict[str, Any]:
        if (days := reader.request.query.get("days", "30")) not in ("7", "30", "90", "365"):
            raise web.HTTPBadRequest(text="days must be 7, 30, 90 or 365.")
        dates = [timestamp(time.time() - back * 86400)[:10] for back in reversed(range(int(days)))]
        archive, _ = self._archive, await self._audit.archive_head()
        limits = {"quick_seconds": insights.QUICK_SECONDS, "fewest": insights.FEWEST_REQUESTS}
        return await archive.insights(dates[0]) | {"dates": dates, **limits}

    async def _rules(self, reader: Reader) -> dict[str, Any]:
        flow = self._engine.flow
        return {"rules": report.table(flow), "limits": report.limits(flow), "chain": await self._chain()}

    async def _revisions(self, reader: Reader) -> dict[str, Any]:
        """With one of them, and how it differs from the one before."""
        found = await self._audit.revisions(self._keys)
        numbers = [str(each["revision"]) for each in found]
        if (wanted := reader.request.query.get("revision", "")) not in numbers:
            return {"revisions": revisions.periods(found)[::-1]}
        at = len(numbers) - 1 - numbers[::-1].index(wanted)
        changes = await asyncio.to_thread(revisions.differences, found[at - 1], found[at]) if at else None
        return revisions.periods(found)[at] | {"texts": found[at]["texts"], "changes": changes}

    async def _evidence(self, reader: Reader) -> web.Response:
        try:
            with speaking(Locale()):  # A pack is in English, wherever it is made.
                pack = await Evidence(self._audit, self._keys, self._engine.documents).pack(
                    reader.request.match_info["id"]
                )
        except NoEvidence as error:
            raise web.HTTPConflict(text=str(error)) from None
        return web.Response(body=pack, content_type="application/zip")

    async def _chain(self) -> dict[str, Any]:
        sealed, digest = await self._audit.head(self._keys)
        oldest = await self._audit.oldest_unarchived()
        state = {"sealed": sealed, "head": digest, "archived": None, "behind_since": oldest and timestamp(oldest)}
        try:
            if head := await self._audit.archive_head():
                lines = await self._archive.lines(start := max(head.seq - _CHECKED, 0), head.seq)
                first = values.loads(lines[0]) if lines else {}
                verifier = Verifier(self._keys, [head.hash], after=(start, first.get("prev", "")))
                for line in lines:
                    verifier.add(line)
                verifier.finish()
                state |= {"archived": head.seq, "checked": len(lines)}
        except (ArchiveError, Broken, ValueError) as error:
            state |= {"problem": str(error)}
        return state


def _search_in(request: web.Request) -> Search:
    asked = {name: request.query.get(name, "").strip() for name in ("person", "tool", "status", "text")}
    try:
        since, until = (export.bound(request.query.get(name), end=name == "until") for name in ("since", "until"))
    except ValueError as error:
        raise web.HTTPBadRequest(text=str(error)) from None
    if len((search := Search(**asked, since=since, until=until)).terms()) > 20:
        raise web.HTTPBadRequest(text="Search for up to 20 words at a time.")
    return search
