"""`make chaos`: approval cycles on three replicas while everything around them fails."""

import argparse
import secrets
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from tests.chaos.checker import Checker
from tests.chaos.harm import LEASE, Harm
from tests.chaos.workload import Workload
from tests.support.bots import COMMAND
from tests.support.redis_server import RedisServer
from tests.support.servers import in_background
from tests.support.site import Site

HERE = Path(__file__).parent


def trial(folder, seed, cycles, command=COMMAND, patience=180):
    """Returns what happened, as counts, and each kind of broken promise with its cases."""
    with (
        RedisServer(folder / "redis", appendfsync="always") as redis,
        Site(folder, redis, HERE / "flow.yaml", APPROVAL_BOT_LEASE_SECONDS=LEASE) as site,
    ):
        site.expects_tracebacks = command != COMMAND
        site.open(replicas=3, command=command)
        workload, harm = Workload(site, seed, cycles, patience), Harm(site, seed, command)
        running = in_background(workload.run())
        harm.until_over(workload, running)
        running.result()
        harm.calm_down()
        with suppress(AssertionError):  # What is still undone then is the checker's to name.
            site.settle()
        checker = Checker(site, workload)
        return {**checker.tally(), **harm.done}, checker.findings()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=2000)
    parser.add_argument("--seed", default=secrets.token_hex(4), help="Repeats the choices. Timing still differs.")
    args, folder, started = parser.parse_args(), Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    print(f"Seed {args.seed}. The logs and the store are in {folder}, and stay there if anything is found.", flush=True)
    tally, findings = trial(folder, args.seed, args.cycles)
    for name, count in {"seconds": round(time.monotonic() - started), **tally}.items():
        print(f"{count:>7,}  {name}")
    print()
    for name, found in findings.items():
        print(f"{len(found):>7,}  {name}  {', '.join(found[:5])}".rstrip())
    if any(findings.values()):
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
