"""How calls are found in the archive. Each has terms, and a search is a set of terms that must all be there."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from flows import limits, values
from flows.audit.calls import Row, seconds_of

_WORD = re.compile(r"[^\W_]+")
_WORDS_OF_A_CALL, _MOST_ASKED = 300, limits.PEOPLE_FROM_ENTRA
_IN_A_MILLISECOND = 2**20
LAST = 2**63 - 1


@dataclass(frozen=True)
class Search:
    person: str = ""
    tool: str = ""
    status: str = ""
    text: str = ""
    since: str = ""
    until: str = ""
    requester_id: str = ""
    decider_id: str = ""

    def terms(self) -> list[int]:
        exact = {"requester": self.requester_id, "decider": self.decider_id, "tool": self.tool, "status": self.status}
        named = [
            *(f"{kind} {value}" for kind, value in exact.items() if value),
            *(f"person {word}" for word in _words([self.person]) or filter(None, [self.person])),
            *(f"text {word}" for word in _words([self.text]) or filter(None, [self.text])),
        ]
        return [*map(_term, named)]

    def takes(self, row: Row) -> bool:
        """Terms are single words. Here those that were typed together, as in R-1, must also stand together."""
        for typed, texts in (self.person, _people(row)), (self.text, _texts(row)):
            for phrase in (each for each in map(_in_order, typed.split()) if each.count(" ") > 2):
                if not any(phrase in _in_order(text) for text in values.leaves(texts)):
                    return False
        return True

    def keys(self) -> tuple[int, int]:
        """The first that it takes, and the first past its end."""
        first = _key(self.since, 0) if self.since else 0
        return max(min(first, LAST), 0), max(min(_key(self.until, _IN_A_MILLISECOND), LAST), 0) if self.until else LAST


def key_of(row: Row) -> int:
    """Sorts by time, so that a range of dates is a range of keys."""
    return _key(row["at"], row["seq"] % _IN_A_MILLISECOND)


def _key(at: str, within: int) -> int:
    return round(seconds_of(at) * 1000) * _IN_A_MILLISECOND + within


def _people(row: Row) -> list[str]:
    deciders = (each["who"] for each in row["decisions"])
    return [row["requester"], row["requester_id"], row["email"], row["caller"], *row["asked"], *deciders]


def _texts(row: Row) -> list[object]:
    return [row[name] for name in ("request", "tool", "subject", "rule_name", "comments", "args", "facts", "detail")]


def terms_of(row: Row, most_asked: float = _MOST_ASKED) -> set[int]:
    """A crowd that was asked in a channel is left out. Those of it who decided are not."""
    people, texts = _people(row if len(row["asked"]) <= most_asked else row | {"asked": []}), _texts(row)
    named = [
        f"tool {row['tool']}",
        f"status {row['status']}",
        *([f"requester {row['requester_id']}"] if row["do"] != "allow" or row["asked"] else []),
        *(f"decider {each['id']}" for each in row["decisions"]),
        *(f"person {word}" for word in _words(people)),
        *(f"text {word}" for word in islice(_words(values.leaves(texts)), _WORDS_OF_A_CALL)),
    ]
    return {*map(_term, named)}


def is_named(name: str, typed: str) -> bool:
    return bool(words := _words([typed])) and words.keys() <= _words([name]).keys()


def _in_order(text: object) -> str:
    return f" {' '.join(_WORD.findall(unicodedata.normalize('NFKC', values.spelled(text)).casefold()))} "


def _words(texts: Iterable[object]) -> dict[str, None]:
    return dict.fromkeys(_in_order(" ".join(map(values.spelled, texts))).split())


def _term(name: str) -> int:
    """A number keeps the index small, whatever the word."""
    return int.from_bytes(hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest(), signed=True)
