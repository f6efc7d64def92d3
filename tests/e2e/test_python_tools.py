"""Python tools as people write them, and what one can do to the others."""

import json

import pytest

from tests.support.model import call
from tests.support.waiting import until

TOOLS = """
    import asyncio, functools, ipaddress, itertools, sqlite3, sys, time
    from enum import Enum
    from pathlib import Path
    from typing import Annotated, Literal

    class Vat(float, Enum):
        LOW = 0.07
        HIGH = 0.19

    def bill(cents: Annotated[int, "in cents"], rate: Literal[0.07, 0.19], vat: Vat = Vat.LOW):
        return [cents, rate, vat.name]

    def slowly():
        yield "first"
        time.sleep(600)

    async def streaming():
        for number in range(3):
            yield number

    def give(what: str):
        db = sqlite3.connect(":memory:")
        db.row_factory = sqlite3.Row
        return {
            "nan": lambda: {"reference": "RF-1", "ratio": float("nan"), "other": object(), 1: b"\\xff"},
            "network": lambda: [ipaddress.ip_network("10.0.0.0/8")],
            "rows": lambda: [{"row": number} for number in range(200_000)],
            "endless": lambda: ({"row": number} for number in itertools.count()),
            "slow": slowly,
            "async": streaming,
            "cursor": lambda: db.execute("SELECT 1 AS a"),
            "raising": lambda: (1 / number for number in (1, 0)),
        }[what]()

    async def leave():
        async def child():
            sys.exit(3)
        await asyncio.create_task(child())

    async def block(gate: str):
        Path(f"{gate}.reached").touch()
        while not Path(gate).exists():
            time.sleep(0.02)

    async def loop_id():
        return id(asyncio.get_running_loop())

    async def loop_id_too():
        return await loop_id()

    def hang(mark: str):
        Path(f"began-{mark}").touch()
        while not Path("unhang").exists():
            time.sleep(0.05)

    def _scaled(factor: int, amount: "Literal[0.5] | str") -> "OnlyForTypeCheckers":
        return factor * amount

    doubled = functools.partial(_scaled, 2)

    class StructuredTool:  # As LangChain's @tool leaves a function.
        def __init__(self, func):
            self.func = func

    @StructuredTool
    def decorated(order: str):
        return order
"""
FLOW = """
    name: support
    instructions: You help.
    tools:
      bill: {python: own.py, approval: {to: megan@contoso.com, editable: [rate]}}
      give: {python: own.py, timeout: 2s}
      leave: {python: own.py}
      block: {python: own.py}
      loop_id: {python: own.py}
      loop_id_too: {python: own.py}
      hang: {python: own.py, timeout: 1s}
      decorated: {python: own.py}
      doubled: {python: own.py}
      add: {python: shop/api.py}
      count: {python: shop/db.py}
"""


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW)
    site.write("own.py", TOOLS)
    site.write("shop/db.py", "ROWS = []\ndef count():\n    return len(ROWS)")
    site.write("shop/api.py", "from shop.db import ROWS\nimport db\ndef add():\n    ROWS.append(db.count())")
    return site.open()


def test_described_parameters_and_choices_among_fractions(site, alex):
    alex.ask(call("bill", cents=5, rate=0.07, vat=0.19))
    site.megan.approve(alex)
    assert alex.results()[0]["result"] == [5, 0.07, "HIGH"]
    assert site.model.offered(alex.asked)["bill"]["parameters"]["properties"]["cents"]["description"] == "in cents"


def test_a_package_imports_itself_by_name_once_and_a_decorated_function_loads(site, alex):
    alex.ask([call("add"), call("count"), call("decorated", order="7"), call("doubled", amount=0.5)])
    assert [result.get("result") for result in alex.results()] == [None, 1, "7", 1]


@pytest.mark.parametrize(
    ("what", "parts"),
    [
        ("nan", ['"reference": "RF-1", "ratio": "nan"', "cannot be written as JSON"]),
        ("network", ['["10.0.0.0/8"]']),
        ("rows", ["cut to its first 32,000", "row"]),
        ("endless", ["cut to its first 32,000", "row"]),
        ("slow", ["within the tool's timeout", "first"]),
        ("async", ["[0, 1, 2]"]),
        ("cursor", ['[{"a": 1}]']),
        ("raising", ["ZeroDivisionError", "1.0"]),
    ],
)
def test_the_model_gets_as_much_of_a_result_as_can_be_read(site, alex, what, parts):
    alex.ask(call("give", what=what))
    (result,) = alex.results()
    assert result["status"] == "ran"
    assert [part for part in parts if part not in json.dumps(result["result"])] == []


def test_async_tools_share_a_loop_and_outlive_one_that_exits_or_blocks(site, alex):
    alex.ask([call("loop_id"), call("leave"), call("loop_id_too")])
    before, left, after = alex.results()
    assert (left["reason"], after["result"]) == ("SystemExit: 3", before["result"])
    blocked = site.newcomer()
    blocked.ask(call("block", gate="gate"))
    until((site.folder / "gate.reached").exists)
    alex.ask(call("loop_id"))
    assert alex.results(2)[0]["status"] == "ran"
    site.write("gate", "")
    assert blocked.results()[0]["status"] == "ran"


def test_a_hung_tool_uses_up_only_its_own_threads_and_a_call_that_never_began_never_will(site, alex):
    hung = [site.newcomer() for _ in range(64)]
    for number, user in enumerate(hung):
        user.ask(call("hang", mark=str(number)))
    assert {user.results()[0]["status"] for user in hung} == {"unknown"}
    alex.ask([call("hang", mark="late"), call("count")])
    assert [result["status"] for result in alex.results()] == ["skipped", "ran"]
    assert alex.has_read("Not done: ")
    site.write("unhang", "")
    alex.ask(call("hang", mark="later"))
    assert alex.results(2)[0]["status"] == "ran"
    assert not (site.folder / "began-late").exists()


def test_an_object_that_hides_its_function_is_named_as_the_cause(new_site):
    site = new_site("{name: a, instructions: b, tools: {hidden: {python: own.py}}}")
    site.write("own.py", "class FunctionTool: pass\nhidden = FunctionTool()")
    assert "own.py:hidden is a FunctionTool, not a function" in site.run("check", ".").stderr
