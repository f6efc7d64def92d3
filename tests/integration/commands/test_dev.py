"""`dev` with no Redis of the user's, and reloading."""

import shutil
import signal

import psutil

from bot.client import Approvals
from tests.support.model import call
from tests.support.waiting import until

FLOW = """
    name: support
    instructions: You help.
    tools:
      refund: {python: tools.py, approval: {to: megan@contoso.com, title: First title}}
"""


def test_its_own_redis_keeps_a_paused_run_and_stops_with_it(new_site):
    site = new_site(FLOW, redis=None)
    site.start(mode="dev")
    site.megan.install()
    alex = site.newcomer()
    alex.ask(call("refund", order="1", amount=80))
    card = site.megan.card(alex)
    (server,) = psutil.Process(site.bot.process.pid).children()

    assert site.bot.stop(signal.SIGHUP) == 0
    assert not server.is_running()
    assert "Now: megan@contoso.com" in site.output("runs", "show", card.run_id, "--flow", ".")
    site.start(mode="dev")
    site.megan.click(card, "Approve")
    alex.results()
    assert site.effects() == ["refund 1 80"]
    assert "The chain verifies" in site.output("audit", "verify", "--flow", ".")


def test_without_any_redis_it_works_in_memory_and_says_that_nothing_is_kept(new_site):
    site = new_site(FLOW, redis=None, PATH="")
    assert "nothing is kept" in site.start(mode="dev").log
    site.megan.install()
    alex = site.newcomer()
    alex.ask(call("refund", order="1", amount=80))
    site.megan.approve(alex)
    alex.results()
    assert site.effects() == ["refund 1 80"]
    assert site.bot.stop() == 0


def test_it_reloads_keeps_paused_runs_and_outlives_a_faulty_flow(new_site):
    site = new_site(FLOW).open(mode="dev")
    alex = site.newcomer()
    alex.ask(call("refund", order="1", amount=80))
    card = site.megan.card(alex)

    site.edit("First title", "Second title")
    until(lambda: "Reloaded" in site.bot.log)
    site.settle()
    site.megan.say("pending")
    site.megan.card("Second title")
    site.edit('_note("refund"', '_note("new refund"', "tools.py")
    until(lambda: site.bot.log.count("Reloaded") == 2)
    shutil.copy(site.folder / "flow.yaml", site.folder / "good.yaml")
    site.edit("approval:", "aproval:")
    until(lambda: "The last good flow keeps running" in site.bot.log)

    site.megan.click(card, "Approve")
    alex.results()
    assert site.effects() == ["new refund 1 80"]
    (site.folder / "good.yaml").replace(site.folder / "flow.yaml")
    until(lambda: site.bot.log.count("Reloaded") == 3)


def test_a_callers_card_stays_in_dev_whatever_tenant_is_set_and_serve_does_not_adopt_it(new_site):
    key = "the-key-of-the-caller"
    external = """
    callers: {ci: {key: "${KEY}"}}
    external: {deploy: {callers: ci, approval: {to: megan@contoso.com}}}
    """
    site = new_site(FLOW + external, KEY=key, MicrosoftAppTenantId="the-real-tenant")
    site.start(mode="dev")
    site.megan.install()
    Approvals(site.bot.url, key).ask("deploy", {})
    run_id = site.megan.card("The program ci asks").run_id
    site.bot.stop()
    assert "dev left runs open in this store (1)" in site.run("serve", ".", "--host=127.0.0.1", "--port=0").stderr
    site.output("runs", "cancel", run_id)
    site.start()


def test_dev_reloads_for_a_helper_that_comes_later_or_is_imported_late_and_shows_every_error(new_site):
    site = new_site("name: a\ninstructions: b\ntools: {greet: {python: mine.py}}", OPENAI_BASE_URL=None)
    source = "from datetime import date\ndef greet():\n    import late\n    return late.WORD\n"
    site.write("mine.py", source)
    site.write("late.py", "WORD = 'first'")
    site.start(mode="dev")
    alex = site.newcomer()

    def after(change, logged):
        before = site.bot.log.count(logged)
        change()
        until(lambda: site.bot.log.count(logged) > before, about=lambda: site.bot.log)

    alex.say("/greet")
    alex.reads("first")
    after(lambda: site.write("late.py", "WORD = 'second'"), "Reloaded")
    alex.say("/greet")
    alex.reads("second")
    after(lambda: site.write("mine.py", f"import helper\n{source}"), "No module named")
    after(lambda: site.write("helper.py", ""), "Reloaded")
    after(lambda: site.edit("greet:", "date:"), "is a class, not a function")
    after(lambda: site.edit("date:", "greet:"), "Reloaded")
