"""What the model remembers of one person in one chat. It is bounded, and cut between runs."""

from flows import limits
from flows.agent import transcript
from flows.core.model import masking
from flows.core.model.files import File
from flows.core.model.records import Frozen
from flows.core.model.run import Done, Run, Wait
from flows.core.transitions.change import Change
from flows.store.redis.commit import Commit
from flows.store.redis.connection import pairs
from flows.store.runs import migrations
from flows.store.store import Store, read_record

_MARK = "r"  # Starts a field's name from format 2 on. Format 1's reader then takes it for a later run, and skips it.


class History(Frozen):
    messages: tuple[transcript.Message, ...] = ()
    secrets: tuple[str, ...] = ()

    @property
    def files(self) -> list[File]:
        """The newest first."""
        return [file for message in reversed(self.messages) for file in message.files]


def _name(run: Run) -> str:
    """Sorts by time."""
    return f"{run.started_at:.6f} {run.id}"


def is_due(change: Change) -> bool:
    """Once a run rests. An approval that leaves its turn waiting changes nothing that the model is told."""
    is_only_an_approval = {each.event for each in change.records} == {"decided"} and not change.run.follow_ups()
    return bool(change.run.chat) and change.step in (Wait(), Done()) and not is_only_an_approval


def remember(commit: Commit, run: Run, only_if_there: bool) -> None:
    """A run that has ended may since have been forgotten, and a late result must not bring it back."""
    key = commit.store.key("history", run.conversation)
    if run.forgotten:
        commit.write("HDEL", key, _name(run), _MARK + _name(run))
        return
    messages = transcript.shortened(transcript.messages(run, run.frames[0], for_history=True), limits.HISTORY_CHARS)
    secrets = masking.found_in((text for message in messages for text in message.texts), run.secrets)
    kept = History(messages=tuple(messages), secrets=tuple(secrets)).model_dump_json(exclude_defaults=True)
    commit.write("HREPLACE" if only_if_there else "HSET", key, _MARK + _name(run), kept)
    commit.write("PEXPIRE", key, round(run.retain_for * 1000))


async def recall(store: Store, run: Run) -> History:
    """The runs that came before this one. What no longer fits is dropped from the store, too."""
    key = store.key("history", run.conversation)
    stored = pairs(await store.redis.call("HGETALL", key))
    names = sorted({field.removeprefix(_MARK) for field in stored}, reverse=True)
    messages: list[transcript.Message] = []
    secrets: list[str] = []
    room = limits.HISTORY_CHARS
    for count, name in enumerate(names):
        past = read_record(History, stored.get(_MARK + name) or migrations.history_from_1(stored[name]))
        kept = transcript.shortened(past.messages, limits.HISTORY_CHARS)  # Format 1 kept a run of any length.
        room -= sum(message.length for message in kept)
        if count >= limits.HISTORY_RUNS or room < 0:
            await store.redis.call("HDEL", key, *(mark + name for name in names[count:] for mark in ("", _MARK)))
            break
        if name < _name(run):
            messages[:0] = kept
            secrets += past.secrets
    return History(messages=tuple(messages), secrets=tuple(secrets))


async def forget(store: Store, conversation: str) -> None:
    await store.redis.call("DEL", store.key("history", conversation))
