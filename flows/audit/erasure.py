"""What erasing a person or a run takes out of an entry. Erasing it again changes nothing more."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from flows.audit.entries import Entry

_BOTS_OWN = {
    "seq", "at", "event", "run", "request", "tool", "flow", "path", "status", "verdict", "do", "rule", "digest",
    "idempotency_key", "granted_by", "approved_by_rule", "prev", "hash", "erased", "because", "digests",
}  # fmt: skip
_PEOPLE = ("by", "on_behalf_of", "person", "substitute")  # Each has its ID beside it.
_OWN_WORDS = ("message", "comment", "draft", "files")
_CONTENT = (*_OWN_WORDS, "args", "subject", "facts", "earlier_facts", "detail", "file", "shown", "concerns")


@dataclass
class OfARun:
    run: str

    def learn(self, entry: Entry) -> None:
        """There is nothing to know but its ID."""

    def is_in(self, text: str) -> bool:
        return self.run in text

    def applied(self, entry: Entry) -> Entry:
        return _without(entry, _CONTENT) if entry.get("run") == self.run and entry["event"] != "erased" else entry


@dataclass
class OfAPerson:
    pseudonym: str
    addresses: set[str]  # With their object ID, in lower case.
    names: set[str]
    _rejected: set[str] = field(default_factory=set)  # Requests whose outcome repeats their comment.
    _handed_off: set[str] = field(default_factory=set)  # Requests whose arguments repeat their message.
    _pattern: re.Pattern[str] | None = None

    def _is_them(self, address: object) -> bool:
        return address in self.addresses or address == self.pseudonym

    def learn(self, entry: Entry) -> None:
        """Call it for every entry that `is_in` finds, before any is erased."""
        for role in (role for role in _PEOPLE if self._is_them(entry.get(f"{role}_id"))):
            if (name := entry.get(role, self.pseudonym)) != self.pseudonym and name not in self.names:
                self.names.add(name)
                self._pattern = None
        if self._is_them(entry.get("by_id")):
            if entry.get("email") and not self._is_them(entry["email"]):
                self.addresses.add(entry["email"])
                self._pattern = None
            if entry["event"] == "decided" and entry["verdict"] != "approve":
                self._rejected.add(entry["request"])
            if entry["event"] == "proposed" and entry.get("target", "").endswith((".yaml", ".yml")):
                self._handed_off.add(entry["request"])

    @property
    def pattern(self) -> re.Pattern[str]:
        """Whole names and addresses, also after an escaped line break in JSON."""
        if not self._pattern:
            addresses = rf"(?:(?<![\w.+-])|(?<=\\[nrt]))(?:{_any_of(self.addresses)})(?![\w-]|\.\w)"
            names = rf"|(?:(?<!\w)|(?<=\\[nrt]))(?:{_any_of(self.names)})(?!\w)" if self.names else ""
            self._pattern = re.compile(addresses + names, re.IGNORECASE)
        return self._pattern

    def is_in(self, text: str) -> bool:
        """Whether the text may be about them."""
        lower = text.lower()
        if self.pseudonym in text or (
            any(each.lower() in lower for each in (*self.addresses, *self.names)) and self.pattern.search(text)
        ):
            return True
        request = re.search(r'"request":"([^"]*)"', text)
        return bool(request and (request[1] in self._rejected or request[1] in self._handed_off))

    def applied(self, entry: Entry) -> Entry:
        if self._is_them(entry.get("by_id")):
            entry = _without(entry, _OWN_WORDS)
        if entry.get("request") in self._handed_off:
            entry = _without(entry, ("args", "subject", "shown"))
        if entry.get("request") in self._rejected and entry["event"] == "outcome":
            entry = _without(entry, ("detail",))
        return {name: self._field(entry, name, value) for name, value in entry.items()}

    def _field(self, entry: Entry, name: str, value: object) -> object:
        """Where an entry says whom it means by ID, someone else of the same name keeps theirs."""
        role = name.removesuffix("_id")
        if role in _PEOPLE and f"{role}_id" in entry:
            return self.pseudonym if self._is_them(entry[f"{role}_id"]) else value
        if name == "approvers":
            theirs = tuple(f"({address})" for address in self.addresses)
            return [f"{self.pseudonym} ({self.pseudonym})" if each.endswith(theirs) else each for each in entry[name]]
        return value if name in _BOTS_OWN else self._replaced(value)

    def _replaced(self, value: object) -> object:
        if isinstance(value, dict):
            return {self._replaced(key): self._replaced(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._replaced(item) for item in value]
        return self.pattern.sub(self.pseudonym, value) if isinstance(value, str) else value


Erasure = OfARun | OfAPerson


def _any_of(texts: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(texts, key=len, reverse=True)))


def _without(entry: Entry, names: Iterable[str]) -> Entry:
    return {name: value for name, value in entry.items() if name not in names}
