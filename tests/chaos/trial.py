"""`make chaos`: approval cycles on three replicas while everything around them fails."""

import argparse
import gc
import itertools
import secrets
import shutil
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from tests.chaos.checker import Checker
from tests.chaos.harm import BLOWS, FIRST_FLOW, LEASE, Harm, strict_flow
from tests.chaos.workload import Workload
from tests.support.bots import COMMAND
from tests.support.issuer import API_ID
from tests.support.postgres import Postgres
from tests.support.redis_server import RedisServer
from tests.support.servers import in_background
from tests.support.site import Site
from tests.support.users import User

HERE = Path(__file__).parent


def trial(folder, seed, cycles, command=COMMAND, patience=180, blow_every=25, blows=BLOWS):
    """Returns what happened, as counts, and each kind of broken promise with its cases."""
    limits = {"APPROVAL_BOT_LEASE_SECONDS": LEASE, "APPROVAL_BOT_MESSAGES_PER_MINUTE": 100_000}
    with (
        RedisServer(folder / "redis", appendfsync="always") as redis,
        Postgres() as postgres,
        Site(folder, redis, FIRST_FLOW, **limits) as site,
    ):
        site.settings["APPROVAL_BOT_API_CLIENT_ID"] = API_ID
        site.settings["APPROVAL_BOT_ARCHIVE_URL"], site.expects_tracebacks = postgres.new_database(), command != COMMAND
        site.sam = User(site, "Sam Centrell", "sam@contoso.com")
        site.staff.append(site.sam)
        site.write("first/flow.yaml", FIRST_FLOW)
        for name, place in itertools.product(["tools.py", "approvers.csv"], [folder, folder / "first"]):
            shutil.copy(HERE / name, place)
        site.start(command=command).stop()
        site.write("flow.yaml", strict_flow())
        site.open(replicas=3, command=command)
        site.nestor.say(f"away until {datetime.now(UTC).date() + timedelta(days=3)} to {site.sam.email}")
        site.sam.reads(site.nestor.name)
        workload, harm = Workload(site, seed, cycles, patience, blow_every), Harm(site, postgres, seed, command)
        running = in_background(workload.run())
        harm.until_over(workload, running, blow_every, blows)
        running.result()
        harm.calm_down()
        with suppress(AssertionError):  # What is still undone then is the checker's to name.
            site.archived()
        checker = Checker(site, workload, harm)
        return {**checker.tally(), **harm.done}, checker.findings()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cycles", type=int, default=2000)
    parser.add_argument("--seed", default=secrets.token_hex(4), help="Repeats the choices. Timing still differs.")
    args, folder, started = parser.parse_args(), Path(tempfile.mkdtemp(prefix="chaos-")), time.monotonic()
    print(f"Seed {args.seed}. The logs and the store are in {folder}, and stay there if anything is found.", flush=True)
    gc.disable()  # The mocks keep all that they are sent, and walking it would pass for an outage.
    tally, findings = trial(folder, args.seed, args.cycles, blow_every=max(args.cycles // 150, 25))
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
