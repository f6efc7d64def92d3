"""runs, people and jobs: the operator's view of the store."""

import getpass
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from bot.cli.common import Failure, FlowOption, JsonOption, flow_path, print_json, print_rows, run

if TYPE_CHECKING:
    from bot.stores import Opened
    from flows.core.people import Person
    from flows.store.runs import Stored

T = TypeVar("T")
runs = typer.Typer(name="runs", help="List, explain and cancel runs.", no_args_is_help=True)
people = typer.Typer(name="people", help="Whom the bot can reach.", no_args_is_help=True)
jobs = typer.Typer(name="jobs", help="Jobs that kept failing and were set aside.", no_args_is_help=True)
RunId = Annotated[str, typer.Argument(metavar="ID", help="A run's ID, or one of its requests'.")]
JobId = Annotated[str, typer.Argument(metavar="ID", help="A job's ID, or all.")]


def with_store(flow: str | None, work: Callable[["Opened"], Awaitable[T]]) -> T:
    from bot.settings import load_settings
    from bot.stores import local_folder, open_store, redis_program
    from flows.spec.load import flow_name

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


def _operator() -> "Person":
    from flows.core.people import Person

    try:
        user = getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        user = "unknown"
    return Person(id=f"operator:{user}", name=f"An operator ({user})")


async def _found(opened: "Opened", run_id: str) -> "Stored":
    from flows.store.runs import Runs

    if not (stored := await Runs(opened.store).load(run_id.strip().partition("-")[0])):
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
    from bot import stories
    from flows.store.runs import Runs

    async def rows(opened: "Opened") -> list[dict[str, Any]]:
        store = Runs(opened.store)
        found = await store.newest(False, limit) + ([] if only_open else await store.newest(True, limit))
        return [stories.row(stored.run) for stored in await store.load_all(found[:limit])]

    print_rows(with_store(flow, rows), as_json, "There are no runs.")


@runs.command("show")
def show_run(run_id: RunId, flow: FlowOption = None, as_json: JsonOption = False) -> None:
    """A run's story in order, and why it is still waiting."""
    from bot import stories
    from flows.store.audit import Audit

    async def story(opened: "Opened") -> dict[str, Any]:
        stored = await _found(opened, run_id)
        return stories.story(stored, await Audit(opened.store).entries(stored.trail))

    found = with_store(flow, story)
    print_json(found) if as_json else print("\n".join(stories.told(found)))


@runs.command("cancel")
def cancel_run(run_id: RunId, flow: FlowOption = None) -> None:
    """Withdraw all of a run that has not started."""
    from flows.core import calls
    from flows.store.runs import Runs

    async def cancel(opened: "Opened") -> str:
        stored = await _found(opened, run_id)
        if not await Runs(opened.store).update(stored, lambda change: calls.cancel(change, _operator()), durable=True):
            raise Failure(f"Run {stored.run.id} has already ended or been cancelled, so nothing changed.")
        return f"Run {stored.run.id} is cancelled." + (
            "" if stored.run.ended else " A call that is running finishes first."
        )

    print(with_store(flow, cancel))


@people.command("list")
def list_people(flow: FlowOption = None, as_json: JsonOption = False) -> None:
    """Everyone whom the bot has met."""
    from flows.store.people import People

    async def rows(opened: "Opened") -> list[dict[str, Any]]:
        store = People(opened.store)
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
    from flows.store.people import People

    async def forget(opened: "Opened") -> list[bool]:
        store = People(opened.store)
        return [await store.forget(tenant, who.strip().lower(), _operator()) for tenant in await store.tenants()]

    if not any(with_store(flow, forget)):
        raise Failure(f"The bot has not met {who}. See approval-bot people list.")
    print(f"{who} is forgotten. The address goes to the next person whom Teams shows with it.")


@jobs.command("list")
def list_jobs(flow: FlowOption = None, as_json: JsonOption = False) -> None:
    """The jobs that were set aside. The log and the audit say why."""
    from flows.store.lanes import Lanes

    aside = with_store(flow, lambda opened: Lanes(opened.store).set_aside())
    rows = [
        {"id": job.nonce, "kind": job.kind, "run": job.run, "tries": max(job.failures + job.waits, 1)} for job in aside
    ]
    print_rows(rows, as_json, "No job is set aside.")


def _take_back(job_id: str, flow: str | None, retry: bool) -> int:
    from flows.store.lanes import Lanes

    async def take(opened: "Opened") -> int:
        lanes = Lanes(opened.store)
        chosen = [job for job in reversed(await lanes.set_aside()) if job_id in ("all", job.nonce)]
        if not chosen and job_id != "all":
            raise Failure(f"No job {job_id} is set aside. See approval-bot jobs list.")
        for job in chosen:
            try:
                await lanes.take_back(job, retry)
            except (KeyError, ValueError):
                raise Failure(f"This release cannot read job {job.nonce}. Upgrade, or use jobs drop.") from None
        return len(chosen)

    return with_store(flow, take)


@jobs.command("retry")
def retry_job(job_id: JobId, flow: FlowOption = None) -> None:
    """Queue a job again. No tool runs twice for it."""
    print(f"Queued again: {_take_back(job_id, flow, retry=True)}.")


@jobs.command("drop")
def drop_job(job_id: JobId, flow: FlowOption = None) -> None:
    """Discard a job."""
    print(f"Dropped: {_take_back(job_id, flow, retry=False)}.")
