"""The latest audit entries for the playground's pane, as a story for each call."""

from typing import Any

from bot.dev.playground import people
from flows.audit.entries import Entry
from flows.audit.steps import step_title
from flows.core.model.run import Run, split_request_id
from flows.engine.engine import Engine
from flows.messages import steps as words
from flows.messages.language import quoted, speaking
from flows.messages.shown import subject

_ENTRIES = 160


async def trail(engine: Engine) -> list[dict[str, Any]]:
    entries = await engine.queries.latest_entries(_ENTRIES)
    runs = await engine.queries.runs(entry["run"] for entry in entries if "run" in entry)
    stories: dict[str, dict[str, Any]] = {}
    with speaking(engine.flow.locale):
        for entry in entries:
            if step := _step(entry):
                stored = runs.get(entry.get("run", ""))
                story = {"subject": _subject(stored.run if stored else None, entry), "steps": []}
                stories.setdefault(entry.get("request") or entry.get("run") or entry["at"], story)["steps"].append(step)
    return [*stories.values()]


def _subject(run: Run | None, entry: Entry) -> str:
    if not run:
        return str(entry.get("subject", ""))
    return (
        subject(run, run.call(split_request_id(entry["request"])[1])) if "request" in entry else quoted(run.quote, 60)
    )


def _step(entry: Entry) -> dict[str, str] | None:
    to = [entry["to"]] if isinstance(entry.get("to"), str) else entry.get("to", [])
    title = step_title(entry, {address: people.name_of(address) for address in to if "@" in address})
    if not title or entry["event"] == "delivered":
        return None
    causes = [_rule(entry) if "rule" in entry else "", quoted(entry["comment"], 200) if "comment" in entry else ""]
    causes.append(entry.get("detail", "") if entry.get("status") != "ran" else "")
    result = entry.get("verdict") or entry.get("status") or ""
    return {"at": entry["at"], "title": title, "result": result, "detail": " ".join(filter(None, causes))}


def _rule(entry: Entry) -> str:
    rule = words.NAMED_RULE(name=entry["rule_name"]) if "rule_name" in entry else words.A_RULE()
    does = words.RULE_DOES.get(entry.get("do", ""))
    stages = " → ".join(entry.get("stages", ()))
    because = [words.BECAUSE(condition=entry["condition"])] if "condition" in entry else []
    return " ".join([*([does(rule=rule, who=stages)] if does else []), *because])
