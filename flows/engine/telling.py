"""Puts a change's notices into words, and makes each a job."""

from collections.abc import Callable, Iterator, Sequence

from flows import limits
from flows.core import notices
from flows.core.change import Change
from flows.core.destinations import Destination
from flows.core.jobs import Job, Nudge, Say, say
from flows.core.run import Call, Run
from flows.messages import actions, cards, chat
from flows.messages.language import speaking
from flows.messages.shown import subject
from flows.text import clip


def jobs_of(change: Change) -> list[Job]:
    run, jobs = change.run, list[Job]()
    listed: dict[Destination, list[notices.Progress]] = {}
    with speaking(run.locale):
        for item in change.outbox:
            if isinstance(item, notices.Progress) and run.may_be_on_a_checklist(run.call(item.call)):
                listed.setdefault(item.to, []).append(item)
            else:
                jobs += [item] if isinstance(item, Job) else _jobs(run, item)
        for to, items in listed.items():  # They share a card, and so a note.
            text = "\n".join(f"{subject(run, run.call(each.call))}: {_progress(run, each)}" for each in items)
            jobs.append(Nudge.of(run, items[0].call, to, text=clip(text, limits.MESSAGE_CHARS), while_open=True))
    return jobs


def _jobs(run: Run, notice: notices.Notice) -> Iterator[Job]:
    match notice:
        case notices.Receipt(numbers):
            yield from _receipt(
                run, [call for call in map(run.call, numbers) if actions.is_told(call)], actions.receipt
            )
        case notices.LateResult(number):
            yield from _receipt(run, [run.call(number)], actions.late_result)
        case notices.Resolved(number, None):
            yield from _receipt(run, [run.call(number)], actions.resolved)
        case notices.RunEnded():
            # A reviewed reply goes out as its reviewer read it.
            formatted = run.ended == "answered" and not any(call.is_draft for call in run.calls)
            yield from say(run.chat, run.mask(chat.reply(run)), run.id, formatted) if run.chat else []
        case notices.Delayed(number):
            yield from say(run.chat, actions.delayed(run, run.call(number)), run.id) if run.chat else []
        case notices.Reminder(number, to):
            yield Nudge.of(
                run, number, to, text=actions.reminder(run, run.call(number)), while_open=True, reminder=True
            )
        case notices.OutcomeUnknown(number, approver) | notices.Resolved(number, approver):
            assert approver
            yield Nudge.of(run, number, approver, text=actions.for_approvers(run, run.call(number)))
        case notices.Progress(number, to):
            yield Nudge.of(run, number, to, text=_progress(run, notice), while_open=True)
        case notices.Explained(number, to, question):
            yield Nudge.of(run, number, to, text=actions.explained(run, run.call(number), question), while_open=True)


def _progress(run: Run, notice: notices.Progress) -> str:
    request = run.call(notice.call).request
    assert request
    return cards.progress(run, request, notice.decided)


def _receipt(run: Run, calls: Sequence[Call], line_for: Callable[[Run, Call], str]) -> list[Say]:
    """One, unless its lines are too long for one message."""
    parts: list[Say] = []
    for call in calls if run.chat else ():
        assert run.chat
        line, tone = line_for(run, call), actions.tone(call)
        if parts and len(parts[-1].text) + len(line) < limits.MESSAGE_CHARS:
            parts[-1] = parts[-1].but(text=f"{parts[-1].text}\n{line}", receipt=(*parts[-1].receipt, tone))
        else:
            parts.append(Say(chat=run.chat, text=line, run=run.id, receipt=(tone,)))
    return parts
