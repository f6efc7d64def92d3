"""What the commands that need a flow share."""

import asyncio
import secrets
import time
from typing import Literal

from flows.agent.base import Agent
from flows.core.events import Rejudged
from flows.core.people import Chat, Person
from flows.core.records import FORMAT
from flows.core.run import Call, Caller, Frame, Run
from flows.engine.changes import Changes
from flows.engine.judge import Fits, Judge
from flows.engine.outbox import Outbox
from flows.engine.queries import Queries
from flows.loading.flow import Flow
from flows.store.people import People
from flows.store.store import Store


class Engine:
    def __init__(self, flow: Flow, store: Store, agent: Agent, fits: Fits, open_requests: int) -> None:
        self.flow = flow  # `dev` replaces it when the file changes.
        self.store, self.agent, self.open_requests = store, agent, open_requests
        self.queries, self.outbox, self.people = Queries(store), Outbox(store), People(store)
        self.changes, self.judge = Changes(store), Judge(agent, fits)

    async def rejudge(self, flow: Flow, run: Run, to_run: Call | None = None, also: Call | None = None) -> Rejudged:
        """What the flow says now about these calls and, if it has changed, about all open ones."""
        changed = run.flow != flow.digest
        unfinished = [call for call in run.open_calls() if call.state != "entered"]
        chosen = [call for call in unfinished if changed or call is to_run or call is also]
        found = await asyncio.gather(*(self.judge.again(flow, run, call, call is to_run) for call in chosen))
        return Rejudged(
            flow.digest, flow.spec.retain_for, {call.number: each for call, each in zip(chosen, found, strict=True)}
        )


def new_run(
    flow: Flow,
    run_id: str,
    tenant: str,
    by: Person,
    text: str,
    origin: Chat | Caller | None,
    performed_by: Literal["bot", "caller"] = "bot",
) -> Run:
    return Run(
        format=FORMAT,
        id=run_id,
        salt=secrets.token_hex(12),
        flow=flow.digest,
        tenant=tenant,
        chat=origin if isinstance(origin, Chat) else None,
        caller=origin if isinstance(origin, Caller) else None,
        performed_by=performed_by,
        requester=by,
        started_at=time.time(),
        retain_for=flow.spec.retain_for,
        frames=[Frame(task=text)],
    )
