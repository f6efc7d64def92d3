"""Fills a store with copies of one real run, in seconds where the bot would need a quarter of an hour."""

import time
from dataclasses import replace

from flows.core.transitions.contributions import to_totals
from flows.store.redis.commit import Commit
from flows.store.runs import totals
from flows.store.runs.runs import Runs
from flows.store.store import connected

_COPY = """
local prefix, run, first, last, entries = ARGV[1], ARGV[2], tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
local line = string.match(redis.call('XRANGE', prefix .. 'audit:chain', '-', '+', 'COUNT', 1)[1][2][2], '[^\\n]+')
local fields = redis.call('HGETALL', prefix .. 'run:' .. run)
local since = redis.call('ZSCORE', prefix .. 'open', run)
for number = first, last do
  local id, copy = string.format('%016x', number), {}
  for index, text in ipairs(fields) do copy[index] = string.gsub(text, run, id) end
  redis.call('HSET', prefix .. 'run:' .. id, unpack(copy))
  redis.call('ZADD', prefix .. 'open', since + number / 1e6, id)
  redis.call('ZADD', prefix .. 'owner:' .. id, since, id .. '-1 copy')
  for _, index in ipairs(KEYS) do redis.call('ZADD', index, since + number / 1e6, id .. '-1') end
  for _ = 1, entries do redis.call('XADD', prefix .. 'audit:chain', '*', 'lines', line) end
end
"""
_BATCH = 1000


def fill(site, run_id, reviewer, runs, entries):
    """All of them wait for one reviewer. The audit entries are filler, so the chain no longer verifies."""
    indexes = [site.key("waiting"), site.key(f"asked:{reviewer.tenant}:{reviewer.email}")]
    for first in range(0, runs, _BATCH):
        last = min(first + _BATCH, runs) - 1
        site.redis.client.eval(_COPY, len(indexes), *indexes, site.key(""), run_id, first, last, entries // runs)
    assert site.redis.client.zcard(indexes[1]) > runs
    assert site.redis.client.xlen(site.key("audit:chain")) > entries


def fill_scheduled(site, runs):
    """Copies of the one scheduled call in the store, each with its timer."""
    ((run_id, due),) = site.redis.client.zrange(site.key("timers"), 0, -1, withscores=True)
    for first in range(0, runs, _BATCH):
        numbers = range(first, min(first + _BATCH, runs))
        site.redis.client.eval(_COPY, 0, site.key(""), run_id, numbers[0], numbers[-1], 0)
        site.redis.client.zadd(site.key("timers"), {f"{number:016x}": due for number in numbers})
        site.redis.client.zadd(site.key("follow_ups:scheduled"), {f"{number:016x}-1 later": due for number in numbers})


async def fill_total(site, calls):
    """Adds that many ended calls to the one total in the store, as copies of the one that it counts."""
    async with connected(site.redis.url, site.namespace) as store:
        (key,) = site.keys("run:*")
        run = (await Runs(store).load(key.removeprefix("run:"))).run
        (counted,) = to_totals(run)
        for start in range(0, calls, 500):
            copies = {replace(counted, call=number + 2) for number in range(start, min(start + 500, calls))}
            totals.write(commit := Commit(store), run, (), copies, time.time())
            await commit.send()
