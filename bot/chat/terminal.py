"""`approval-bot chat`: the same engine in a terminal, whose user stands in for each reviewer."""

import asyncio
import logging
import secrets
import sys

from bot import logs
from bot.agents import agent_for, describe_agent
from bot.chat.commands import Commands
from bot.chat.inbox import Inbox, IncomingMessage, MessageText
from bot.directory.sample import Sample
from bot.settings import Settings
from bot.store import open_in_memory
from cards.request import fits
from cards.statement import Statement
from cards.text import lines_of
from flows.core.model import routing
from flows.core.model.destinations import SameChat
from flows.core.model.people import Chat, Person
from flows.core.model.request import Verdict
from flows.core.model.run import Call, Run
from flows.core.signals.events import Click
from flows.core.signals.jobs import (
    AnswerCommand,
    Job,
    NotifyPerson,
    NotifyReviewer,
    SayWhoIsAsked,
    SendReply,
    SendTyping,
    SyncCards,
)
from flows.engine.commands.reviewers import Reviewers
from flows.engine.engine import Engine
from flows.engine.worker.retry import Attempt, Handlers
from flows.engine.worker.worker import Worker
from flows.loading.flow import Flow
from flows.messages.language import speaking
from flows.text import as_written
from flows.threads import Threads

_CHAT = Chat(tenant="terminal", id="terminal", plays_everyone=True)
_USER = Person(id="you", name="The user")


async def chat(flow: Flow, settings: Settings) -> None:
    logs.configure(json=False, level=logging.ERROR)
    async with open_in_memory() as opened:
        engine = Engine(flow, opened.store, agent_for(settings), fits, settings.open_requests, Sample(lambda: flow))
        terminal = Terminal(engine)
        worker = Worker(engine, terminal.handlers, await opened.keys(), settings.lease_seconds)
        print(f"Agent: {describe_agent(settings, flow.spec.model)}. End a line with \\ to go on, and Ctrl-D to leave.")
        await worker.start()
        try:
            with speaking(flow.locale):
                await terminal.converse()
        finally:
            await worker.stop(grace=1)
            await engine.agent.close()
            await flow.close()


class Terminal:
    def __init__(self, engine: Engine) -> None:
        self.engine, self.inbox = engine, Inbox(engine, messages_per_minute=10_000)
        self._refused = ""  # The request whose last answer did not count.
        silent: Handlers = dict.fromkeys((SendTyping, SayWhoIsAsked, SyncCards, NotifyPerson), self._ignore)
        self.handlers: Handlers = {
            SendReply: self._say,
            NotifyReviewer: self._say,
            AnswerCommand: self._command,
            **silent,
        }

    async def _ignore(self, job: Job, attempt: Attempt) -> None:
        """The prompt takes the place of cards and notices."""

    async def _say(self, job: SendReply | NotifyReviewer, attempt: Attempt) -> None:
        print(as_written(job.text), flush=True)

    async def _command(self, job: AnswerCommand, attempt: Attempt) -> None:
        answer = await Commands(self.engine).answer(job)
        lines = [answer] if isinstance(answer, str) else [*answer.paragraphs, *map(_as_typed, answer.messages)]
        for item in () if isinstance(answer, str) else answer.items:
            lines += [item.title, *(f"  {note}" for note in item.notes)]
        print(as_written("\n".join(lines)), flush=True)

    async def converse(self) -> None:
        text: str | None = "help"
        while text is not None:
            if text.strip():
                await self.inbox.take(IncomingMessage(_CHAT, _USER, MessageText(text), secrets.token_hex(8)))
            while waiting := await self._next_request():
                await self._review(*waiting)
            text = await _read("\n> ")
            while text and text.endswith("\\"):
                text = f"{text[:-1]}\n{await _read('  ') or ''}"

    async def _next_request(self) -> tuple[Run, Call] | None:
        while any((await self.engine.queries.backlog()).oldest_job.values()):
            await asyncio.sleep(0.02)
        waiting, _ = await self.engine.queries.waiting_for(_CHAT.tenant, [_USER.id])
        return min(waiting, key=lambda each: (each[0].id, each[1].number), default=None)

    async def _review(self, run: Run, call: Call) -> None:
        assert call.request
        address = routing.played_reviewer(run, call, SameChat())
        statement = Statement(run, call, {}, folds=False)
        print("\n" + "\n".join(f"| {line}" for line in lines_of([*statement.whole(), statement.footer()], "  ")))
        question = "Does it look right, as {}? No flags it." if call.kind == "review" else "Approve, as {}?"
        verdict: Verdict = "approve" if await _agrees(f"{question.format(address)} [y/N] ") else "reject"
        comment, remember = "", False
        if verdict == "approve" and call.request.needs_a_comment:
            comment = await _read("Why? It needs a comment: ") or ""
        if verdict == "approve" and call.terms.remember:
            remember = await _agrees(f"Also approve later calls to {call.evaluation.action.called} in this run? [y/N] ")
        if verdict == "reject" and call.terms.revisable and sys.stdin.isatty():
            comment = await _read("What should change? Leave it empty to start afresh: ") or ""
            verdict = "changes" if comment.strip() else "reject"
        click = Click(
            run.id,
            call.number,
            run.digest(call),
            verdict,
            comment,
            remember,
            played=address,
            revision=call.request.revision,
            edition=call.request.edition,
            saw_drift=self._refused == run.request_id(call),
        )
        if isinstance(refusal := await Reviewers(self.engine).click(_CHAT, _USER, click), str):
            print(refusal)  # It names the numbers that have changed, if that is the cause.
            self._refused = run.request_id(call)


def _as_typed(message: str) -> str:
    return "  " + message.replace("\n", " \\\n  ")


async def _read(prompt: str) -> str | None:
    """None at the end of the input."""
    print(prompt, end="", flush=True)
    line: bytes = await Threads().call(_line, None)
    if not (line and sys.stdin.isatty()):
        print()
    return line.decode("utf-8-sig", errors="replace").rstrip("\r\n") if line else None


def _line() -> bytes:
    """Unbuffered, because a thread that is left waiting inside a buffer would abort the exit."""
    with open(sys.stdin.fileno(), "rb", buffering=0, closefd=False) as raw:
        return raw.readline()


async def _agrees(question: str) -> bool:
    return (await _read(question) or "").strip().lower() in ("y", "yes")
