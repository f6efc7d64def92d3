"""The audit chain: each entry has a number, the hash of the one before, and a keyed hash of its own."""

import hmac
from collections.abc import Sequence

from flows import values
from flows.audit.entries import Entry

START = "0" * 64
PSEUDONYM = "erased-"  # How each one starts.


class Keys:
    """The first seals. All of them verify, so that a key can be rotated."""

    def __init__(self, keys: Sequence[str]) -> None:
        self.secrets = [key.encode() for key in keys]
        self.ids = [_hash(secret, {})[:8] for secret in self.secrets]

    def pseudonym(self, who: str) -> str:
        """Keyed, because a name or an address is easy to guess."""
        return PSEUDONYM + _hash(self.secrets[0], {"pseudonym": who})[:10]

    def vouch_for(self, entry: Entry) -> bool:
        """An erased entry's `hash` is that of what it was, so a second seal covers what is left."""
        seal = "erased" if "erased" in entry else "hash"
        rest = {name: value for name, value in entry.items() if name != seal}
        return any(_hash(secret, rest) == entry[seal] for secret in self.secrets)


def _hash(secret: bytes, entry: Entry) -> str:
    return hmac.digest(secret, values.canonical(entry).encode(), "sha256").hex()


def sealed(entry: Entry, seq: int, previous: str, keys: Keys) -> Entry:
    linked = {"seq": seq, **entry, "prev": previous}
    return {**linked, "hash": _hash(keys.secrets[0], linked)}


class Broken(Exception):
    """Names the first entry that was changed, removed or moved."""


def erased(before: Entry, left: Entry, keys: Keys) -> Entry:
    """Raises Broken, or the new seal would vouch for someone else's change."""
    if not keys.vouch_for(before):
        raise Broken(f"entry {before['seq']} was changed, or its audit key is not set")
    rest = {name: value for name, value in left.items() if name != "erased"}
    return {**rest, "erased": _hash(keys.secrets[0], rest)}


class Verifier:
    def __init__(self, keys: Keys, known_heads: Sequence[str] = (), after: tuple[int, str] = (0, START)) -> None:
        self.seq, self.head = after
        self._keys = keys
        self._awaited = set(known_heads) - {"", START}

    def add(self, line: str) -> None:
        try:
            entry = values.loads(line)
            claimed, seq, genuine = entry["hash"], entry["seq"], self._keys.vouch_for(entry)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError, ArithmeticError):
            raise Broken(f"entry {self.seq + 1} is damaged: this is not a line of a JSONL export") from None
        if not genuine:
            doubt = "" if self.seq else ", or the audit key is not the one that sealed it"
            raise Broken(f"entry {self.seq + 1} was changed{doubt}")
        if seq > 1 and not self.seq:
            raise Broken(f"it starts at entry {seq}, so it is partial, or its start was removed. Export all of it")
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
