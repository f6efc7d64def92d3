"""One cycle through a bot that kills itself on the way."""

import sys
from contextlib import suppress

from tests.support.model import LAST_WORD
from tests.support.site import ROOT
from tests.support.waiting import until


def cycle_with_a_crash(site, crash, text, proposed, button="Approve"):
    """`crash` is such as "before 3", of the run's commits. Returns the requester, and the card as it was clicked."""
    doomed = site.open(command=[sys.executable, ROOT / "tests/faults/crashing.py"], CRASH=crash).bot

    def eventually(condition):
        def check():
            if site.bot is doomed and doomed.process.poll() is not None:
                site.start()
            with suppress(OSError):  # Teams delivers again what was not answered.
                return condition()

        return until(check)

    alex = site.newcomer()
    message = alex.activity("message", text=site.model.script(text, proposed))
    eventually(lambda: alex.send(message))
    card = eventually(lambda: site.megan.cards_about(alex))[0].as_it_is_now()
    eventually(lambda: site.megan.click(card, button))
    eventually(lambda: alex.has_read(LAST_WORD) and site.bot is not doomed)
    return alex, card
