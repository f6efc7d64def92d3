"""What the commands share: their arguments, and turning a fault into a message and exit status 1."""

import sys
from collections.abc import Coroutine, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

if TYPE_CHECKING:
    from bot.settings import Settings
    from flows.loading.flow import Flow

T = TypeVar("T")
EXAMPLES = Path(__file__).parents[2] / "flows" / "examples"
_FLOW_HELP = "A flow file, or a folder with a flow.yaml."
FlowArgument = Annotated[str, typer.Argument(metavar="FLOW", help=_FLOW_HELP)]
FlowOrExample = Annotated[
    str | None,
    typer.Argument(
        metavar="[FLOW]", help=f"{_FLOW_HELP} Or an example: shop (the default), invoices, access, letters, payments."
    ),
]
FlowOption = Annotated[
    str | None, typer.Option("--flow", metavar="FLOW", help="Without REDIS_URL: open dev's store of this flow.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


class Failure(Exception):
    """Its message is all that the user needs to read."""


@contextmanager
def explained() -> Iterator[None]:
    from flows.audit.errors import ArchiveError
    from flows.config.errors import Faults
    from flows.store.errors import StoreDown, WrongStore

    try:
        yield
    except (Faults, WrongStore, ArchiveError) as error:
        raise Failure(str(error)) from None
    except StoreDown as error:
        raise Failure(f"Redis did not take a command ({error}). Check it with approval-bot doctor.") from None
    except (PermissionError, FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError) as error:
        raise Failure(f"{error.filename}: {error.strerror}. Check the path and its permissions.") from None


def run(work: Coroutine[Any, Any, T]) -> T:
    import uvloop

    with explained():
        return uvloop.run(work)


def flow_path(name: str | None) -> Path:
    from flows.loading.load import flow_file

    if name is None or (name.isalpha() and not Path(name).exists() and (EXAMPLES / name).is_dir()):
        return flow_file(EXAMPLES / (name or "shop"))
    return flow_file(Path(name))


def load(name: str | None, files: set[Path] | None = None) -> tuple["Flow", "Settings"]:
    """Reports the faults of the settings and of the flow together."""
    from bot.auth.own_tokens import OwnTokens
    from bot.settings import load_settings
    from flows.config.errors import Fault, Faults
    from flows.loading.load import load_flow

    path = flow_path(name)
    faults: list[Fault] = []
    try:
        settings = load_settings(Path(), path.parent)
    except Faults as error:
        faults += error.faults
    try:
        with redirect_stdout(sys.stderr):  # A tool file that prints must not spoil --json.
            flow = load_flow(path, files, OwnTokens(lambda: settings))
    except Faults as error:
        faults += error.faults
    if faults:
        raise Failure(str(Faults(faults)))
    return flow, settings


def parse_object(flag: str, text: str) -> dict[str, Any]:
    from flows import values

    remedy = f"""Write it like {flag} '{{"amount": 80}}'."""
    try:
        args = values.parse(text)
    except ValueError as error:
        raise Failure(f"{flag} is not usable JSON ({error}). {remedy}") from None
    if not isinstance(args, dict):
        raise Failure(f"{flag} must be a JSON object. {remedy}")
    return args


def print_json(value: object) -> None:
    import msgspec

    from flows import values

    print(msgspec.json.format(values.dumps(value)))


def print_rows(rows: Sequence[Mapping[str, Any]], as_json: bool, empty: str = "") -> None:
    """Nothing is cut or wrapped off a terminal, so that a script can grep it."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from flows.text import visible

    if as_json:
        print_json(rows)
        return
    if not rows:
        print(empty)
        return
    table = Table(box=None, pad_edge=False)
    for name in rows[0]:
        table.add_column(name.replace("_", " ").upper(), overflow="fold")
    for row in rows:
        table.add_row(
            *(Text(visible(", ".join(cell) if isinstance(cell, list) else str(cell))) for cell in row.values())
        )
    console = Console(width=None if sys.stdout.isatty() else 1000)
    with console.capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))
