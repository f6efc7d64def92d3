"""What `check --call` says about one call. It runs the call's facts and reviewer functions, and never its tool."""

import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

from bot.cli.common import Failure
from bot.dev.local_redis import local_folder, redis_program
from bot.settings import Settings
from bot.store import open_store
from flows import values
from flows.actions.base import BadCall, Performer, Unavailable
from flows.agent.typed import Typed
from flows.core.model import request as requests
from flows.core.model.evaluation import Stage
from flows.core.model.files import File, Source, Trace
from flows.core.model.people import Person
from flows.core.model.run import Run
from flows.engine.commands.operators import Operators
from flows.engine.documents import Documents
from flows.engine.engine import new_run
from flows.engine.evaluating.directory import CachedDirectory
from flows.engine.evaluating.totals_reader import TotalsReader
from flows.loading.flow import Flow, Tool
from flows.messages import reasons
from flows.messages.files import PROBLEMS, refused
from flows.messages.shown import Values
from flows.messages.times import planned
from flows.policy.evaluation import LookUps, PolicyResult, evaluate
from flows.policy.functions import ToolCall
from flows.policy.reviewers import ReviewerResolver
from flows.policy.totals import TotalEntries
from flows.text import listed, nearest, sentence


@dataclass(frozen=True)
class CallToExplain:
    name: str
    args: values.Args
    requester: str
    facts: values.Args | None  # These three take the place of the real ones.
    totals: values.Args | None
    sources: values.Args | None
    reviewers: Mapping[str, Sequence[str]] = field(default_factory=dict)  # In place of a group's look-up.


async def explain(main: Flow, settings: Settings, question: CallToExplain) -> dict[str, Any]:
    try:
        return await verdict_for(main, settings, question, with_store=True)
    finally:
        await main.close()


async def verdict_for(main: Flow, settings: Settings, question: CallToExplain, with_store: bool) -> dict[str, Any]:
    *path, name = question.name.split(".")
    if not (flow := main.at(tuple(path))):
        raise Failure(f'There is no hand-off "{".".join(path)}".')
    email = question.requester.strip().lower()
    requester = Person(id=email or "someone", name=email or "Someone", email=email, aliases=(email,) if email else ())
    try:
        tool, args = _resolved(flow, name, question.args)
        _check_given(flow, tool, question)
        run, documents = new_run(main, "", "", requester, "", None), Documents("memory:///")
        run.files = await _local_files(documents, flow, tool, args)
        args = await tool.validate(args, run)
        wanted = {total.name for total in tool.policy.totals} - (question.totals or {}).keys()
        async with (
            _totals_reader(main, settings, bool(wanted), with_store) as (reader, source),
            _directory(main, settings) as directory,
        ):

            async def count(total_entries: TotalEntries) -> values.Args:
                return await reader.count(1, {}, total_entries) | (question.totals or {})

            traces = {name: Trace(sources=sources) for name, sources in (question.sources or {}).items()}
            reviewers = ReviewerResolver(flow, run, Typed(), directory, given=question.reviewers)
            look_ups = LookUps(reviewers, reader.key, count, question.facts, traces)
            result = await evaluate(flow, ToolCall(run, tool, args, documents), look_ups)
    except (BadCall, Unavailable) as error:
        raise Failure(f"{name} would be refused before any rule. {sentence(str(error))}") from None
    action = ".".join([*path, tool.performer.subject])
    return _verdict(result, run) | {"action": action, "totals_from": source if result.evaluation.totals else ""}


def _resolved(flow: Flow, name: str, args: values.Args) -> tuple[Tool, values.Args]:
    for entry in reversed(flow.entries):
        if isinstance(entry.action, Performer) and name in entry.policies:
            return Tool(entry.action, entry.policies[name]), entry.action.sample_args(args)
    return flow.resolve(name, args), args


async def _local_files(documents: Documents, flow: Flow, tool: Tool, args: values.Args) -> tuple[File, ...]:
    """Here a file's name is its path, from the current folder or from the flow's samples."""
    files = []
    for name in values.leaves([args.get(each) or [] for each in tool.performer.file_args]):
        from flows.files.answers import Unreadable

        if not (path := next((p for p in (Path(str(name)), flow.samples / str(name)) if p.is_file()), None)):
            raise Failure(f"There is no file {name}. Give its path, or put it in {flow.samples}.")
        try:
            files.append((await documents.keep("", name, path.read_bytes()))[0])
        except Unreadable as error:
            raise Failure(refused(name, PROBLEMS[error.problem])) from None
    return tuple(files)


def _check_given(flow: Flow, tool: Tool, question: CallToExplain) -> None:
    looked_up = [name for name, group in flow.groups.items() if group.is_looked_up and not group.table]
    for name in question.reviewers.keys() - {*looked_up}:
        raise Failure(f'reviewers: "{name}" is not a group that is looked up. {nearest(name, looked_up)}')
    known = [total.name for total in tool.policy.totals]
    if question.facts is not None and not tool.policy.facts:
        raise Failure(f"{question.name} has no facts, so --facts would have no effect.")
    for name, sources in (question.sources or {}).items():
        if name not in tool.policy.trace:
            raise Failure(f'--sources: {question.name} does not trace "{name}". {nearest(name, tool.policy.trace)}')
        if not isinstance(sources, list) or any(each not in get_args(Source) for each in sources):
            raise Failure(f"--sources: {name} must be a list, of {listed(get_args(Source), 'or')}.")
    for name, total in (question.totals or {}).items():
        if name not in known:
            raise Failure(f'--totals: {question.name} has no total "{name}". {nearest(name, known)}')
        if isinstance(total, bool | str | list | dict | None):
            raise Failure(f"--totals: {name} must be a number.")


@asynccontextmanager
async def _totals_reader(
    flow: Flow, settings: Settings, wanted: bool, with_store: bool
) -> AsyncIterator[tuple[TotalsReader, str]]:
    if wanted and with_store and (settings.redis_url or (redis_program() and local_folder(flow.name).is_dir())):
        async with open_store(settings, flow.name, patience=3) as opened:
            yield Operators(opened.store).reader(), "this call and those in the store"
    else:
        yield TotalsReader(None), "this call alone, because there is no store" if wanted else "as given"


@asynccontextmanager
async def _directory(flow: Flow, settings: Settings) -> AsyncIterator[CachedDirectory]:
    """The real one if the bot has its credentials, and else what `dev` would use."""
    if not flow.uses_entra:
        yield CachedDirectory()
        return
    from bot.app import new_session
    from bot.directory.choice import source_for

    async with new_session() as session:
        yield CachedDirectory(source_for(settings, session, lambda: flow, not any(settings.missing_credentials())))


def _verdict(result: PolicyResult, run: Run) -> dict[str, Any]:
    evaluated, rule, requester = result.evaluation, result.evaluation.rule, run.requester

    def can_decide(stage: Stage, address: str) -> bool:
        return not any(each.has(address) for each in (*evaluated.concerns, *(() if stage.allow_self else [requester])))

    applying = {stage.position for stage in rule.stages}
    of_the_rule = result.tried[-1][0].stages if applying else ()
    as_asked = evaluated.as_a_review() if rule.do == "review" else evaluated
    if reason := requests.shortfall(requests.Request(versions=(as_asked,)), requester):
        rule = rule.but(do="deny", reason=reasons.worded(reason), stages=())
    return {
        "call": evaluated.action.called,
        "args": evaluated.action.shown_args,
        "facts": evaluated.facts,
        "totals": evaluated.totals,
        "sources": evaluated.sources,
        "tried": [{"rule": it.name, "when": it.spec.when or "", "matched": met} for it, met in result.tried],
        "rule": rule.path,
        "rule_name": rule.name,
        "do": rule.do,
        "reason": rule.reason,
        "is_in_doubt": bool(rule.because and rule.because.code in ("look_up_failed", "undecidable")),
        "concerns": [person.email or person.id for person in evaluated.concerns],
        "warnings": [Values(run, evaluated).filled(each.text) for each in evaluated.warnings],
        "stages": [
            {
                "to": "auto: the model chooses" if stage.label == evaluated.chosen else stage.label,
                "quorum": stage.quorum,
                "people": [seat.address for seat in stage.seats],
                "can_decide": [seat.address for seat in stage.seats if can_decide(stage, seat.address)],
                "rows": [*stage.rows],
                "instead_of": stage.instead_of,
                "when": condition.source if (condition := of_the_rule[stage.position].condition) else "",
                "earlier_approval_counts": stage.counts_earlier,
            }
            for stage in rule.stages
        ],
        "times": [*planned(evaluated.timing, time.time())],
        "stages_not_asked": [
            {"to": " or ".join(stage.to), "when": stage.condition.source}
            for position, stage in enumerate(of_the_rule)
            if stage.condition and position not in applying
        ],
    }


def told(verdict: dict[str, Any]) -> Iterator[str]:
    yield f"{verdict['call']} {values.dumps(verdict['args'])}"
    if verdict["facts"]:
        yield f"Looked up: {values.dumps(verdict['facts'])}"
    if verdict["totals"]:
        yield f"Totals: {values.dumps(verdict['totals'])} ({verdict['totals_from']})"
    if verdict["sources"]:
        yield f"Sources: {values.dumps(verdict['sources'])}"
    for step in verdict["tried"]:
        because = f"{step['when']} is {str(step['matched']).lower()}" if step["when"] else "it has no condition"
        yield f"  {step['rule']} {'matches' if step['matched'] else 'does not match'}: {because}"
    named = f', by "{verdict["rule_name"]}"' if verdict["rule_name"] else ""
    yield f"Result: {verdict['do']}{named}" + (f". {sentence(verdict['reason'])}" if verdict["reason"] else "")
    yield from (f"  {each}" for each in verdict["times"])
    for number, stage in enumerate(verdict["stages"], start=1):
        because = f", because {stage['when']}" if stage["when"] else ""
        counts = ". An earlier approval counts." if stage["earlier_approval_counts"] else ""
        yield f"  Stage {number}: {stage['quorum']} of {stage['to']} ({', '.join(stage['people'])}){because}{counts}"
        yield from (f"    By the row {row}" for row in stage["rows"])
        if stage["instead_of"]:
            yield f"    In place of {stage['instead_of']}, where too few people are left"
        if excluded := [each for each in stage["people"] if each not in stage["can_decide"]]:
            yield f"    Cannot decide this one: {', '.join(excluded)}"
    for stage in verdict["stages_not_asked"]:
        yield f"  Not asked: {stage['to']}, because {stage['when']} is false"
