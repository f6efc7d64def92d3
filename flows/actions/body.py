"""The `body` of an HTTP tool: JSON with arguments in it."""

import re
from typing import Any

from flows import values

ARGUMENT = re.compile(r"(?<!\$)\{(\w+)\}")


def names_in(body: object, in_longer_texts: bool = False) -> list[str]:
    texts = (leaf for leaf in values.leaves(body) if isinstance(leaf, str))
    return [
        name for text in texts if not (in_longer_texts and ARGUMENT.fullmatch(text)) for name in ARGUMENT.findall(text)
    ]


def filled(part: Any, args: values.Args) -> Any:
    """One pass, so that a value which looks like a placeholder stays as it is."""

    def is_set(item: object) -> bool:
        whole = ARGUMENT.fullmatch(item) if isinstance(item, str) else None
        return not whole or args.get(whole[1]) is not None

    if isinstance(part, dict):
        return {key: filled(item, args) for key, item in part.items() if is_set(item)}
    if isinstance(part, list):
        return [filled(item, args) for item in part if is_set(item)]
    if not isinstance(part, str):
        return part
    whole = ARGUMENT.fullmatch(part)
    return args[whole[1]] if whole else ARGUMENT.sub(lambda found: values.spelled(args[found[1]]), part)
