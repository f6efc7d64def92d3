"""The verifier names the first entry that was changed, removed or moved."""

import pytest

from flows import values
from flows.audit.chain import START, Broken, Keys, Verifier, sealed

KEYS = Keys(["the key"])


def chain(keys=KEYS, amount=80):
    entries = []
    for seq in range(1, 6):
        entries.append(sealed({"amount": amount}, seq, entries[-1]["hash"] if entries else START, keys))
    return [values.dumps(entry) for entry in entries]


def verified(lines, heads=()):
    verifier = Verifier(KEYS, heads)
    for line in lines:
        verifier.add(line)
    verifier.finish()
    return verifier


A, B, C, D, E = chain()


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([A, B, C.replace(":80", ":8"), D], "entry 3 was changed"),
        ([A, B, C.replace(":80", ":80.0"), D], "entry 3 was changed"),
        ([A, B, C.replace("{", '{"amount":8,'), D], "entry 3 is damaged"),
        ([A, B, D, E], "entry 3 was removed or moved"),
        ([A, C, B, D], "entry 2 was removed or moved"),
        ([B, C], "its start was removed"),
        ([A, B, B], "entry 2 was repeated"),
        ([A, B, chain(amount=8)[2]], "entry 3 is from another chain"),
        (chain(Keys(["a guess"])), "the audit key is not the one"),
        ([A, "[]"], "entry 2 is damaged"),
    ],
)
def test_tampering_is_named(lines, message):
    with pytest.raises(Broken, match=message):
        verified(lines)


def test_only_a_kept_head_exposes_a_cut_tail():
    head = verified([A, B, C, D]).head
    assert verified([A, B, C]).seq == 3
    assert verified([A, B, C, D, E], [head]).seq == 5
    with pytest.raises(Broken, match="its tail was cut off"):
        verified([A, B, C], [head])
