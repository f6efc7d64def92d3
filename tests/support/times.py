"""Times as a model writes them, and receipts with a button."""

from datetime import UTC, datetime, timedelta

from tests.support.waiting import until


def ahead(seconds):
    return (datetime.now(UTC) + timedelta(seconds=seconds)).isoformat()


def with_button(user, title, about=""):
    def found():
        return [each for each in user.messages() if each.card and title in each.buttons and about in each.text]

    return until(found, about=lambda: [each.text for each in user.messages()])[-1].as_it_is_now()


def press(user, card, title):
    """An Action.Submit, which Teams sends as a message."""
    user.send(user.activity("message", value=card.buttons[title]["data"]))
