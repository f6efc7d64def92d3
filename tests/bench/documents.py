"""What files cost: a click while a large PDF is read, and Redis's memory for each."""

import random
import secrets
import statistics

from tests.bench.figures import in_turns, ratios
from tests.bench.measures import growth_of_redis, p99, timed_clicks
from tests.bench.rig import rig, wait
from tests.support import pdfs
from tests.support.model import call
from tests.support.servers import in_background


def taking_files(site):
    pay = "{python: tools.py, files: [invoice], trace: [amount], approval: ask}"
    site.edit("tools:\n", f"attachments: true\ntools:\n  pay: {pay}\n")


def documents(size):
    lines = [f"Item {n}: a part with a long name, 12 at 34.50 each, 414.00 in all" for n in range(38)]
    pages = [*[pdfs.page(*lines)] * 49, pdfs.page("Total 1,190.00")]
    large = pdfs.pdf(*pages, padding=random.Random(0).randbytes(20 * 2**20 - 60_000))

    async def send(bench, user, content, name="F.pdf"):
        case = f"case-{secrets.token_hex(4)}"
        text = bench.site.model.script(f"Pay {case}", call("pay", amount=1190, invoice=name if content else None))
        files = [bench.site.teams.attachment(name, content)] if content else []
        await bench.send(user.activity("message", text=text, attachments=files))
        return await bench.crowd.first(bench.site.megan, case)

    def busy(bench):
        people, senders = bench.people(size.clicks), bench.people(size.clicks)

        async def one_after_another():
            while people:
                assert "in the document, page 50" in (await send(bench, senders.pop(), large)).text

        sending = in_background(one_after_another())
        figures = wait(timed_clicks(bench, [*people]))
        people.clear()
        sending.result()
        return p99(figures)

    def memory(bench, content):
        return growth_of_redis(bench, size.paused // 5, lambda user: send(bench, user, content))

    with rig(taking_files) as bench:
        idle, loaded = in_turns(
            size, lambda: statistics.median(wait(timed_clicks(bench, bench.people(size.clicks)))), lambda: busy(bench)
        )
        without, with_one = in_turns(size, lambda: memory(bench, b""), lambda: memory(bench, pdfs.pdf(pages[-1])))
    yield "Click p99 while 20 MB PDFs of 50 pages are read, against the idle median", ratios(loaded, idle), "times"
    yield (
        "Redis memory for a file that a paused call takes",
        [a - b for a, b in zip(with_one, without, strict=True)],
        "KB",
    )
