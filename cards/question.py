"""A reviewer's question, as a card for the requester."""

from typing import Any

from adaptivecards.containers import ActionSet

from cards.elements import Card, TextInput, button, card, literal
from flows import limits
from flows.core.model import routing
from flows.core.model.run import Call, Run
from flows.messages import actions
from flows.messages import cards as words
from flows.messages.shown import label, subject


def is_open(call: Call, number: int) -> bool:
    assert call.request
    return call.request.status == "pending" and not call.request.questions[number - 1].answer


def summary(call: Call, number: int) -> str:
    return (words.QUESTION_SUMMARY if is_open(call, number) else words.CLOSED)(name=label(call))


def question_card(run: Run, call: Call, number: int) -> Card:
    """`number` counts from 1."""
    assert call.request
    question = call.request.questions[number - 1]
    body: list[Any] = [
        literal(words.HAS_A_QUESTION(name=actions.names([question.by])), weight="bolder", size="medium"),
        literal(subject(run, call), isSubtle=True),
        *(literal(line, "default") for line in words.exchange(run, question)),
    ]
    if is_open(call, number):
        data = {"request": run.request_id(call), "question": str(number)}
        send = button(words.SEND_ANSWER(), "answer", data, not routing.is_verified(run), style="positive")
        body += [
            TextInput(id="answer", placeholder=words.YOUR_ANSWER(), multiline=True, max_length=limits.COMMENT_CHARS),
            ActionSet(actions=[send]),
        ]
    elif not question.answer:
        body.append(literal(words.NO_LONGER_ASKED(), isSubtle=True))
    return card(body)
