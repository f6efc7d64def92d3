"""A mistake in a flow must never leave a tool open."""

import shutil
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flows.config.errors import Faults
from flows.loading.load import load_flow
from flows.policy import report
from tests.support.site import EXAMPLES, ROOT

HEAD = """\
name: support
instructions: You help.
reviewers: {leads: [megan@contoso.com, diego@contoso.com]}
human_in_the_loop: {to: leads}
"""


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(ROOT / "tests/support/ledger_tools.py", "tools.py")

    def load(content):
        (tmp_path / "flow.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_flow(tmp_path.relative_to(tmp_path))

    return load


def faults_of(load, content):
    with pytest.raises(Faults) as refusal:
        load(content)
    return str(refusal.value)


def refund(settings):
    return f"tools:\n  refund: {{python: tools.py, {settings}}}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("aproval: ask", 'has no setting "aproval". Did you mean "approval"?'),
        ("approval: ", "it is empty"),
        ("approval: []", "it is empty"),
        ("approval: true", '"true" is not a rule'),
        ("approval: yes", '"yes" is not a rule'),
        ("approval: ask, approval: allow", "is set twice"),
        ("approval: !!python/name:os.system ask", "YAML tags are not allowed"),
        ("approval: {when: 'args.amount >'}", "does not compile"),
        ("approval: {when: 'args.amuont > 5'}", 'no argument "amuont". Did you mean "amount"?'),
        ("approval: {when: 'amount > 5'}", 'there is no "amount" in a condition'),
        ("approval: {when: 'facts.total > 5'}", "it uses facts, but refund has none"),
        ("approval: [{do: allow}, {when: 'args.amount > 5'}]", "never reached"),
        ("approval: {do: allow, to: leads}", "to has no effect with do: allow"),
        ("approval: {reason: No.}", "a reason goes with do: deny"),
        ("approval: {to: lead}", 'Did you mean "leads"?'),
        ("approval: {to: 'a@contoso.com, b@contoso.com'}", "Write several people as [a, b]"),
        ("approval: {quorum: 3}", "a quorum of 3 is more than the 2"),
        ("approval: {quorum: 0}", "is not a quorum"),
        ("approval: {stages: [{to: leads, quorum: 2}, {to: leads}]}", "need 3 different people, and have 2"),
        ("approval: {expires_after: 3}", "not a length of time"),
        ("approval: {remind_every: soon}", "not a length of time"),
        ("approval: {editable: [amont]}", 'Did you mean "amount"?'),
        ("approval: {editable: [amount]}, sensitive: [amount]", "a reviewer cannot see it to edit it"),
        ("approval: {title: '${args.sum}'}", 'no argument "sum"'),
        ("approval: {title: '${HOME}'}", "is not known here"),
        ("approval: {template: card.json}", "cannot read card.json"),
        ("approval: {remember: 'no'}", "true or false"),
        ("approval: {when: 'args.order == 1042'}", "args.order is text, and 1042 is a number. Put quotes"),
        ("approval: {when: 'true && (args.order in [7, 8])'}", "args.order is text, and 7 is a number"),
        ("approval: {when: \"'80' != args.amount\"}", "args.amount is a number, and '80' is text"),
        ("approval: {title: 'Refund {args.amount}'}", "Write ${args.amount}"),
        ("sensitive: [card]", 'no argument "card"'),
        ("totals: {t: {sum: args.amont, within: 1d}}", 'Did you mean "amount"?'),
        ("totals: {t: {sum: args.order, within: 1d}}", "number"),
        ("totals: {t: {per: facts.id, within: 1d}}", "has none"),
        ("totals: {t: {per: order, within: 1d}}", "args"),
        ("totals: {t: {sum: args.amount}}", "within"),
        ("totals: {today: {within: 1d}}, approval: {when: totals.todya > 1}", 'Did you mean "today"?'),
        ("one_at_a_time: {per: args.oder}", 'Did you mean "order"?'),
        ("approval: {stages: [{to: leads, when: args.amount > 5}]}", "when"),
        ("approval: [{name: A, when: args.amount > 5}, {name: A}]", '"A"'),
        ("risk: severe", '"severe" is not allowed here'),
        ("facts: tools.py:order_fact", 'Did you mean "order_facts"?'),
    ],
)
def test_a_faulty_rule_is_refused_with_its_line_and_remedy(load, settings, message):
    faults = faults_of(load, HEAD + refund(settings))
    assert faults.startswith("flow.yaml:6: ")
    assert message in faults


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("tools: {refund: {python: missing.py}}", "there is no Python file missing.py"),
        ("tools: {refnd: {python: tools.py}}", 'Did you mean "refund"?'),
        ("tools: {refund: {}}", "it needs either python: or http:"),
        ("tools: {'a b': {python: 'tools.py:refund'}}", "cannot be a name"),
        ("tools: {use_skill: {python: 'tools.py:refund'}}", "a name that the bot uses itself"),
        ("tools: {crm: {http: {method: GET, url: '${NO_SUCH_URL}'}}}", "the environment has no NO_SUCH_URL"),
        ("tools: {crm: {http: {method: GET, url: 'https://example.com/{id}'}}}", "not among the parameters"),
        ("tools: {f__read: {python: 'tools.py:refund'}}\nmcp: {f: {command: [x]}}", "clashes with the tools of"),
        ("tools: {mail: {python: tools.py}}\nhandoffs: {mail: {description: d, voice: {url: 'http://a'}}}", "also"),
        ("skills: {debt: {path: skills/debt}}", "skills/debt/SKILL.md"),
        ("handoffs: {other: {flow: other.yaml, description: d}}", "cannot read other.yaml"),
        ("handoffs: {again: {flow: flow.yaml, description: d}}", "a cycle: flow.yaml -> flow.yaml"),
        ("callers: {script: {key: short}}", "16 characters or more"),
        ("callers: {script: {key: a-key-that-is-long-enough, hold_for: 5s}}", "the caller has no tools"),
        ("callers: {script: {key: a-key-that-is-long-enough, tools: [refnd]}}", '"refnd" matches nothing'),
        ("external: {deploy: {callers: [nobody]}}", 'there is no caller "nobody"'),
        ("version: 2", '"2" is not allowed here'),
        ("tools:\n\trefund: {}", "Indent with spaces, not tabs"),
        ("examples: " + "[" * 200 + "]" * 200, "nested more than 32 deep"),
        ("# " + "x" * 1024 * 1024, "larger than 1,024 KB"),
    ],
    ids=lambda text: text[:40],
)
def test_what_a_flow_refers_to_must_exist_and_fit(load, rest, message):
    assert message in faults_of(load, HEAD + rest)


def test_a_flow_that_asks_needs_somebody_to_ask(load):
    assert "there is nobody to ask" in faults_of(load, "name: a\ninstructions: b\n" + refund("approval: ask"))


def test_all_faults_are_reported_at_once(load):
    rest = """\
        max_turn: 5
        tools:
          refund: {python: tools.py, approval: {to: nobody}}
          mail: {python: tools.py, approval: true}
          gone: {python: tools.py}
    """
    lines = [fault.split(":")[1] for fault in faults_of(load, HEAD + textwrap.dedent(rest)).splitlines()]
    assert lines == ["5", "7", "8", "9"]


def test_aliases_cannot_blow_a_flow_up(load):
    levels = [f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]" for n in range(1, 10)]
    assert "once aliases are expanded" in faults_of(load, "\n".join(["a0: &a0 [x]", *levels]))


@pytest.mark.parametrize(
    ("python", "message"),
    [
        ("def refund(:", "tools.py:1: invalid syntax"),
        ("\nimport no_such_library", "tools.py:2: ModuleNotFoundError on import"),
        ("def refund(amount): ...", "has no type hint for amount"),
        ("def refund(*amounts: int): ...", "Use named parameters only"),
        ("def refund(amount: int):\n    yield", "calling it would do nothing"),
    ],
)
def test_a_faulty_tool_file_is_named(load, tmp_path, python, message):
    (tmp_path / "tools.py").write_text(python)
    assert message in faults_of(load, HEAD + refund("approval: ask"))


def test_a_users_modules_can_have_our_names(load, tmp_path):
    for name in "bot", "cards", "flows":
        (tmp_path / f"{name}.py").write_text(f"MINE = '{name}'")
    (tmp_path / "tools.py").write_text(
        "import bot, flows\nfrom cards import MINE\ndef refund(): ...\nrefund.__doc__ = bot.MINE + MINE + flows.MINE"
    )
    assert load(HEAD + refund("approval: ask")).resolve("refund", {}).performer.offer.description == "botcardsflows"


def test_a_flow_saved_on_windows_is_the_same_flow(load):
    clean = HEAD + "examples:\n  - |\n    Two\n    lines\n" + refund("approval: ask")
    assert load(clean.replace("\n", "\r\n").encode("utf-8-sig")).spec == load(clean).spec
    assert "Save it with the encoding UTF-8" in faults_of(load, clean.encode("utf-16"))


def test_approval_wins_over_risk_and_risk_over_the_default_and_no_match_asks(load):
    rest = """\
        default_approval: deny
        risk: {low: log}
        tools:
          refund: {python: tools.py, risk: high, approval: allow}
          mail: {python: tools.py, risk: low}
          pay: {python: tools.py}
          look_up: {python: tools.py, approval: {when: "args.order == '1'", do: allow}}
    """
    rules = [row["rule"] for row in report.table(load(HEAD + textwrap.dedent(rest)))]
    assert rules == ["allow", "log", "deny", "allow", "ask"]


SHOP = (EXAMPLES / "shop/flow.yaml").read_text()
SCRAPS = [*"[]{}:,-#&*!|>'\"\t\n\0%@`?", "null", "~", "true", "1e999", "0x", "<<: ", "${", "\u202e", ": ", "- ", "  "]


@settings(max_examples=150)
@given(st.lists(st.tuples(st.integers(0, len(SHOP)), st.integers(0, 30), st.sampled_from(SCRAPS)), min_size=1))
def test_a_damaged_flow_is_refused_or_still_protects_refunds(tmp_path_factory, damage):
    folder = shutil.copytree(EXAMPLES / "shop", tmp_path_factory.mktemp("flow") / "shop")
    text = SHOP
    for at, length, scrap in damage[:3]:
        text = text[:at] + scrap + text[at + length :]
    (folder / "flow.yaml").write_text(text)
    try:
        outcome = load_flow(folder)
    except Faults as refusal:
        outcome = refusal
    if isinstance(outcome, Faults):
        assert all(fault.line and fault.message for fault in outcome.faults)
    else:
        assert "allow" not in [row["rule"] for row in report.table(outcome) if row["action"] == "issue_refund"]


def test_check_warns_where_one_escalation_could_replace_every_stage(load):
    def warnings(last):
        rule = f"{{escalate: {{after: 1d, to: leads}}, stages: [{{to: a@x.io}}, {{to: cfo@x.io{last}}}]}}"
        return report.warnings(load(HEAD + refund(f"approval: {rule}")))

    assert "leads could replace every stage's reviewer" in warnings("")[0]
    assert warnings(", escalate: false") == []
