"""dev, serve and chat."""

from pathlib import Path
from typing import Annotated

import typer

from bot.cli.common import EXAMPLES, Failure, FlowArgument, FlowOrExample, load, run

Port = Annotated[int, typer.Option(min=0, max=65535, help="The port for /api/messages.")]


def dev(
    flow: FlowOrExample = None,
    port: Port = 3978,
    browser: Annotated[bool, typer.Option(help="Open the playground.")] = True,
) -> None:
    """Try a flow in the playground or the Emulator.

    It needs no credentials, listens only on this machine, and reloads when the flow or its tools change.
    Without a model it takes typed calls, and without REDIS_URL it keeps a store under .approval-bot/.
    """
    while True:
        files: set[Path] = set()
        loaded, settings = load(flow, files)
        from bot import process
        from bot.dev.playground.examples import ABOUT

        # A store from REDIS_URL belongs to one flow.
        may_switch = EXAMPLES.resolve() in loaded.path.resolve().parents and not settings.redis_url
        example, port = run(process.dev(loaded, files, settings, port, browser, [*ABOUT] * may_switch))
        if not example:
            return
        flow, browser = str(EXAMPLES / example), False


def serve(
    flow: FlowArgument,
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "0.0.0.0",
    port: Port = 3978,
    metrics_port: Annotated[
        int | None, typer.Option(min=0, max=65535, help="Offer /metrics on this port. Keep it private.")
    ] = None,
) -> None:
    """Run a flow in production.

    It needs the bot's credentials, REDIS_URL, APPROVAL_BOT_AUDIT_KEY and, if the flow has an agent, a model.
    Any number of replicas can share one Redis.
    """
    loaded, settings = load(flow)
    if faults := list(settings.missing_for_serving(loaded)):
        raise Failure("\n".join(map(str, faults)))
    from bot import process

    run(process.serve(loaded, settings, host, port, metrics_port))


def chat(flow: FlowOrExample = None) -> None:
    """Chat with a flow's agent in this terminal.

    You stand in for each reviewer. Only y or yes approves. The tools really run, and nothing else is kept.
    """
    loaded, settings = load(flow)
    from bot.chat import terminal

    run(terminal.chat(loaded, settings))
