"""The audit chain: each entry has a number, the hash of the one before, and a keyed hash of its own."""

import hmac
from collections.abc import Sequence

from flows import values
from flows.audit.entries import Entry

START = "0" * 64


class Keys:
    """The first seals. All of them verify, so that a key can be rotated."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.secrets = [key.encode() for key in keys]
        self.ids = [_hash(secret, {})[:8] for secret in self.secrets]


def _hash(secret: bytes, entry: Entry) -> str:
    return hmac.digest(secret, values.canonical(entry).encode(), "sha256").hex()


def sealed(entry: Entry, seq: int, previous: str, keys: Keys) -> Entry:
    linked = {"seq": seq, **entry, "prev": previous}
    return {**linked, "hash": _hash(keys.secrets[0], linked)}


class Broken(Exception):
    """Names the first entry that was changed, removed or moved."""


class Verifier:
    def __init__(self, keys: Keys, known_heads: Sequence[str] = ()) -> None:
        self.seq, self.head = 0, START
        self._keys = keys
        self._awaited = set(known_heads) - {"", START}

    def add(self, line: str) -> None:
        try:
            entry = values.loads(line)
            claimed, seq = entry.pop("hash"), entry["seq"]
            genuine = any(_hash(secret, entry) == claimed for secret in self._keys.secrets)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, ArithmeticError):
            raise Broken(f"entry {self.seq + 1} is damaged: this is not a line of a JSONL export") from None
        if not genuine:
            doubt = "" if self.seq else ", or the audit key is not the one that sealed it"
            raise Broken(f"entry {self.seq + 1} was changed{doubt}")
        if seq > self.seq + 1:
            raise Broken(f"entry {self.seq + 1} was removed or moved: entry {seq} is in its place")
        if seq <= self.seq:
            raise Broken(f"entry {seq} was repeated or moved: it stands where entry {self.seq + 1} belongs")
        if entry["prev"] != self.head:
            raise Broken(f"entry {seq} is from another chain: it does not follow from entry {self.seq}")
        self.seq, self.head = seq, claimed
        self._awaited.discard(claimed)

    def finish(self) -> None:
        if self._awaited:
            raise Broken(f"the chain ends at entry {self.seq} without reaching its known head: its tail was cut off")
