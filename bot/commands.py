"""The answers to the chat commands, which never reach the model."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot import wording
from flows.agent.typed import Typed, is_typed, ready_made
from flows.core import request as requests
from flows.core import sentences
from flows.core.change import destination
from flows.core.jobs import SAME_CHAT, Command, Show
from flows.core.people import Chat, Person
from flows.core.run import Call, Run, split_request_id
from flows.desk import Desk
from flows.engine import Engine
from flows.store.runs import Stored
from flows.text import listed, moment, one_line

_CARDS_ON_A_PAGE = 5
_LINES = 20


@dataclass(frozen=True)
class Offer:
    """An answer with messages to click."""

    title: str
    paragraphs: Sequence[str]
    messages: Sequence[str] = ()
    cards: Sequence[Show] = ()


class Commands:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.runs = engine, engine.runs

    async def answer(self, job: Command) -> Offer | str:
        chat, by = job.chat, job.by
        match job.name:
            case "pending":
                return await self._pending(chat, by, int(job.argument or 1))
            case "status":
                return await self._status(chat, by)
            case "cancel":
                return await self._cancel(chat, by, job.argument)
            case "reset":
                return wording.FORGOTTEN
            case "whoami":
                known = {
                    "Name": by.name,
                    "Addresses": ", ".join(by.aliases) or "not known",
                    "Object ID": by.id,
                    "Tenant": chat.tenant,
                }
                if chat.is_channel:
                    known["Channel"] = chat.id.partition(";")[0]
                return "\n".join(f"{label}: {one_line(value)}" for label, value in known.items())
            case _:
                return await self.welcome()

    async def welcome(self) -> Offer:
        flow = self.engine.flow
        also = wording.ALSO.format(commands=listed(wording.COMMANDS, "or"))
        if not flow.has_agent:
            return Offer(flow.name, [wording.WELCOME_NO_AGENT, also])
        if isinstance(self.engine.agent, Typed):
            return Offer(flow.name, [wording.WELCOME_NO_MODEL, also], await ready_made(flow))
        return Offer(flow.name, [wording.WELCOME, also], [text for text in flow.spec.examples if not is_typed(text)])

    async def _pending(self, chat: Chat, by: Person, page: int) -> Offer | str:
        first = (max(page, 1) - 1) * _CARDS_ON_A_PAGE
        request_ids, count = await self.runs.asked(chat.tenant, by.addresses, first, _CARDS_ON_A_PAGE)
        if not request_ids:
            return await self._pending(chat, by, 1) if first and count else wording.NOTHING_PENDING
        cards = []
        for run, call in await self._calls(request_ids):
            assert call.request
            seats = [seat for seat in requests.asked(call.request, run.requester) if by.has(seat.address)]
            if chat.stand_in or seats:
                to, lane = (SAME_CHAT, chat) if chat.stand_in else (destination(seats[0]), None)
                cards.append(Show(run=run.id, call=call.number, to=to, chat=lane, also_in=chat.id))
        last = first + len(request_ids)
        paged = [wording.PENDING_PAGE.format(first=first + 1, last=last)] if count > len(request_ids) else []
        more = [f"pending {max(page, 1) + 1}"] if last < count else []
        return Offer(wording.PENDING.format(count=count), paged, more, cards)

    async def _calls(self, request_ids: Sequence[str]) -> list[tuple[Run, Call]]:
        wanted = [split_request_id(request_id) for request_id in request_ids]
        runs = {each.run.id: each.run for each in await self.runs.load_all(list(dict(wanted)))}
        return [(runs[run_id], runs[run_id].call(number)) for run_id, number in wanted if run_id in runs]

    async def _own_runs(self, chat: Chat, by: Person) -> list[Stored]:
        """In a chat that others can read, only what was asked there."""
        run_ids = dict(map(split_request_id, await self.runs.owned(f"{chat.tenant}:{by.id}")))
        return [each for each in await self.runs.load_all(list(run_ids)) if not chat.shared or each.run.chat == chat]

    async def _status(self, chat: Chat, by: Person) -> str:
        lines = [line for each in await self._own_runs(chat, by) for line in _open_lines(each.run)]
        return _cut(lines) if lines else wording.NOTHING_OPEN.format(here=" from this chat" if chat.shared else "")

    async def _cancel(self, chat: Chat, by: Person, run_id: str) -> str:
        found = [each for each in await self._own_runs(chat, by) if each.run.id.startswith(run_id)]
        if not found:
            return wording.NOTHING_TO_CANCEL.format(which=f" {run_id}" if run_id else "")
        if len(found) > 1:
            return f"{wording.WHICH_TO_CANCEL}\n\n{_cut([line for each in found for line in _open_lines(each.run)])}"
        run_id = found[0].run.id
        if not await Desk(self.engine).cancel(found[0], by):
            return wording.ALREADY_ENDED.format(run=run_id)
        return "" if found[0].run.chat == chat else wording.CANCELLED_ELSEWHERE.format(run=run_id)


def _open_lines(run: Run) -> list[str]:
    return [
        f"{run.id}: {sentences.described(run, call)} {sentences.holdup(run, call)}, asked {moment(run.started_at)}."
        for call in run.open_calls()
        if call.request
    ]


def _cut(lines: list[str]) -> str:
    more = [wording.AND_MORE.format(count=len(lines) - _LINES)] if len(lines) > _LINES else []
    return "\n\n".join(lines[:_LINES] + more)
