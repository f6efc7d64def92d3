"""A flow and one run in memory: the real evaluate and the real machines, with no process and no Redis."""

import asyncio
import textwrap

import pytest

from cards.request import fits, request_card
from flows.agent.typed import Typed
from flows.audit import entries
from flows.core.model.destinations import Private
from flows.core.model.people import Chat, Person
from flows.core.model.run import Outcome, Run, Start, next_step
from flows.core.signals import events
from flows.core.signals.jobs import SyncCards
from flows.core.transitions import machine
from flows.engine.documents import Documents
from flows.engine.engine import new_run
from flows.engine.evaluating.directory import CachedDirectory
from flows.engine.evaluating.evaluator import Evaluator
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.engine.notifications import jobs_of
from flows.loading.load import load_flow
from flows.store.runs.recent import RecentRuns
from tests.support.messages import Message

TOOLS = """
from decimal import Decimal

def refund(amount: Decimal, note: str = "", card: str = ""): ...
def facts(amount): return {"left": Decimal("1000.00")}
"""


def person(name):
    return Person(id=f"id-{name}", name=name.title(), email=f"{name}@x.io", aliases=(f"{name}@x.io",))


class Story:
    def __init__(self, folder, approval, settings):
        (folder / "tools.py").write_text(TOOLS)
        tool = f"{{python: tools.py, {settings} approval: {textwrap.dedent(approval)}}}".replace("\n", " ")
        (folder / "flow.yaml").write_text(f"name: a\ninstructions: b\ntools: {{refund: {tool}}}")
        self.flow, self.evaluator, self.now = (
            load_flow(folder),
            Evaluator(Typed(), fits, CachedDirectory(), Documents()),
            1000,
        )
        self.run = new_run(self.flow, "0" * 16, "t", person("alex"), "Please refund", Chat(tenant="t", id="c"))
        self.said, self.audit, self.recent, self.text = [], [], RecentRuns(), ""

    def evaluated(self, amount, **args):
        args = {"amount": amount, **args}

        async def evaluate():
            prepared = await self.evaluator.prepare(self.flow, self.run, self.flow.resolve("refund", args), args)
            return await self.evaluator.first(prepared, 1, TotalsReader(None))

        return asyncio.run(evaluate())

    def apply(self, event):
        """Returns why it was refused, if it was."""
        change = machine.apply(self.run, event, self.now)
        self.said += [job.text for job in jobs_of(change) if hasattr(job, "text")]
        self.audit += entries.of(change)
        self.redrawn = {str(job.to) for job in change.outbox if isinstance(job, SyncCards)}
        self.text = self.recent.as_text(self.run, self.text)
        assert Run.model_validate_json(self.text) == self.run
        self.run = self.recent.get(self.text)
        return change.refused and change.refused.why

    def propose(self, *amounts, secrets=(), **args):
        proposals = [events.Proposal("refund", "", "", self.evaluated(amount, **args), secrets) for amount in amounts]
        self.apply(events.Proposed(proposals, room=10))
        return self

    def click(self, name, verdict="approve", number=1, edit=None, digest=None):
        call = self.run.call(number)
        click = events.Click(
            self.run.id, number, digest or self.run.digest(call), verdict, revision=call.request.revision
        )
        return self.apply(events.Clicked(click, person(name), self.run.chat, edit and self.evaluated(edit)))

    def wait(self, seconds):
        self.now += seconds
        self.apply(events.TimePassed())

    def start(self, number):
        return self.apply(events.Started(number, events.Reevaluated(self.flow.digest, 60, {})))

    def perform_all(self):
        """Returns the amounts that ran."""
        ran = []
        while isinstance(step := next_step(self.run), Start):
            self.start(step.number)
            ran.append(self.run.call(step.number).evaluation.action.args["amount"])
            self.apply(events.Finished(step.number, Outcome(status="ran", detail="1")))
        return ran

    @property
    def outcomes(self):
        return [call.outcome and call.outcome.status for call in self.run.calls]

    def card(self, name, number=1):
        card = request_card(self.run, self.run.call(number), Private(f"{name}@x.io"), {})
        return Message("", "", {"attachments": [{"content": card}]})


@pytest.fixture
def story(tmp_path):
    return lambda approval, settings="": Story(tmp_path, approval, settings)
