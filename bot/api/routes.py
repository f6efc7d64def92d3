"""The routes under /v1."""

import math
import re
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web
from aiohttp.typedefs import Handler
from pydantic import ValidationError

from bot.api import bodies
from bot.api.openapi import LONGEST_WAIT, document
from bot.auth.callers import LOOK_UP_SECONDS, STORE_SECONDS, CallerAuth, NotLetIn
from flows import values
from flows.actions.base import BadCall
from flows.config.errors import dotted
from flows.core.model.run import Run
from flows.core.transitions import callers
from flows.engine.commands.callers import Callers, CannotCheck, KeyReused, TooManyOpen
from flows.engine.engine import Engine
from flows.engine.queries.queries import Stored
from flows.store.errors import StoreDown, WrongStore
from flows.text import nearest

B = TypeVar("B", bound=bodies.Body)


class Refusal(Exception):
    def __init__(
        self, status: int, detail: str, fields: Sequence[str] = (), headers: Mapping[str, str] | None = None
    ) -> None:
        problem = bodies.Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, fields=list(fields))
        self.response = web.Response(
            status=status, text=problem.model_dump_json(), content_type="application/problem+json", headers=headers
        )


class Api:
    def __init__(self, engine: Engine, auth: CallerAuth) -> None:
        self.engine, self.callers, self._auth = engine, Callers(engine), auth

    def app(self) -> web.Application:
        app = web.Application(middlewares=[self._problems])
        app.router.add_get("/openapi.json", self._openapi)
        app.router.add_post("/requests", self._ask)
        app.router.add_get("/requests/{id}", self._get)
        app.router.add_post("/requests/{id}/claim", self._claim)
        app.router.add_post("/requests/{id}/result", self._result)
        app.router.add_post("/requests/{id}/cancel", self._cancel)
        return app

    @web.middleware
    async def _problems(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        if not self.engine.flow.callers:
            raise web.HTTPNotFound
        try:
            return await handler(request)
        except NotLetIn as error:
            return Refusal(error.status, str(error), headers=error.headers).response
        except Refusal as refusal:
            return refusal.response
        except web.HTTPClientError as error:
            allowed = {"Allow": error.headers["Allow"]} if "Allow" in error.headers else None
            return Refusal(error.status, error.text or error.reason, headers=allowed).response
        except CannotCheck as error:
            detail = f"{str(error) or 'The request cannot be checked just now.'} It is still approved: claim it again."
            return Refusal(503, detail, headers={"Retry-After": "2"}).response
        except (StoreDown, WrongStore):
            return Refusal(503, "The store did not confirm this. Send it again.", headers={"Retry-After": "2"}).response

    async def _own(self, request: web.Request) -> Stored:
        asker, request_id = await self._auth.asker(request), request.match_info["id"]
        async with self.engine.within(STORE_SECONDS):
            stored = await self.callers.find(asker, request_id, performed_by="caller")
        if not stored:
            raise Refusal(404, "You have no such request.")
        return stored

    async def _openapi(self, request: web.Request) -> web.Response:
        return web.json_response(document())

    async def _ask(self, request: web.Request) -> web.Response:
        asker, key = await self._auth.asker(request), request.headers.get("Idempotency-Key", "")
        if not re.fullmatch(r"[ -~]{1,255}", key):
            raise Refusal(400, "Send an Idempotency-Key header of up to 255 ASCII characters.", ["Idempotency-Key"])
        caller, ask = asker.caller, await _body(request, bodies.Ask)
        if asker.person and ask.requester:
            raise Refusal(422, "Whoever has signed in is the requester. Leave requester out.", ["requester"])
        allowed = [name for name, action in self.engine.flow.spec.external.items() if caller in action.callers]
        if ask.action not in allowed:
            raise Refusal(403, f"{caller} may not ask for that action. {nearest(ask.action, allowed)}", ["action"])
        async with self.engine.within(STORE_SECONDS):
            if wait := await self._auth.count(asker, values.digest(key)):
                raise _too_many(self._auth.too_fast, wait)
            tenant = await self._auth.tenant()
        try:
            async with self.engine.within(LOOK_UP_SECONDS):
                run = await self.callers.ask(
                    asker, key, tenant, ask.action, ask.args, ask.requester or "", ask.context or ""
                )
        except BadCall as error:
            raise Refusal(422, f"{error}.", [f"args.{field}" for field in error.fields]) from None
        except KeyReused:
            raise Refusal(409, "This Idempotency-Key came before with another body.", ["Idempotency-Key"]) from None
        except TooManyOpen:
            raise _too_many(self._auth.too_many_open, 60) from None
        return _shown(run, 201, {"Location": f"/v1/requests/{run.id}"})

    async def _get(self, request: web.Request) -> web.Response:
        stored, wait = await self._own(request), request.query.get("wait", "0")
        if not re.fullmatch(r"[0-9]{1,6}(\.[0-9]+)?", wait):
            raise Refusal(400, "wait must be a number of seconds.", ["wait"])
        seconds = min(float(wait), LONGEST_WAIT)
        stored = await self.engine.waiters.until(stored, lambda run: callers.status(run) != "pending", seconds)
        return _shown(stored.run)

    async def _claim(self, request: web.Request) -> web.Response:
        stored = await self._own(request)
        async with self.engine.within(LOOK_UP_SECONDS):
            return _if(await self.callers.claim(stored), stored.run, "Only an approved request can be claimed, once.")

    async def _result(self, request: web.Request) -> web.Response:
        stored, result = await self._own(request), await _body(request, bodies.Result)
        async with self.engine.within(STORE_SECONDS):
            taken = await self.callers.report(stored, result.ok, result.summary or "")
        return _if(taken, stored.run, "Only a claimed request takes a result, once.")

    async def _cancel(self, request: web.Request) -> web.Response:
        stored = await self._own(request)
        async with self.engine.within(STORE_SECONDS):
            return _if(
                await self.callers.cancel(stored), stored.run, "Only an open, unclaimed request can be cancelled."
            )


async def _body(request: web.Request, kind: type[B]) -> B:
    try:
        return kind.model_validate(values.parse((await request.read()).decode("utf-8-sig")))
    except ValidationError as error:
        problems = {dotted(each["loc"]) or "body": each["msg"].removeprefix("Value error, ") for each in error.errors()}
        raise Refusal(
            422, "; ".join(f"{field}: {cause}" for field, cause in problems.items()) + ".", list(problems)
        ) from None
    except ValueError as error:
        raise Refusal(400, f"The body is not usable JSON: {error}.") from None


def _too_many(detail: str, wait: float) -> Refusal:
    return Refusal(429, detail, headers={"Retry-After": str(math.ceil(wait))})


def _shown(run: Run, status: int = 200, headers: Mapping[str, str] | None = None) -> web.Response:
    return web.json_response(text=values.dumps(bodies.view(run).model_dump()), status=status, headers=headers)


def _if(done: bool, run: Run, rule: str) -> web.Response:
    if not done:
        raise Refusal(409, f"{rule} This one is {callers.status(run)}.")
    return _shown(run)
