"""What `test` does: it asks the policy about each case, and says where the answer is not what was expected."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bot.cli.common import Failure
from bot.cli.explain import CallToExplain, told, verdict_for
from bot.settings import Settings
from flows.config.cases import Case
from flows.loading.flow import Flow
from flows.policy import report
from flows.text import listed


@dataclass(frozen=True)
class Result:
    line: int
    name: str
    problems: list[str]
    why: list[str]


async def run_cases(
    flow: Flow, settings: Settings, cases: Sequence[tuple[int, Case]]
) -> tuple[list[Result], list[str]]:
    """Also gives the rules that no case reached."""
    results, unreached = [], dict.fromkeys(report.rule_names(flow))
    try:
        for line, case in cases:
            question = CallToExplain(
                case.call, case.args, case.requester or "", case.facts, case.totals, case.sources, case.reviewers
            )
            try:
                verdict = await verdict_for(flow, settings, question, with_store=False)
            except Failure as failure:
                results.append(Result(line, case.name, [str(failure)], []))
            else:
                results.append(Result(line, case.name, [*_problems(flow, case, verdict)], [*told(verdict)]))
                unreached.pop((verdict["action"], verdict["rule"]), None)
    finally:
        await flow.close()
    return results, [f"{action}: {rule}" for action, rule in unreached]


def _people(flow: Flow, case: Case, name: str) -> Sequence[str]:
    """A group that is looked up, and that the case does not give, stays a name and so matches nobody."""
    return case.reviewers.get(name) or flow.people([name]) or [f"{name} (it is looked up: write its people)"]


def _problems(flow: Flow, case: Case, verdict: dict[str, Any]) -> Iterator[str]:
    expect = case.expect
    stages, wanted = verdict["stages"], expect.model_dump(exclude_none=True)
    found = {
        "do": verdict["do"],
        "rule": verdict["rule"] if expect.rule == verdict["rule"] else verdict["rule_name"] or verdict["rule"],
        "reason": expect.reason if expect.reason and expect.reason in verdict["reason"] else verdict["reason"],
        "stages": [sorted(stage["can_decide"]) for stage in stages],
        "quorums": [stage["quorum"] for stage in stages],
        "warnings": verdict["warnings"],
    }
    if expect.stages is not None:
        wanted["stages"] = [
            sorted({each for name in names for each in _people(flow, case, name)}) for names in expect.stages
        ]
    for key in (key for key in wanted if wanted[key] != found[key]):
        yield f"{key}: expected {_spelled(wanted[key])}, and got {_spelled(found[key])}"
    if verdict["is_in_doubt"] and not expect.reason:  # Or a broken look-up would pass for the rule that should deny.
        yield "It was denied only because it could not be checked. If that is what you expect, give its reason."


def _spelled(value: Any) -> str:
    if not isinstance(value, list):
        return str(value or "none")
    return (
        ", then ".join(f"[{listed(each, most=20)}]" if isinstance(each, list) else str(each) for each in value)
        or "none"
    )
