"""policy list, show and diff: the flows that have been in force."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.common import Failure, FlowOption, JsonOption, load, print_json, print_rows
from bot.cli.operate import with_store

if TYPE_CHECKING:
    from bot.store import Opened

policy = typer.Typer(name="policy", help="Which flow was in force when, and what changed.", no_args_is_help=True)
Number = Annotated[int, typer.Argument(metavar="N", help="A revision, from policy list.")]


def _revisions(flow: str | None) -> list[dict[str, Any]]:
    async def read(opened: "Opened") -> list[dict[str, Any]]:
        with opened.audit() as log:
            return await log.revisions(await opened.keys())

    return with_store(flow, read)


def _one(revisions: list[dict[str, Any]], number: int) -> dict[str, Any]:
    if not (found := [each for each in revisions if each["revision"] == number]):
        raise Failure(f"There is no revision {number} on record. See approval-bot policy list.")
    return found[-1]


def _print(lines: list[str]) -> None:
    from flows.text import as_written

    print(as_written("\n".join(lines)))


@policy.command("list")
def list_revisions(flow: FlowOption = None, as_json: JsonOption = False) -> None:
    """Each revision, with when it was in force."""
    from flows.policy.revisions import periods

    print_rows(periods(_revisions(flow)), as_json, "No flow is on record yet. One is when the bot starts.")


@policy.command()
def show(number: Number, flow: FlowOption = None, as_json: JsonOption = False) -> None:
    """One revision's files as they were written, with secrets masked."""
    found = _one(_revisions(flow), number)
    if as_json:
        return print_json(found)
    texts = [f"\n# ---- {name}\n{text.rstrip()}" for name, text in found["texts"].items()]
    digests = [f"# {name}: SHA-256 {digest}" for name, digest in found.get("digests", {}).items()]
    _print([f"# Revision {number}, in force from {found['at']}", *digests, *texts])


@policy.command()
def diff(
    number: Number,
    other: Annotated[str, typer.Argument(metavar="M|FLOW", help="Another revision, or a flow on this machine.")],
    flow: FlowOption = None,
) -> None:
    """What changed: first in who approves what, and then in the text."""
    from flows.policy.revisions import differences, on_record

    revisions = _revisions(flow or (None if other.isdecimal() else other))
    new = _one(revisions, int(other)) if other.isdecimal() else on_record(load(other)[0])
    found = differences(_one(revisions, number), new)
    code = [f"\n{name} has changed. Only its digest is on record." for name in found["code"]]
    _print(
        [
            "Who approves what:",
            *(found["rules"] or ["No change."]),
            *code,
            "\nThe text:",
            *(found["text"] or ["No change."]),
        ]
    )
