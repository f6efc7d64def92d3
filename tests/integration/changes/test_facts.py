"""Facts that change while a request waits, on two replicas."""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bot.client import Approvals
from tests.support.bots import COMMAND, environment
from tests.support.model import call
from tests.support.users import EmulatorUser
from tests.support.waiting import until

KEY = "a-key-that-is-long-enough"
OLD, NEW, THIRD, FOURTH = "NL91ABNA0417164300", "BE68539007547034", "DE89370400440532013000", "AT611904300234573201"
FLOW = f"""
    name: payables
    instructions: You help.
    human_in_the_loop: {{to: megan@contoso.com}}
    default_approval: ask
    callers: {{script: {{key: "{KEY}"}}}}
    tools:
      pay: {{python: books.py, facts: "books.py:facts", approval: {{editable: [amount, order]}}}}
      both:
        python: books.py:pay
        facts: books.py:facts
        approval: {{stages: [{{to: megan@contoso.com}}, {{to: [adele@contoso.com, lee@contoso.com], quorum: 2}}]}}
      listed: {{python: "books.py:pay", facts: "books.py:facts", approval: {{batch: true}}}}
      remembering: {{python: "books.py:pay", facts: "books.py:facts", approval: {{remember: true, editable: amount}}}}
      tuned:
        python: books.py:pay
        facts: books.py:facts
        approval: {{title: "Pay ${{facts.name}}"}}
        show:
          facts.iban: {{pin: true, hidden: true}}
          facts.left: {{pin: true}}
          facts.note: {{pin: false}}
          facts.name: false
          facts.internal: false
      safely: {{python: books.py, facts: "books.py:facts", retry_safe: true}}
      titled:
        python: books.py:pay
        facts: books.py:facts
        approval: {{title: "Pay ${{facts.employee.name}}"}}
        show: {{facts.employee: false}}
      counted:
        python: books.py:slowly
        facts: books.py:facts
        totals: {{left: {{sum: facts.left, per: requester.id, within: 1d}}}}
        approval: [{{when: totals.left > 90000, do: deny}}, {{to: [megan@contoso.com, diego@contoso.com]}}]
      exactly:
        python: books.py
        facts: books.py:facts
        retry_safe: true
        approval: [{{when: args.amount < 10, do: log}}, {{do: ask}}]
        show: {{facts.note: {{pin: false}}, facts.internal: false}}
    external:
      wire: {{callers: script, facts: "books.py:facts", parameters: {{type: object, properties: {{order: {{}}}}}}}}
"""
BOOKS = """
    import json, secrets, time
    from decimal import Decimal
    from pathlib import Path
    import tools

    def stored(order):
        return json.loads(Path(f"{order}.json").read_text())

    def facts(order):
        if (once := Path(f"{order}.once")).exists():
            answer, *rest = json.loads(once.read_text())
            once.write_text(json.dumps(rest)) if rest else once.unlink()
            return answer
        while Path(f"{order}.slow").exists():
            time.sleep(0.05)
        return {name: f"x{secrets.token_hex()}" if it == "random" else it for name, it in stored(order).items()}

    def pay(order: str, amount: Decimal, requester):
        tools._note("pay", f"{amount} {stored(order).get('iban')}", requester)

    def slowly(order: str, amount: Decimal):
        while not Path(f"{order}.go").exists():
            time.sleep(0.05)

    def safely(order: str, amount: Decimal, requester):
        pay(order, amount, requester)
        Path(f"{order}.json").write_text('{"iban": "another", "left": 1000}')
        raise TimeoutError

    def exactly(order: str, amount: Decimal, requester, approved_facts):
        tools._note("exactly", str(amount), requester, facts=dict(approved_facts))
        if stored(order).get("internal") == "flaky":
            Path(f"{order}.json").write_text('{"iban": "another"}')
            approved_facts.clear()
            raise TimeoutError
"""


@pytest.fixture(scope="module")
def site(shared_site):
    site = shared_site(FLOW)
    site.write("books.py", BOOKS)
    return site.open(replicas=2)


class Case:
    """One person's order, whose facts are in a file."""

    def __init__(self, site, **facts):
        self.site, self.who, self.facts = site, site.newcomer(), {}
        self.order = self.who.name.replace(" ", "-")
        self.change(**{"iban": OLD, "left": 1000} | facts)

    def change(self, **facts):
        self.facts = {name: value for name, value in (self.facts | facts).items() if value is not None}
        self.site.write("next.json", json.dumps(self.facts))
        (self.site.folder / "next.json").rename(self.site.folder / f"{self.order}.json")

    def ask(self, tool="pay", amount=80):
        self.who.ask(call(tool, order=self.order, amount=amount))
        return self

    def card(self, reviewer=None):
        self.site.settle()
        return (reviewer or self.site.megan).card(self.who).as_it_is_now()

    def approve(self, reviewer=None, **inputs):
        return (reviewer or self.site.megan).click(self.card(reviewer), "Approve", self.site.replicas[1], **inputs)

    def paid(self):
        self.site.settle()
        return [entry["what"] for entry in self.site.ledger(self.who)]


def test_a_changed_account_is_not_paid_until_a_card_has_marked_it(site):
    case = Case(site).ask()
    old = case.card()
    case.change(iban=NEW)
    assert f"IBAN was {OLD}, and is now {NEW}" in site.megan.click(old, "Approve", site.replicas[1])
    assert "a fact has changed" in site.megan.click(old, "Approve")
    assert case.card().text.startswith(f"Pay\n⚠ Changed since this was first asked\nIBAN\nBefore: {OLD}\nNow: {NEW}\n")
    assert "because a fact has changed" in site.megan.cards_about(case.order)[0].text
    assert case.paid() == []
    case.approve()
    assert case.paid() == [f"80 {NEW}"]
    (changed,) = [entry for entry in site.audit("--run", old.run_id) if entry["event"] == "facts_changed"]
    assert (changed["earlier_facts"], changed["facts"]["iban"]) == ({"iban": OLD}, NEW)


@pytest.mark.parametrize("change", [{"iban": NEW}, {"iban": None}, {"hold": True}, {"left": "none"}, {"tags": ["b"]}])
def test_a_change_voids_the_approvals_of_every_stage(site, change):
    case = Case(site, tags=["a"]).ask("both")
    case.approve(), case.approve(site.adele)
    case.change(**change)
    assert "a fact has changed" in case.approve(site.lee)
    card = case.card()
    assert "Changed since this was first asked" in card.text
    case.approve(), case.approve(site.lee)
    assert case.paid() == []
    case.approve(site.adele)
    assert len(case.paid()) == 1
    (row,) = site.audit("--run", card.run_id, "--by", "call")
    assert [len(stage["approved_by"]) for stage in row["stages"]] == [1, 2]


def test_a_reject_counts_on_the_old_card(site):
    case = Case(site).ask()
    old = case.card()
    case.change(iban=NEW)
    site.megan.click(old, "Approve")
    assert "rejected" in site.megan.click(old, "Reject")


def test_if_the_look_up_is_late_the_click_counts_and_the_start_is_held(site):
    case = Case(site).ask()
    old = case.card()
    case.change(iban=NEW)
    site.write(f"{case.order}.slow", "")
    assert "Megan Bowen approved" in site.megan.click(old, "Approve")
    (site.folder / f"{case.order}.slow").unlink()
    assert (f"Now: {NEW}" in case.card().text, case.paid()) == (True, [])
    case.approve()
    assert case.paid() == [f"80 {NEW}"]


@pytest.mark.parametrize(("name", "values"), [("left", [1000, 900, 800]), ("at", ["2027-01-01", "10:15", "10:16:01Z"])])
def test_a_drifting_value_is_shown_once_and_what_was_typed_is_kept(site, name, values):
    case = Case(site, **{name: values[0]}).ask()
    old = case.card()
    case.change(**{name: values[1]})
    for _ in "a double click", "does not confirm it":
        answer = site.megan.click(old, "Approve", **{"arg.amount": "70", "comment": "Less"})
        assert f"was {values[0]}, and is now {values[1]}" in answer
    new = case.card()
    assert f"Before: {values[0]}\nNow: {values[1]}" in new.text
    assert len(site.megan.cards(case.who, 1)) == 1
    case.change(**{name: values[2]})
    assert '"Less"' in site.megan.click(new, "Approve")
    assert case.paid() == [f"70 {OLD}"]


def test_a_drifting_number_leaves_other_approvals_alone(site):
    case = Case(site).ask("both")
    case.approve(), case.approve(site.adele)
    case.change(left=5)
    assert "Nothing was decided yet" in case.approve(site.lee)
    case.approve(site.lee)
    assert case.paid() == [f"80 {OLD}"]


def test_pending_shows_the_current_figures_and_that_card_counts(site):
    case = Case(site).ask("both")
    case.approve()
    case.change(left=880)
    site.adele.say(f"pending {case.card(site.adele).request_id}")
    assert "880" in site.adele.cards(case.who, 2)[-1].text
    case.change(left=760)
    site.lee.say("pending")
    assert "760" in site.lee.cards(case.who, 2)[-1].text
    assert "Lee Gu approved" in case.approve(site.lee)


def test_on_a_checklist_only_the_changed_rows_are_refused_and_come_back_marked(site):
    alex, cases = site.newcomer(), [Case(site) for _ in range(3)]
    alex.ask([call("listed", order=case.order, amount=number) for number, case in enumerate(cases)])
    (checklist,) = until(lambda: [card.as_it_is_now() for card in site.megan.cards_about(alex)])
    cases[1].change(iban=NEW), cases[2].change(left=1)
    assert site.megan.click(checklist, "Approve all").startswith("You approved 1 request.\n2 did not count:")
    site.settle()
    for mark in f"Now: {NEW}", "Now: 1\n":
        site.megan.approve((alex, mark))
    alex.results()
    assert site.effects(alex) == [f"pay 0 {OLD}", f"pay 1 {NEW}", f"pay 2 {OLD}"]
    assert not any(card.buttons for card in site.megan.cards_about(alex))


def test_in_the_emulator_one_marked_card_follows(new_site):
    site = new_site(FLOW)
    site.write("books.py", BOOKS)
    site.start(mode="dev")
    case = Case(site)
    case.who = site.newcomer(EmulatorUser)
    case.who.ask(call("pay", order=case.order, amount=80))
    old = case.who.card("Pay").as_it_is_now()
    case.change(left=900)
    case.who.click(old, "Approve")
    site.settle()
    _, new = case.who.cards_about("Pay")
    case.who.click(new, "Approve")
    assert case.who.results()[0]["status"] == "ran"


@pytest.mark.parametrize(
    ("change", "mark"), [({"iban": NEW}, NEW), ({"left": 9}, "9"), ({"name": "Initech"}, "Initech")]
)
def test_a_pinned_fact_and_one_in_the_title_bind_although_hidden(site, change, mark):
    case = Case(site, name="Globex").ask("tuned")
    assert OLD not in case.card().text
    case.change(**change)
    assert "a fact has changed" in case.approve()
    assert f"Now: {mark}" in case.card().text


def test_a_fact_that_is_not_pinned_or_not_shown_may_change(site):
    case = Case(site, note="a", internal="a").ask("tuned")
    case.card()
    case.change(note="b", internal="b")
    case.approve()
    assert case.paid() == [f"80 {OLD}"]


def test_an_edit_that_leads_to_another_account_is_shown_before_it_counts(site):
    case, other = Case(site).ask(), Case(site, iban=NEW)
    case.approve(**{"arg.order": other.order})
    assert (f"Before: {OLD}\nNow: {NEW}" in case.card().text, case.paid()) == (True, [])
    case.approve()
    assert case.paid() == [f"80 {NEW}"]


def test_the_change_in_a_long_text_is_not_cut_off(site):
    case = Case(site, terms="a " * 2000 + "net 30" + " b" * 2000).ask()
    case.card()
    case.change(terms="a " * 2000 + "net 90" + " b" * 2000)
    case.approve()
    assert "net 90" in case.card().text[:600]


def test_a_text_that_is_never_the_same_counts_as_a_number_and_the_log_names_pin(site):
    case = Case(site, trace="random").ask()
    assert "Nothing was decided yet" in case.approve()
    case.approve()
    assert case.paid() == [f"80 {OLD}"]
    assert "pin: false" in site.replicas[1].events("fact_unsteady")[-1]["remedy"]


def test_at_its_third_change_a_text_asks_only_the_last_stage_again_and_then_counts_as_a_number(site):
    case = Case(site).ask("both")
    for iban in NEW, THIRD, FOURTH:
        case.approve(), case.approve(site.adele)
        case.change(iban=iban)
        assert "a fact has changed" in case.approve(site.lee)
    assert "⚠ IBAN keeps changing" in case.card(site.adele).text
    assert not site.megan.cards_about(case.who)[-1].buttons
    case.approve(site.adele)
    case.change(iban=OLD)
    assert "Nothing was decided yet" in case.approve(site.lee)
    case.approve(site.lee)
    assert case.paid() == [f"80 {OLD}"]


def test_a_pinned_fact_that_is_never_the_same_denies_the_call(site):
    at_once, later = Case(site, iban="random").ask("tuned"), Case(site).ask("tuned")
    later.card()
    later.change(iban="random")
    later.approve()
    for case in at_once, later:
        (result,) = case.who.results()
        assert (result["status"], "facts.iban is pinned" in result["reason"]) == ("denied", True)


def test_a_tool_gets_the_facts_of_the_last_approvers_card_on_every_try(site):
    case = Case(site, note="as seen", internal="flaky").ask("exactly")
    case.card()
    case.change(left=900)
    assert "a fact has changed" in case.approve()
    case.card()
    case.change(note="never seen")
    case.approve()
    case.who.results()
    assert [entry["facts"] for entry in site.ledger(case.who)] == [{"iban": OLD, "left": 900, "note": "as seen"}] * 2
    assert "approved_facts" not in json.dumps(site.model.offered(case.who.asked))


def test_with_no_card_a_tool_gets_the_facts_that_the_rule_judged(site):
    case = Case(site).ask("exactly", amount=5)
    case.who.results()
    assert site.ledger(case.who)[0]["facts"] == {"iban": OLD, "left": 1000}


def test_remember_covers_other_numbers_and_no_other_account(site):
    alex, cases = site.newcomer(), [Case(site), Case(site, left=5), Case(site, iban=NEW)]
    alex.ask(*(call("remembering", order=case.order, amount=1) for case in cases))
    site.megan.approve(alex)
    site.megan.reject((alex, NEW))
    assert [result["status"] for result in alex.results()] == ["ran", "ran", "rejected"]


def test_remember_promises_only_what_happens(site):
    alex, order = site.newcomer(), Case(site).order
    first, second, later = (call("remembering", order=order, amount=amount) for amount in (1, 2, 3))
    alex.ask([first, second], later)
    one, two = site.megan.cards(alex, 2)
    assert "If you approve this unchanged, a later" in one.text
    assert "proposed already is asked about on its own" in one.text
    site.megan.click(one, "Approve", **{"arg.amount": "5"})
    site.megan.click(two, "Reject")
    site.settle()
    site.megan.reject(alex)
    assert [result["status"] for result in alex.results()] == ["ran", "rejected", "rejected"]


def test_a_claim_that_finds_a_change_waits_again_and_returns_the_approved_facts(site):
    case, approvals = Case(site), Approvals(site.bot.url, KEY)
    request = approvals.ask("wire", {"order": case.order})
    site.megan.approve(case.order)
    case.change(iban=NEW)
    with ThreadPoolExecutor() as pool:
        claim = pool.submit(approvals.claim, request.id, 30)
        site.megan.approve((case.order, f"Now: {NEW}"))
        assert claim.result().facts == {"iban": NEW, "left": 1000}


def test_ask_waits_again_and_hands_the_facts_to_its_command(site):
    case = Case(site)
    script = [sys.executable, "-c", "import os; print(os.environ['APPROVED_FACTS'])"]
    settings = environment({"APPROVAL_BOT_URL": site.bot.url, "APPROVAL_BOT_KEY": KEY})
    command = [*COMMAND, "ask", "wire", "--args", json.dumps({"order": case.order}), "--", *script]
    with subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, text=True) as asking:
        card = site.megan.card(case.order).as_it_is_now()
        case.change(iban=NEW)
        site.write(f"{case.order}.slow", "")
        site.megan.click(card, "Approve")
        (site.folder / f"{case.order}.slow").unlink()
        site.megan.approve((case.order, f"Now: {NEW}"))
        assert json.loads(asking.communicate(timeout=30)[0].splitlines()[-1])["iban"] == NEW


@pytest.mark.parametrize("answers", [[None, NEW], [NEW, OLD], [NEW, None]])
def test_one_odd_answer_before_the_start_does_not_make_an_account_unsteady(site, answers):
    case = Case(site).ask()
    case.card()
    case.change(iban=NEW)
    site.write(f"{case.order}.once", json.dumps([{"iban": iban, "left": 1000} for iban in (OLD, *answers)]))
    assert "Megan Bowen approved" in case.approve()
    assert (f"Before: {OLD}" in case.card().text, case.paid()) == (True, [])


def test_a_number_that_drifts_just_before_a_slow_tool_starts_leaves_no_card_open(site):
    case = Case(site).ask("counted")
    case.card()
    site.write(f"{case.order}.once", json.dumps([{"iban": OLD, "left": left} for left in (1000, 999)]))
    case.approve()
    until(lambda: site.diego.cards_about((case.who, "It is being carried out")))
    site.write(f"{case.order}.go", "")
    assert case.who.results()[0]["status"] == "ran"


def test_edits_do_not_count_as_changes_of_a_restless_text(site):
    case, other = Case(site).ask(), Case(site, iban=NEW)
    for order in other.order, case.order:
        case.approve(**{"arg.order": order})
    for iban in THIRD, FOURTH:
        case.change(iban=iban)
        assert "a fact has changed" in case.approve()
        assert "keeps changing" not in case.card().text


def test_a_tool_is_not_tried_again_on_another_account(site):
    case = Case(site).ask("safely")
    case.approve()
    assert (case.who.results()[0]["status"], case.paid()) == ("unknown", [f"80 {OLD}"])


def test_a_fact_that_outgrows_the_card_denies_the_call(site):
    case = Case(site, notes="short").ask()
    case.card()
    case.change(notes="x " * 30_000)
    case.approve()
    assert "too big" in case.who.results()[0]["reason"]


def test_of_a_hidden_fact_only_the_part_in_the_title_binds_and_is_marked(site):
    case = Case(site, employee={"name": "Dana", "salary": 95001}).ask("titled")
    case.card()
    case.change(employee={"name": "Sam", "salary": 95002})
    answer, card = case.approve(), case.card()
    assert ("Dana" in card.text, "9500" in answer + card.text) == (True, False)
    case.change(employee={"name": "Sam", "salary": 95003})
    case.approve()
    assert len(case.paid()) == 1


def test_a_mark_shows_every_change_in_a_long_value_or_says_that_it_cannot(site):
    case = Case(site, iban=["a", *[OLD] * 20], name="Globex").ask("tuned")
    case.card()
    case.change(iban=["b", *[OLD] * 19, NEW])
    case.approve()
    assert NEW in case.card().text
    case.change(iban=["c", *[OLD] * 200, THIRD])
    case.approve()
    assert "More has changed than fits here" in case.card().text


def test_a_pin_that_is_deployed_holds_for_the_cards_that_are_open(new_site):
    site = new_site(FLOW)
    site.write("books.py", BOOKS)
    case = Case(site.open(), internal="secret").ask("exactly")
    old = case.card()
    case.change(note="appears")
    site.megan.say("pending")
    site.edit("facts.internal: false}", "facts.internal: {pin: true, hidden: true}}")
    site.restart()
    site.settle()
    site.megan.click(old, "Approve")
    case.who.results()
    assert site.ledger()[0]["facts"]["internal"] == "secret"


def test_in_the_terminal_the_second_yes_counts_after_a_change(new_site):
    site = new_site(FLOW)
    site.write("books.py", BOOKS)
    case = Case(site, trace="random")
    done = site.run("chat", ".", stdin=f"/pay order={case.order} amount=80\ny\ny\n", OPENAI_BASE_URL=None)
    assert ("Nothing was decided yet" in done.stdout, site.effects()) == (True, [f"pay 80 {OLD}"])
