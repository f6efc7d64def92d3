"""The command of reviewers: a click. This looks up what the machines need, and they decide."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace

from flows import values
from flows.actions.base import BadCall, Unavailable
from flows.core import request as requests
from flows.core import routing
from flows.core.events import Click, Clicked, Rejudged
from flows.core.judgement import Judgement
from flows.core.people import Chat, Person
from flows.core.reasons import Refused
from flows.core.run import Call, Run
from flows.engine import inputs
from flows.engine.engine import Engine, NewerFlow
from flows.engine.evaluation import LookUpFailed
from flows.engine.judge import tool_for
from flows.engine.tally import Tally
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
        flow, event = engine.flow, Clicked(click, by, chat)

        async def judged(tally: Tally) -> Clicked:
            if click.verdict == "approve":
                return await self._approval(flow, stored.run, event, tally)
            return replace(event, rejudged=await engine.rejudge_without_look_ups(flow, stored.run, click.call))

        refused = await engine.judge_and_apply(stored, judged, durable=True)
        run, call = stored.run, stored.run.call(click.call)
        return clicks.refusal(run, call, refused) if refused else Accepted(run, call)

    async def _approval(self, flow: Flow, run: Run, event: Clicked, tally: Tally) -> Clicked:
        call = run.call(event.click.call)
        edit, rejudged = await asyncio.gather(
            self._edit(flow, run, call, event, tally), self._rejudged(flow, run, call, tally)
        )
        # A slow reviewer function must not make a request undecidable. It is asked again before the call starts.
        if rejudged is None and (run.flow != flow.digest or call.delay) and not await self._is_newer(flow, run):
            edit = Refused("too_slow")
        return replace(event, edit=edit, rejudged=rejudged)

    async def _is_newer(self, flow: Flow, run: Run) -> bool:
        """Whether the run has been judged, with no look-up failing, by a flow that is newer than this replica's."""
        return not any(call.delay for call in run.calls) and await self._engine.is_superseded(flow, run)

    async def _rejudged(self, flow: Flow, run: Run, call: Call, tally: Tally) -> Rejudged | None:
        with suppress(TimeoutError, NewerFlow):
            async with asyncio.timeout(_JUDGING_SECONDS):
                return await self._engine.rejudge(
                    flow, run, {call.number: "reviewers"} if call.has_computed_reviewers else {}, tally
                )
        return None

    async def _edit(self, main: Flow, run: Run, call: Call, event: Clicked, tally: Tally) -> Judgement | Refused | None:
        """The call as the reviewer changed it, judged afresh, or why that cannot be."""
        assert call.request
        click, args = event.click, call.judgement.action.args
        if click.inputs is None:
            return None
        names = [field.name for field in call.terms.editable]
        if any(text != values.spelled(args.get(name)) for name, text in click.inputs.items() if name not in names):
            return Refused("outdated")  # Its card had an input that the rule no longer offers.
        if not (typed := inputs.changed(args, call.terms.editable, click.inputs)):
            return None
        if call.outcome or requests.refusal(call.request, run.requester, event.by) or not click.is_about(run, call):
            return Refused("outdated")
        try:
            if await self._engine.is_superseded(main, run):
                return Refused("try_again")
            async with asyncio.timeout(_JUDGING_SECONDS):
                new = await self._judged(main, run, call, typed, tally)
        except (inputs.BadEdit, BadCall) as error:
            return Refused("bad_edit", str(error))
        except (LookUpFailed, Unavailable):
            return Refused("try_again")
        except TimeoutError:
            return Refused("too_slow")
        if new.ruling.do == "deny":
            return Refused("bad_edit", clicks.EDIT_DENIED.format(cause=new.ruling.reason))
        if not {*(emptied := [name for name, text in typed.items() if not text])} <= {*click.confirmed}:
            return Refused("emptied", names=tuple(emptied))  # The client may have dropped its inputs.
        return None if new.action.fingerprint == call.judgement.action.fingerprint else new

    async def _judged(self, main: Flow, run: Run, call: Call, typed: dict[str, str], tally: Tally) -> Judgement:
        flow, old = main.at(run.frame_of(call).path), call.judgement
        tool = tool_for(flow, run, old.action)
        assert flow
        entered = inputs.read(old.action.args, typed, await tool.performer.schema())
        new = await self._engine.judge.edit(flow, run, call, tool, entered, tally)
        inputs.check_kept(entered, new.action.args, list(typed))
        return new
