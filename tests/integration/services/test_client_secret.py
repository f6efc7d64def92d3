"""A single-tenant bot signs in with its secret."""

import pytest

from tests.support.model import call
from tests.support.sign_in import SECRET, signing_in

FLOW = """
    name: support
    instructions: You help.
    tools:
      refund: {python: tools.py, approval: {to: megan@contoso.com}}
"""


@pytest.fixture
def site(new_site, tmp_path):
    with signing_in(tmp_path) as (sign_in, settings):
        site = new_site(FLOW, **settings, MicrosoftAppPassword=SECRET)
        sign_in.token = site.identity.bot_token
        yield site


def test_the_right_secret_gets_a_card_delivered_and_doctor_explains_a_wrong_one(site):
    alex = site.open().newcomer()
    alex.ask(call("refund", order="1", amount=80))
    site.megan.approve(alex)
    assert alex.results()[0]["status"] == "ran"
    assert SECRET not in site.bot.log

    said = site.run("doctor", ".", MicrosoftAppPassword="the~wrong.secret").stdout
    assert "FAIL  Credentials: the bot gets no token" in said
    assert "AADSTS7000215" in said
    assert "the~wrong.secret" not in said
