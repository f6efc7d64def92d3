"""Puts a change's notices into words, and makes each a job."""

from collections.abc import Callable, Sequence

from flows import limits
from flows.core.model.destinations import Destination
from flows.core.model.run import Call, Run
from flows.core.signals.jobs import Job, NotifyPerson, NotifyReviewer, SendReply, say
from flows.core.signals.notices import Notice
from flows.core.transitions.change import Change
from flows.messages import actions, cards, chat, times
from flows.messages.language import speaking
from flows.messages.shown import subject
from flows.text import clip


def jobs_of(change: Change) -> list[Job]:
    run, jobs = change.run, list[Job]()
    listed: dict[Destination, list[Notice]] = {}
    with speaking(run.locale):
        for item in change.outbox:
            if isinstance(item, Job):
                jobs.append(item)
            elif item.kind == "flagged":
                review = run.call(item.call)
                text = actions.flagged(run, review)
                jobs += [NotifyPerson(tenant=run.tenant, person=each, text=text) for each in review.terms.auditors]
            elif not item.to:
                jobs += _for_the_requester(run, item)
            elif item.kind in ("decision", "progress") and run.may_be_on_a_checklist(run.call(item.call)):
                listed.setdefault(item.to, []).append(item)
            else:
                when = {"while_open": item.kind not in ("unknown", "resolved"), "reminder": item.kind == "reminder"}
                jobs.append(NotifyReviewer.of(run, item.call, item.to, text=_for_a_reviewer(run, item), **when))
        for to, items in listed.items():  # They share a card, and so a note.
            lines = "\n".join(f"{subject(run, run.call(each.call))}: {_for_a_reviewer(run, each)}" for each in items)
            text = clip(lines, limits.MESSAGE_CHARS)
            jobs.append(NotifyReviewer.of(run, items[0].call, to, text=text, while_open=True))
    return jobs


def _for_the_requester(run: Run, notice: Notice) -> Sequence[Job]:
    if notice.kind == "unanswered":
        text = actions.unanswered(run, run.call(notice.call))
        in_private = NotifyPerson(tenant=run.tenant, person=run.requester.id, text=text)
        return say(run.chat, text, run.id) if run.chat else [in_private]
    if not run.chat:  # Their agent may have stopped waiting.
        calls = [call for call in map(run.call, notice.calls) if call.request or call.follow_up]
        texts = [actions.receipt(run, call) for call in calls if actions.is_told(call) and run.has_a_known_requester]
        return [NotifyPerson(tenant=run.tenant, person=run.requester.id, text=text) for text in texts]
    if notice.kind == "receipt":
        return _receipt(run, [call for call in map(run.call, notice.calls) if actions.is_told(call)], actions.receipt)
    if notice.kind == "reply":
        return _reply(run)
    call = run.call(notice.call)
    if notice.kind == "scheduled":
        return _receipt(run, [call] * call.terms.notify_requester, actions.scheduled)
    if notice.kind == "delay":
        return say(run.chat, actions.delayed(run, call), run.id)
    return _receipt(run, [call], actions.resolved if notice.kind == "resolved" else actions.late_result)


def _reply(run: Run) -> list[SendReply]:
    """A reviewed reply goes out as its reviewer read it. If none was approved, the words are the bot's own."""
    assert run.chat
    drafts = [call.evaluation.action.args["draft"] for call in run.calls if call.is_draft]
    by_the_agent = run.ended == "answered" and (not drafts or drafts[-1] in run.reply)
    parts = say(run.chat, run.mask(chat.reply(run)), run.id)
    return [part.but(by_the_agent=by_the_agent, formatted=by_the_agent and not drafts) for part in parts]


def _for_a_reviewer(run: Run, notice: Notice) -> str:
    call = run.call(notice.call)
    if notice.kind in ("unknown", "resolved"):
        return actions.for_approvers(run, call)
    if notice.kind == "reminder":
        return actions.reminder(run, call)
    if notice.kind == "answer":
        return actions.explained(run, call, notice.question)
    assert call.request
    return cards.progress(run, call.request, notice.kind == "decision")


def _receipt(run: Run, calls: Sequence[Call], line_for: Callable[[Run, Call], str]) -> list[SendReply]:
    """One, unless its lines are too long for one message. A line with a button has its own."""
    assert run.chat
    parts: list[SendReply] = []
    for call in calls:
        line, tone = line_for(run, call), actions.tone(call)
        if verb := times.way_back(run, call):
            button = verb, run.request_id(call)
            parts.append(SendReply(chat=run.chat, text=line, run=run.id, receipt=(tone,), button=button))
        elif parts and not parts[-1].button and len(parts[-1].text) + len(line) < limits.MESSAGE_CHARS:
            parts[-1] = parts[-1].but(text=f"{parts[-1].text}\n{line}", receipt=(*parts[-1].receipt, tone))
        else:
            parts.append(SendReply(chat=run.chat, text=line, run=run.id, receipt=(tone,)))
    return parts
