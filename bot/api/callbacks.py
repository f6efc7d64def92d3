"""Tells a caller about a new status: at the flow's URL only, signed as Standard Webhooks, at least once."""

import time
from collections import defaultdict
from datetime import UTC, datetime

import aiohttp
from standardwebhooks import Webhook

from bot.api.bodies import timestamp
from flows import values
from flows.core.signals.jobs import SendCallback
from flows.engine.engine import Engine
from flows.engine.worker.retry import Attempt, Later
from flows.loading.flow import ApiCaller

_AT_ONCE = 32  # For each caller, so that a receiver which hangs holds up only its own.


class Callbacks:
    def __init__(self, engine: Engine, session: aiohttp.ClientSession) -> None:
        self.engine, self.session = engine, session
        self._under_way: dict[str, list[float]] = defaultdict(list)  # By caller, when each began.

    async def send(self, job: SendCallback, attempt: Attempt) -> None:
        caller, now = self.engine.flow.callers.get(job.caller), time.monotonic()
        if not caller or not caller.callback_url:
            return
        if len(under_way := self._under_way[job.caller]) >= _AT_ONCE:
            raise Later(f"the callback of {job.caller} is busy", now - under_way[0], failed=False)
        under_way.append(now)
        try:
            await self._post(job, caller)
        finally:
            under_way.remove(now)

    async def _post(self, job: SendCallback, caller: ApiCaller) -> None:
        data = {"id": job.run, "status": job.status}
        body = values.dumps({"type": f"request.{job.status}", "timestamp": timestamp(job.at), "data": data})
        message_id, now = f"msg_{values.digest(job.run, job.status, job.at)}", datetime.now(UTC)
        headers = {
            "Content-Type": "application/json",
            "webhook-id": message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(caller.callback_secret).sign(message_id, now, body),
        }
        try:
            async with self.session.post(
                caller.callback_url, data=body, headers=headers, allow_redirects=False
            ) as response:
                if response.status >= 300:
                    raise Later(f"the callback of {job.caller} answered {response.status}")
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Later(f"the callback of {job.caller} cannot be reached ({type(error).__name__})") from None
