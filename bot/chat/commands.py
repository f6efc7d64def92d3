"""The answers to the chat commands, which never reach the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from flows.agent.typed import Typed, is_typed, ready_made
from flows.core import routing
from flows.core.jobs import Command, Show
from flows.core.people import Chat, Person
from flows.engine.engine import Engine
from flows.engine.requesters import Cancelled, Requesters, WhichOne
from flows.messages import chat as said
from flows.text import listed

_CARDS_ON_A_PAGE = 5
_LINES = 20


@dataclass(frozen=True)
class Menu:
    """An answer with messages to click."""

    title: str
    paragraphs: Sequence[str]
    messages: Sequence[str] = ()
    cards: Sequence[Show] = ()


class Commands:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.queries = engine, engine.queries

    async def answer(self, job: Command) -> Menu | str:
        chat, by = job.chat, job.by
        match job.name:
            case "pending":
                return await self._pending(chat, by, int(job.argument or 1))
            case "status":
                return await self._status(chat, by)
            case "cancel":  # Only format 1 queued this, and the next.
                return await self.act(job)
            case "reset":
                return said.FORGOTTEN
            case "whoami":
                return said.whoami(chat, by)
            case _:
                return await self.welcome()

    async def welcome(self) -> Menu:
        flow = self.engine.flow
        also = said.ALSO.format(commands=listed(said.COMMANDS, "or"))
        if not flow.has_agent:
            return Menu(flow.name, [said.WELCOME_NO_AGENT, also])
        if isinstance(self.engine.agent, Typed):
            return Menu(flow.name, [said.WELCOME_NO_MODEL, also], await ready_made(flow))
        return Menu(flow.name, [said.WELCOME, also], [text for text in flow.spec.examples if not is_typed(text)])

    async def _pending(self, chat: Chat, by: Person, page: int) -> Menu | str:
        first = (max(page, 1) - 1) * _CARDS_ON_A_PAGE
        waiting, count = await self.queries.waiting_for(chat.tenant, by.addresses, first, _CARDS_ON_A_PAGE)
        if not waiting:
            return await self._pending(chat, by, 1) if first and count else said.NOTHING_PENDING
        cards = [
            Show.of(run, call.number, to, also_in=chat.id)
            for run, call in waiting
            if (to := routing.card_of(run, call, by))
        ]
        last = first + len(waiting)
        paged = [said.PENDING_PAGE.format(first=first + 1, last=last)] if count > len(waiting) else []
        more = [f"pending {max(page, 1) + 1}"] if last < count else []
        return Menu(said.PENDING.format(count=count), paged, more, cards)

    async def _status(self, chat: Chat, by: Person) -> str:
        lines = [line for each in await self.queries.own_runs(chat, by) for line in said.open_requests(each.run)]
        return _cut(lines) if lines else said.NOTHING_OPEN_HERE if chat.shared else said.NOTHING_OPEN

    async def act(self, command: Command) -> str:
        """Cancels or resets, and returns the answer."""
        chat, requesters = command.chat, Requesters(self.engine)
        if command.name == "reset":
            await requesters.reset(chat, command.by)
            return said.FORGOTTEN
        match await requesters.cancel(chat, command.by, command.argument):
            case WhichOne(runs):
                return f"{said.WHICH_TO_CANCEL}\n\n{_cut([line for run in runs for line in said.open_requests(run)])}"
            case Cancelled(runs) if runs:  # Each says so itself, in its own chat.
                return "\n".join(said.CANCELLED_ELSEWHERE.format(run=run.id) for run in runs if run.chat != chat)
            case Cancelled():
                return said.NOTHING_TO_CANCEL.format(which=f" {command.argument}".rstrip())


def _cut(lines: list[str]) -> str:
    more = [said.AND_MORE.format(count=len(lines) - _LINES)] if len(lines) > _LINES else []
    return "\n\n".join(lines[:_LINES] + more)
