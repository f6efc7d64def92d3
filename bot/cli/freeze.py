"""freeze and unfreeze: the brake."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.common import Failure, FlowOption, JsonOption, print_rows
from bot.cli.operate import operator, with_store

if TYPE_CHECKING:
    from bot.store import Opened

Action = Annotated[str, typer.Argument(metavar="[ACTION]", help="A tool or an MCP server. Without it, everything.")]


def freeze(
    action: Action = "",
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. Those who wait are told it.")] = "",
    only_list: Annotated[bool, typer.Option("--list", help="Only list what is frozen.")] = False,
    flow: FlowOption = None,
    as_json: JsonOption = False,
) -> None:
    """Keep calls from starting, on every replica. People can still ask and decide."""
    from flows.audit.entries import timestamp
    from flows.core.model.timing import EVERYTHING
    from flows.engine.commands.freezes import Freezes, NoSuchAction
    from flows.messages.shown import subject
    from flows.text import nearest

    async def frozen(opened: "Opened") -> list[dict[str, Any]]:
        return [each.model_dump() | {"at": timestamp(each.at)} for each in await Freezes(opened.store).all()]

    async def begin(opened: "Opened") -> list[dict[str, Any]]:
        freezes = Freezes(opened.store)
        try:
            await freezes.begin(action or EVERYTHING, reason, operator())
        except NoSuchAction as error:
            raise Failure(f'Nothing is frozen: there is no action "{action}". {nearest(action, error.known)}') from None
        if not as_json:
            print(f"Frozen: {action or 'everything'}.", flush=True)
        calls = await freezes.under_way(action or EVERYTHING)
        return [{"under_way": run.request_id(call), "subject": subject(run, call)} for run, call in calls]

    if only_list:
        if action or reason:
            raise Failure("--list freezes nothing, so it takes no action and no reason.")
        return print_rows(with_store(flow, frozen), as_json, "Nothing is frozen.")
    if not reason.strip():
        raise Failure("Nothing is frozen. Say why, with --reason TEXT.")
    print_rows(with_store(flow, begin), as_json, "No call is under way.")


def unfreeze(action: Action = "", flow: FlowOption = None) -> None:
    """End a freeze. The calls that it held are checked again, and start."""
    from flows.core.model.timing import EVERYTHING
    from flows.engine.commands.freezes import Freezes
    from flows.messages.times import action_name
    from flows.text import listed

    async def end(opened: "Opened") -> str:
        freezes = Freezes(opened.store)
        has_ended = await freezes.end(action or EVERYTHING, operator())
        left = listed(action_name(each.action) for each in await freezes.all())
        rest = f" Still frozen: {left}." if left else ""
        if not has_ended:
            raise Failure(f"There is no freeze of {action or 'everything'}, so nothing changed.{rest}")
        return f"No longer frozen: {action or 'everything'}.{rest}"

    print(with_store(flow, end))
