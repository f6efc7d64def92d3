"""What `check` says about a flow: who approves what, and which rule one call meets."""

from collections.abc import Iterator
from typing import Any

from flows import values
from flows.actions.base import BadCall, Performer, Unavailable
from flows.agent.typed import Typed
from flows.config.schema import StageSpec
from flows.core import request as requests
from flows.core.people import Person
from flows.engine.engine import new_run
from flows.engine.judge import Evaluation
from flows.loading.flow import Flow, Policy, Rule
from flows.loading.rules import stages_of
from flows.messages import reasons
from flows.text import listed, sentence, span


class NotJudged(Exception):
    pass


def _policies(flow: Flow, prefix: str = "") -> Iterator[tuple[str, str, Policy, Flow]]:
    for name, kind, policy in flow.policies():
        yield prefix + name, kind, policy, flow
        if name in flow.handoffs:
            yield from _policies(flow.handoffs[name], f"{prefix}{name}.")


def table(main: Flow) -> list[dict[str, str]]:
    return [
        {
            "action": name,
            "kind": kind,
            "when": rule.spec.when or ("otherwise" if len(policy.rules) > 1 else "always"),
            "rule": rule.spec.do,
            "who": _who(flow, rule),
            "also": ", ".join(_terms(rule)),
        }
        for name, kind, policy, flow in _policies(main)
        for rule in policy.rules
    ]


def _who(flow: Flow, rule: Rule) -> str:
    def stage_text(stage: StageSpec) -> str:
        names = listed(stage.to, "or")
        in_channel = any(name in flow.groups and flow.groups[name].channel for name in stage.to)
        return (names if stage.quorum == 1 else f"{stage.quorum} of {names}") + (
            " (in a channel)" if in_channel else ""
        )

    return ", then ".join(map(stage_text, stages_of(rule.spec))) if rule.spec.do == "ask" else ""


def _terms(rule: Rule) -> Iterator[str]:
    spec = rule.spec
    if spec.do == "ask":
        yield from (flag for flag in ("remember", "allow_self") if getattr(spec, flag))
        if spec.editable:
            yield f"may edit {listed(spec.editable)}"
        if spec.escalate:
            yield f"escalates to {listed(spec.escalate.to)} after {span(spec.escalate.after)}"
        if spec.expires_after:
            yield f"expires after {span(spec.expires_after)}"


def warnings(main: Flow) -> list[str]:
    found = []
    for name, _, policy, flow in _policies(main):
        for rule in (rule for rule in policy.rules if rule.spec.do == "ask"):
            spec = rule.spec
            if spec.remember and name in flow.spec.external:
                found.append(f"remember has no effect on {name}: each request of a caller stands alone.")
            if spec.escalate and spec.expires_after and spec.escalate.after >= spec.expires_after:
                found.append(f"{name} never escalates under {rule.name}: it expires first.")
        if all(rule.spec.do == "allow" for rule in policy.rules):
            if policy.by_default:
                found.append(f"nothing protects {name}: it names no rule, so it runs unasked. Give it an approval.")
            elif name.endswith("__*"):
                found.append(f"nothing protects {name}: any tool that the server adds runs unasked.")
    return list(dict.fromkeys(found))


async def explain(main: Flow, name: str, args: values.Args, email: str) -> dict[str, Any]:
    """Raises NotJudged. It runs the call's facts and reviewer functions, and never its tool."""
    *path, name = name.split(".")
    email = email.strip().lower()
    requester = Person(id=email or "someone", name=email or "Someone", email=email, aliases=(email,) if email else ())
    if not (flow := main.at(tuple(path))):
        raise NotJudged(f'There is no hand-off "{".".join(path)}".')
    named = [each.action for each in flow.entries if isinstance(each.action, Performer) and name in each.policies]
    try:
        if named:
            name, args = named[-1].sample_call(args)
        tool = flow.resolve(name, args, for_caller=bool(named) and named[-1].for_callers)
        evaluation = Evaluation(flow, new_run(main, "", "", requester, "", None), tool, Typed())
        judged = await evaluation.judge_or_deny(await tool.performer.validate(args))
    except (BadCall, Unavailable) as error:
        raise NotJudged(f"{name} would be refused before any rule. {sentence(str(error))}") from None
    finally:
        await main.close()
    ruling = judged.ruling
    if reason := requests.shortfall(requests.Request(versions=(judged,)), requester):
        ruling = ruling.but(do="deny", reason=reasons.worded(reason), stages=())
    return {
        "call": judged.action.called,
        "args": judged.action.shown_args,
        "facts": judged.facts,
        "tried": [
            {"rule": rule.name, "when": rule.spec.when or "", "matched": matched} for rule, matched in evaluation.steps
        ],
        "rule": ruling.rule,
        "do": ruling.do,
        "reason": ruling.reason,
        "stages": [
            {
                "to": "auto: the model chooses" if stage.label == judged.chosen else stage.label,
                "quorum": stage.quorum,
                "people": [seat.address for seat in stage.seats],
            }
            for stage in ruling.stages
        ],
    }


def told(verdict: dict[str, Any]) -> Iterator[str]:
    yield f"{verdict['call']} {values.dumps(verdict['args'])}"
    if verdict["facts"]:
        yield f"Looked up: {values.dumps(verdict['facts'])}"
    for step in verdict["tried"]:
        because = f"{step['when']} is {str(step['matched']).lower()}" if step["when"] else "it has no condition"
        yield f"  {step['rule']} {'matches' if step['matched'] else 'does not match'}: {because}"
    yield f"Result: {verdict['do']}" + (f". {sentence(verdict['reason'])}" if verdict["reason"] else "")
    for number, stage in enumerate(verdict["stages"], start=1):
        yield f"  Stage {number}: {stage['quorum']} of {stage['to']} ({', '.join(stage['people'])})"
