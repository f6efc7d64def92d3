"""Takes in a message from any chat. It only commits: everything else happens in jobs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.chat import freeze
from bot.chat.commands import Commands
from flows import values
from flows.agent.typed import Typed, as_typed, is_typed
from flows.core.model.files import Attachment
from flows.core.model.people import Chat, Person
from flows.core.model.run import conversation_key
from flows.core.signals.jobs import AnswerCommand, FetchFiles, Job, SendReply, say
from flows.engine.commands.requesters import ALL, Requesters
from flows.engine.engine import Engine
from flows.messages import chat as said
from flows.messages.command_words import in_english
from flows.messages.files import NOT_GIVEN, ONLY_IN_PRIVATE
from flows.messages.language import Sentence, quoted, span

_COMMAND = re.compile(
    r"/?(?:(help|reset|whoami)|(pending|status)(?:\s+([0-9]{1,5}))?|(pending)\s+([0-9a-f]{16}-[0-9]{1,6})"
    r"|(cancel)(?:\s+(all|[0-9a-f]{4,16}(?:-[0-9]{1,6})?):?)?)",
    re.IGNORECASE,
)
_AWAY = re.compile(
    r"(?:/|i['\u2019]?m\s+|i\s+am\s+)?(?:(back)|(away)(?:\s+((?:(?:until|till?|to|from|today|tomorrow)\b|[0-9]).{0,400}))?)",
    re.IGNORECASE | re.DOTALL,
)
_VERDICT = re.compile(  # With a number in it, "approve invoice 17" is more likely a task for the agent.
    r"(?:(?:yes|ok|okay|no|i|please)\W+)?(?:approved?|reject(?:ed)?|declined?|deny|denied)"
    r"(?:\W+(?:[a-z]+|[0-9a-f]{16}(?:-[0-9]+)?)){0,4}\W*",
    re.IGNORECASE,
)
_REDELIVERY_SECONDS = 600
_SURELY_AN_ID = 8


@dataclass(frozen=True)
class MessageText:
    """What a person wrote, with what came beside the text."""

    text: str
    quotes: tuple[str, ...] = ()
    links: tuple[tuple[str, str], ...] = ()  # Each label with its address, where the text has only the label.
    has_attachments: bool = False  # Pictures or files came with it, whether or not they can be fetched.
    files: tuple[Attachment, ...] = ()
    service_url: str = ""
    unquoted: str | None = None  # What is left without quotes and forwards, if it has any.

    @property
    def own_words(self) -> str:
        return self.text.strip() if self.unquoted is None else self.unquoted

    @property
    def for_the_model(self) -> str:
        quotes = [f'(In reply to "{quote}")' for quote in self.quotes]
        links = [f'("{label}" links to {address})' for label, address in self.links]
        unread = ["(A picture or file came with this. You cannot see it.)"] * (self.has_attachments and not self.files)
        return "\n".join([self.text.strip(), *quotes, *links, *unread])


@dataclass(frozen=True)
class IncomingMessage:
    chat: Chat
    by: Person
    words: MessageText
    id: str
    sent_at: str = ""  # Where it is exact enough to tell a redelivery with a new ID from a repeat by the user.

    @property
    def run_id(self) -> str:
        return values.digest(self.chat.tenant, self.chat.id, self.by.id, self.id, length=16)


class Inbox:
    def __init__(self, engine: Engine, messages_per_minute: int) -> None:
        self.engine, self.requesters = engine, Requesters(engine)
        self._most = messages_per_minute

    async def take(self, message: IncomingMessage, first: Sequence[Job] = ()) -> None:
        """`first` is work that the answer depends on."""
        chat, by, text = message.chat, message.by, message.words.text.strip()
        key, english = message.run_id, in_english(text)
        twin = values.digest(chat.tenant, chat.id, by.id, message.sent_at, text, length=16) if message.sent_at else ""
        if freeze.looks_like_one(self.engine, chat, english):
            if await self.engine.outbox.was_sent(twin or key):  # A redelivery must not undo a later command.
                return None
            if answer := await freeze.obey(self.engine, chat, by, english):
                return await self.enqueue_once(twin or key, *first, *say(chat, answer))
        person = f"messages:{chat.tenant}:{by.id}"
        wait = await self.engine.pace(twin or key, {person: [(self._most, 60)]})
        command = _command(chat, by, english, self.engine.flow.has_substitutes)
        if command and command.name == "cancel" and not await self._names_a_request(command):
            command = None
        if command and command.name in ("cancel", "reset"):  # These act now, however long their answer has to queue.
            return await self._act(twin or key, command, first, quietly=bool(wait))
        if wait:
            refusal = said.TOO_MANY_MESSAGES(most=self._most, wait=span(wait + 1))
            await self.enqueue_once(person, SendReply(chat=chat, text=refusal), seconds=2)
        elif command:
            await self.enqueue_once(twin or key, *first, command)
        else:
            takes_files = self.engine.flow.spec.attachments
            await self._pass_on(
                message if takes_files else replace(message, words=replace(message.words, files=())), key, twin, first
            )

    async def note_an_edit(self, message: IncomingMessage) -> None:
        """Its sender may believe that they have corrected or withdrawn their request."""
        if not (stored := await self.engine.queries.run(message.run_id)):
            return
        run, text = stored.run, message.words.for_the_model.strip()
        if (run.is_open or text) and text != run.frames[0].task.strip():
            lines = [said.EDIT_CHANGES_NOTHING(quote=quoted(run.quote, 200))]
            lines += [said.HOW_TO_WITHDRAW(id=run.id)] * run.is_open
            await self.enqueue_once(values.digest(run.id, "edit", text), *say(message.chat, " ".join(lines)))

    async def _pass_on(self, message: IncomingMessage, key: str, twin: str, first: Sequence[Job]) -> None:
        chat, by, words, jobs = message.chat, message.by, message.words, [*first]
        if words.files:
            conversation = conversation_key(chat, by.id)
            fetch = FetchFiles(
                run=key, conversation=conversation, service_url=words.service_url, attachments=words.files
            )
            jobs.append(fetch)
        elif answers := await self._without_agent(chat, by, words.text.strip() or "\n".join(words.quotes)):
            return await self.enqueue_once(twin or key, *jobs, *answers)
        elif words.has_attachments:
            jobs.append(self._no_file(chat, said.ATTACHMENTS_UNREAD))
        task = words.text.strip() if isinstance(self.engine.agent, Typed) else words.for_the_model
        await self.requesters.message(key, chat, by, task, words.own_words, twin, jobs)

    async def _names_a_request(self, command: AnswerCommand) -> bool:
        """`cancel 1042` and `cancel beef` are tasks for the agent, unless an ID of theirs starts like that."""
        start = command.argument.partition("-")[0]
        if start in ("", ALL) or len(start) >= _SURELY_AN_ID or not (start.isdigit() or start.isalpha()):
            return True
        return any(
            each.run.id.startswith(start) for each in await self.engine.queries.own_runs(command.chat, command.by)
        )

    async def _act(self, key: str, command: AnswerCommand, first: Sequence[Job], quietly: bool) -> None:
        if not await self.engine.outbox.was_sent(key):  # A redelivery must not reach a later run.
            answer = await Commands(self.engine).act(command)
            jobs = say(command.chat, answer) if isinstance(answer, str) else [answer]
            await self.enqueue_once(key, *first, *([] if quietly else jobs))

    async def enqueue_once(self, key: str, *jobs: Job, seconds: float = _REDELIVERY_SECONDS) -> None:
        seconds = min(seconds, self.engine.flow.spec.retain_for)
        await self.engine.outbox.send_once(key, seconds, *jobs)

    def _no_file(self, chat: Chat, if_it_takes_none: Sentence) -> SendReply:
        what_to_do = ONLY_IN_PRIVATE if chat.shared else NOT_GIVEN
        return SendReply(chat=chat, text=what_to_do() if self.engine.flow.spec.attachments else if_it_takes_none())

    async def _without_agent(self, chat: Chat, by: Person, text: str) -> list[Job]:
        if (
            _VERDICT.fullmatch(_bare(text))
            and (await self.engine.queries.waiting_for(chat.tenant, by.addresses, most=1))[1]
        ):
            return [SendReply(chat=chat, text=said.USE_THE_CARD()), AnswerCommand(chat=chat, by=by, name="pending")]
        if not text:
            return [self._no_file(chat, said.NO_TEXT)]
        flow = self.engine.flow
        if not flow.has_agent or (isinstance(self.engine.agent, Typed) and not is_typed(as_typed(flow, text))):
            return [AnswerCommand(chat=chat, by=by, name="help")]
        return []


def _bare(text: str) -> str:
    return text.strip("\"'`*_\u201c\u201d").rstrip(" ?!.")


def _command(chat: Chat, by: Person, text: str, has_substitutes: bool) -> AnswerCommand | None:
    if not (found := _COMMAND.fullmatch(_bare(text)) or (has_substitutes and _AWAY.fullmatch(_bare(text)))):
        return None
    name, *argument = (part.lower() for part in found.groups() if part)
    return AnswerCommand(chat=chat, by=by, name=name, argument="".join(argument))
