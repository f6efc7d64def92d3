"""ask: the approval API from a shell script."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from bot.cli.common import Failure, explained, parse_object


def ask(
    action: Annotated[str, typer.Argument(help="A key under external: in the flow.")],
    command: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- COMMAND...]", help="Run this once approved, and report how it ended."),
    ] = None,
    args: Annotated[str, typer.Option(metavar="JSON", help="The action's arguments.")] = "{}",
    requester: Annotated[str | None, typer.Option(metavar="EMAIL", help="Whom it is for. They cannot approve.")] = None,
    context: Annotated[str | None, typer.Option(help="Why, in words for the reviewer.")] = None,
    idempotency_key: Annotated[str | None, typer.Option(help="A rerun with the same key asks nobody again.")] = None,
    timeout: Annotated[
        float | None, typer.Option(min=0, metavar="SECONDS", help="Withdraw the request after this long.")
    ] = None,
) -> None:
    """Ask in Teams, and exit 0 only if approved.

    It asks the bot at APPROVAL_BOT_URL with APPROVAL_BOT_KEY, waits, claims the approval and prints the approved
    arguments, which a reviewer may have edited. COMMAND gets them in APPROVED_ARGS, and the facts that were approved
    in APPROVED_FACTS.
    """
    from bot.client import ApiError, Approvals, NotApproved
    from bot.settings import load_settings
    from flows import values
    from flows.text import one_line

    with explained():
        settings = load_settings(Path())
    started = time.monotonic()
    try:
        approvals = Approvals(settings.api_url, settings.api_key)
        request = approvals.ask(
            action, parse_object("--args", args), idempotency_key=idempotency_key, requester=requester, context=context
        )
        usual = signal.signal(signal.SIGTERM, signal.default_int_handler)  # As a pipeline stops a job.
        try:
            if request.status == "pending":
                print(f"Waiting for approval of request {request.id}.", file=sys.stderr)
            approvals.wait(request.id, timeout)
            claimed = approvals.claim(request.id, None if timeout is None else started + timeout - time.monotonic())
        except KeyboardInterrupt:
            approvals.cancel(request.id)
            raise
        except NotApproved as error:
            if error.request.status == "cancelled" and timeout is not None and time.monotonic() - started >= timeout:
                cause = f"Nobody decided within {timeout:g} seconds, so the request for {action} is cancelled."
                raise Failure(cause) from None
            raise
        signal.signal(signal.SIGTERM, usual)
        approved = {"APPROVED_ARGS": values.dumps(claimed.args), "APPROVED_FACTS": values.dumps(claimed.facts)}
    except (ApiError, NotApproved) as error:
        raise Failure(one_line(str(error), 1000)) from None
    print(approved["APPROVED_ARGS"], flush=True)
    if command:
        try:
            status = subprocess.call(command, env={**os.environ, **approved})
        except OSError as error:
            print(f"{command[0]}: {error.strerror}.", file=sys.stderr)
            status = 127
        with suppress(ApiError):  # The command's own status matters more. The bot will show it as unknown.
            approvals.report(request.id, status == 0, f"the command exited with status {status}")
        raise typer.Exit(status if status >= 0 else 128 - status)
