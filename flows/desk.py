"""Where people's acts come in: a message that starts a run, an answer to a request, a cancellation."""

import asyncio
import secrets
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from flows import limits
from flows.actions.base import BadCall, Unavailable
from flows.core import calls, decisions, edits, sentences
from flows.core import request as requests
from flows.core.change import Change
from flows.core.events import Event
from flows.core.jobs import Advance, Job, Typing
from flows.core.judgement import Judgement
from flows.core.people import Chat, Person
from flows.core.records import FORMAT
from flows.core.request import Decision, Verdict
from flows.core.run import Call, Caller, Frame, Run
from flows.engine import Engine
from flows.judge import tool_for
from flows.spec.flow import Flow
from flows.store.runs import Stored
from flows.text import clip, sentence

_JUDGING_SECONDS = 2.5  # Teams waits five for the answer to a click.


@dataclass(frozen=True)
class Answer:
    """What a click says. It does not say who clicked."""

    run: str
    call: int
    digest: str
    verdict: Verdict
    comment: str = ""
    remember: bool = False
    inputs: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Accepted:
    run: Run
    call: Call


def new_run(flow: Flow, run_id: str, tenant: str, by: Person, text: str, origin: Chat | Caller | None) -> Run:
    return Run(
        format=FORMAT,
        id=run_id,
        salt=secrets.token_hex(12),
        flow=flow.digest,
        tenant=tenant,
        chat=origin if isinstance(origin, Chat) else None,
        caller=origin if isinstance(origin, Caller) else None,
        requester=by,
        started_at=time.time(),
        retain_for=flow.spec.retain_for,
        frames=[Frame(task=text)],
    )


class Desk:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    async def accept(
        self, run_id: str, chat: Chat, by: Person, text: str, once: str = "", first: Sequence[Job] = ()
    ) -> None:
        """Start a run, unless this message has started one already."""

        def begin(change: Change) -> None:
            change.record("received", by=by)
            change.jobs += [
                Typing(chat=chat),
                *first,
                Advance(run=run_id, conversation=change.run.conversation),
            ]

        await self.engine.runs.create(new_run(self.engine.flow, run_id, chat.tenant, by, text, chat), begin, once)

    async def answer(self, chat: Chat, by: Person, answer: Answer) -> Accepted | str:
        """Count a reviewer's answer, or say why not."""
        stored = await self.engine.runs.load(answer.run)
        if not stored or not _can_be_answered_from(chat, stored.run, answer.call):
            return sentences.NO_SUCH_REQUEST
        flow, call = self.engine.flow, stored.run.call(answer.call)
        rejudge: Event[None] | None = None
        edit: Judgement | str | None = sentences.TOO_SLOW
        with suppress(TimeoutError):
            async with asyncio.timeout(_JUDGING_SECONDS):
                edit = await self._edit(flow, stored.run, call, by, answer) if answer.verdict == "approve" else None
                computed = call if call.judgement.computed else None
                rejudge = await self.engine.rejudgement(flow, stored.run, also=computed)
        # A slow reviewer function must not make a request undecidable. It is asked again before the call starts.
        if not rejudge and stored.run.flow != flow.digest:
            edit = sentences.TOO_SLOW
        refusal = await self.engine.runs.update(stored, _decision(rejudge, by, answer, edit), durable=True)
        return refusal or Accepted(stored.run, stored.run.call(answer.call))

    async def _edit(self, main: Flow, run: Run, call: Call, by: Person, answer: Answer) -> Judgement | str | None:
        """The call as the reviewer changed it, judged afresh, or why that cannot be."""
        assert call.request
        old = call.judgement
        if call.outcome or requests.refusal(call.request, run.requester, by) or answer.digest != run.digest(call):
            return None if not answer.inputs else sentences.refusal(run, call, "outdated")
        try:
            if (args := edits.edited(old.action.args, call.terms.editable, answer.inputs)) == old.action.args:
                return None
            flow = main.at(run.frame_of(call).path)
            tool = tool_for(flow, run, old.action)
            assert flow
            new = await self.engine.judge.first(flow, run, tool, args, old.chosen)
        except (edits.BadEdit, BadCall, Unavailable) as error:
            return sentences.BAD_EDIT.format(cause=sentence(run.mask(str(error))))
        if new.ruling.do == "deny":
            return sentences.BAD_EDIT.format(
                cause=f"With that change it is denied: {sentence(run.mask(new.ruling.reason))}"
            )
        return None if new.action.fingerprint == old.action.fingerprint else new

    async def cancel(self, stored: Stored, by: Person) -> bool:
        return await self.engine.runs.update(stored, lambda change: calls.cancel(change, by), durable=True)


def _can_be_answered_from(chat: Chat, run: Run, number: int) -> bool:
    same_world = chat.tenant == run.tenant and chat.stand_in == bool(run.chat and run.chat.stand_in)
    return same_world and 1 <= number <= len(run.calls) and run.call(number).request is not None


def _decision(
    rejudge: Event[None] | None, by: Person, answer: Answer, edit: Judgement | str | None
) -> Event[str | None]:
    def decide(change: Change) -> str | None:
        if rejudge:
            rejudge(change)
        call = change.run.call(answer.call)
        assert call.request
        if isinstance(edit, str) and not requests.refusal(call.request, change.run.requester, by):
            change.show(call)
            return decisions.refuse(change, call, by, edit)
        decision = Decision(
            by=by,
            verdict=answer.verdict,
            at=change.now,
            comment=clip(answer.comment.strip(), limits.COMMENT_CHARS),
            remember=answer.remember and call.terms.remember,
        )
        return decisions.decide(
            change, call.number, answer.digest, decision, edit if isinstance(edit, Judgement) else None
        )

    return decide
