"""The answers to the chat commands, which never reach the model."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol

from bot.chat import away
from cards.notices import Item
from flows import limits
from flows.agent.typed import Typed, in_plain_words, ready_made
from flows.core.model import routing
from flows.core.model.destinations import Destination
from flows.core.model.people import Chat, Person
from flows.core.model.run import Call, Run, owner_key, split_request_id
from flows.core.signals.jobs import AnswerCommand, Listing, SyncCards
from flows.engine.commands.requesters import ALL, Cancelled, Requesters, TooLate, WhichOne
from flows.engine.commands.reviewers import Reviewers
from flows.engine.engine import Engine
from flows.engine.queries.queries import FIRST, Stored
from flows.messages import actions, cards, times
from flows.messages import chat as said
from flows.messages.command_words import translated
from flows.messages.language import listed, moment
from flows.messages.shown import subject

_CARDS_ON_A_PAGE = 5
_ITEMS_ON_A_PAGE = 10
_WHICH = "which"  # `status`, as the answer to a `cancel` that could mean several.


class KnownPeople(Protocol):
    async def names_in(self, tenant: str, calls: Iterable[Call]) -> cards.Names: ...

    async def identify(self, chat: Chat, typed: str) -> Person | None: ...


@dataclass(frozen=True)
class Menu:
    """An answer with messages to click."""

    title: str
    paragraphs: Sequence[str]
    messages: Sequence[str] = ()
    cards: Sequence[SyncCards] = ()
    items: Sequence[Item] = ()


class Commands:
    def __init__(self, engine: Engine, people: KnownPeople | None = None) -> None:
        self.engine, self.queries, self._people = engine, engine.queries, people

    async def answer(self, job: AnswerCommand) -> Menu | str:
        chat, by = job.chat, job.by
        match job.name:
            case "pending" if "-" in job.argument:
                return await self._own_card(chat, by, job.argument)
            case "pending":
                return await self._pending(chat, by, max(int(job.argument or 1), 1))
            case "status" if job.argument == _WHICH:
                return await self._status(chat, by, 1, said.WHICH_TO_CANCEL())
            case "status":
                return await self._status(chat, by, max(int(job.argument or 1), 1))
            case "cancel":  # Only format 1 queued this, and the next.
                answer = await self.act(job)
                return answer if isinstance(answer, str) else await self.answer(answer)
            case "reset":
                return said.FORGOTTEN()
            case "away" if self._people:
                return await away.leave(self.engine, self._people.identify, chat, by, job.argument)
            case "back":
                return await away.come_back(self.engine, chat, by)
            case "whoami":
                return said.whoami(chat, by)
            case _:
                return await self.welcome()

    async def welcome(self) -> Menu:
        flow = self.engine.flow
        also = said.ALSO(commands=listed(said.commands(flow.has_substitutes), any_one=True))
        if not flow.has_agent:
            return Menu(flow.name, [said.WELCOME_NO_AGENT(), also])
        if isinstance(self.engine.agent, Typed):
            return Menu(flow.name, [said.WELCOME_NO_MODEL(), also], await ready_made(flow))
        return Menu(flow.name, [said.WELCOME(), also], in_plain_words(flow))

    async def _pending(self, chat: Chat, by: Person, page: int) -> Menu | str:
        """A page starts where the one before it ended, however many of that one's have been answered since."""
        engine, owner = self.engine, owner_key(chat.tenant, by)
        most = limits.CHECKLIST_ROWS if engine.flow.has_checklists else _CARDS_ON_A_PAGE
        after = await engine.queries.end_of_page(owner, page - 1) if page > 1 else FIRST
        skipped = 0 if after else min(page - 1, 100) * most
        found, count = await self.queries.waiting_for(chat.tenant, by.addresses, after or FIRST, skipped + most + 1)
        if not (found := found[skipped:]):
            return await self._pending(chat, by, 1) if page > 1 and count else said.NOTHING_PENDING()
        alone = [index for index, (run, call) in enumerate(found) if not run.may_be_on_a_checklist(call)]
        shown = found[: min([most, *alone[_CARDS_ON_A_PAGE:]])]
        await Reviewers(engine).refresh(shown)
        run, call = shown[-1]
        assert call.request
        if has_more := len(found) > len(shown):
            place = call.request.opened_at, run.id, call.number
            await engine.outbox.note_end_of_page(owner, page, place, engine.flow.spec.retain_for)
        which = [(said.PENDING_NEXT if page > 1 else said.PENDING_FIRST)(len(shown))] if count > len(shown) else []
        return Menu(
            said.PENDING(count=count),
            which,
            [f"{translated('pending')} {page + 1}"] * has_more,
            _copies(chat, by, shown),
        )

    async def _own_card(self, chat: Chat, by: Person, request_id: str) -> str:
        """For a row of a checklist that they want to edit or ask about."""
        run_id, number = split_request_id(request_id)
        stored = await self.queries.answerable(chat, run_id, number)
        if not (stored and (to := routing.card_of(stored.run, stored.run.call(number), by))):
            return said.NOT_PENDING()
        await Reviewers(self.engine).refresh([(stored.run, stored.run.call(number))])
        await self.engine.outbox.send(SyncCards.of(stored.run, number, to, also_in=chat.id))
        return ""

    async def _status(self, chat: Chat, by: Person, page: int, title: str = "") -> Menu | str:
        runs = await self.queries.own_runs(chat, by)
        found = [
            (each, call) for each in runs for call in each.run.open_calls() if call.is_waited_for or call.kind == "undo"
        ]
        frozen = [times.frozen(each) for each in await self.queries.freezes()]
        if not found:
            return " ".join([said.NOTHING_OPEN_HERE() if chat.shared else said.NOTHING_OPEN(), *frozen])
        found.sort(key=lambda each: each[1].is_cleared)  # What still waits for people comes first.
        page = min(page, (len(found) - 1) // _ITEMS_ON_A_PAGE + 1)
        shown = found[(page - 1) * _ITEMS_ON_A_PAGE : page * _ITEMS_ON_A_PAGE]
        names = await self._people.names_in(chat.tenant, [call for _, call in shown]) if self._people else {}
        messages = [f"{translated('status')} {page + 1}"] if page * _ITEMS_ON_A_PAGE < len(found) else []
        messages += [f"{translated('cancel')} {translated(ALL)}"] if len(found) > 1 else []
        return Menu(title or said.OPEN(len(found)), frozen, messages, items=[_item(*each, names) for each in shown])

    async def act(self, command: AnswerCommand) -> AnswerCommand | str:
        """Cancels or resets, and returns the answer, or the command that gives it."""
        chat, requesters = command.chat, Requesters(self.engine)
        if command.name == "reset":
            await requesters.reset(chat, command.by)
            return said.FORGOTTEN()
        match await requesters.cancel(chat, command.by, command.argument):
            case WhichOne():
                return command.but(name="status", argument=_WHICH)
            case TooLate(call):
                return said.ALREADY_CLOSED() if call.outcome else said.TOO_LATE()
            case Cancelled(runs) if any(run.is_from_the_gateway for run in runs):
                return said.CANCELLED_FOR_AN_AGENT()
            case Cancelled(runs) if runs:  # Each says so itself, in its own chat.
                return said.CANCELLED_ELSEWHERE() if any(run.chat != chat for run in runs) else ""
            case Cancelled():
                return (
                    said.NOTHING_TO_CANCEL() if command.argument in ("", ALL) else said.NO_SUCH_ID(id=command.argument)
                )


def _copies(chat: Chat, by: Person, requests: Sequence[tuple[Run, Call]]) -> list[SyncCards]:
    """Each destination's cards are kept by a lane of its own, so each has its own checklist."""
    shows, lists = [], dict[Destination, list[tuple[Run, Call]]]()
    for run, call in requests:
        if (to := routing.card_of(run, call, by)) and run.may_be_on_a_checklist(call):
            lists.setdefault(to, []).append((run, call))
        elif to:
            shows.append(SyncCards.of(run, call.number, to, also_in=chat.id))
    for to, rows in lists.items():
        listing = Listing(requests=tuple(run.request_id(call) for run, call in rows), reader=by.id)
        shows.append(SyncCards.of(rows[0][0], rows[0][1].number, to, also_in=chat.id, listing=listing))
    return shows


def _item(stored: Stored, call: Call, names: cards.Names) -> Item:
    run, notes = stored.run, [actions.holdup(stored.run, call)]
    if call.request and call.request.status == "pending":
        asked = routing.destinations(run, routing.asked(run, call))
        missed = sum(bool(stored.delivery(call.number, to).problem) for to in asked)
        notes += [cards.waiting(run, call.request, names), said.NOT_REACHED(missed) if missed else ""]
    notes.append(f"{said.ASKED_AT(at=moment(run.started_at))} · {run.request_id(call)}")
    if call.kind == "undo":
        return Item(subject(run, call), notes, times.TAKE_BACK["undo"](), undoes=run.request_id(run.call(call.follows)))
    button = (times.TAKE_BACK["stop"] if times.way_back(run, call) else said.CANCEL)() if call.state == "ready" else ""
    return Item(subject(run, call), [*filter(None, notes)], button, f"cancel {run.request_id(call)}")
