"""The addresses of a card's links. The flow or the facts decide the host, and never the model."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from urllib.parse import quote, unquote

from yarl import URL

from flows import values
from flows.config.placeholders import PLACEHOLDER
from flows.core.model.evaluation import Evaluation
from flows.core.model.run import Run
from flows.messages.shown import Values

_PLAIN_ADDRESS = re.compile(r"https://[\w.-]+(:[0-9]+)?([/?#][^\s\\]*)?")  # Nothing that two parsers could read apart.
_MOST_CHARS = 2000


@dataclass(frozen=True)
class Filled:
    """Without a URL where no safe one can be made."""

    title: str
    url: str = ""
    host: str = ""


def links(run: Run, evaluated: Evaluation) -> Iterator[Filled]:
    for link in evaluated.display.links:
        filled = Filled(link.title)
        with suppress(ValueError):
            url = _address(link.url, Values(run, evaluated))
            plain = unquote(url)
            if _PLAIN_ADDRESS.fullmatch(url) and len(url) <= _MOST_CHARS and "•" not in run.mask(plain):
                filled = Filled(link.title, url, URL(url).raw_host or "")
        yield filled


def _address(template: str, shown: Values) -> str:
    """Raises ValueError."""
    if whole := PLACEHOLDER.fullmatch(template):
        return str(shown.at(whole[1]))

    def encoded(found: re.Match[str]) -> str:
        value = shown.at(found[1])
        if value is None or isinstance(value, dict | list) or not values.spelled(value).strip("."):
            raise ValueError  # A browser would read ".." as a step up.
        return quote(values.spelled(value), safe="")

    return PLACEHOLDER.sub(encoded, template)
