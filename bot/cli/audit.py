"""audit export, verify and erase."""

import sys
from collections.abc import AsyncIterator, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bot.cli.common import Failure, FlowOption, explained
from bot.cli.operate import operator, with_store

if TYPE_CHECKING:
    from bot.store import Opened
    from flows.audit.chain import Keys, Verifier
    from flows.audit.export import Wanted
    from flows.engine.audit.audit_log import AuditLog
    from flows.engine.audit.eraser import Plan

audit = typer.Typer(name="audit", help="Export, verify and erase from the record.", no_args_is_help=True)
_WHEN = "A date, a time such as 2026-03-01T14:00 (UTC unless it says otherwise), or an age such as 7d."
Since = Annotated[str | None, typer.Option(metavar="WHEN", help=_WHEN)]
Until = Annotated[str | None, typer.Option(metavar="WHEN", help="The same. A date includes that whole day.")]


class Format(StrEnum):
    jsonl = "jsonl"
    csv = "csv"


class Unit(StrEnum):
    entry = "entry"
    request = "request"
    call = "call"


def wanted_between(since: str | None, until: str | None, ids: Sequence[str] = ()) -> "Wanted":
    from flows.audit.export import Wanted, bound

    try:
        return Wanted(bound(since, end=False), bound(until, end=True), {each.strip().lower() for each in ids})
    except ValueError as error:
        raise Failure(f"{error} {_WHEN}") from None


async def lines_with_progress(log: "AuditLog", keys: "Keys", doing: str, shown: bool = True) -> AsyncIterator[str]:
    from rich.console import Console
    from rich.progress import Progress

    await log.seal(keys)
    hidden = not (shown and sys.stderr.isatty())
    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False, disable=hidden) as progress:
        task, count = progress.add_task(doing, total=(await log.head(keys))[0]), 0
        async for line in log.lines():
            if (count := count + 1) % 1000 == 0:
                progress.update(task, completed=count)
            yield line


@audit.command()
def export(
    file_format: Annotated[
        Format, typer.Option("--format", help="Only a whole JSONL export can be verified.")
    ] = Format.jsonl,
    since: Since = None,
    until: Until = None,
    ids: Annotated[
        list[str] | None, typer.Option("--run", metavar="ID", help="Only this run or request. It can be repeated.")
    ] = None,
    by: Annotated[
        Unit, typer.Option(help="One row for each entry, each call, or each call that people were asked about.")
    ] = Unit.entry,
    flow: FlowOption = None,
) -> None:
    """Write the audit to standard output."""
    from flows.audit import export as exports
    from flows.audit.errors import Gap

    wanted = wanted_between(since, until, ids or ())

    async def write(opened: "Opened") -> None:
        with opened.audit() as log:
            await log.head_of_its_own_archive()  # So that a fault comes before the first row.
            keys, gaps, unseen = await opened.keys(), list[Gap](), {*wanted.ids}

            async def all_there_is() -> AsyncIterator[str]:
                try:
                    async for line in lines_with_progress(log, keys, "Exporting", shown=not sys.stdout.isatty()):
                        unseen.difference_update([each for each in unseen if f'":"{each}"' in line])
                        yield line
                except Gap as gap:
                    gaps.append(gap)

            as_csv = file_format == Format.csv
            await exports.write(all_there_is(), log.entries_of, sys.stdout, wanted, as_csv, by.value)
            if gaps:
                raise gaps[0]
            if unseen:
                raise Failure(
                    f"The audit has nothing about {', '.join(sorted(unseen))}. Give a run's whole ID, or a request's."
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

    async def in_store(opened: "Opened") -> Verifier:
        keys = await opened.keys()
        with opened.audit() as log:
            await log.seal(keys)
            heads = [(await log.head(keys))[1], *(each.hash for each in [await log.archive_head()] if each)]
            verifier = Verifier(keys, [head.strip().lower(), *heads])
            async for line in lines_with_progress(log, keys, "Verifying"):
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
    with explained(), file.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if text := line.decode("utf-8-sig").strip():
                    verifier.add(text)
            except UnicodeDecodeError:
                remedy = "PowerShell's > saves UTF-16. Save it as UTF-8"
                raise Failure(f"{file}, line {number}: this is not UTF-8 text. {remedy}.") from None
            except Broken as broken:
                raise Broken(f"{file}, line {number}: {broken}") from None
    if not verifier.seq:
        raise Broken(f"{file} is empty")
    return verifier


@audit.command()
def evidence(
    wanted: Annotated[str, typer.Argument(metavar="ID", help="A request's ID, or a run's.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The default is evidence-ID.zip.")] = None,
    flow: FlowOption = None,
) -> None:
    """Write a signed pack that tells one request's story to an auditor."""
    from flows.engine.audit.evidence import Evidence, NoEvidence
    from flows.engine.documents import Documents

    async def write(opened: "Opened") -> Path:
        with opened.audit() as log:
            pack = await Evidence(log, await opened.keys(), Documents(opened.files_url)).pack(
                name := wanted.strip().lower()
            )
        (path := output or Path(f"evidence-{name}.zip")).write_bytes(pack)
        return path

    try:
        print(f"Wrote {with_store(flow, write)}. Its index.html tells the story, and how to check it.")
    except NoEvidence as error:
        raise Failure(str(error)) from None


@audit.command()
def public_key(
    every: Annotated[bool, typer.Option("--all", help="Also those of earlier audit keys.")] = False,
    flow: FlowOption = None,
) -> None:
    """Print the key that checks an evidence pack's signature."""
    from flows.audit.signature import Signer

    print("".join(Signer(secret).public_key for secret in _keys(flow).secrets[: None if every else 1]), end="")


@audit.command()
def erase(
    person: Annotated[
        str, typer.Option(metavar="WHO", help="An e-mail, a UPN or an object ID. They get a pseudonym.")
    ] = "",
    run_id: Annotated[str, typer.Option("--run", metavar="ID", help="A run, whose content is removed.")] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
    flow: FlowOption = None,
) -> None:
    """Erase a person or a run, for good. The chain still verifies."""
    import re

    from flows.config.scalars import is_address
    from flows.engine.audit.eraser import CannotErase, Eraser

    person, run_id = person.strip().lower(), run_id.strip().lower().partition("-")[0]
    if bool(person) == bool(run_id):
        raise Failure("Give either --person WHO or --run ID.")
    if not (is_address(person) if person else re.fullmatch("[0-9a-f]{16}", run_id)):
        raise Failure("--person takes an e-mail, a UPN or an object ID, and --run a run's whole ID.")

    async def in_store(opened: "Opened") -> None:
        keys = await opened.keys()
        with opened.audit() as log:
            eraser = Eraser(log, keys, partial(lines_with_progress, log, keys))
            plan = await (eraser.plan_for_a_person(person) if person else eraser.plan_for_a_run(run_id))
            if not (plan.seqs or plan.is_known or plan.runs):
                raise Failure(f"There is nothing about {person or run_id} to erase.")
            print(_described(plan))
            if not yes and not typer.confirm("This cannot be undone. Erase?"):
                raise Failure("Nothing was erased.")
            await eraser.erase(plan, person or run_id, operator())

    try:
        with_store(flow, in_store)
    except CannotErase as error:
        raise Failure(str(error)) from None
    print("Erased. Backups, earlier exports and the messages in Teams still have it.")


def _described(plan: "Plan") -> str:
    from flows.audit.erasure import OfARun
    from flows.text import listed, visible

    if isinstance(erasure := plan.erasure, OfARun):
        what = f"removes the message, arguments, facts, comments and results of run {erasure.run}"
    else:
        known_as = visible(listed([*sorted(erasure.names), *sorted(erasure.addresses)], most=30))
        what = f"replaces {known_as} with {erasure.pseudonym}, and removes their messages and comments"
    return (
        f"This {what}.\nAudit entries that change: {len(plan.seqs):,}."
        f" Runs that Redis and the agent forget: {len(plan.runs):,}. Totals stay."
    )
