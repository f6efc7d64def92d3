"""A bot that takes files."""

import shutil

import pytest

from tests.support.site import ROOT

FLOW = """
    name: payables
    instructions: You pay invoices.
    attachments: true
    auditors: [nestor@contoso.com]
    human_in_the_loop: {to: megan@contoso.com}
    tools:
      look_up: {python: file_tools.py, approval: allow}
      archive: {python: file_tools.py, files: [scans, letter], approval: {batch: true}}
      wire:
        python: file_tools.py
        trace: [amount, iban, lines]
        approval: {editable: [amount]}
      pay:
        python: file_tools.py
        files: [invoice]
        facts: file_tools.py:length
        trace: [invoice_no, amount, iban]
        totals:
          copies: {per: [requester.id, args.invoice.sha256], within: 400d}
        approval:
          - {when: totals.copies > 1, do: deny, reason: That file was already submitted.}
          - {when: "!('document' in sources.amount)", to: adele@contoso.com, title: "Check ${args.invoice.name}"}
          - {stages: [{to: megan@contoso.com}, {to: diego@contoso.com, when: args.amount > 5000}], editable: [amount]}
"""


def _with_tools(site):
    shutil.copy(ROOT / "tests" / "support" / "file_tools.py", site.folder)
    return site


@pytest.fixture(scope="module")
def site(shared_site):
    return _with_tools(shared_site(FLOW)).open()


@pytest.fixture
def unopened(new_site):
    return lambda **settings: _with_tools(new_site(FLOW, **{"APPROVAL_BOT_LEASE_SECONDS": 2} | settings))
