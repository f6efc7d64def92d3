"""Keeps the values of `sensitive` arguments out of what people and the audit see."""

import re
from collections.abc import Collection, Iterable
from typing import Any

from flows import values

_DOTS = "••••"
_UNMISTAKABLE = 8  # Characters. A shorter secret can be the same as another value by chance.
_GAPS = re.compile(r"[\s-]")
_CARD_NUMBER = re.compile(r"(?<!\d)\d(?:[ -]?\d){12,18}(?!\d)")


def _masked(secret: object) -> str:
    """A long number keeps its last four digits, as on a till receipt."""
    digits = _GAPS.sub("", values.spelled(secret))
    return _DOTS + digits[-4:] if digits.isdigit() and len(digits) >= 12 else _DOTS


def mask_named(args: values.Args, sensitive: Collection[str]) -> values.Args:
    return {name: _masked(value) if name in sensitive else value for name, value in args.items()}


def secrets_in(args: values.Args, sensitive: Iterable[str]) -> list[str]:
    found = values.leaves([args.get(name) for name in sensitive])
    texts = (values.spelled(leaf) for leaf in found if leaf is not None and not isinstance(leaf, bool))
    return [bare for text in texts if (bare := _GAPS.sub("", text))]


def mask(text: str, secrets: Iterable[str]) -> str:
    """Hide each secret, also where it is typed in another case or with spaces and hyphens."""
    for secret in sorted(secrets, key=len, reverse=True):
        pattern = r"[\s-]*".join(map(re.escape, secret))
        if len(secret) < _UNMISTAKABLE:  # A security code must not eat part of an order number.
            pattern = rf"(?<![^\W_]){pattern}(?![^\W_])"
        text = re.sub(pattern, _masked(secret), text, flags=re.IGNORECASE)
    return text


def mask_deep(value: Any, secrets: Collection[str]) -> Any:
    def hidden(leaf: object) -> object:
        if leaf is None or isinstance(leaf, bool):
            return leaf
        text = values.spelled(leaf)
        return masked if (masked := mask(text, secrets)) != text else leaf

    return values.map_leaves(value, hidden) if secrets else value


def mask_copies(args: values.Args, secrets: Iterable[str]) -> values.Args:
    """For arguments that are not themselves sensitive."""
    masked: values.Args = mask_deep(args, [secret for secret in secrets if len(secret) >= _UNMISTAKABLE])
    return masked


def mask_card_numbers(text: str) -> str:
    """For a message that is quoted before the model has put its card number into a call."""
    return _CARD_NUMBER.sub(lambda found: _masked(found[0]) if _passes_luhn(found[0]) else found[0], text)


def _passes_luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(_GAPS.sub("", number))]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
