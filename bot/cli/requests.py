"""requests, people away and people back: who is waited for, and who takes over."""

import time
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bot.cli.common import Failure, FlowOption, JsonOption, print_rows
from bot.cli.operate import found_run, operator, people, with_store

if TYPE_CHECKING:
    from bot.store import Opened
    from flows.core.model.people import Person

requests = typer.Typer(
    name="requests", help="What waits for whom, and handing it to someone else.", no_args_is_help=True
)
_WHO = "An e-mail, a UPN or an object ID."
Who = Annotated[str, typer.Argument(help=_WHO)]
To = Annotated[str, typer.Option(metavar="WHO", help=f"Who takes over. {_WHO}")]


async def _known(opened: "Opened", who: str, tenant: str = "") -> tuple[str, "Person"]:
    from flows.engine.commands.operators import Operators

    store = Operators(opened.store).contacts
    for each in [tenant] if tenant else await store.tenants():
        if contact := await store.find(each, who.strip().lower()):
            return each, contact.person
    raise Failure(f"The bot has not met {who}, so nothing changed. See approval-bot people list.")


@requests.command("list")
def list_requests(
    flow: FlowOption = None,
    stuck: Annotated[bool, typer.Option("--stuck", help="Only those that will not move by themselves.")] = False,
    limit: Annotated[int, typer.Option(min=1, help="The most requests to list.")] = 200,
    as_json: JsonOption = False,
) -> None:
    """The open requests, oldest first, and whom each waits for."""
    from flows.core.model import routing
    from flows.engine.queries.queries import Queries
    from flows.engine.queries.stuck import why_stuck
    from flows.messages import actions
    from flows.messages.shown import subject

    async def rows(opened: "Opened") -> list[dict[str, Any]]:
        found: list[dict[str, Any]] = []
        async for stored, call in Queries(opened.store).open_requests():
            since = call.request.opened_at if call.request else stored.run.started_at
            if (why := why_stuck(stored, call, time.time())) or not stuck:
                found.append(
                    {
                        "id": stored.run.request_id(call),
                        "since": datetime.fromtimestamp(since, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
                        "requester": actions.asker(stored.run),
                        "subject": subject(stored.run, call),
                        "waits_for": [
                            await _shown(opened, stored.run.tenant, s.address)
                            for s in routing.asked(stored.run, call)[:20]
                        ],
                        "stuck": why,
                    }
                )
            if len(found) == limit:
                break
        return found

    print_rows(with_store(flow, rows), as_json, "No request is stuck." if stuck else "No request is open.")


async def _shown(opened: "Opened", tenant: str, address: str) -> str:
    from flows.engine.commands.operators import Operators

    contact = None if "@" in address else await Operators(opened.store).contacts.get(tenant, address)
    return (contact and contact.person.email) or address


@requests.command("reassign")
def reassign_request(
    request_id: Annotated[str, typer.Argument(metavar="ID", help="A request's ID, from requests list.")],
    absent: Annotated[str, typer.Option("--from", metavar="WHO", help=f"Whose seat it is. {_WHO}")],
    to: To,
    comment: Annotated[str, typer.Option(metavar="TEXT", help="It is shown on the card.")] = "",
    flow: FlowOption = None,
) -> None:
    """Give one reviewer's seat in one request to someone whom the rule's substitutes allows."""
    from flows.core.model.evaluation import Substitution
    from flows.core.model.people import Person
    from flows.engine.commands.absences import Away
    from flows.engine.commands.operators import Operators

    async def reassign(opened: "Opened") -> str:
        stored, operators = await found_run(opened, request_id), Operators(opened.store)
        run, number = stored.run, request_id.strip().partition("-")[2]
        calls = [call for call in run.open_calls() if call.request and number in ("", str(call.number))]
        if len(calls) != 1:
            raise Failure(f"{request_id} is not the ID of one open request. See approval-bot requests list.")
        _, by = await _known(opened, to, run.tenant)
        address = absent.strip().lower()
        contact = await operators.contacts.find(run.tenant, address)  # It may be stuck because they were never met.
        holder = contact.person if contact else Person(id=address, name=address)
        if refused := await operators.reassign(
            stored, calls[0].number, operator(), Substitution(absent=holder, by=by, comment=comment)
        ):
            causes = {
                "try_again": "its reviewers cannot be looked up. runs show says why: put that right, or cancel it",
                "not_a_substitute": f"the rule's substitutes does not allow {by.name}",
                "cannot_substitute": f"{by.name} asked for it or is concerned, or has or is needed for another seat",
                "not_their_seat": f"{holder.name} only stands in, and passes nothing on. Name the seat's own holder",
            }
            raise Failure(f"Nothing changed: {causes.get(refused.why, f'it does not wait for {holder.name}')}.")
        also = " They are away too." if await Away(opened.store).current(run.tenant, by) else ""
        return f"{run.request_id(calls[0])} now waits for {by.name}, on behalf of {holder.name}.{also}"

    print(with_store(flow, reassign))


@people.command("away")
def person_away(
    who: Who,
    until: Annotated[str, typer.Option(metavar="DATE", help="Their last day away, like 2027-01-15.")],
    to: To,
    flow: FlowOption = None,
) -> None:
    """Name someone's substitute. Each rule's substitutes decides whether they may stand in."""
    from bot.chat.away import NotUnderstood, end_of
    from flows.core.model.evaluation import Substitution
    from flows.engine.commands.absences import Away
    from flows.engine.commands.operators import Operators
    from flows.messages import absences
    from flows.messages.language import speaking
    from flows.messages.shown import subject

    async def leave(opened: "Opened") -> str:
        tenant, absent = await _known(opened, who)
        _, by = await _known(opened, to, tenant)
        operators = Operators(opened.store)
        contact, locale = await operators.contacts.get(tenant, absent.id), await operators.locale()
        try:
            absence = Substitution(absent=absent, by=by, until=end_of(until, (contact and contact.zone) or locale.zone))
        except NotUnderstood as problem:
            raise Failure(str(problem)) from None
        if by.same_as(absent):
            raise Failure(absences.THEMSELVES())
        with speaking(locale):
            left = await Away(opened.store).begin(tenant, absence, operator())
        lines = [f"{by.name} stands in for {absent.name} through {until}, where a rule's substitutes allows it."]
        lines.append(f"Open requests passed on: {left.passed_on}. Still {absent.name}'s alone: {len(left.kept)}.")
        return "\n".join([*lines, *(f"  {run.request_id(call)}  {subject(run, call)}" for run, call in left.kept)])

    print(with_store(flow, leave))


@people.command("back")
def person_back(who: Who, flow: FlowOption = None) -> None:
    """End someone's absence."""
    from flows.engine.commands.absences import Away
    from flows.engine.commands.operators import Operators
    from flows.messages.language import speaking

    async def end(opened: "Opened") -> str:
        tenant, person = await _known(opened, who)
        with speaking(await Operators(opened.store).locale()):
            if not (absence := await Away(opened.store).end(tenant, person, operator())):
                raise Failure(f"{person.name} is not away, so nothing changed.")
        return f"{absence.by.name} no longer stands in for {person.name}."

    print(with_store(flow, end))
