"""Who approves what under a flow, and what may be a mistake. `check` and the console show it."""

from collections.abc import Iterator
from decimal import Decimal
from itertools import islice
from pathlib import Path

from flows.actions.base import Performer
from flows.actions.schemas import declared_properties, dereferenced, types_of
from flows.config.schema import Escalation, TotalSpec
from flows.loading.flow import Entry, Flow, Group, Policy, Rule, RuleStage, Times
from flows.messages.shown import readable
from flows.text import listed, span

_THEN = ", then "


def _policies(flow: Flow, prefix: str = "") -> Iterator[tuple[str, Entry, Policy, Flow]]:
    for entry in flow.entries:
        for name, policy in entry.policies.items():
            yield prefix + name, entry, policy, flow
            if name in flow.handoffs:
                yield from _policies(flow.handoffs[name], f"{prefix}{name}.")


def table(main: Flow) -> list[dict[str, str]]:
    return [
        {
            "action": name,
            "kind": entry.action.kind,
            "when": rule.spec.when or ("otherwise" if len(policy.rules) > 1 else "always"),
            "rule": rule.spec.do,
            "who": _THEN.join(_who(flow, rule, stage) for stage in rule.stages),
            "also": ", ".join(_terms(rule)),
        }
        for name, entry, policy, flow in _policies(main)
        for rule in policy.rules
    ]


def labels(main: Flow) -> dict[str, str]:
    return {name: policy.display.label or readable(name) for name, _, policy, _ in _policies(main)}


def rule_names(main: Flow) -> list[tuple[str, str]]:
    """Each rule's action, and its place in the flow."""
    return [(name, rule.name) for name, _, policy, _ in _policies(main) for rule in policy.rules]


def on_lines(rules: list[dict[str, str]]) -> list[dict[str, str]]:
    """The table for a terminal, with each further stage on a line of its own."""
    rows = []
    for rule in rules:
        first, *later = rule["who"].split(_THEN)
        rows += [rule | {"who": first}, *(dict.fromkeys(rule, "") | {"who": f"then {stage}"} for stage in later)]
    return rows


def sentences(main: Flow) -> list[str]:
    """All that says who approves what, a line at a time, so that two flows can be compared."""
    lines = [
        f"{rule['action']}, {rule['when']}: {rule['rule']} {rule['who']}".strip()
        + f" ({rule['also']})" * bool(rule["also"])
        for rule in table(main)
    ]
    lines += [f"{each['action']}: {each['limit']} is {each['is']}" for each in limits(main)]
    for flow in main.family():
        for key in (key for key in ("requesters", "auditors", "operators") if getattr(flow.spec, key)):
            lines.append(f"{flow.scope} {key}: {listed(getattr(flow.spec, key), most=1000)}".strip())
        groups = {f"{flow.scope} {name}".strip(): group for name, group in flow.groups.items()}
        lines += [f"{name} has {member}" for name, group in groups.items() for member in group.members]
        lines += [f"{name} is {_looked_up(group)}" for name, group in groups.items() if group.is_looked_up]
    return lines + [f"{row['group']}, for {row['for']}: {row['approver']}" for row in rows(main)]


def _looked_up(group: Group) -> str:
    if group.table:
        return f"chosen by {listed(filter(None, [*group.match, group.amount]))}"
    if group.function:
        return f"whom {group.function.label} names"
    return f"the Entra group {group.entra_id}" if group.entra_id else f"the manager of {group.of or 'the requester'}"


def rows(main: Flow) -> list[dict[str, str]]:
    """Those of every table."""
    return [
        {
            "group": name,
            "row": f"{Path(group.table.file).name}:{row.line}",
            "for": ", ".join(
                [*(f"{c} {k}" for c, k in zip(group.table.columns, row.key, strict=True)), *_range(row.over, row.up_to)]
            ),
            "approver": listed(row.approvers, "or", most=100),
        }
        for flow in main.family()
        for name, group in flow.groups.items()
        if group.table
        for row in group.table.rows
    ]


def _range(over: Decimal, up_to: Decimal) -> list[str]:
    bounds = [
        f"{word} {bound.normalize():f}" for word, bound in (("over", over), ("up to", up_to)) if bound.is_finite()
    ]
    return [" and ".join(bounds)] if bounds else []


def limits(main: Flow) -> list[dict[str, str]]:
    """What holds for an action, whichever rule a call meets."""
    rows = []
    for name, _, policy, _ in _policies(main):
        rows += [{"action": name, "limit": f"totals.{each.name}", "is": _total(each.spec)} for each in policy.totals]
        for key in ("requesters", "concerns"):
            rows += [{"action": name, "limit": key, "is": listed(getattr(policy, key), most=100)}] * bool(
                getattr(policy, key)
            )
        rows += [{"action": name, "limit": key, "is": text} for key, text in _times(policy.times).items() if text]
        if (per := policy.one_at_a_time) is not None:
            rows.append(
                {"action": name, "limit": "one_at_a_time", "is": f"for each {listed(per)}" if per else "for all calls"}
            )
    return rows


def _times(times: Times) -> dict[str, str]:
    undo = times.undo
    return {
        "not_before": f"{span(times.wait)} after its approval" if times.wait else times.not_before,
        "not_after": times.not_after,
        "undo": f"{undo.tool}, {f'after {span(undo.after)}' if undo.after else f'at {undo.at}'}" if undo else "",
    }


def _total(spec: TotalSpec) -> str:
    each = f" for each {listed(spec.per)}" if spec.per else ""
    return f"{f'the sum of {spec.sum}' if spec.sum else 'the number of calls'}{each} within {span(spec.within)}"


def _who(flow: Flow, rule: Rule, stage: RuleStage) -> str:
    names = listed(stage.to, "or")
    notes = [
        *(["in a channel"] if any(name in flow.groups and flow.groups[name].channel for name in stage.to) else []),
        *([f"if {stage.condition.source}"] if stage.condition else []),
        *([f"otherwise {listed(stage.otherwise, 'or')}"] if stage.otherwise else []),
        *(["an earlier approval counts"] if stage.counts_earlier else []),
        *([_escalation(stage.escalate)] if stage.escalate != rule.spec.escalate else []),
    ]
    return (names if stage.quorum == 1 else f"{stage.quorum} of {names}") + (f" ({'; '.join(notes)})" if notes else "")


def _escalation(escalate: Escalation | None) -> str:
    return f"escalates to {listed(escalate.to)} after {span(escalate.after)}" if escalate else "never escalates"


def _terms(rule: Rule) -> Iterator[str]:
    spec = rule.spec
    if spec.name:
        yield f'"{spec.name}"'
    if spec.sample < 1:
        yield f"a sample of {spec.sample:g}"
    if rule.stages:
        yield from (flag for flag in ("remember", "allow_self", "batch", "require_comment") if getattr(spec, flag))
        if not spec.wait_for_all:
            yield "does not wait for all"
        if spec.editable:
            yield f"may edit {listed(spec.editable)}"
        if spec.substitutes:
            yield f"{listed(spec.substitutes, 'or')} may stand in"
        if spec.escalate:
            yield _escalation(spec.escalate)
        if spec.expires_after:
            yield f"expires after {span(spec.expires_after)}"


def warnings(main: Flow) -> list[str]:
    found = []
    for name, entry, policy, flow in _policies(main):
        if all(rule.spec.do == "allow" for rule in policy.rules):
            if policy.by_default:
                found.append(f"nothing protects {name}: it names no rule, so it runs unasked. Give it an approval.")
            elif name.endswith("__*"):
                found.append(f"nothing protects {name}: any tool that the server adds runs unasked.")
        for rule in (rule for rule in policy.rules if rule.stages):
            if rule.spec.remember and entry.action.for_callers:
                found.append(f"remember has no effect on {name}: each request of a caller stands alone.")
            found += _about_escalations(name, flow, rule)
        for path in (path for total in policy.totals for path in total.spec.per if _is_free_text(entry, path)):
            found.append(f"{name} counts per {path}, which the model can spell another way. Look an ID up as a fact.")
        for path in (path for path in policy.concerns if path.startswith("args.") and not flow.uses_entra):
            found.append(f"{name} concerns {path}, where the model can write an alias. Look the person up as a fact.")
    for table in (group.table for flow in main.family() for group in flow.groups.values() if group.table):
        for row, over, up_to in islice(table.gaps(), 10):
            found.append(f"{table.file}:{row.line}: beside this row, none has the amounts {_range(over, up_to)[0]}.")
    if main.calendar and main.calendar.region in ("UK", "GB"):
        found.append(
            f"holidays: {main.calendar.region} lacks most bank holidays. Write GB-ENG, GB-SCT, GB-WLS or GB-NIR."
        )
    return list(dict.fromkeys(found))


def _about_escalations(name: str, flow: Flow, rule: Rule) -> Iterator[str]:
    escalations, expiry = [stage.escalate for stage in rule.stages if stage.escalate], rule.spec.expires_after
    if expiry and any((flow.seconds_of(each.after) or 0) >= (flow.seconds_of(expiry) or 0) for each in escalations):
        yield f"{name} never escalates under {rule.name}: it expires first."
    deputies = [{*each.to, *flow.people(each.to)} for each in escalations]
    if len(rule.stages) == len(escalations) > 1 and set.intersection(*deputies):
        who = listed(escalations[0].to)
        yield f"under {rule.name}, {who} could replace every stage's reviewer. Give a stage escalate: false."


def _is_free_text(entry: Entry, path: str) -> bool:
    root, *names = path.split(".")
    if root != "args" or not isinstance(entry.action, Performer):
        return root == "args"  # Only its server knows.
    whole = schema = entry.action.offer.schema
    for name in names:
        schema = dereferenced(declared_properties(schema).get(name), whole)
    return "string" in types_of(schema) and not schema.keys() & {"enum", "const", "pattern", "format"}
