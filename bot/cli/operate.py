"""runs, people and jobs: the operator's view of the store."""

import getpass
from collections.abc import Awaitable, Callable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from bot.cli.common import Failure, FlowOption, JsonOption, flow_path, print_json, print_rows, run

if TYPE_CHECKING:
    from bot.store import Opened
    from flows.core.model.people import Person
    from flows.engine.queries.queries import Stored

T = TypeVar("T")
runs = typer.Typer(name="runs", help="List, explain, cancel and resolve runs.", no_args_is_help=True)
people = typer.Typer(name="people", help="Whom the bot can reach.", no_args_is_help=True)
jobs = typer.Typer(name="jobs", help="Jobs that kept failing and were set aside.", no_args_is_help=True)
RunId = Annotated[str, typer.Argument(metavar="ID", help="A run's ID, or one of its requests'.")]
JobId = Annotated[str, typer.Argument(metavar="ID", help="A job's ID, or all.")]


def with_store(flow: str | None, work: Callable[["Opened"], Awaitable[T]]) -> T:
    from bot.dev.local_redis import local_folder, redis_program
    from bot.settings import load_settings
    from bot.store import open_store
    from flows.loading.load import flow_name

    async def opened() -> T:
        settings = load_settings(Path(), *([flow_path(flow).parent] if flow else []))
        name = flow_name(flow_path(flow)) if flow else ""
        if not settings.redis_url and not flow:
            raise Failure("There is no store to open. Set REDIS_URL, or name dev's with --flow FLOW.")
        if not settings.redis_url and not (redis_program() and local_folder(name).is_dir()):
            remedy = "Run this in the folder where dev ran. dev keeps a store only if redis-server is installed."
            raise Failure(f"There is no store at {local_folder(name)}. {remedy}")
        async with open_store(settings, name, patience=3) as store:
            await store.store.meta()
            return await work(store)

    return run(opened())


def operator() -> "Person":
    from flows.core.model.people import Person

    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = "unknown"
    return Person(id=f"operator:{user}", name=f"An operator ({user})")


async def found_run(opened: "Opened", run_id: str) -> "Stored":
    from flows.engine.queries.queries import Queries

    if not (stored := await Queries(opened.store).run(run_id.strip().partition("-")[0])):
        raise Failure(
            f"There is no run {run_id}. Give its whole ID, from runs list. One that is past retain_for is only in"
            " the audit: use audit export --run."
        )
    return stored


@runs.command("list")
def list_runs(
    flow: FlowOption = None,
    only_open: Annotated[bool, typer.Option("--open", help="Leave out the runs that have ended.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most runs to list.")] = 50,
    as_json: JsonOption = False,
) -> None:
    """The newest runs, open ones first."""
    from bot.cli import run_report
    from flows.engine.queries.queries import Queries

    async def rows(opened: "Opened") -> list[dict[str, Any]]:
        return [run_report.row(run) for run in await Queries(opened.store).newest_runs(limit, only_open)]

    print_rows(with_store(flow, rows), as_json, "There are no runs.")


@runs.command("show")
def show_run(run_id: RunId, flow: FlowOption = None, as_json: JsonOption = False) -> None:
    """A run's story in order, and why it is still waiting."""
    from bot.cli import run_report
    from flows.engine.queries.queries import Queries

    async def story(opened: "Opened") -> dict[str, Any]:
        with opened.audit() as audit:
            entries = await audit.entries_of(bare) if (bare := run_id.strip().partition("-")[0]) else []
        if entries and not await Queries(opened.store).run(bare):
            return run_report.from_the_audit(entries)
        return run_report.story(await found_run(opened, run_id), entries)

    found = with_store(flow, story)
    print_json(found) if as_json else print("\n".join(run_report.told(found)))


@runs.command("cancel")
def cancel_run(run_id: RunId, flow: FlowOption = None) -> None:
    """Withdraw all of a run that has not started."""
    from flows.engine.commands.operators import Operators

    async def cancel(opened: "Opened") -> str:
        stored = await found_run(opened, run_id)
        if not await Operators(opened.store).cancel(stored, operator()):
            raise Failure(f"Run {stored.run.id} has already ended or been cancelled, so nothing changed.")
        return f"Run {stored.run.id} is cancelled." + (
            "" if stored.run.ended else " A call that is running finishes first."
        )

    print(with_store(flow, cancel))


class Happened(StrEnum):
    done = "done"
    not_done = "not-done"


@runs.command("resolve")
def resolve_run(
    run_id: RunId,
    happened: Annotated[Happened, typer.Option("--as", help="What the system that the tool calls shows.")],
    note: Annotated[str, typer.Option(metavar="TEXT", help="How you know. The people concerned read it.")],
    flow: FlowOption = None,
) -> None:
    """Record what really happened to a call: after an unknown outcome, or a restore."""
    from flows import limits
    from flows.core.transitions.calls import can_be_resolved
    from flows.engine.commands.operators import Operators

    if not 0 < len(note := note.strip()) <= limits.COMMENT_CHARS:
        raise Failure(f"--note must say how you know, in up to {limits.COMMENT_CHARS} characters.")

    async def resolve(opened: "Opened") -> str:
        stored, number = await found_run(opened, run_id), run_id.strip().partition("-")[2]
        calls = [call for call in stored.run.calls if can_be_resolved(call) and number in ("", str(call.number))]
        names = [f"{stored.run.request_id(call)} ({call.name})" for call in calls]
        if len(calls) > 1:
            raise Failure(f"That run has several calls to resolve. Give the ID of one: {', '.join(names)}.")
        operators, done = Operators(opened.store), happened == Happened.done
        if not calls or not await operators.resolve(stored, calls[0].number, operator(), done, note):
            raise Failure(f"{run_id} has no call that is open or has an unknown outcome, so nothing changed.")
        goes_on = "" if stored.run.ended else " The run goes on. If it should not, cancel it."
        return f"{names[0]} is recorded as {happened}.{goes_on}"

    print(with_store(flow, resolve))


@people.command("list")
def list_people(flow: FlowOption = None, as_json: JsonOption = False) -> None:
    """Everyone whom the bot has met."""
    from flows.engine.commands.operators import Operators

    async def rows(opened: "Opened") -> list[dict[str, Any]]:
        store = Operators(opened.store).contacts
        return [
            {
                "name": contact.person.name,
                "addresses": list(contact.person.aliases),
                "id": contact.person.id,
                "tenant": tenant,
                "reachable": f"no: {contact.problem}" if contact.problem else "yes",
            }
            for tenant in await store.tenants()
            async for contact in store.everyone(tenant)
        ]

    found = sorted(with_store(flow, rows), key=lambda row: row["name"])
    print_rows(found, as_json, "The bot has met nobody yet. People are met when they install the app or write to it.")


@people.command("forget")
def forget_person(
    who: Annotated[str, typer.Argument(help="An e-mail, a UPN or an object ID.")], flow: FlowOption = None
) -> None:
    """Forget someone, so that their address can pass to another."""
    from flows.engine.commands.operators import Operators

    async def forget(opened: "Opened") -> list[bool]:
        store = Operators(opened.store).contacts
        return [await store.forget(tenant, who.strip().lower(), operator()) for tenant in await store.tenants()]

    if not any(with_store(flow, forget)):
        raise Failure(f"The bot has not met {who}. See approval-bot people list.")
    print(f"{who} is forgotten. The address goes to the next person whom Teams shows with it.")


@jobs.command("list")
def list_jobs(flow: FlowOption = None, as_json: JsonOption = False) -> None:
    """The jobs that were set aside. The log and the audit say why."""
    from flows.engine.queries.queries import Queries

    dead = with_store(flow, lambda opened: Queries(opened.store).dead_jobs())
    print_rows([vars(job) for job in dead], as_json, "No job is set aside.")


def _take_back(job_id: str, flow: str | None, retry: bool) -> int:
    from flows.engine.commands.operators import Operators, UnreadableJob

    async def take(opened: "Opened") -> int:
        try:
            count = await Operators(opened.store).take_back(job_id, retry)
        except UnreadableJob as job:
            raise Failure(f"This release cannot read job {job}. Upgrade, or use jobs drop.") from None
        if not count and job_id != "all":
            raise Failure(f"No job {job_id} is set aside. See approval-bot jobs list.")
        return count

    return with_store(flow, take)


@jobs.command("retry")
def retry_job(job_id: JobId, flow: FlowOption = None) -> None:
    """Queue a job again. No tool runs twice for it."""
    print(f"Queued again: {_take_back(job_id, flow, retry=True)}.")


@jobs.command("drop")
def drop_job(job_id: JobId, flow: FlowOption = None) -> None:
    """Discard a job."""
    print(f"Dropped: {_take_back(job_id, flow, retry=False)}.")
