"""The page's own sentences. Its scripts write them as t("…"), and get their translations from here."""

import functools
import re
from pathlib import Path

from flows.messages.language import Sentence

STATIC = Path(__file__).with_name("static")


@functools.cache
def sentences() -> list[str]:
    scripts = "".join(path.read_text(encoding="utf-8") for path in STATIC.glob("*.js"))
    return sorted({*re.findall(r'\bt\("([^"]+)"', scripts)})


def translations() -> dict[str, str]:
    return {english: Sentence(english).unfilled for english in sentences()}
