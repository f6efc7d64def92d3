"""Turns what an agent or a caller wrote into evaluated calls, which are ready to be committed."""

import asyncio
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from flows import limits, values
from flows.actions.base import BadCall, Unavailable
from flows.actions.schemas import declared_properties
from flows.agent.base import RawCall
from flows.core.model import masking
from flows.core.model.evaluation import Evaluation
from flows.core.model.run import Run
from flows.core.signals.events import Invalid, Proposal, Proposed
from flows.engine.commits import preview
from flows.engine.engine import Engine
from flows.engine.evaluating.evaluator import Prepared
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.loading.flow import Flow
from flows.store.redis.commit import Read
from flows.store.runs.runs import OpenRequests, Runs


@dataclass(frozen=True)
class Unevaluated:
    name: str
    model_id: str
    raw: str
    call: Prepared | Invalid
    secrets: Sequence[str]


async def prepare(engine: Engine, flow: Flow, run: Run, call: RawCall, earlier_secrets: Sequence[str]) -> Unevaluated:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", call.name)[:64] or "unnamed"  # It goes back in the transcript.
    raw, secrets = "{}", []
    try:
        args = _parsed(call.arguments)
        raw, tool = values.dumps(args), flow.resolve(call.name, args)
        args, sensitive = tool.performer.prepare(args, [*earlier_secrets, *run.secrets]), tool.policy.sensitive
        if sensitive:  # An argument that the tool does not have may be a misspelt sensitive one.
            known = declared_properties(await tool.performer.schema())
            secrets = masking.secrets_in(args, [*sensitive, *(args.keys() - known if known else ())])
        prepared = await engine.evaluator.prepare(flow, run, tool, args)
    except (BadCall, Unavailable) as error:
        anywhere = {argument for _, _, policy in flow.policies() for argument in policy.sensitive}
        secrets += masking.secrets_in_broken(call.arguments[: limits.ARGUMENT_CHARS], anywhere)
        return Unevaluated(name, call.id, raw, Invalid(str(error), unavailable=isinstance(error, Unavailable)), secrets)
    return Unevaluated(
        tool.performer.name, call.id, raw, prepared, secrets + masking.secrets_in(prepared.call.args, sensitive)
    )


async def evaluated(
    engine: Engine, run: Run, calls: Sequence[Unevaluated], turn: Proposed
) -> tuple[Proposed, list[Read]]:
    """A turn's calls count in their totals one after the other, leaving out those that end at once."""
    waiting: dict[str, str] | None = None
    left_out: set[int] = set()
    numbers = range(len(run.calls) + 1, len(run.calls) + len(calls) + 1)
    while True:
        reader = engine.totals_reader()
        proposals = await _in_order(engine, dict(zip(numbers, calls, strict=True)), reader, left_out)
        found = {
            n: each.evaluated
            for n, each in zip(numbers, proposals, strict=True)
            if isinstance(each.evaluated, Evaluation)
        }
        if waiting is None and any(each.may_wait for each in found.values()):
            waiting = await Runs(engine.store).owned(run.owner)
        event = replace(
            turn, proposals=proposals, room=engine.open_requests - len(waiting or ()), waiting=(waiting or {}).values()
        )
        counting = [
            n for n, each in found.items() if each.total_entries and each.rule.do != "deny" and n not in left_out
        ]
        after = preview(run, event) if len(counting) > 1 else run
        if not (ended := [n for n in counting[:-1] if n <= len(after.calls) and after.call(n).outcome]):
            # The same person may be opening requests in another chat.
            return event, [*reader.reads, *([] if waiting is None else [OpenRequests(run.owner, len(waiting))])]
        left_out.add(ended[0])


async def _in_order(
    engine: Engine, calls: dict[int, Unevaluated], reader: TotalsReader, left_out: set[int]
) -> list[Proposal]:
    async def one(number: int, each: Unevaluated) -> Proposal:
        verdict = (
            await engine.evaluator.first(each.call, number, reader) if isinstance(each.call, Prepared) else each.call
        )
        if number in left_out or (isinstance(verdict, Evaluation) and verdict.rule.do == "deny"):
            reader.leave_out(number)
        return Proposal(each.name, each.model_id, each.raw, verdict, each.secrets)

    if len(calls) == 1 or any(isinstance(e.call, Prepared) and e.call.call.tool.policy.totals for e in calls.values()):
        return [await one(number, each) for number, each in calls.items()]
    return await asyncio.gather(*(one(number, each) for number, each in calls.items()))


def _parsed(arguments: str) -> values.Args:
    try:
        args = values.parse(arguments)
    except ValueError as error:
        raise BadCall(f"The arguments are not usable JSON: {error}") from None
    if not isinstance(args, dict):
        raise BadCall("The arguments must be a JSON object")
    return args
