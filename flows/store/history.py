"""What the model remembers of one person in one chat. It is bounded, and cut between runs."""

import json
from dataclasses import dataclass, field

from flows import limits, values
from flows.core import masking, transcript
from flows.core.run import Run
from flows.store.base import Commit, Store
from flows.store.link import pairs


@dataclass
class History:
    messages: list[transcript.Message] = field(default_factory=list)
    secrets: list[str] = field(default_factory=list)


def remember(commit: Commit, run: Run) -> None:
    actions = [call.judged.action for call in run.calls if call.judged]
    secrets = [secret for action in actions for secret in masking.secrets_in(action.args, action.sensitive)]
    kept = [transcript.messages(run, run.frames[0], for_history=True), secrets]
    key = commit.store.key("history", run.conversation)
    commit.write("HSET", key, f"{run.started_at:.6f} {run.id}", values.dumps(kept))
    commit.write("PEXPIRE", key, round(run.retain_for * 1000))


async def recall(store: Store, run: Run) -> History:
    """The runs that came before this one. What no longer fits is dropped from the store, too."""
    key = store.key("history", run.conversation)
    runs = sorted(pairs(await store.link.call("HGETALL", key)).items(), reverse=True)
    history, room = History(), limits.HISTORY_CHARS
    for count, (name, text) in enumerate(runs):
        room -= len(text)
        if count >= limits.HISTORY_RUNS or (room < 0 and count):
            await store.link.call("HDEL", key, *(name for name, _ in runs[count:]))
            break
        if name < f"{run.started_at:.6f} {run.id}":
            messages, secrets = json.loads(text)
            history.messages[:0] = messages
            history.secrets += secrets
    return history


async def forget(store: Store, conversation: str) -> None:
    await store.link.call("DEL", store.key("history", conversation))
