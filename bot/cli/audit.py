"""audit export and audit verify."""

import io
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.common import Failure, FlowOption, explained
from bot.cli.operate import with_store

if TYPE_CHECKING:
    from bot.store import Opened
    from flows.audit.chain import Keys, Verifier

audit = typer.Typer(name="audit", help="Export and verify the record.", no_args_is_help=True)
_WHEN = "A date, a time such as 2026-03-01T14:00 (UTC unless it says otherwise), or an age such as 7d."


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


class Unit(StrEnum):
    entry = "entry"
    request = "request"


@audit.command()
def export(
    file_format: Annotated[
        Format, typer.Option("--format", help="Only a whole JSONL export can be verified.")
    ] = Format.jsonl,
    since: Annotated[str | None, typer.Option(metavar="WHEN", help=_WHEN)] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="The same. A date includes that whole day.")] = None,
    run_id: Annotated[str | None, typer.Option("--run", metavar="ID", help="Only this run.")] = None,
    by: Annotated[Unit, typer.Option(help="One row for each entry, or for each request.")] = Unit.entry,
    flow: FlowOption = None,
) -> None:
    """Write the audit to standard output."""
    from flows.audit import export as exports
    from flows.engine.operators import Operators
    from flows.engine.queries import Queries

    try:
        wanted = exports.Wanted(
            exports.bound(since, end=False), exports.bound(until, end=True), (run_id or "").partition("-")[0]
        )
    except ValueError as error:
        raise Failure(f"{error} {_WHEN}") from None

    async def write(opened: "Opened") -> None:
        await Operators(opened.store).seal_audit(await opened.keys())
        assert isinstance(sys.stdout, io.TextIOWrapper)
        sys.stdout.reconfigure(encoding="utf-8", newline="")
        await exports.write(
            Queries(opened.store).audit_lines(), sys.stdout, wanted, file_format == Format.csv, by == Unit.request
        )

    with_store(flow, write)


@audit.command()
def verify(
    file: Annotated[Path | None, typer.Argument(help="A whole JSONL export. The default is the store itself.")] = None,
    head: Annotated[
        str, typer.Option(metavar="HASH", help="A head that you kept from before. It exposes a cut-off tail.")
    ] = "",
    flow: FlowOption = None,
) -> None:
    """Check the chain, and print its head."""
    from flows.audit.chain import Broken, Verifier
    from flows.engine.operators import Operators
    from flows.engine.queries import Queries

    async def in_store(opened: "Opened") -> Verifier:
        operators, keys = Operators(opened.store), await opened.keys()
        await operators.seal_audit(keys)
        verifier = Verifier(keys, [head.strip().lower(), await operators.audit_head(keys)])
        async for line in Queries(opened.store).audit_lines():
            verifier.add(line)
        return verifier

    try:
        verifier = _in_file(file, _keys(flow), head.strip().lower()) if file else with_store(flow, in_store)
        verifier.finish()
    except Broken as broken:
        raise Failure(f"The audit does not verify: {broken}.") from None
    print(f"The chain verifies: {verifier.seq} entries.\nHead: {verifier.head}")


def _keys(flow: str | None) -> "Keys":
    """An auditor needs only the key, and no store."""
    from bot.settings import load_settings
    from flows.audit.chain import Keys

    with explained():
        settings = load_settings(Path())
    if settings.audit_keys and not flow:
        return Keys(settings.audit_keys)
    if not flow and not settings.redis_url:
        raise Failure("APPROVAL_BOT_AUDIT_KEY is not set. Set it or, for an export of dev's store, add --flow FLOW.")
    return with_store(flow, lambda opened: opened.keys())


def _in_file(file: Path, keys: "Keys", head: str) -> "Verifier":
    from flows.audit.chain import Broken, Verifier

    verifier = Verifier(keys, [head])
    with explained(), file.open(encoding="utf-8-sig", errors="replace") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    verifier.add(line)
            except Broken as broken:
                raise Broken(f"{file}, line {number}: {broken}") from None
    if not verifier.seq:
        raise Broken(f"{file} is empty")
    return verifier
