"""Numbers as people write them, in either notation: 1,234.50 or 1.234,50."""

import re
from decimal import Decimal

AS_KEYBOARDS_TYPE = str.maketrans({"\u2212": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u2019": "'"})
_ONE_MARK_THEN_THREE_DIGITS = re.compile(r"[1-9][0-9]{0,2}[.,][0-9]{3}")  # A thousand here, and one elsewhere.
_NUMBER = re.compile(
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?P<group>[.,' ])[0-9]{3}(?:(?P=group)[0-9]{3})*)"
    r"(?:(?!(?P=group))[.,](?P<fraction>[0-9]+))?"
)


class Ambiguous(ValueError):
    def __init__(self, whole: int, part: Decimal) -> None:
        """The two readings. `part` is written with other than three places, so that it can be read only one way."""
        self.whole, self.part = whole, part


def read_number(text: str) -> int | Decimal:
    """Raises ValueError, or Ambiguous."""
    text = text.translate(AS_KEYBOARDS_TYPE)
    sign, digits = ("-", text[1:]) if text.startswith("-") else ("", text.removeprefix("+"))
    if _ONE_MARK_THEN_THREE_DIGITS.fullmatch(digits):
        whole, fraction = re.split("[.,]", digits)
        exact = fraction[:2] if fraction.endswith("0") else fraction + "0"
        raise Ambiguous(int(sign + whole + fraction), Decimal(f"{sign}{whole}.{exact}"))
    if not digits or not (parts := _NUMBER.fullmatch(digits)):
        raise ValueError("it is not a number")
    whole = sign + (re.sub(r"\D", "", parts["whole"]) or "0")
    return Decimal(f"{whole}.{parts['fraction']}") if parts["fraction"] else int(whole)
