"""replay: try a changed flow on the past."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from bot.cli.audit import Since, Until, lines_with_progress, wanted_between
from bot.cli.common import FlowOption, FlowOrExample, JsonOption, load, print_json, print_rows
from bot.cli.operate import with_store

if TYPE_CHECKING:
    from bot.store import Opened
    from flows.engine.audit.replay import CallList, Report

_SHOWN = 20


def replay(
    changed: FlowOrExample = None,
    since: Since = None,
    until: Until = None,
    as_json: JsonOption = False,
    flow: FlowOption = None,
) -> None:
    """Say what a flow would have done with past calls.

    It uses the recorded arguments and facts, and runs no tool and no look-up.
    """
    from flows import values
    from flows.engine.audit.replay import Replay
    from flows.engine.commands.operators import Operators

    wanted, (loaded, _) = wanted_between(since, until), load(changed)

    async def in_store(opened: "Opened") -> "Report":
        people = Operators(opened.store).contacts
        emails = {
            contact.person.id: contact.person.email
            for tenant in await people.tenants()
            async for contact in people.everyone(tenant)
        }
        with opened.audit() as log:
            lines = lines_with_progress(log, await opened.keys(), "Replaying")
            return await Replay(loaded, wanted, emails).run(values.loads(line) async for line in lines)

    report = with_store(flow or changed or "shop", in_store)
    changes = [
        {"action": tool, "was": was, "now": now, "calls": calls}
        for (tool, was, now), calls in sorted(report.changes.items())
    ]
    if as_json:
        found = {name: vars(value) if hasattr(value, "calls") else value for name, value in vars(report).items()}
        print_json(found | {"changes": changes})
        return
    print(f"Calls: {report.calls:,}. Cards saved: {report.cards_saved:,}. Cards added: {report.cards_added:,}.\n")
    print_rows(changes, False, "No call could be evaluated.")
    _print("Rejected by people, and would now run unasked", report.rejected_now_unasked)
    _print("Changed by people, and would now run unchanged", report.edited_now_unasked)
    _print("Other people would be asked", report.other_reviewers)
    _print("Cannot tell whether the same people would be asked", report.reviewers_not_known)
    _print("Cannot be evaluated", report.cannot_judge)


def _print(title: str, listing: "CallList") -> None:
    print(f"\n{title}: {listing.count:,}")
    if listing.count:
        print_rows([dict(_cells(call)) for call in listing.calls[:_SHOWN]], False)
    if listing.count > _SHOWN:
        print(f"--json lists {len(listing.calls):,} of them.")


def _cells(call: dict[str, Any]) -> Iterator[tuple[str, str]]:
    from flows import values
    from flows.text import one_line

    for name, value in call.items():
        yield name, value[:10] if name == "at" else one_line(values.spelled(value), 200)
