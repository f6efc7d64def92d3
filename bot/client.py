"""A client for the approval API. It needs only the standard library and msgspec."""

import http.client
import math
import os
import time
import uuid
from collections.abc import Callable, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, TypeVar
from urllib.parse import quote, urlsplit

import msgspec

__all__ = ["AlreadyClaimed", "ApiError", "Approvals", "NotApproved", "Request"]
T = TypeVar("T")
_WAIT = 30


@dataclass(frozen=True)
class Request:
    id: str
    status: str
    action: str
    args: dict[str, Any]  # Fractions are Decimals.
    decisions: list[dict[str, str]]
    reason: str
    facts: dict[str, Any] = field(default_factory=dict)  # As they were approved. Only a claim has them.
    asked_again: bool = False


class ApiError(Exception):
    """The bot refused, or cannot be reached. `status` is 0 for the latter."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(detail)
        self.status = status


class NotApproved(Exception):
    """The action must not run: it was rejected, denied or cancelled, or nobody decided in time."""

    def __init__(self, request: Request) -> None:
        by = f" by {request.decisions[-1]['by']}" if request.status == "rejected" else ""
        reason = f": {request.reason}" if request.reason else "."
        super().__init__(f"The request for {request.action} is {request.status}{by}{reason}")
        self.request = request


class AlreadyClaimed(NotApproved):
    """It was approved, and another claim won. The action must not run here."""


class Approvals:
    def __init__(self, url: str | None = None, key: str | None = None, patience: float = 60) -> None:
        """The defaults are APPROVAL_BOT_URL and APPROVAL_BOT_KEY. It rides out `patience` seconds of outage."""
        self._url = urlsplit(url or os.environ.get("APPROVAL_BOT_URL") or "http://127.0.0.1:3978")
        self._key, self._patience = key or os.environ.get("APPROVAL_BOT_KEY", ""), patience
        self._reached = False
        if self._url.scheme not in ("http", "https") or not self._url.hostname:
            raise ApiError(0, "APPROVAL_BOT_URL must start with https:// or http://.")
        if not self._key:
            raise ApiError(401, "APPROVAL_BOT_KEY is not set. Set it to the key of a caller in the flow.")

    def run(
        self,
        action: str,
        args: Mapping[str, Any],
        function: Callable[..., T],
        *,
        idempotency_key: str | None = None,
        requester: str | None = None,
        context: str | None = None,
        timeout: float | None = None,
    ) -> T:
        """Ask, wait, claim, call `function(**approved_args)` and report how it ended. Raises NotApproved."""
        request = self.ask(action, args, idempotency_key=idempotency_key, requester=requester, context=context)
        until = time.monotonic() + (math.inf if timeout is None else timeout)
        return self.perform(self.wait(request.id, timeout).id, function, until - time.monotonic())

    def perform(self, request_id: str, function: Callable[..., T], timeout: float | None = None) -> T:
        """Claim, call `function(**approved_args)` and report. Of any number of these, one calls it."""
        claimed = self.claim(request_id, timeout)
        try:
            result = function(**claimed.args)
        except Exception as error:
            with suppress(ApiError):
                self.report(claimed.id, ok=False, summary=f"{type(error).__name__}: {error}"[:2000])
            raise
        with suppress(ApiError):  # It has run, so the caller must get the result. The bot will show it as unknown.
            self.report(claimed.id, ok=True)
        return result

    def ask(
        self,
        action: str,
        args: Mapping[str, Any],
        *,
        idempotency_key: str | None = None,
        requester: str | None = None,
        context: str | None = None,
    ) -> Request:
        """The same `idempotency_key` gives the same request, and no second card."""
        body = {"action": action, "args": dict(args), "requester": requester, "context": context}
        return self._send("POST", "", body, {"Idempotency-Key": idempotency_key or str(uuid.uuid4())})

    def get(self, request_id: str, wait: float = 0) -> Request:
        return self._send("GET", f"/{quote(request_id, safe='')}?wait={wait:.1f}")

    def wait(self, request_id: str, timeout: float | None = None) -> Request:
        """Returns once it is no longer pending. After `timeout` it is cancelled."""
        until = time.monotonic() + (math.inf if timeout is None else timeout)
        while (request := self.get(request_id, min(_WAIT, max(until - time.monotonic(), 0)))).status == "pending":
            if time.monotonic() >= until:
                return self.cancel(request_id)
        return request

    def claim(self, request_id: str, timeout: float | None = None) -> Request:
        """Raises NotApproved unless this is the one claim of an approved request.

        If something has changed since the approval, people are asked again, and this waits for them as `wait` does.
        """
        until = time.monotonic() + (math.inf if timeout is None else timeout)
        request, won = self._try(request_id, "claim")
        while not won and request.asked_again and request.status in ("pending", "approved"):
            self.wait(request_id, until - time.monotonic())
            request, won = self._try(request_id, "claim")
        if not won:
            raise (AlreadyClaimed if request.status in ("claimed", "done", "failed", "unknown") else NotApproved)(
                request
            )
        return request

    def report(self, request_id: str, ok: bool, summary: str | None = None) -> Request:
        return self._send("POST", f"/{quote(request_id, safe='')}/result", {"ok": ok, "summary": summary})

    def cancel(self, request_id: str) -> Request:
        """Returns the request as it now is, which is not cancelled if it was too late for that."""
        return self._try(request_id, "cancel")[0]

    def _try(self, request_id: str, verb: str) -> tuple[Request, bool]:
        try:
            return self._send("POST", f"/{quote(request_id, safe='')}/{verb}"), True
        except ApiError as error:
            if error.status != 409:
                raise
        return self.get(request_id), False

    def _send(self, method: str, path: str, body: object = None, headers: Mapping[str, str] | None = None) -> Request:
        """Every route is safe to resend. A bot that has never answered is more likely a wrong URL than an outage."""
        until = time.monotonic() + (self._patience if self._reached else min(self._patience, 3))
        while True:
            try:
                return self._once(method, path, body, headers or {})
            except ApiError as error:
                if error.status not in (0, 502, 503, 504) or time.monotonic() >= until:
                    raise
            time.sleep(0.5)

    def _once(self, method: str, path: str, body: object, headers: Mapping[str, str]) -> Request:
        url = self._url
        kind = http.client.HTTPSConnection if url.scheme == "https" else http.client.HTTPConnection
        headers = {"Authorization": f"Bearer {self._key}", "Content-Type": "application/json", **headers}
        data = None if body is None else msgspec.json.Encoder(decimal_format="number").encode(body)
        try:
            with closing(kind(url.hostname or "", url.port, timeout=_WAIT + 40)) as connection:
                connection.request(method, f"{url.path.rstrip('/')}/v1/requests{path}", data, headers)
                response = connection.getresponse()
                raw = response.read()
        except (OSError, http.client.HTTPException) as error:
            raise ApiError(
                0, f"The bot at {url.hostname} cannot be reached ({error}). Check APPROVAL_BOT_URL."
            ) from None
        self._reached = True
        try:
            answer = msgspec.json.Decoder(float_hook=Decimal).decode(raw)
            if response.status == 401:
                raise ApiError(401, "The bot has no caller with this key. Check APPROVAL_BOT_KEY.")
            if response.status >= 300:
                raise ApiError(response.status, answer["detail"])
            return Request(**{name: answer[name] for name in Request.__dataclass_fields__ if name in answer})
        except (ValueError, LookupError, TypeError):
            remedy = "Check APPROVAL_BOT_URL, and that the flow has callers."
            raise ApiError(
                response.status, f"The answer was {response.status}, and not the approval API's. {remedy}"
            ) from None
