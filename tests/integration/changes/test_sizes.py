"""Arguments, facts and groups that are far too big."""

import re
from pathlib import Path

import pytest

from tests.support.model import call, raw_call

FLOW = """
    name: support
    instructions: You help.
    reviewers: {crowd: {python: "big.py:crowd"}}
    tools:
      pay: {python: tools.py, sensitive: card_number}
      refund: {python: tools.py, facts: "big.py:facts", approval: log}
      ask_all: {python: "tools.py:refund", approval: {to: crowd}}
"""
BIG = """
    import itertools

    def facts(order):
        row = {"text": "x" * 1000}
        return {"a": {"text": "x" * 3_000_000, "rows": [row] * 40_000, "endless": itertools.repeat(row)}[order]}

    def crowd():
        return [f"p{number}@contoso.com" for number in range(50_001)]
"""


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW)
    site.write("big.py", BIG)
    return site.open()


def peak_megabytes(site):
    status = Path(f"/proc/{site.bot.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) // 1024


@pytest.mark.parametrize(("megabytes", "words"), [(6, "longer than 262,144 characters"), (100, "longer than 8 MB")])
def test_huge_arguments_are_refused_in_little_memory(site, alex, megabytes, words):
    before = peak_megabytes(site)
    alex.ask(raw_call("pay", f'{{"card_number": "{"4" * megabytes * 2**20}"}}'))
    assert words in (alex.results()[0]["reason"] if megabytes < 8 else alex.reads("I could not finish"))
    assert peak_megabytes(site) - before < 100


@pytest.mark.parametrize("order", ["text", "rows", "endless"])
def test_huge_facts_deny_the_call_and_are_not_stored(site, alex, order):
    alex.ask(call("refund", order=order, amount=1))
    (result,) = alex.results()
    assert (result["status"], "longer than 262,144 characters" in result["reason"]) == ("denied", True)
    assert "xxxx" not in site.output("audit", "export")


def test_a_huge_group_denies_the_call(alex):
    alex.ask(call("ask_all", order="1", amount=1))
    assert "more than 50,000 items" in alex.results()[0]["reason"]
