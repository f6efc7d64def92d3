"""A reviewer's questions to the requester. They decide nothing. Meanwhile the requester is the one reminded."""

from flows import limits
from flows.core.model import calendar
from flows.core.model.people import Person
from flows.core.model.reasons import Refused
from flows.core.model.request import Question, Request, refusal
from flows.core.transitions.decisions import Counted


def ask(request: Request, requester: Person, question: Question) -> Counted | Refused:
    if refused := refusal(request, requester, question.by):
        return refused
    if not question.text:
        return Refused("no_question")
    if any((each.by.id, each.text, each.answer) == (question.by.id, question.text, "") for each in request.questions):
        return Counted(request)  # A double click.
    if len(request.questions) >= limits.QUESTIONS:
        return Refused("too_many_questions")
    return Counted(request.but(questions=(*request.questions, question)))


def answer(request: Request, number: int, text: str) -> Counted | Refused:
    """`number` counts from 1."""
    if request.status != "pending" or not 1 <= number <= len(request.questions):
        return Refused("closed")
    if earlier := request.questions[number - 1].answer:
        return Counted(request) if earlier == text else Refused("answered")
    if not text:
        return Refused("no_answer")
    questions = (each.but(answer=text) if n == number else each for n, each in enumerate(request.questions, start=1))
    return Counted(request.but(questions=tuple(questions)))


def awaited(request: Request, requester: Person) -> list[Question]:
    """Those that hold the request up: they have no answer, and whoever asked has yet to decide."""
    return [each for each in request.questions if not each.answer and not refusal(request, requester, each.by)]


def settled(request: Request, requester: Person, now: float) -> Request:
    """Starts the rest, or ends it and moves the timers on by its length."""
    since = request.resting_since
    if awaited(request, requester):
        return request if since else request.but(resting_since=now)
    if not since:
        return request

    working = request.terms.calendar

    def moved(start: float) -> float:
        return calendar.after(working, start, calendar.between(working, max(start, since), now))

    waits = tuple(wait if wait.escalated else wait.but(since=moved(wait.since)) for wait in request.waits)
    return request.but(resting_since=0, waits=waits, reminded_at=moved(request.reminded_at))
