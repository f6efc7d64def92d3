"""The command of reviewers: a click. This looks up what the machines need, and they decide."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from flows import inputs
from flows.actions.base import BadCall, Unavailable
from flows.core import request as requests
from flows.core import routing
from flows.core.events import Click, Clicked, Rejudged
from flows.core.judgement import Judgement
from flows.core.people import Chat, Person
from flows.core.reasons import Refused
from flows.core.run import Call, Run
from flows.engine.engine import Engine
from flows.engine.judge import tool_for
from flows.loading.flow import Flow
from flows.messages import clicks

_JUDGING_SECONDS = 2.5  # Teams waits five for the answer to a click.


@dataclass(frozen=True)
class Accepted:
    run: Run
    call: Call


class Reviewers:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine

    async def click(self, chat: Chat, by: Person, click: Click) -> Accepted | str:
        """Count a reviewer's answer, or say why not."""
        engine, by = self._engine, routing.decider(chat, by, click.played)
        stored = await engine.queries.run(click.run)
        if not stored or not routing.can_be_answered_from(chat, stored.run, click.call):
            return clicks.NO_SUCH_REQUEST
        flow, call = engine.flow, stored.run.call(click.call)
        rejudged: Rejudged | None = None
        edit: Judgement | Refused | None = Refused("too_slow")
        with suppress(TimeoutError):
            async with asyncio.timeout(_JUDGING_SECONDS):
                edit = await self._edit(flow, stored.run, call, by, click) if click.verdict == "approve" else None
                rejudged = await engine.rejudge(flow, stored.run, also=call if call.judgement.computed else None)
        # A slow reviewer function must not make a request undecidable. It is asked again before the call starts.
        if not rejudged and stored.run.flow != flow.digest:
            edit = Refused("too_slow")
        refused = await engine.changes.apply(stored, Clicked(click, by, edit, rejudged), durable=True)
        run, call = stored.run, stored.run.call(click.call)
        return clicks.refusal(run, call, refused) if refused else Accepted(run, call)

    async def _edit(self, main: Flow, run: Run, call: Call, by: Person, click: Click) -> Judgement | Refused | None:
        """The call as the reviewer changed it, judged afresh, or why that cannot be."""
        assert call.request
        old = call.judgement
        if call.outcome or requests.refusal(call.request, run.requester, by) or click.digest != run.digest(call):
            return Refused("outdated") if click.inputs else None
        try:
            if (args := inputs.edited(old.action.args, call.terms.editable, click.inputs)) == old.action.args:
                return None
            flow = main.at(run.frame_of(call).path)
            tool = tool_for(flow, run, old.action)
            assert flow
            new = await self._engine.judge.first(flow, run, tool, args, old.chosen)
        except (inputs.BadEdit, BadCall, Unavailable) as error:
            return Refused("bad_edit", str(error))
        if new.ruling.do == "deny":
            return Refused("bad_edit", clicks.EDIT_DENIED.format(cause=new.ruling.reason))
        return None if new.action.fingerprint == old.action.fingerprint else new
