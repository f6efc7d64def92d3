"""The `approval-bot` command. Each command imports what it needs only when it runs, so that --help is instant."""

import io
import os
import sys
from typing import Annotated

import typer

from bot.cli import ask, audit, freeze, operate, policy, replay, requests, setup, start
from bot.cli.common import Failure

app = typer.Typer(
    name="approval-bot",
    help="An AI agent in Microsoft Teams that asks a person before it does anything that matters.\n\n"
    "New here? Run approval-bot dev to try the example, then approval-bot init DIR for a flow of your own.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    start.dev,
    start.serve,
    start.chat,
    setup.init,
    setup.check,
    setup.run_cases,
    replay.replay,
    setup.doctor,
    setup.package,
    setup.schema,
    ask.ask,
    freeze.freeze,
    freeze.unfreeze,
):
    app.command("test" if command is setup.run_cases else None)(command)
for group in (operate.runs, requests.requests, operate.people, operate.jobs, audit.audit, policy.policy):
    app.add_typer(group)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"approval-bot {version('teams-approval-bot')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors=sys.stdout.errors)
    try:
        app()
    except Failure as failure:
        print(failure, file=sys.stderr)
        sys.exit(1)
    except BrokenPipeError:  # As in `audit export | head`.
        os._exit(1)
