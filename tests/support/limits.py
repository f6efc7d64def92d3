"""A flow whose calls meet in totals and in lines, for the suites that try them."""

from tests.support.model import call
from tests.support.servers import at_once

KEY = "a key that is long enough"
FLOW = f"""
    name: limits
    instructions: You help.
    human_in_the_loop: {{to: megan@contoso.com}}
    tools:
      refund:
        python: books.py
        facts: books.py:order_facts
        approval:
          - {{when: "args.amount > facts.total - facts.refunded", do: deny, reason: More than is left of the order.}}
          - {{when: "args.amount + facts.refunded < 10", do: log}}
          - {{do: ask}}
      pay:
        python: tools.py:refund
        totals: {{today: {{sum: args.amount, per: args.order, within: 1d}}}}
        approval: [{{name: Small, when: totals.today <= 500, do: log}}, {{name: Large, editable: amount}}]
      brief:
        python: tools.py:refund
        totals: {{lately: {{per: args.order, within: 2s}}}}
        approval: [{{when: totals.lately > 1, do: deny, reason: Too soon.}}, {{do: log}}]
      card:
        python: tools.py:pay
        sensitive: card_number
        one_at_a_time: {{per: args.card_number}}
        totals: {{uses: {{per: args.card_number, within: 1d}}}}
        approval: [{{when: totals.uses > 1, do: deny, reason: Used today.}}, {{do: log}}]
      gated: {{python: tools.py, one_at_a_time: {{per: args.gate}}, approval: log}}
      slow: {{python: "tools.py:gated", one_at_a_time: true, timeout: 2s, approval: log}}
    callers: {{script: {{key: "{KEY}"}}}}
    external:
      payout:
        callers: script
        parameters: {{type: object, properties: {{payee: {{}}, batch: {{}}, amount: {{}}}}}}
        totals: {{today: {{sum: args.amount, per: args.payee, within: 1d}}}}
        approval: [{{when: totals.today <= 500, do: log}}, {{do: ask}}]
"""
BOOKS = """
    import json, os, time
    from decimal import Decimal
    from pathlib import Path

    import tools

    def order_facts(order):
        path = Path(os.environ["LEDGER"])
        done = [json.loads(line)["what"].split() for line in path.read_text().splitlines()] if path.exists() else []
        return {"total": 120, "refunded": sum(Decimal(each[1]) for each in done if each[0] == order)}

    def refund(order: str, amount: Decimal, requester):
        time.sleep(1)
        return tools.refund(order, amount, "", requester, [])
"""


def limited(make_site, **settings):
    site = make_site(FLOW, **settings)
    site.write("books.py", BOOKS)
    return site


def all_ask(site, calls):
    """One newcomer for each call, all at the same moment, spread over the replicas."""
    people = [site.newcomer() for _ in calls]
    at_once(
        *(
            lambda index=index: people[index].ask(calls[index], via=site.replicas[index % len(site.replicas)])
            for index in range(len(calls))
        )
    )
    return people


def total_for(site, order):
    """What a further payment of 1,000 finds in its total, without its own part. It is then rejected."""
    asker = site.newcomer()
    asker.ask(call("pay", order=order, amount=1000))
    run = site.megan.card(asker).run_id
    site.megan.reject(asker)
    asker.results()
    site.settle()
    return next(e["totals"]["today"] for e in site.audit("--run", run) if "totals" in e) - 1000
