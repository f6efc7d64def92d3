"""The parts that every way in to the engine shares."""

import asyncio
from collections.abc import Sequence

from flows.agent.base import Agent
from flows.core import calls
from flows.core.change import Change
from flows.core.events import Event
from flows.core.judgement import Judgement
from flows.core.run import Call, Run
from flows.judge import Fits, Judge
from flows.spec.flow import Flow
from flows.store.base import Store
from flows.store.people import People
from flows.store.runs import Runs


class Engine:
    def __init__(self, flow: Flow, store: Store, agent: Agent, fits: Fits, open_requests: int) -> None:
        self.flow = flow  # `dev` replaces it when the file changes.
        self.store, self.agent, self.open_requests = store, agent, open_requests
        self.runs, self.people = Runs(store), People(store)
        self.judge = Judge(agent, fits)

    async def rejudgement(
        self, flow: Flow, run: Run, to_run: Call | None = None, also: Call | None = None
    ) -> Event[None]:
        """An event that applies what the flow says now: to these calls and, if it has changed, to all open ones."""
        changed = run.flow != flow.digest
        unfinished = [call for call in run.open_calls() if call.state != "entered"]
        chosen = [call for call in unfinished if changed or call is to_run or call is also]
        found: Sequence[Sequence[Judgement] | calls.Invalid] = await asyncio.gather(
            *(self.judge.again(flow, run, call, call is to_run) for call in chosen)
        )

        def rejudge(change: Change) -> None:
            change.run.flow, change.run.retain_for = flow.digest, flow.spec.retain_for
            for call, versions in zip(chosen, found, strict=True):
                calls.rejudge(change, call.number, versions)

        return rejudge
