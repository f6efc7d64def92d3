"""A flow, and a little history under it."""

from sqlalchemy import create_engine, text

from flows.audit.database import parse_url
from tests.support.model import call

FLOW = """
    name: support
    instructions: You help.
    auditors: [nestor@contoso.com]
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      look_up: {python: tools.py}
      refund:
        python: tools.py
        facts: tools.py:order_facts
        approval:
          - {when: args.amount < 10, do: log}
          - {when: args.amount > 5000, do: deny, reason: Too much.}
          - {name: Large, when: args.amount > 500, stages: [{to: megan@contoso.com}, {to: adele@contoso.com}]}
          - {editable: [amount]}
      pay: {python: tools.py, approval: ask, sensitive: [card_number]}
"""


def refund(site, amount, *verdicts, who=None, text=None, **args):
    """Each verdict is a reviewer's method and its inputs. Returns the requester, with the run's ID as `run`."""
    who = who or site.newcomer()
    done = who.has_read("That is all")
    who.ask(call("refund", **{"order": "1042", "amount": amount} | args), text=text)
    for decide, inputs in verdicts:
        who.run = decide.__self__.card(who).run_id
        decide(who, **inputs)
    who.results(done + 1)
    return who


def sql(url, statement):
    engine = create_engine(parse_url(url))
    try:
        with engine.begin() as connection:
            result = connection.execute(text(statement))
            return result.all() if result.returns_rows else None
    finally:
        engine.dispose()
