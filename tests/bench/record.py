"""The archive at two sizes, in PostgreSQL. Its entries are copies of real ones, which the bot seals and moves."""

import json
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil

from flows.audit.entries import timestamp
from tests.bench.figures import in_turns, ratios
from tests.bench.rig import DESKS, rig
from tests.support.bots import COMMAND, environment
from tests.support.history import sql
from tests.support.identity import CONSOLE_URI, sign_in
from tests.support.postgres import Postgres
from tests.support.servers import fetch
from tests.support.waiting import until

_YEAR, _BATCH = 365 * 86400, 200
_COMMANDS = {"replay": ["replay", "."], "export": ["audit", "export", "--by", "call"], "verify": ["audit", "verify"]}


def _fill(bench, entries):
    """Spread over a year. Returns the ID of a request in the middle, and how many runs there are."""
    site, client, runs = bench.site, bench.site.redis.client, {}
    bench.cycles(bench.people(DESKS * 4))
    for entry in (entry for entry in site.audit() if "run" in entry):
        runs.setdefault(entry["run"], []).append({k: v for k, v in entry.items() if k not in ("seq", "prev", "hash")})
    texts = [
        "\n".join(json.dumps(each | {"at": "AT"}) for each in run).replace(id_, "RUN") for id_, run in runs.items()
    ]
    count = entries // min(map(len, runs.values()))
    for start in range(0, count, _BATCH):
        with client.pipeline(transaction=False) as batch:
            for number in range(start, min(start + _BATCH, count)):
                at = timestamp(time.time() - _YEAR * (1 - number / count))
                text = texts[number % len(texts)].replace("RUN", f"{number:016x}").replace('"AT"', f'"{at}"')
                batch.xadd(site.key("audit:inbox"), {"lines": text.replace("case-", f"case-{number}x")})
            batch.execute()
        until(lambda: client.xlen(site.key("audit:inbox")) + client.xlen(site.key("audit:chain")) < 6000, timeout=120)
    site.archived()
    sql(site.settings["APPROVAL_BOT_ARCHIVE_URL"], "ANALYZE")  # As PostgreSQL does by itself within a minute.
    return f"{count // 2:016x}-1", count


def _peak_memory(site, args):
    """Sampled, because the peak that the system reports for a child starts at its parent's."""
    command, peak = [*COMMAND, *args], 0
    with psutil.Popen(command, cwd=site.folder, env=environment(site.settings), stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    assert process.returncode == 0
    return peak


def archive(size):
    def with_an_archive(site):
        site.edit("tools:\n", "auditors: [desk0@contoso.com]\ntools:\n")
        site.settings |= {
            "APPROVAL_BOT_ARCHIVE_URL": postgres.new_database(),
            "APPROVAL_BOT_CONSOLE_APP_URI": CONSOLE_URI,
        }

    def timed(bench, path):
        url, seconds = f"{bench.site.bot.url}/console/api/{path.format(request=middle[bench])}", []
        headers = {"Authorization": f"Bearer {sign_in(bench.desks[0])}"}
        for _ in range(9):
            started = time.perf_counter()
            assert fetch(url, None, headers).status == 200
            seconds.append(time.perf_counter() - started)
        return statistics.median(seconds) * 1000

    pages = {
        "Waiting for you": "waiting",
        "You asked": "asked",
        "You decided": "decided",
        "A timeline": "requests/{request}",
        "All calls": "search",
        "A search by person, action and outcome": "search?person=desk+3&tool=issue_refund&status=ran",
        "A search that finds nothing": "search?tool=issue_refund&person=desk&text=nowhere",
        "Stuck": "stuck",
        "Insights": "insights?days=365",
        "Rules and chain": "rules",
    }
    with Postgres() as postgres, rig(with_an_archive) as small, rig(with_an_archive) as large:
        middle = {small: _fill(small, min(size.entries, 10_000))[0]}
        middle[large], runs = _fill(large, size.entries)
        against = f"{size.entries:,} entries against 10,000"
        for name, path in pages.items():
            few, many = in_turns(size, lambda p=path: timed(small, p), lambda p=path: timed(large, p))
            yield f"{name} ({statistics.median(few):.2g} ms), {against}", ratios(many, few), "times"
        for name, args in _COMMANDS.items():
            with ThreadPoolExecutor() as pool:
                few, many = pool.map(_peak_memory, [small.site, large.site], [args] * 2)
            yield f"Peak memory of {name}, likewise", [many / few], "times"
        few, many = (b.site.redis.client.memory_usage(b.site.key("audit:chain"), samples=0) for b in (small, large))
        yield "The audit in Redis, likewise", [many / few], "times"
        ((used,),) = sql(large.site.settings["APPROVAL_BOT_ARCHIVE_URL"], "SELECT pg_database_size(current_database())")
    yield "PostgreSQL for a cycle, with its indexes", [used / runs / 1000], "KB"
