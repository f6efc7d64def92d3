"""The latest audit entries for the playground's pane, gathered under what each is about."""

from typing import Any

from flows import values
from flows.audit.entries import Entry
from flows.core.model.run import Run, split_request_id
from flows.engine.engine import Engine
from flows.messages.language import quoted, speaking
from flows.messages.shown import subject

_ENTRIES = 120


async def trail(engine: Engine) -> list[dict[str, Any]]:
    groups: dict[str, list[Entry]] = {}
    for entry in await engine.queries.latest_entries(_ENTRIES):
        groups.setdefault(entry.get("request") or entry.get("run") or "", []).append(entry)
    runs = await engine.queries.runs(key.partition("-")[0] for key in groups if key)
    with speaking(engine.flow.locale):
        return [
            {
                "subject": _subject(stored.run if (stored := runs.get(key.partition("-")[0])) else None, key),
                "steps": [*map(_step, entries)],
            }
            for key, entries in groups.items()
        ]


def _subject(run: Run | None, key: str) -> str:
    if not run:
        return key or "The bot"
    return subject(run, run.call(split_request_id(key)[1])) if "-" in key else f"Message {quoted(run.quote, 60)}"


def _step(entry: Entry) -> dict[str, str]:
    result, to = entry.get("verdict") or entry.get("status") or "", entry.get("to", [])
    args = values.dumps(entry["args"]) if entry["event"] == "edited" else ""
    details = [
        entry.get("by"),
        to if isinstance(to, str) else ", ".join(to),
        entry.get("rule_name"),
        args,
        entry.get("comment"),
    ]
    title = ": ".join(filter(None, [entry["event"].replace("_", " "), result or entry.get("do")]))
    return {"at": entry["at"], "title": title, "result": result, "detail": " · ".join(filter(None, details))}
