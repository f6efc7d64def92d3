"""A flow with one tool, evaluated through `flows.policy` alone: no process, no store and no machine."""

import asyncio
from decimal import Decimal

import pytest

from flows.agent.typed import Typed
from flows.core.model.people import Person
from flows.core.model.run import Frame, Run
from flows.loading.load import load_flow
from flows.policy.evaluation import LookUps, evaluate
from flows.policy.functions import ToolCall
from flows.policy.reviewers import ReviewerResolver
from flows.policy.totals import unkeyed

TOOLS = """
from decimal import Decimal
def refund(amount: Decimal, payee: str = "Globex", later: str | None = None): ...
def facts(amount, payee):
    if payee == "Unknown":
        raise LookupError("There is no such payee")
    return {"left": Decimal("1000.00")}
def owner(args): return {"Globex": "Owner@x.io", "Nobody": [], "Broken": 5}[args["payee"]]
"""
ALEX = Person(id="id-alex", name="Alex", email="alex@x.io", aliases=("alex@x.io",))


class Directory:
    async def absences(self, tenant, addresses):
        return []

    async def manager_of(self, tenant, person, hurried=False):
        return ["id-boss"] if person == ALEX else []


@pytest.fixture
def evaluated(tmp_path):
    """`before` is what earlier calls have added to each total."""

    def run(approval, amount, settings="", requester=ALEX, before=0, top="", **args):
        (tmp_path / "tools.py").write_text(TOOLS)
        tool = f"{{python: tools.py, facts: 'tools.py:facts', {settings} approval: {approval}}}".replace("\n", " ")
        groups = "{leads: [a@x.io, b@x.io], owner: {python: tools.py}, boss: {entra: manager}}"
        (tmp_path / "flow.yaml").write_text(
            f"{top}name: a\ninstructions: b\nreviewers: {groups}\ntools: {{refund: {tool}}}"
        )
        flow, args = load_flow(tmp_path), {"amount": amount, "payee": "Globex"} | args
        fields = {"format": 3, "id": "r", "salt": "s", "flow": "f", "tenant": "t", "started_at": 0, "retain_for": 1}
        call = ToolCall(
            Run(**fields, requester=requester, frames=[Frame(task="")]), flow.resolve("refund", args), args, None
        )

        async def count(entries):
            return {name: before + Decimal(entry.amount) for name, entry in entries.items()}

        look_ups = LookUps(ReviewerResolver(flow, call.run, Typed(), Directory()), unkeyed, count)
        return asyncio.run(evaluate(flow, call, look_ups)).evaluation

    return run
